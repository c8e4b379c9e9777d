# What each script of the bundle starts from: the functions, $Pool and $Machine.
. "$PSScriptRoot\system.ps1"
. "$PSScriptRoot\aws.ps1"
. "$PSScriptRoot\pool.ps1"
$Machine = Get-Content -Raw -Path "$Root\machine.json" | ConvertFrom-Json
$Token = "$Condor\tokens.d\flockyard"
$Heartbeat = "$Root\heartbeat"

function Get-Age([string] $File) {
    [int] ([DateTime]::UtcNow - (Get-Item $File).LastWriteTimeUtc).TotalSeconds
}
