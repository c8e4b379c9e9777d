# Windows Firewall, played by nftables. Each rule is a file that firewall.nft includes.

function Update-Firewall {
    nft --file /opt/windows/firewall.nft
    if ($LASTEXITCODE) { throw 'nft refused the rules.' }
}

function Set-NetFirewallProfile {
    [CmdletBinding()] param([switch] $All, [ValidateSet('True')] [string] $Enabled)
    Write-Call Set-NetFirewallProfile $PSBoundParameters
    Update-Firewall
}

function New-NetFirewallRule {
    [CmdletBinding()]
    param([string] $Name, [Parameter(Mandatory)] [string] $DisplayName,
        [ValidateSet('Inbound', 'Outbound')] [string] $Direction,
        [ValidateSet('Allow', 'Block')] [string] $Action,
        [ValidateSet('TCP')] [string] $Protocol, [int] $LocalPort, [string[]] $RemoteAddress,
        # All users but the system and the administrators: the one descriptor that the lab knows.
        [ValidateSet('O:LSD:(D;;CC;;;SY)(D;;CC;;;BA)(A;;CC;;;WD)')] [string] $LocalUser)
    $file = "/c/Windows/System32/config/$Name.nft"
    if (Test-Path $file) { throw "The rule $Name exists." }
    Write-Call New-NetFirewallRule $PSBoundParameters
    $rule = "add rule inet windows $Direction meta l4proto tcp"
    if ($LocalPort) { $rule += " tcp dport $LocalPort" }
    if ($LocalUser) { $rule += ' meta skuid != 0' }
    $side = @{ Inbound = 'saddr'; Outbound = 'daddr' }[$Direction]
    $verdict = @{ Allow = 'accept'; Block = 'reject' }[$Action]
    $rules = if ($RemoteAddress) {
        foreach ($address in $RemoteAddress) {
            "$rule $(if ($address -match ':') { 'ip6' } else { 'ip' }) $side $address $verdict"
        }
    } else { "$rule $verdict" }
    [IO.File]::WriteAllLines($file, [string[]] $rules)
    Update-Firewall
}

function Remove-NetFirewallRule {
    [CmdletBinding()] param([string] $Name)
    if (-not (Test-Path "/c/Windows/System32/config/$Name.nft")) { return Write-Error 'No such rule.' }
    Write-Call Remove-NetFirewallRule $PSBoundParameters
    Remove-Item "/c/Windows/System32/config/$Name.nft"
    Update-Firewall
}
