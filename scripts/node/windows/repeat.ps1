# What a background task runs: the script of that name, every so many seconds, whatever fails.
param([string] $LogName, [int] $Seconds)
. "$PSScriptRoot\system.ps1"

while ($true) {
    Start-Sleep -Seconds $Seconds
    try { & "$Root\$LogName.ps1" } catch { try { Write-Step "$_" } catch { continue } }
}
