#!/bin/sh
# Runs as the job's user when a job ends, before its output leaves. The way to a home behind a
# firewall is through the collector, and HTCondor runs the job again if that is down just then.
[ "$1" = exit ] || exit 0
PATH=/usr/bin:/bin
# shellcheck source=/dev/null
. /opt/flockyard/machine.env
# shellcheck source=/dev/null
. /opt/flockyard/pool.env

# After this hook the starter exits, even if its schedd is away and the output has gone nowhere.
is_cut_off() {
    grep -asE 'STARTING UP|(Lost|Recovered) connection to shadow' \
        "/var/log/condor/StarterLog.${_CONDOR_SLOT-}" | tail -n 1 | grep -q Lost
}
while is_cut_off; do sleep 3; done

# A home notices a new collector within 30 s, and dials it 10 s later.
settle=$((45 + FLOCKYARD_UPDATE))
down=0
while :; do
    timeout 5 bash -c ": </dev/tcp/$FLOCKYARD_COLLECTOR/9618" 2>/dev/null || down=$(date +%s)
    missed=$(stat -c %Y /run/flockyard-missed 2>/dev/null || echo 0)
    [ $(($(date +%s) - (down > missed ? down : missed))) -le $settle ] || exit 0
    sleep 3
done
