#!/bin/sh
# Runs at every boot of a cluster's machine, and again until it succeeds.
set -eu
cd /opt/flockyard
shared=/etc/flockyard/shared

# need PROGRAM:PACKAGE...: an image that has them all needs no mirror.
need() {
    missing=
    for pair; do command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"; done
    [ -n "$missing" ] || return 0
    apt-get update
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
}

# attach SOURCE TARGET OPTION...
attach() {
    source=$1 target=$2
    shift 2
    mkdir -p "$target"
    mountpoint -q "$target" || mount "$@" -- "$source" "$target"
}

# from_controller FOLDER TARGET OPTIONS. With `hard`, a job waits while the controller is replaced.
from_controller() {
    attach "$FLOCKYARD_CONTROLLER:/srv/cluster/$1" "$2" -t nfs -o "vers=4.2,hard,nosuid,nodev,$3"
}

join_cluster() {
    sh accounts.sh
    systemctl start flockyard-accounts.timer
    install -o munge -g munge -m 400 "$shared/munge.key" /etc/munge/munge.key
    ln -sf "$shared/slurm.conf" "$shared/cgroup.conf" /etc/slurm/
    systemctl restart munge
}

# The site's scripts run once each, and before its mounts, whose clients they may install.
customize() {
    for script in setup/*; do
        if [ ! -e "$script" ] || [ -e "done/$script" ]; then continue; fi
        if [ "$(head -c 2 "$script")" = '#!' ]; then "./$script"; else sh -e "$script"; fi
        install -D /dev/null "done/$script"
    done
    while read -r path type options what; do
        attach "$what" "$path" -t "$type" -o "$options"
    done <mounts
}

need munge:munge sinfo:slurm-client mount.nfs:nfs-common sudo:sudo
# shellcheck source=/dev/null
. "./$FLOCKYARD_ROLE.sh"
