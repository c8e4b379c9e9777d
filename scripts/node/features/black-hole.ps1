# Tells a machine on which jobs fail at once from jobs that would fail on any machine. It follows
# black_hole.py step by step, which gives the reasons. health.ps1 sets $Machine, $Cores and $Settings.
$Columns = 'Machine', 'FlockyardOutcomes', 'RemoteUser', 'GlobalJobId', 'MyCurrentTime-JobStart'
$Sample = 9
$Judge = @{ Fault = ''; Doubt = ''; Welcome = 'true'; Outcomes = @() }

function Clear-Streak {
    $Judge.Streak = @()
    $Judge.DoubtedAt = @{}
    $Judge.Excused = @{}
    $Judge.Elsewhere = @{}
    $Judge.RunningElsewhere = @{}
}
Clear-Streak

function Get-Plain([string] $Text) {
    $Text.Substring(0, [Math]::Min($Text.Length, 100)) -creplace '[^A-Za-z0-9_@.#-]', '_'
}

function Get-JobOf([string] $User, [string] $GlobalId, [bool] $Alone) {
    if ($User -match '^[^"\\\x00-\x1f]+$' -and $GlobalId -match '^(.*)#(\d{1,9})\.(\d{1,9})#\d+$') {
        $cluster, $number = if ($Alone) { (Get-Plain $User), $Matches[2] } else { $Matches[2, 3] }
        @{ User = $User; Cluster = "$(Get-Plain $Matches[1])#$cluster"; Number = [int] $number }
    }
}

function Test-Older([string] $Cluster, [string] $Than) {
    "$Cluster $Than" -cmatch '^(.*)#(\d{1,9}) \1#(\d{1,9})$' -and [int] $Matches[2] -lt [int] $Matches[3]
}

function Add-Ended([hashtable] $Ad, [double] $Now) {
    $alone = $Ad['TotalSubmitProcs'] -eq '1'
    $job = Get-JobOf "$($Ad['User'])".Trim('"') "$($Ad['GlobalJobId'])".Trim('"') $alone
    if (-not $job -or $Ad['ToE'] -match 'DEACTIVATE' -or $Ad['ExitSignal'] -in '9', '15') { return }
    if ($Ad['VacateReasonCode'] -and $Ad['JobDuration']) { return }
    $lasted = if ($Ad['JobDuration']) { $Ad['JobDuration'] } else { $Ad['RemoteWallClockTime'] }
    $good = [double] ($lasted -as [double]) -ge $Settings.fast_failure -or
        ($Ad['ExitCode'] -eq '0' -and $Ad['ExitBySignal'] -ne 'true')
    $outcome = $Judge.Outcomes | Where-Object { $_.Cluster -eq $job.Cluster }
    if (-not $outcome) {
        $outcome = @{ User = Get-Plain $job.User; Cluster = $job.Cluster; Good = 0; Bad = 0; Best = -1 }
    }
    $outcome.Time = $job.Time = $Now
    $others = @($Judge.Outcomes | Where-Object { $_.Cluster -ne $job.Cluster } | Select-Object -Last 9)
    $Judge.Outcomes = $others + $outcome
    if ($good) {
        Clear-Streak
        $outcome.Good++
        $outcome.Best = [Math]::Max($outcome.Best, $job.Number)
    } else {
        $outcome.Bad++
        $Judge.Streak = @($Judge.Streak | Select-Object -Last 1000) + $job
    }
}

function Get-Outcomes([double] $Now) {
    if ($Judge.Fault) { return '' }
    $texts = foreach ($each in $Judge.Outcomes) {
        if ($Now - $each.Time -lt 3600) {
            ($each.User, $each.Cluster, $each.Good, $each.Bad, $each.Best) -join '/'
        }
    }
    $texts -join ','
}

function Test-Suspect { -not $Judge.Fault -and $Judge.Streak.Count -gt $Cores }

function Get-Cases { $Judge.Streak | Group-Object { $_.User } | Sort-Object Name }

