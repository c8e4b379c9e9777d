# Takes this machine out of the pool: see README.txt. uninstall.sh does the same on Linux.
# Exits with 0 when done, 3 when it must be run again later, and 1 when it refuses.
[CmdletBinding()]
param()
. (Join-Path $PSScriptRoot 'kit.ps1')

# Whatever would be cut off from its schedd or its collector.
function Get-InTheCloud {
    if ($Flocks -and $Machine.Submits) {
        Get-Answer condor_q '-allusers', '-af:j', 'Owner', '-constraint',
            "JobStatus == 2 && RemotePool == `"$($Kit.COLLECTOR)`""
    } elseif (-not $Flocks -and $Machine.Collects) {
        Get-Answer condor_status '-af', 'Name', '-constraint', "FlockyardPool == `"$($Kit.POOL)`""
    }
}

# Daemons that still show a broker in their address, and jobs here that may have been given one.
function Get-NeedingTheName {
    Get-Answer condor_status '-any', '-af', 'MyType', 'Name', '-constraint',
        ("MyType != `"DaemonMaster`" && ($Brokered && regexp(`"PrivNet=$NetworkName`", MyAddress) || " +
        "Machine == `"$($Machine.Host)`" && (State == `"Claimed`" || TotalRunningJobs > 0))")
}

Invoke-Kit {
    $Machine = Get-Machine
    $hooked = Test-Path -LiteralPath $Machine.Hook
    if (-not $hooked -and -not (Test-Path -LiteralPath $Machine.Folder)) { return $Messages['uninstalled'] }
    Assert-Writable
    Assert-Running

    $busy = if ($hooked) { Get-InTheCloud }
    if ($busy) { Stop-Kit -Later cloud-busy $busy }
    Remove-Path $Machine.Hook, $Machine.Token
    if (-not $Flocks) { Remove-Path $Machine.Key }
    Update-Daemons
    if ((Test-Path -LiteralPath $Machine.Running) -and $Machine.Submits) {
        $null = Wait-Until 30 { -not (Test-Broker) }
        Restart-Schedd
    }
    Remove-Path $Machine.Settings, $Machine.Running, (Join-Path $Machine.Folder 'tokens'),
        (Join-Path $Machine.Folder 'keys')

    if ((Test-Path -LiteralPath $Machine.Network) -and -not (Get-OtherPools outbound)) {
        $busy = if (Test-Holds PRIVATE_NETWORK_NAME $NetworkName) { Get-NeedingTheName }
        if ($busy) { Stop-Kit -Later name-in-use $busy }
        Remove-Path $Machine.Network
        Update-Daemons
    }
    # Windows removes no folder that a process stands in.
    [Environment]::CurrentDirectory = Split-Path $Machine.Pools
    Set-Location -LiteralPath (Split-Path $Machine.Pools)
    Remove-Path $Machine.Folder
    if (-not (Get-ChildItem -LiteralPath $Machine.Pools)) { Remove-Path $Machine.Pools }
    $Messages['uninstalled']
}
