# Runs the release's own set-up scripts in order, as an administrator, in a folder that holds their
# downloads and secrets by name. The folder is gone before any job starts. A script that exits
# with 3010 is done, and Windows restarts before the next.
param([switch] $Baking)
. "$PSScriptRoot\context.ps1"

$pending = @($Pool.SETUP | Where-Object { -not (Test-Path "$Root\setup\$_.done") })
if (-not $pending) { exit 0 }

$folder = "$Root\inputs"
Protect-Folder "$Root\setup"
Protect-Folder $folder
Push-Location $folder
try {
    foreach ($file in $Pool.DOWNLOADS.GetEnumerator()) {
        Save-Object $file.Value "$folder\$($file.Key)"
    }
    if ($Baking) {
        $env:FLOCKYARD_BAKING = '1'
    } else {
        foreach ($file in $Pool.SECRETS_BY_FILE.GetEnumerator()) {
            $path = Join-Path (Convert-Path $folder) $file.Key
            [IO.File]::WriteAllText($path, (Read-Secret $file.Value))
        }
    }
    $options = '-NoProfile', '-NonInteractive', '-ExecutionPolicy', 'Bypass', '-File'
    foreach ($script in $pending) {
        Write-Step "running $script"
        Invoke-Program powershell.exe ($options + "$Root\setup\$script") -Accept 0, $RestartCode
        $null = New-Item -ItemType File -Path "$Root\setup\$script.done"
        if ($LASTEXITCODE -eq $RestartCode) {
            Write-Step "restarting, as $script asks"
            exit $RestartCode
        }
    }
} finally {
    Pop-Location
    Remove-Item -Recurse -Force $folder
}
exit 0
