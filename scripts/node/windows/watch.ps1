# One round of keeping a worker from outliving its autoscaler. While the heartbeat changes, this
# writes a file. Once the file is too old, supervised.ps1 closes the machine, and it powers off when
# it is empty.
. "$PSScriptRoot\context.ps1"

function Get-Heartbeat {
    $ErrorActionPreference = 'Continue'
    $env:_CONDOR_SEC_TOKEN_DIRECTORY = Convert-Path "$Condor\tokens.d"
    $env:_CONDOR_QUERY_TIMEOUT = '20'
    # 5.1 drops quotes from a program's arguments, so strings are compared here. Each is printed in
    # quotes, and the collector itself sets the first.
    $start = "`"autoscaler@$($Pool.DOMAIN)`" `"FlockyardAutoscaler`" "
    $ads = & "$Condor\bin\condor_status.exe" -any -constraint 'Heartbeat =!= undefined' `
        '-af:V' AuthenticatedIdentity MyType Heartbeat Cordoned ClosedGroups 2>&1
    $script:refused = @($ads | Where-Object { "$_".StartsWith('AUTHENTICATE') }).Count
    if ($LASTEXITCODE) { Set-Content -Encoding Ascii -Path $Missed -Value $LASTEXITCODE }
    $ads | Where-Object { "$_".StartsWith($start) } |
        Where-Object { -not "$_".Split(' ')[-1].Contains(",$($Machine.GROUP),") } |
        Select-Object -First 1
}

# health.ps1 reads the list. It is on the disk, so that a cordon holds from the start of a reboot.
function Save-Cordons([string] $Names) {
    if (-not $Names.StartsWith('",')) { return }
    $file, $lines = (Join-Path (Convert-Path $Root) cordons.txt), $Names.Trim('"').Replace(',', "`n")
    if ([IO.File]::Exists($file) -and [IO.File]::ReadAllText($file) -eq $lines) { return }
    [IO.File]::WriteAllText("$file.new", $lines)
    if ([IO.File]::Exists($file)) {
        [IO.File]::Replace("$file.new", $file, [NullString]::Value)
    } else {
        [IO.File]::Move("$file.new", $file)
    }
}

$refused = 0
# Not even a damaged HTCondor may keep the machine from powering off.
$beat = try { Get-Heartbeat } catch { Write-Step "$_" }
if ($beat -and $beat -ne (Get-Content $Heartbeat)) {
    Set-Content -Encoding Ascii -Path $Heartbeat -Value $beat
    try { Save-Cordons "$beat".Split(' ')[3] } catch { Write-Step "$_" }
}

# Three periods after it closed, any job that was matched before has started.
$silence = Get-Age $Heartbeat
if ($silence -gt [int] $Pool.DEAD_MAN + 3 * $Pool.UPDATE -and
    -not (Get-Process -Name condor_starter -ErrorAction SilentlyContinue)) {
    try {
        Write-Step "No heartbeat from the autoscaler for $silence s, and no job: powering off."
        & "$Root\upload-log.ps1"
    } finally {
        Stop-Computer -Force
    }
}

# A collector that refuses the token has new keys.
if ($refused -or (Get-Age $Token) -gt 86400) { & "$Root\fetch-token.ps1" }
