#!/bin/sh
# Stands in for powershell.exe: PowerShell 7, with Windows's own commands shadowed.
# Usage: powershell.exe [-NoProfile ...] -File SCRIPT [ARGUMENT...]
set -eu
# HTCondor's own account is SYSTEM on Windows. No job's account may run this program.
if [ "$(id -u)" -ne 0 ] && [ -x /opt/windows/as-system ]; then
    exec /opt/windows/as-system --reuid 0 --regid 0 --clear-groups "$0" "$@"
fi
while [ "$1" != -File ]; do shift; done
shift

# A service has no home folder, and PowerShell writes its caches to one.
XDG_CACHE_HOME=/tmp/powershell-$(id -u)
export XDG_CACHE_HOME XDG_CONFIG_HOME="$XDG_CACHE_HOME" XDG_DATA_HOME="$XDG_CACHE_HOME"
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off NO_COLOR=1
export DOTNET_EnableDiagnostics=0 DOTNET_TieredPGO=0 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
export DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY=0
export SystemDrive=C: SystemRoot='C:\Windows' ProgramData='C:\ProgramData' TEMP='C:\Windows\Temp'
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/c/Condor/bin
exec /opt/powershell/powershell/pwsh -SettingsFile /opt/windows/powershell.json -NoProfile \
    -NonInteractive -File /opt/windows/host.ps1 "$@"
