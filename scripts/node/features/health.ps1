# Tells the startd whether this machine is healthy, and whether it is cordoned, as health.py does.
# The startd keeps it running. If a built-in check hangs, its silence makes the machine sick.
param(
    [string] $Machine, [string] $Names, [int] $Cores, [string] $Execute, [string] $Log,
    [string] $History, [string] $Flag, [string] $CondorStatus
)
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
$Output = [Console]::OpenStandardOutput()
$Utf8 = New-Object Text.UTF8Encoding $false

function Get-Now { [DateTimeOffset]::UtcNow.ToUnixTimeMilliseconds() / 1000 }

function Get-Stamp([string] $Path) {
    $file = [IO.FileInfo] $Path
    if ($file.Exists) { "$($file.LastWriteTimeUtc.Ticks) $($file.Length)" } else { '' }
}

# Others go on writing, renaming and deleting it meanwhile.
function Open-Shared([string] $Path) { [IO.File]::Open($Path, 'Open', 'Read', 'ReadWrite, Delete') }

function Read-Text([string] $Path) {
    $reader, $buffer = (New-Object IO.StreamReader (Open-Shared $Path)), (New-Object char[] 1MB)
    try { [string]::new($buffer, 0, $reader.ReadBlock($buffer, 0, 1MB)) } finally { $reader.Dispose() }
}

