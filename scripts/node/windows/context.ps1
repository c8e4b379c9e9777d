# What each script of the bundle starts from: the functions, $Pool and $Machine.
. "$PSScriptRoot\system.ps1"
. "$PSScriptRoot\aws.ps1"
. "$PSScriptRoot\pool.ps1"
$Machine = Get-Content -Raw -Path "$Root\machine.json" | ConvertFrom-Json
$Token = "$Condor\tokens.d\flockyard"
$Heartbeat = "$Root\heartbeat"
# Written when the collector does not answer.
$Missed = "$Root\missed"

function Get-Age([string] $File) {
    [int] ([DateTime]::UtcNow - (Get-Item $File).LastWriteTimeUtc).TotalSeconds
}

function Assert-Answers([string] $Address, [int] $Port) {
    $client = New-Object Net.Sockets.TcpClient
    try {
        $call = $client.ConnectAsync($Address, $Port)
        if ([Threading.Tasks.Task]::WaitAny(@($call), 5000)) { throw 'no answer' }
        $null = $call.GetAwaiter().GetResult()
    } finally { $client.Dispose() }
}
