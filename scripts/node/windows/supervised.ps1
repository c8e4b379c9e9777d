# Tells the startd whether watch.ps1 has heard the autoscaler within so many seconds.
param([int] $Seconds)
$heard = (Get-Item "$PSScriptRoot\heartbeat").LastWriteTimeUtc
if (([DateTime]::UtcNow - $heard).TotalSeconds -le $Seconds) {
    'FlockyardSupervised = true'
} else {
    'FlockyardSupervised = false'
}
