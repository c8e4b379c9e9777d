# The Task Scheduler, played by systemd's services and timers.

function New-ScheduledTaskAction {
    [CmdletBinding()] param([Parameter(Mandatory)] [string] $Execute, [string] $Argument)
    "$Execute $Argument"
}

function New-ScheduledTaskTrigger {
    [CmdletBinding()] param([switch] $AtStartup, [switch] $Once, [datetime] $At)
    if ($Once) { $At.ToUniversalTime().ToString('yyyy-MM-dd HH:mm:ss') + ' UTC' } else { 'startup' }
}

function New-ScheduledTaskSettingsSet {
    [CmdletBinding()]
    param([switch] $StartWhenAvailable, [timespan] $ExecutionTimeLimit = '3.00:00', [int] $Priority = 7,
        [int] $RestartCount, [timespan] $RestartInterval)
    @{ Seconds = $ExecutionTimeLimit.TotalSeconds; Priority = $Priority }
}

function Register-ScheduledTask {
    [CmdletBinding()]
    param([Parameter(Mandatory)] [string] $TaskName, [Parameter(Mandatory)] [string] $Action,
        [string] $Trigger, $Settings, [string] $User, [string] $RunLevel, [switch] $Force)
    $unit = "/etc/systemd/system/$TaskName"
    if ((Test-Path "$unit.service") -and -not $Force) { throw "The task $TaskName exists." }
    Write-Call Register-ScheduledTask $PSBoundParameters
    $command = $Action -replace '^shutdown.exe /s .*', 'systemctl poweroff' -replace '\\', '/'
    $service = '[Service]', "ExecStart=$command", '[Install]', 'WantedBy=multi-user.target'
    [IO.File]::WriteAllLines("$unit.service", $service)
    if ($Trigger -eq 'startup') { return Invoke-Systemctl enable "$TaskName.service" }
    $timer = '[Timer]', "OnCalendar=$Trigger", 'AccuracySec=1s', '[Install]', 'WantedBy=timers.target'
    [IO.File]::WriteAllLines("$unit.timer", $timer)
    Invoke-Systemctl enable --now "$TaskName.timer"
}

function Get-ScheduledTask {
    [CmdletBinding()] param([string] $TaskName)
    if (-not (Test-Path "/etc/systemd/system/$TaskName.service")) { return Write-Error 'No such task.' }
    [pscustomobject] @{ TaskName = $TaskName }
}

function Start-ScheduledTask {
    [CmdletBinding()] param([string] $TaskName)
    $null = Get-ScheduledTask $TaskName -ErrorAction Stop
    Write-Call Start-ScheduledTask $PSBoundParameters
    Invoke-Systemctl start "$TaskName.service"
}

function Unregister-ScheduledTask {
    [CmdletBinding(SupportsShouldProcess)] param([string] $TaskName)
    if (-not $PSBoundParameters.ContainsKey('Confirm')) { throw 'Windows would ask first.' }
    $null = Get-ScheduledTask $TaskName -ErrorAction Stop
    Write-Call Unregister-ScheduledTask $PSBoundParameters
    $units = Get-Item "/etc/systemd/system/$TaskName.*"
    Invoke-Systemctl disable --now $units.Name
    Remove-Item $units
}
