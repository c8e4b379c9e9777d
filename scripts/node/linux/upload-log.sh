#!/bin/sh
# Puts the end of each log in the pool's bucket, where `flockyard logs` finds it.
set -eu
cd /opt/flockyard
node=$(python3 aws.py metadata instance-id)
{
    tail -v -c 100000 /var/log/flockyard-boot.log /var/log/condor/*Log /var/log/condor/StarterLog.* |
        head -c 3000000
    printf '\n==> journal <==\n'
    journalctl --no-pager --lines 200 --unit 'flockyard-*' --unit condor
} 2>/dev/null | python3 aws.py put "$FLOCKYARD_BUCKET/logs/$node.log"