function Get-Quoted([string] $Text) {
    $line = $Text.Substring(0, [Math]::Min($Text.Length, 300)) -replace '[\s\x00-\x1f\x7f]+', ' '
    '"' + $line.Replace('\', '/').Replace('"', "'") + '"'
}

function Send-Facts([string] $Facts, [bool] $Urgent) {
    $time = [long] (Get-Now)
    $bytes = $Utf8.GetBytes("$Facts`nFlockyardCheckedAt = $time`n- update:$("$Urgent".ToLower())`n")
    $Output.Write($bytes, 0, $bytes.Length)
    $Output.Flush()
}

function Start-Program([string] $Program, [string] $Arguments, [double] $Seconds) {
    $start = New-Object Diagnostics.ProcessStartInfo $Program, $Arguments
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    $process = [Diagnostics.Process]::Start($start)
    $process.StandardInput.Close()
    @{
        Process = $process; Deadline = (Get-Now) + $Seconds; Seconds = $Seconds
        Said = $process.StandardOutput.ReadToEndAsync(); Errors = $process.StandardError.ReadToEndAsync()
    }
}

# Nothing while it runs. A child that outlives it may hold its pipes, so those get only a moment.
function Receive-Program([hashtable] $Run) {
    if ($Run.Process.HasExited) {
        $said, $errors = foreach ($pipe in $Run.Said, $Run.Errors) {
            if ($pipe.Wait(500)) { $pipe.Result.Trim() } else { '' }
        }
        $code = $Run.Process.ExitCode
        $last = if ($said) { ($said -split '\r?\n')[-1] } else { ($errors -split '\r?\n')[0] }
        $fault = if (-not $code) { '' } elseif ($last) { "$last (exit code $code)" } else { "exit code $code" }
    } elseif ((Get-Now) -gt $Run.Deadline) {
        try { $Run.Process.Kill() } catch [InvalidOperationException] { return }
        $said, $fault = '', "no answer within $($Run.Seconds) s"
    } else { return }
    $Run.Process.Dispose()
    @{ Said = $said; Fault = $fault }
}

function Test-Disk {
    foreach ($folder in $Execute, $Log) {
        $free = (New-Object IO.DriveInfo $folder).AvailableFreeSpace
        if ($free -lt [long] $Settings.free_disk * 1GB) {
            return "$([Math]::Floor($free / 1MB)) MiB are free in $folder, under $($Settings.free_disk) GiB"
        }
    }
}

function Test-Scratch {
    if (-not $Settings.scratch) { return }
    $written = "$([Guid]::NewGuid())"
    $path = [IO.Path]::Combine($Execute, "flockyard-$written")
    [IO.File]::WriteAllText($path, $written)
    try { $read = [IO.File]::ReadAllText($path) } finally { [IO.File]::Delete($path) }
    if ($read -cne $written) { "$Execute gives back other bytes than it took" }
}

function Get-Cordon {
    if ([IO.File]::Exists($Flag)) {
        $reason = try { (Read-Text $Flag).Trim() } catch { '' }
        if ($reason) { return $reason } else { return "$Flag exists" }
    }
    if (-not [IO.File]::Exists($List)) { return }
    foreach ($line in (Read-Text $List) -split '\r?\n') {
        $name, $reason = $line.Trim() -split ' ', 2
        if ($name -and $name -in "$Machine,$Names".Split(',')) {
            if ($reason) { return $reason } else { return 'see flockyard status' }
        }
    }
}

# The ads of the jobs that have ended since the last call. A history that has shrunk was rotated.
function Read-History([hashtable] $Read) {
    try { $file = Open-Shared $History } catch [IO.FileNotFoundException] { return }
    try {
        if ($file.Length -lt $Read.Offset) { $Read.Offset, $Read.Rest = 0, '' }
        $file.Position = $Read.Offset
        $ads = ($Read.Rest + (New-Object IO.StreamReader $file).ReadToEnd()) -split '\n\*\*\* .*\n'
        $Read.Offset, $Read.Rest = $file.Position, $ads[-1]
    } finally { $file.Dispose() }
    $wanted = '(?m)^(User|GlobalJobId|TotalSubmitProcs|ToE|VacateReasonCode|Exit\w+|JobDuration|RemoteWallClockTime) = ([^\r\n]*)'
    for ($i = 0; $i -lt $ads.Count - 1; $i++) {
        $ad = @{}
        foreach ($line in [regex]::Matches($ads[$i], $wanted)) { $ad[$line.Groups[1].Value] = $line.Groups[2].Value }
        $ad
    }
}

function Update-Checks([double] $Now) {
    foreach ($check in $Checks) {
        try {
            if ($check.Run) {
                $ended = Receive-Program $check.Run
                if ($ended) { $check.Run, $check.Fault = $null, $ended.Fault }
            } elseif ([Math]::Abs($Now - $check.Began) -ge $Settings.every) {
                $check.Began = $Now
                if ($check.Own) { $check.Run = & $check.Work $check.Own } else { $check.Fault = "$(& $check.Work)" }
            }
        } catch { $check.Run, $check.Fault = $null, "$_" }
    }
}

try {
    $List, $Source = 'cordons.txt', 'health.json' | ForEach-Object { [IO.Path]::Combine($PSScriptRoot, $_) }
    $begunWith, $Settings = (Get-Stamp $Source), (ConvertFrom-Json (Read-Text $Source))
    . "$PSScriptRoot\black-hole.ps1"
    function Start-Asking([int] $Limit, [string] $Question) {
        $quoted = $Question.Replace('"', '\"')
        Start-Program $CondorStatus "-limit $Limit -constraint `"$quoted`" -af:t $Columns" 120
    }
    $runOwn = {
        $script = [IO.Path]::Combine($PSScriptRoot, $args[0].file)
        $options = '-NoProfile -NonInteractive -ExecutionPolicy Bypass'
        Start-Program powershell.exe "$options -File `"$script`"" $args[0].timeout
    }
    $Checks = @{ Name = 'disk'; Work = { Test-Disk }; Own = $null }, @{ Name = 'scratch'; Work = { Test-Scratch }; Own = $null }
    foreach ($each in $Settings.checks.PSObject.Properties) {
        $Checks += @{ Name = $each.Name; Work = $runOwn; Own = $each.Value }
    }
    foreach ($check in $Checks) { $check.Run, $check.Fault, $check.Began = $null, $null, 0 }
    $read = @{ Offset = 0; Rest = '' }
    if ([IO.File]::Exists($History)) { $read.Offset = ([IO.FileInfo] $History).Length }
    $seen, $told, $toldOutcomes, $toldAt, $lookedAt, $asking, $askedAt = '', '', '', 0, 0, $null, 0

    while ((Get-Stamp $Source) -eq $begunWith) {
        # While nothing changes, the rest is done every other second.
        $now, $stamps = (Get-Now), "$(Get-Stamp $History),$(Get-Stamp $Flag),$(Get-Stamp $List)"
        if ($stamps -ne $seen -or [Math]::Abs($now - $lookedAt) -ge 2) {
            if ($stamps -ne $seen) { $cordon = Get-Quoted (Get-Cordon) }
            $seen, $lookedAt = $stamps, $now
            foreach ($ad in Read-History $read) { Add-Ended $ad $now }
            if ($asking) {
                $answer = Receive-Program $asking
                if ($answer -and $isSample -and -not (Test-Enough $answer.Said $now)) {
                    $asking, $isSample = (Start-Asking 500 (Get-Question)), $false
                } elseif ($answer) {
                    $asking = $null
                    Read-Opinions $answer.Said $now
                }
            } elseif ((Test-Suspect) -and $now - $askedAt -ge $(if ($Judge.Doubt) { 5 } else { 30 })) {
                $asking, $isSample, $askedAt = (Start-Asking $Sample (Get-SampleQuestion)), $true, $now
            }
            Update-Verdict $now
            Update-Checks $now
            $faults = @(foreach ($check in $Checks) { if ($check.Fault) { "$($check.Name): $($check.Fault)" } })
            $facts = @(
                "FlockyardCordonRead = $cordon"
                "FlockyardFault = $(Get-Quoted $(if ($Judge.Fault) { $Judge.Fault } else { $faults -join '; ' }))"
                "FlockyardChecked = $(-not ($Checks | Where-Object { $null -eq $_.Fault }))"
                "FlockyardDoubt = $(Get-Quoted $Judge.Doubt)"
                "FlockyardWelcome = $($Judge.Welcome)"
            ) -join "`n"
            $outcomes = Get-Outcomes $now
            $pulse = if ($outcomes -ceq $toldOutcomes) { 60 } else { 5 }
            if ($facts -cne $told -or [Math]::Abs($now - $toldAt) -gt $pulse) {
                Send-Facts "$facts`nFlockyardOutcomes = `"$outcomes`"" ($facts -cne $told)
                $told, $toldOutcomes, $toldAt = $facts, $outcomes, $now
            }
        }
        $onGuard = $Judge.Streak -and -not $Judge.Fault -and $now - $Judge.Streak[-1].Time -lt 600
        [Threading.Thread]::Sleep($(if ($onGuard) { 50 } else { 250 }))
    }
} catch {
    Send-Facts "FlockyardFault = $(Get-Quoted "monitor: $_")" $true
    throw
}
