# Plays histories of events to black-hole.ps1, and prints what it concludes after each event.
param([string] $Script, [string] $Histories)
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
$Machine, $Settings = 'here', @{ fast_failure = 60; second_opinion = 300 }
foreach ($history in ConvertFrom-Json (Get-Content -Raw $Histories)) {
    $Cores = $history.cores
    . $Script
    foreach ($step in $history.steps) {
        if ($step.ended) {
            $ad = @{}
            foreach ($each in $step.ended.PSObject.Properties) { $ad[$each.Name] = $each.Value }
            Add-Ended $ad $step.now
        } else {
            Test-Enough $step.heard $step.now
            Get-SampleQuestion
            Get-Question
            Read-Opinions $step.heard $step.now
        }
        Update-Verdict $step.now
        ($Judge.Fault, $Judge.Doubt, $Judge.Welcome, (Get-Outcomes $step.now)) -join '|'
    }
}
