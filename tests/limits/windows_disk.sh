#!/bin/sh
# Two jobs' folders in /execute, which holds 200 MB, under the Windows guard. Prints what becomes of them.
set -eu
cp /usr/bin/sleep /tmp/condor_starter

# job NAME KIB
job() {
    /tmp/condor_starter 600 &
    mkdir "/execute/dir_$!" "/execute/dir_$!/deep"
    printf 'GlobalJobId = "%s"\r\nNumHolds = 2\r\n' "$1" >"/execute/dir_$!/.job.ad"
    printf 'TotalDisk = 9999999\r\nDisk = %s\r\n' "$2" >"/execute/dir_$!/.machine.ad"
}
await() { timeout 120 sh -c "until $1; do sleep 0.1; done"; }
running() { pgrep --count --runstates S condor_starter || true; }

job modest 130000
head -c 120M /dev/zero >"/execute/dir_$!/large"
job greedy 1000
greedy=/execute/dir_$!
powershell.exe -File 'C:\disk-guard.ps1' /execute >/tmp/said &
await 'grep -q DiskFull /tmp/said'

fallocate -l 65M "$greedy/deep/file"
await 'grep -q OverDiskUsed /tmp/said'
grep OverDisk /tmp/said
echo "short: $(running) running"

fallocate -l "$(df -B 1 --output=avail /execute | tail -n 1)" /execute/filler
await 'grep -q "DiskFull = True" /tmp/said && ! pgrep --runstates S condor_starter >/dev/null'
echo "full: $(running) running"
head -c 1M /dev/zero >>/execute/StartLog && echo "the log has room"
rm /execute/filler
await 'tail -n 2 /tmp/said | grep -q "DiskFull = False"'
