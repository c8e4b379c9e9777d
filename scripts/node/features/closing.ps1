# Tells the startd each time that the file appears or goes. In EC2, a spot notice counts too.
param([string] $File, [string] $Place)
$InEc2 = $Place -eq 'ec2'
if ($InEc2) { . "$PSScriptRoot\context.ps1" }

# A file from before the power went must not keep the machine closed when it is back.
$uptime = [Diagnostics.Stopwatch]::GetTimestamp() / [Diagnostics.Stopwatch]::Frequency
$booted = [DateTime]::UtcNow.AddSeconds(-$uptime)
$noticed = $false
$told = $null
while ($true) {
    # Until there is a notice, the answer is 404.
    if ($InEc2 -and -not $noticed) {
        $noticed = try { [bool] (Get-Metadata spot/instance-action) } catch { $false }
    }
    $flag = Get-Item -LiteralPath $File -ErrorAction SilentlyContinue
    $closing = $noticed -or ($null -ne $flag -and $flag.LastWriteTimeUtc -gt $booted)
    if ($closing -ne $told) { [Console]::Out.Write("FlockyardClosing = $closing`n- update:true`n") }
    $told = $closing
    Start-Sleep -Seconds $(if ($InEc2) { 5 } else { 2 })
}
