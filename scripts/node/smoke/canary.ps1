# canary.sh, for Windows.
param([string] $Id)
$ErrorActionPreference = 'Stop'

$data = New-Object byte[] 16777216
[Text.Encoding]::ASCII.GetBytes($Id).CopyTo($data, 0)
$md5 = [Security.Cryptography.MD5]::Create()
$digests = @{}
$best = [double]::MaxValue
foreach ($round in 1..6) {
    $watch = [Diagnostics.Stopwatch]::StartNew()
    foreach ($copy in 1..8) { $digests[[BitConverter]::ToString($md5.ComputeHash($data))] = $true }
    $best = [Math]::Min($best, $watch.Elapsed.TotalMilliseconds)
}

"digest $((@($digests.Keys) -join ',').Replace('-', '').ToLower())"
"microseconds $([long] ($best * 1000))"
$key = 'HKLM:\HARDWARE\DESCRIPTION\System\CentralProcessor\0'
"processor $((Get-ItemProperty $key -ErrorAction SilentlyContinue).ProcessorNameString)"
