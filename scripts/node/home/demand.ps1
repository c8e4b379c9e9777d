# Tells the cloud's collector which idle jobs this schedd has. demand.sh does the same on Linux,
# and gives the reasons. PowerShell is slow to start, so with $Every this repeats for ten minutes.
param(
    [Parameter(Mandatory = $true)] [string] $Collector,
    [Parameter(Mandatory = $true)] [string] $Domain,
    [Parameter(Mandatory = $true)] [string] $Tokens,
    [int] $Every = 0
)
$ErrorActionPreference = 'Stop'
. (Join-Path $PSScriptRoot 'tools.ps1')

$Always = 'JobStatus', 'JobUniverse', 'Requirements', 'RequestCpus', 'RequestMemory', 'RequestDisk',
    'RequestGPUs', 'ConcurrencyLimits', 'ConcurrencyLimitsExpr', 'MayBurst'

function Get-Shapes([string] $Attributes, [string] $Constraint) {
    Invoke-Tool condor_q '-allusers', '-group-by', '-long:new', '-limit', '20000', '-attributes',
        $Attributes, '-constraint',
        "JobStatus == 1 && JobUniverse != 7 && JobUniverse != 9 && JobUniverse != 12 && $Constraint"
}

# A digest that lacks its last word was cut off, or a query failed.
function Get-Digest([string] $Attributes) {
    'jobs'
    $jobs = Get-Shapes $Attributes 'true'
    $jobs.Lines
    if (-not $jobs.Ok) { return }
    $factories = Invoke-Tool condor_q '-allusers', '-factory', '-af', 'ClusterId', 'TotalSubmitProcs',
        'JobMaterializeNextProcId', 'JobMaterializeLimit', 'JobsPresent', 'JobMaterializePaused'
    if (-not $factories.Ok) { return }
    if ($factories.Lines) {
        'factories'
        $factories.Lines
        'samples'
        $samples = Get-Shapes "$Attributes,ClusterId,JobMaterializeNextProcId" 'JobMaterializeNextProcId > 0'
        $samples.Lines
        if (-not $samples.Ok) { return }
    }
    'end'
}

function Compress-Digest([string[]] $Lines) {
    $text = ($Lines -replace '^(.{65536}).+', '$1' -join "`n") + "`n"
    $bytes = $Latin1.GetBytes($text)
    $memory = New-Object IO.MemoryStream
    $gzip = New-Object IO.Compression.GZipStream $memory, ([IO.Compression.CompressionMode]::Compress)
    $gzip.Write($bytes, 0, $bytes.Length)
    $gzip.Close()
    $packed = [Convert]::ToBase64String($memory.ToArray())
    $packed.Substring(0, [Math]::Min($packed.Length, 1000000))
}

function Invoke-CloudOrExit([string] $Name, [string[]] $Arguments) {
    $answer = Invoke-Cloud $Name $Collector $Tokens $Arguments
    if ($answer.Ok) { return $answer.Lines }
    [Console]::Error.WriteLine($answer.Errors)
    exit 1
}

function Test-Running([string] $Constraint) {
    $found = Invoke-Tool condor_q '-allusers', '-limit', '1', '-af', 'ClusterId', '-constraint',
        "JobStatus == 2 && $Constraint"
    [bool] $found.Lines
}

function Test-Broker([string] $Knob) {
    $file = Get-Knob $Knob
    $file -and (Test-Path -LiteralPath $file) -and (Select-String -Quiet -LiteralPath $file CCBID)
}

function Restore-Address {
    if ((Get-Knob FLOCKYARD_REJOINS) -ne 'true' -or (Test-Broker SCHEDD_ADDRESS_FILE)) { return }
    $file = Get-Item -LiteralPath (Get-Knob SCHEDD_ADDRESS_FILE) -Force
    $began = ([DateTimeOffset] $file.LastWriteTimeUtc).ToUnixTimeSeconds()
    if (-not (Test-Running "isString(MachineAttrFlockyardNode0) && JobCurrentStartDate < $began")) { return }
    $fragile = 'JobUniverse != 9 && ! regexp("condor_dagman", Cmd) && ' +
        '(member(JobUniverse, {7, 11, 12}) || (JobLeaseDuration ?: 0) < 120)'
    if (Test-Running $fragile) { return }
    if (-not (Test-Broker SHARED_PORT_DAEMON_AD_FILE)) {
        $null = Invoke-Tool condor_reconfig
        Start-Sleep -Seconds 2
    }
    if (Test-Broker SHARED_PORT_DAEMON_AD_FILE) { $null = Invoke-Tool condor_restart '-fast', '-daemon', 'schedd' }
}

