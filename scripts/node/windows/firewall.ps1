# Opens HTCondor's port, and keeps jobs from the instance metadata. Windows keeps both over a restart.
. "$PSScriptRoot\context.ps1"

function Set-Rule([string] $Name, $Rule) {
    Remove-NetFirewallRule -Name $Name -ErrorAction SilentlyContinue
    $null = New-NetFirewallRule -Name $Name -DisplayName $Name -Protocol TCP @Rule
}

# The security group says who may dial it. The installer's own rules leave out the shared port daemon.
Set-Rule flockyard-htcondor @{ Direction = 'Inbound'; Action = 'Allow'; LocalPort = $Pool.PORT }

# The metadata hands out the role that reads the worker's token. The rule applies to everyone (WD)
# but SYSTEM (SY) and the administrators (BA).
Set-Rule flockyard-metadata @{
    Direction     = 'Outbound'
    Action        = 'Block'
    RemoteAddress = '169.254.169.254', 'fd00:ec2::254'
    LocalUser     = 'O:LSD:(D;;CC;;;SY)(D;;CC;;;BA)(A;;CC;;;WD)'
}

# An image or a set-up script may have switched the firewall off.
Set-NetFirewallProfile -All -Enabled True
