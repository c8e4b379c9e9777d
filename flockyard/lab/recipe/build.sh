#!/bin/sh
# Builds the Debian 13 root that every machine of the lab boots from.
# Usage: build.sh ROOT KEYRING
set -eu
root=$1
keyring=$2
RECIPE=$(dirname "$0")
export RECIPE
umask 022

# python3 and python3-boto3 also play the Lambda runtime's python3.13 and boto3.
packages=systemd,systemd-sysv,dbus,cloud-init,condor,python3,python3-boto3
packages=$packages,nftables,curl,ca-certificates,iproute2,procps,util-linux,gzip
packages=$packages,slurmctld,slurmd,slurm-client,munge,cron,sudo,openssh-client
packages=$packages,containerd,runc,containernetworking-plugins,criu

# Only root can remove half a root, so do it here.
trap 'rm -rf --one-file-system "$root"' EXIT
trap 'exit 1' HUP INT TERM

# In namespaces of its own, an interrupted build leaves no mount and no process.
# shellcheck disable=SC2016 # mmdebstrap gives its hooks the new root as $1
setpriv --pdeathsig KILL unshare --mount --pid --mount-proc --kill-child \
    mmdebstrap --mode=root --variant=apt --architectures=amd64 \
    --keyring="$keyring" --include="$packages" \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='cp -r "$RECIPE" "$1/recipe" && chroot "$1" sh /recipe/customize.sh' \
    trixie "$root"
trap - EXIT