function Clear-LostJobs([string] $Nodes) {
    $lost = @(@($Nodes -split ',') -cmatch '^[A-Za-z0-9_.-]{1,100}$' -ne 'undefined' | Select-Object -First 500)
    if (-not $lost) { return }
    $orphans = "JobStatus == 2 && stringListMember(MachineAttrFlockyardNode0, `"$($lost -join ',')`")"
    if (-not (Test-Running $orphans)) { return }
    $null = Invoke-Tool condor_qedit '-constraint', $orphans, 'FlockyardLostAt', (Get-Time)
    Start-Sleep -Seconds 2
    $null = Invoke-Tool condor_vacate_job '-fast', '-constraint', $orphans
}

function Get-Pause([int] $Took) {
    if ($Took -le 1) { return 0 }
    $last = Invoke-Cloud condor_status $Collector $Tokens '-schedd', '-af', 'Took', '-constraint',
        "Name == `"$AdName`""
    $before = $last.Lines -cmatch '^[1-9][0-9]{0,5}$' | Select-Object -First 1
    $least = [Math]::Min([int] $before, $Took)
    if ($least -le 1) { 0 } else { [Math]::Min($least * 9, 240) }
}

# Returns the seconds to rest.
function Send-Demand {
    $lost, $answer = Invoke-CloudOrExit condor_status '-master', '-af:n', 'LostNodes', 'JobAttributes', '-constraint',
        "MyType == `"FlockyardAutoscaler`" && AuthenticatedIdentity == `"autoscaler@$Domain`""
    Restore-Address
    Clear-LostJobs $lost
    # The cloud's answer is not trusted: only names of attributes pass, and none that may hold a secret.
    $asked = @(@($answer -split '[, ]') -cmatch '^[A-Za-z_][A-Za-z0-9_]{0,63}$' | Select-Object -First 100)
    $attributes = ($Always + $asked) -notmatch '^(undefined|Env|Environment|Args|Arguments|.*ClaimId.*)$'

    $token = "$(Get-Content -LiteralPath (Join-Path $Tokens 'token'))"
    $claims = $token.Split('.')[0, 1] -join '.' -creplace '[^A-Za-z0-9._-]'

    $began = Get-Time
    $packed = Compress-Digest (Get-Digest ($attributes -join ','))
    $took = (Get-Time) - $began
    $pause = Get-Pause $took

    $file = [IO.Path]::GetTempFileName()
    try {
        Write-Lines $file @(
            'MyType = "FlockyardDemand"'
            "Name = `"$AdName`""
            'MyAddress = "<127.0.0.1:1>"'
            'Machine = "flockyard"'
            'TotalRunningJobs = 0'
            'TotalIdleJobs = 0'
            'TotalHeldJobs = 0'
            'DigestVersion = 1'
            "Domain = `"$Domain`""
            "Schedd = `"$Schedd`""
            "Time = $began"
            "Took = $took"
            "Pause = $pause"
            "Asked = `"$($asked -join ',')`""
            "Claims = `"$claims`""
            "Digest = `"$packed`""
        )
        $null = Invoke-CloudOrExit condor_advertise 'UPDATE_SCHEDD_AD', $file
    } finally {
        Remove-Item -LiteralPath $file
    }
    $pause
}

$Schedd = ((Get-Knob SCHEDD_NAME), (Get-Knob FULL_HOSTNAME)) -ne '' -join '@' -creplace '[^A-Za-z0-9@._-]'
$AdName = "demand/$Domain/$Schedd"
$running = [Diagnostics.Stopwatch]::StartNew()
while ($true) {
    $rest = Send-Demand
    if (-not $Every -or $running.Elapsed.TotalMinutes -ge 10) { break }
    Start-Sleep -Seconds ([Math]::Max($rest, $Every))
}
if ($rest) { Start-Sleep -Seconds $rest }
