# What the user data runs at every start: arm a power-off timer, fetch the bundle, and hand over to
# it. $Machine, system.ps1 and aws.ps1 come before it in the user data.
if (Test-Path "$Root\ready") { exit 0 }
try {
    # Whatever goes wrong from here on, the machine does not run up a bill. Unlike a timed
    # shutdown, a task outlasts a restart.
    if (-not (Get-ScheduledTask -TaskName flockyard-deadline -ErrorAction SilentlyContinue)) {
        $then = New-ScheduledTaskTrigger -Once -At (Get-Date).AddSeconds($Machine.DEADLINE)
        Register-Task deadline $then shutdown.exe '/s /f /t 0'
    }
    Protect-Folder $Root -UsersMayRead
    ConvertTo-Json $Machine | Set-Content -Encoding Ascii -Path "$Root\machine.json"

    # A new role or address can take some seconds to work.
    $bundle = "$Root\bundle.zip"
    Wait-Success 'the bundle' { Save-Object "$($Machine.BUCKET)/$($Machine.BUNDLE)" $bundle }
    Assert-Checksum $bundle $Machine.BUNDLE_SHA256
    Expand-Archive -Force -LiteralPath $bundle -DestinationPath $Root
    Remove-Item $bundle

    & "$Root\boot.ps1"
    # On this code EC2Launch restarts Windows, and runs the user data again.
    if ($LASTEXITCODE -eq $RestartCode) { exit $RestartCode }
    Unregister-ScheduledTask -TaskName flockyard-deadline -Confirm:$false
    $null = New-Item -ItemType File -Path "$Root\ready"
    Write-Step 'ready'
    exit 0
} catch {
    try {
        Write-Step "$_`r`n$($_.ScriptStackTrace)`r`nThe boot failed, so this machine powers off."
        & "$Root\upload-log.ps1"
    } finally {
        Stop-Computer -Force
    }
    exit 1
}
