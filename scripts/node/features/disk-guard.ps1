# Keeps one job from filling the disk under the others, as disk_guard.py does, but pauses none.
# When the disk runs short, it names to the startd the job that is furthest over its request.
param([string] $Execute)
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
$Drive = New-Object IO.DriveInfo $Execute
$Reserve = [Math]::Min([long] 2GB, [long] ($Drive.TotalSize / 10))
$Full = [Math]::Min([long] 16MB, [long] ($Reserve / 8))

function Get-Sandbox { [IO.Directory]::GetDirectories($Execute) -match '[\\/]dir_\d+$' }

function Get-Attribute([string] $Sandbox, [string] $File, [string] $Name) {
    $found = Select-String -LiteralPath (Join-Path $Sandbox $File) -List -ErrorAction SilentlyContinue `
        -Pattern "^$Name = `"?([A-Za-z0-9_#@.:+-]{1,300})`"?$"
    if ($found) { $found.Matches[0].Groups[1].Value } else { '0' }
}

function Get-Used([IO.DirectoryInfo] $Folder) {
    [long] $bytes = 0
    try {
        foreach ($entry in $Folder.GetFileSystemInfos()) {
            if ($entry.Attributes -band [IO.FileAttributes]::ReparsePoint) { continue }
            # A folder's listing lags behind a file that is still open.
            $entry.Refresh()
            if ($entry -is [IO.DirectoryInfo]) { $bytes += Get-Used $entry }
            elseif ($entry.Exists) { $bytes += $entry.Length }
        }
    } catch { Write-Verbose "$Folder went while it was read" }
    $bytes
}

# A job that is over by no more than $Least is not why the disk is short.
function Find-Worst([long] $Least) {
    $worst = $null
    foreach ($sandbox in Get-Sandbox) {
        $name = "$(Get-Attribute $sandbox .job.ad GlobalJobId)#$(Get-Attribute $sandbox .job.ad NumHolds)"
        $requested = ((Get-Attribute $sandbox .machine.ad Disk) -as [long]) * 1KB
        $used = Get-Used $sandbox
        if ($used - $requested -le $Least) { continue }
        $Least = $used - $requested
        $worst = "FlockyardOverDisk = `"$name`"`nFlockyardOverDiskUsed = $([long] ($used / 1MB))`n"
    }
    $worst
}

# Any job's writes may have failed. With its starter gone, a job sends nothing home, and its schedd
# counts it interrupted.
function Stop-EveryRun {
    foreach ($sandbox in Get-Sandbox) {
        Get-Process -Id ($sandbox -replace '.*dir_') -ErrorAction SilentlyContinue |
            Where-Object { $_.ProcessName -eq 'condor_starter' } |
            Stop-Process -Force -ErrorAction SilentlyContinue
    }
}

# A daemon that cannot write its log exits, and then nothing would clear the full disk. This file
# keeps room for the logs, and gives it up when it is closed.
function New-Spare {
    $file = [IO.File]::Create((Join-Path $Execute "flockyard-spare-$PID"), 1, 'DeleteOnClose')
    $zeros = [byte[]]::new($Full / 2)
    $file.Write($zeros, 0, $zeros.Length)
    $file
}

# PowerShell takes long over a command's first use, which must not be when the disk is full.
$null = Get-Process -Id $PID | Where-Object { $false } | Stop-Process
$mark, $named, $told, $spare = $Reserve, '', '', $null
while ($true) {
    $free = $Drive.AvailableFreeSpace
    if ($free -lt $Full) {
        if ($spare) { $spare.Dispose() }
        $spare = $null
        Stop-EveryRun
    } elseif ($free -gt $Reserve -and -not $spare) {
        $spare = New-Spare
    }
    # On entering the reserve, and each time that the rest has halved.
    if ($free -lt $mark) {
        $worst = Find-Worst ([Math]::Max($free, $Full))
        if ($worst) { $named = $worst }
        $mark = $free / 2
    } elseif ($free -gt $Reserve) {
        $mark = $Reserve
    } elseif ($free / 2 -gt $mark) {
        $mark = $free / 2
    }
    $ad = "${named}FlockyardDiskFull = $($free -lt $Full)`n"
    if ($ad -ne $told) { [Console]::Out.Write("$ad- update:true`n") }
    $told = $ad
    [Threading.Thread]::Sleep(50)
}
