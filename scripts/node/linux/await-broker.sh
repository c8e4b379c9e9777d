#!/bin/sh
# Runs as the job's user when a job ends, before its output leaves. The way to a home behind a
# firewall is through the collector, and HTCondor runs the job again if that is down just then.
PATH=/usr/bin:/bin
# shellcheck source=/dev/null
. /opt/flockyard/machine.env
# shellcheck source=/dev/null
. /opt/flockyard/pool.env

# A home notices a new collector within 30 s, and dials it 10 s later.
settle=$((45 + FLOCKYARD_UPDATE))
down=0
while :; do
    timeout 5 bash -c ": </dev/tcp/$FLOCKYARD_COLLECTOR/9618" 2>/dev/null || down=$(date +%s)
    missed=$(stat -c %Y /run/flockyard-missed 2>/dev/null || echo 0)
    [ $(($(date +%s) - (down > missed ? down : missed))) -le $settle ] || exit 0
    sleep 3
done