function Get-HaveEnded {
    $listed = @(Get-Cases | ForEach-Object { "stringListMember(`"$(Get-Plain $_.Name)`", FlockyardOutcomes, `",/`")" })
    if ($listed) { $listed -join ' || ' } else { 'false' }
}

function Get-SampleQuestion {
    "Machine != `"$Machine`" && (SlotID == 1 && DynamicSlot =!= true && ($(Get-HaveEnded)) || random(1000) == 0)"
}

function Get-Question {
    $running = -join @(Get-Cases | ForEach-Object { "RemoteUser == `"$($_.Name)`" || " })
    "Machine == `"$Machine`" || $running$(Get-HaveEnded) || random(20) == 0"
}

function Test-Enough([string] $Table, [double] $Now) {
    $Judge = $Judge.Clone()
    Read-Opinions $Table $Now
    -not @(Get-Cases | Where-Object { 2 * (Get-Tally @($_.Group)).Failing -le $Sample })
}

function Read-Opinions([string] $Table, [double] $Now) {
    $told, $running, $clusters = @{}, @{}, @{}
    foreach ($line in $Table -split '\r?\n') {
        $row = $line.Split("`t")
        if ($row.Count -ne $Columns.Count) { continue }
        $name, $outcomes, $user, $globalId, $age = $row
        $job = $null
        if ($age -match '^\d{1,9}$' -and [int] $age -ge $Settings.fast_failure) {
            $job = Get-JobOf $user $globalId
        }
        if ($name -eq $Machine) {
            if ($job -and $Judge.Streak -and $Now - [int] $age -gt $Judge.Streak[0].Time) { Clear-Streak }
            continue
        }
        $found = [regex]::Matches($outcomes, '([^,/]+)/([^,/]+)/(\d{1,9})/(\d{1,9})/(-?\d{1,9})')
        $told[$name] = @(foreach ($match in $found) {
                $null, $who, $cluster, $good, $bad, $best = $match.Groups | ForEach-Object { $_.Value }
                @{ User = $who; Cluster = $cluster; Good = [int] $good; Bad = [int] $bad; Best = [int] $best }
            })
        if (-not $running.ContainsKey($name)) { $running[$name] = @() }
        if ($job) {
            $clusters[$job.Cluster] = $true
            $jobs = if ($job.Number) { $job } else { $job, (Get-JobOf $user $globalId $true) }
            foreach ($each in $jobs) {
                $running[$name] += @{
                    User = Get-Plain $user; Cluster = $each.Cluster; Good = 1; Bad = 0; Best = $each.Number
                }
            }
        }
    }
    $Judge.Elsewhere, $Judge.RunningElsewhere = @{}, $clusters
    foreach ($name in $told.Keys) { $Judge.Elsewhere[$name] = $running[$name] + $told[$name] }
}

function Get-Tally([object[]] $Failed) {
    $last = $Failed[-1]
    $numbers = $Failed | Where-Object { $_.Cluster -eq $last.Cluster } | ForEach-Object { $_.Number } |
        Measure-Object -Minimum -Maximum
    $failing, $passed = 0, @()
    foreach ($outcomes in $Judge.Elsewhere.Values) {
        $alike = $same = @($outcomes | Where-Object { $_.Cluster -eq $last.Cluster })
        if (-not $same) {
            $alike = @($outcomes | Where-Object { $_.User -eq (Get-Plain $last.User) } | Select-Object -Last 1 |
                    Where-Object { -not (Test-Older $_.Cluster $Failed[0].Cluster) })
        }
        $balance = 0
        foreach ($each in $alike) { $balance += 10 * $each.Bad - $each.Good }
        $later = @($same | ForEach-Object { $_.Best } | Where-Object { $_ -gt $numbers.Minimum } | Sort-Object)
        if ($balance -gt 0) { $failing++ } elseif ($later.Count) { $passed += $later[0] }
    }
    @{ Failing = $failing; Passed = $passed; Highest = $numbers.Maximum }
}

function Get-Vote([object[]] $Failed) {
    $tally = Get-Tally $Failed
    if ($tally.Passed.Count -gt $tally.Failing) {
        if (@($tally.Passed | Sort-Object)[0] -lt $tally.Highest) { 'guilty' } else { 'try again' }
    } elseif ($tally.Failing) { 'excused' } else { 'unknown' }
}

function Update-Verdict([double] $Now) {
    $lapse = $Settings.fast_failure + $(if (Test-Suspect) { 3600 } else { 60 })
    if ($Judge.Streak -and $Judge.Welcome -eq 'true' -and $Now - $Judge.Streak[-1].Time -gt $lapse) {
        Clear-Streak
    }
    $Judge.Doubt, $Judge.Welcome = '', 'true'
    if (-not (Test-Suspect)) { return }
    $guilty, $waiting, $clauses, $users, $total, $most = $false, $false, @(), 0, 0, 0
    foreach ($case in Get-Cases) {
        $user, $failed = $case.Name, @($case.Group)
        $vote = Get-Vote $failed
        if ($vote -eq 'guilty') { $guilty = $true }
        if ($vote -eq 'excused') { $Judge.Excused[$user] = $true }
        if ($vote -ne 'unknown' -or $Judge.Excused.ContainsKey($user)) { continue }
        $users, $total, $most = ($users + 1), ($total + $failed.Count), [Math]::Max($most, $failed.Count)
        if (-not $Judge.DoubtedAt.ContainsKey($user)) { $Judge.DoubtedAt[$user] = $Now }
        if ($Now - $Judge.DoubtedAt[$user] -lt $Settings.second_opinion) {
            $waiting = $true
            $clauses += "TARGET.User =!= `"$user`""
        } elseif ($Judge.RunningElsewhere.ContainsKey($failed[-1].Cluster)) {
            $number = $failed[-1].Cluster.Split('#')[-1]
            $clauses += "(TARGET.User =!= `"$user`" || TARGET.ClusterId =!= $number)"
        }
    }
    $several = $total - $most -ge [Math]::Max(2, $Cores)
    $streak = "$($Judge.Streak.Count) jobs in a row failed within $($Settings.fast_failure) s"
    if ($guilty) {
        $Judge.Fault = "black-hole: $streak, and their like do well on other machines"
    } elseif ($several -and -not $waiting) {
        $Judge.Fault = "black-hole: $streak, for $users users"
    } else {
        if ($waiting) { $Judge.Doubt = "${streak}: waiting for another machine to try" }
        if ($several) { $Judge.Welcome = 'false' } elseif ($clauses) { $Judge.Welcome = $clauses -join ' && ' }
    }
}
