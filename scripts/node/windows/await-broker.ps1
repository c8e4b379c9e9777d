# Runs as the job's user when a job ends, before its output leaves. The way to a home behind a
# firewall is through the collector, and HTCondor runs the job again if that is down just then.
param([string] $Reason)
if ($Reason -ne 'exit') { exit 0 }
. "$PSScriptRoot\context.ps1"

# After this hook the starter exits, even if its schedd is away and the output has gone nowhere.
function Test-CutOff {
    $lines = @(Get-Content "$Condor\log\StarterLog.$env:_CONDOR_SLOT" -ErrorAction SilentlyContinue)
    "$($lines -match 'STARTING UP|(Lost|Recovered) connection to shadow' | Select-Object -Last 1)" -match 'Lost'
}
while (Test-CutOff) { Start-Sleep -Seconds 3 }

# A home notices a new collector within 30 s, and dials it 10 s later.
$settle = 45 + $Pool.UPDATE
$down = [DateTime]::MinValue
while ($true) {
    try { Assert-Answers $Machine.COLLECTOR $Pool.PORT } catch { $down = [DateTime]::UtcNow }
    $wasDown = ([DateTime]::UtcNow - $down).TotalSeconds -le $settle
    $wasMissed = (Test-Path $Missed) -and (Get-Age $Missed) -le $settle
    if (-not ($wasDown -or $wasMissed)) { exit 0 }
    Start-Sleep -Seconds 3
}
