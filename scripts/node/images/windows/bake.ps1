# Installs what a worker's boot would. The set-up scripts get no secret, so they can leave none.
param([Parameter(Mandatory)] [string] $Region)
. "$PSScriptRoot\system.ps1"

ConvertTo-Json @{ REGION = $Region } | Set-Content -Encoding Ascii -Path "$Root\machine.json"
& "$Root\install.ps1"
& "$Root\setup.ps1" -Baking
exit $LASTEXITCODE
