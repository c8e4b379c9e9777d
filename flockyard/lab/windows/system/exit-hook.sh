#!/bin/sh
# Stands in for cmd.exe on a job's exit hook, which is a batch file that starts one PowerShell script.
set -eu
PATH=/usr/local/bin:/usr/bin
script=$(sed -n 's/^@.*powershell\.exe .*-File \(.*\) %1$/\1/p' "$(condor_config_val LAB_EXIT_HOOK)")
exec powershell.exe -File "$script" "$1"
