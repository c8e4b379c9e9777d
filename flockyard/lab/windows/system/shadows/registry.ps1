# The registry: the key HKLM:\A\B is the file C:\Windows\System32\config\A.B.json.

function Get-ItemProperty {
    [CmdletBinding()] param([Alias('LiteralPath')] [string] $Path)
    $file = "/c/Windows/System32/config/$($Path -replace '^HKLM:\\' -replace '\\', '.').json"
    if (-not (Test-Path $file)) { return Write-Error "Cannot find path '$Path'." }
    Get-Content -Raw $file | ConvertFrom-Json
}
