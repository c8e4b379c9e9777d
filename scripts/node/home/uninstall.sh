#!/bin/sh
# Takes this machine out of the pool: see README.txt. uninstall.ps1 does the same on Windows.
# Exits with 0 when done, 3 when it must be run again later, and 1 when it refuses.
set -eu
# shellcheck source-path=SCRIPTDIR source=kit.sh
. "$(dirname -- "$0")/kit.sh"

# Whatever would be cut off from its schedd or its collector.
in_the_cloud() {
    if flocks && runs SCHEDD; then
        condor_q -allusers -af:j Owner -constraint \
            "JobStatus == 2 && RemotePool == \"$FLOCKYARD_COLLECTOR\""
    elif ! flocks && runs COLLECTOR; then
        condor_status -af Name -constraint "FlockyardPool == \"$FLOCKYARD_POOL\""
    fi
}

# Daemons that still show a broker in their address, and jobs here that may have been given one.
needs_the_name() {
    condor_status -any -af MyType Name -constraint "MyType != \"DaemonMaster\" &&
        ($BROKERED && regexp(\"PrivNet=$NETWORK_NAME\", MyAddress) ||
        Machine == \"$host\" && (State == \"Claimed\" || TotalRunningJobs > 0))"
}

has_no_broker() { ! holds USE_SHARED_PORT true || ! has_broker; }
is_last_outbound_pool() {
    ! grep -lsx FLOCKYARD_LAYOUT=outbound "$pools"/*/kit.env | grep -qvxF "$folder/kit.env"
}

[ $# -eq 0 ] || refuse usage
prepare || exit
if [ ! -e "$folder" ] && [ ! -e "$hook" ]; then
    say uninstalled
    exit
fi
is_writable || refuse rights "$config"
is_running || refuse stopped

if [ -e "$hook" ]; then
    busy=$(in_the_cloud 2>&1) || refuse command "$busy"
    [ -z "$busy" ] || postpone cloud-busy "$busy"
fi
rm -f "$hook" "$token"
flocks || rm -f "$key"
reconfigure
if [ -e "$folder/running.conf" ] && runs SCHEDD; then
    within 30 has_no_broker || :
    restart_schedd
fi
rm -rf "$folder/home.conf" "$folder/running.conf" "$folder/tokens" "$folder/keys"

if [ -e "$network" ] && is_last_outbound_pool; then
    if holds PRIVATE_NETWORK_NAME "$NETWORK_NAME"; then
        busy=$(needs_the_name 2>&1) || refuse command "$busy"
        [ -z "$busy" ] || postpone name-in-use "$busy"
    fi
    rm "$network"
    reconfigure
fi
cd /
rm -r "$folder"
rmdir --ignore-fail-on-non-empty "$pools"
say uninstalled
