# What a sandbox lacks: the web, which is the folder /web, and time to wait.

function Invoke-WebRequest {
    [CmdletBinding()]
    param([string] $Uri, [string] $Method = 'GET', $Headers = @{}, [byte[]] $Body = @(),
        [string] $ContentType, [string] $OutFile, [int] $TimeoutSec,
        [Parameter(Mandatory)] [switch] $UseBasicParsing, [switch] $SkipHeaderValidation)
    $text = [Text.Encoding]::UTF8.GetString($Body)
    Write-Call Invoke-WebRequest @{
        url = $Uri; method = $Method; headers = $Headers; type = $ContentType; body = $text
    }
    $file = '/web/' + [Uri]::UnescapeDataString(($Uri -replace '^\w+://'))
    if ($Method -eq 'POST') { $file += ($text | ConvertFrom-Json).SecretId }
    if ($file.EndsWith('/')) { $file += 'index' }
    if ($Method -eq 'PUT' -and $Body) { return }
    if (-not [IO.File]::Exists($file)) { throw 'The remote server returned an error: (404).' }
    if ($OutFile) { return Copy-Item -LiteralPath $file -Destination $OutFile }
    [pscustomobject] @{ RawContentStream = [IO.MemoryStream] [IO.File]::ReadAllBytes($file) }
}

# A script that has slept three times is taken to wait for ever.
$global:Sleeps = 0
function Start-Sleep([int] $Seconds) {
    if (++$global:Sleeps -ge 3) { [Environment]::Exit(99) }
}

# A signed program is a shell script whose second line names the signer.
function Get-AuthenticodeSignature([string] $FilePath) {
    $signer = (Get-Content $FilePath)[1].TrimStart('# ')
    $status = if ($signer) { 'Valid' } else { 'NotSigned' }
    chmod +x (Convert-Path $FilePath)
    [pscustomobject] @{ Status = $status; SignerCertificate = @{ Subject = $signer } }
}
