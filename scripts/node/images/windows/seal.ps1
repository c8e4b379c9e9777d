# The build's last step: removes Packer's way in, its key and these scripts, and runs Sysprep.
param([switch] $Later)
. "$PSScriptRoot\system.ps1"

# This cuts the connection that it would be run through, so Packer only schedules it.
if ($Later) {
    $soon = New-ScheduledTaskTrigger -Once -At (Get-Date).AddSeconds(30)
    $options = '-NoProfile -NonInteractive -ExecutionPolicy Bypass'
    Register-Task seal $soon powershell.exe "$options -File $Root\seal.ps1"
    exit 0
}

Unregister-ScheduledTask -TaskName flockyard-seal -Confirm:$false
Remove-NetFirewallRule -Name flockyard-packer
Get-ChildItem WSMan:\localhost\Listener | Where-Object { $_.Keys -contains 'Transport=HTTPS' } |
    ForEach-Object { Remove-Item -Recurse -Path $_.PSPath }
Get-ChildItem Cert:\LocalMachine\My | Where-Object { $_.Subject -eq 'CN=flockyard-packer' } |
    ForEach-Object { Remove-Item -DeleteKey -Path $_.PSPath }
# A set-up script may have started HTCondor, or given it a token.
& "$Root\install.ps1"
Remove-Item -Recurse -Force $Root

# Each machine made from the image then gets a name and a password of its own, and runs its user data.
& 'C:\Program Files\Amazon\EC2Launch\EC2Launch.exe' sysprep --shutdown=true
