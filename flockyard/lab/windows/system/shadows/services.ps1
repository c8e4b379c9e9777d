# Windows's services, played by systemd's of the same name.

function Get-Service {
    [CmdletBinding()] param([string] $Name)
    if (-not (Test-Path /c/Condor/bin)) { return Write-Error "Cannot find any service '$Name'." }
    systemctl is-active --quiet $Name
    $status = if ($LASTEXITCODE) { 'Stopped' } else { 'Running' }
    [pscustomobject] @{ Name = $Name; Status = $status }
}

function Invoke-Systemctl {
    systemctl --quiet --no-reload @args
    if ($LASTEXITCODE) { throw "systemctl $args failed." }
}

function Start-Service {
    [CmdletBinding()] param([string] $Name)
    Write-Call Start-Service $PSBoundParameters
    $type = Get-Content "/c/Windows/System32/config/$Name.start" -ErrorAction Ignore
    if ($type -eq 'Disabled') { throw "The service $Name is disabled." }
    Invoke-Systemctl start $Name
}

function Stop-Service {
    [CmdletBinding()] param([string] $Name, [switch] $Force)
    Write-Call Stop-Service $PSBoundParameters
    Invoke-Systemctl stop $Name
}

function Restart-Service {
    [CmdletBinding()] param([string] $Name, [switch] $Force)
    Write-Call Restart-Service $PSBoundParameters
    Invoke-Systemctl restart $Name
}

function Set-Service {
    [CmdletBinding()]
    param([string] $Name, [ValidateSet('Automatic', 'Manual', 'Disabled')] [string] $StartupType)
    Write-Call Set-Service $PSBoundParameters
    [IO.File]::WriteAllText("/c/Windows/System32/config/$Name.start", $StartupType)
    Invoke-Systemctl $(if ($StartupType -eq 'Automatic') { 'enable' } else { 'disable' }) $Name
}
