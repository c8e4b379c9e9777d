# Fetches the worker's token and the key for drains, into folders that no job can enter.
. "$PSScriptRoot\context.ps1"

function Save-Secret([string] $Text, [string] $File) {
    # HTCondor reads no file whose name ends so, and would take a BOM or a line end for part of a key.
    Set-Content -Encoding Ascii -NoNewline -Path "$File~" -Value $Text
    Move-Item -Force -Path "$File~" -Destination $File
}

$secret = Read-Secret "$($Pool.SECRETS)worker" | ConvertFrom-Json
Save-Secret $secret.drain_key "$Condor\tokens.sk\drain"
Save-Secret $secret.token $Token
