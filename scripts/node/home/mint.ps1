# For the central manager of a pool that workers join. mint.sh does the same on Linux, and tells how.
[CmdletBinding()]
param()
. (Join-Path $PSScriptRoot 'kit.ps1')

function New-Key([string] $Path) {
    if (Test-Path -LiteralPath $Path) { return }
    if (-not (Test-Path -LiteralPath (Split-Path $Path))) { New-Folder (Split-Path $Path) -Private }
    $bytes = New-Object byte[] 32
    [Security.Cryptography.RandomNumberGenerator]::Create().GetBytes($bytes)
    Write-Secret $Path ([BitConverter]::ToString($bytes).Replace('-', '').ToLowerInvariant())
}

function New-Token([string] $Key, [string] $Holder, [string[]] $Scopes, [hashtable] $Knobs = @{}) {
    $options = '-key', (Split-Path -Leaf $Key), '-identity', "$Holder@$($Kit.DOMAIN)",
        '-lifetime', (365 * 86400), '-authz', 'READ'
    foreach ($scope in $Scopes) { $options += '-authz', $scope }
    $answer = Invoke-Tool condor_token_create $options ($Knobs + @{ SEC_PASSWORD_DIRECTORY = Split-Path $Key })
    if (-not $answer.Ok) { Stop-Kit command $answer.Errors }
    "$($answer.Lines)"
}

Invoke-Kit {
    $Machine = Get-Machine
    if (-not $Machine.Collects) { Stop-Kit not-manager }
    Assert-Writable

    New-Folder $Machine.Pools
    New-Folder $Machine.Folder
    $drain = Join-Path (Join-Path $Machine.Folder 'keys') 'drain'
    New-Key $Machine.Key
    New-Key $drain

    Write-Secret (Get-KitFile 'token') "$(New-Token $Machine.Key $Kit.IDENTITY ADVERTISE_SCHEDD)`n"
    $sites = @{}
    foreach ($site in $Kit.SITES.Trim("'").Split(',') -ne '') {
        $sites[$site] = New-Token $Machine.Key "site-$site" ADVERTISE_MASTER, ADVERTISE_STARTD
    }
    ConvertTo-Json -Compress @{
        version = 1
        sites = $sites
        pool = $Kit.POOL
        drain_key = Read-Text $drain
        worker = New-Token $Machine.Key worker ADVERTISE_STARTD
        autoscaler = New-Token $Machine.Key autoscaler ADVERTISE_MASTER
        reader = New-Token $Machine.Key autoscaler READ
        drainer = New-Token $drain autoscaler ADMINISTRATOR @{ TRUST_DOMAIN = $Kit.DOMAIN }
    }
}
