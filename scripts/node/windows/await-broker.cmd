@rem HTCondor gives a hook no arguments of ours, so it cannot start PowerShell itself.
@C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe -NoProfile -NonInteractive -ExecutionPolicy Bypass -File C:\ProgramData\Flockyard\await-broker.ps1 %1
