#!/bin/sh
# Installs Apptainer, unless the machine has it. HTCondor's RPMs bring it, and its debs do not.
set -eu
command -v apptainer >/dev/null && exit
# shellcheck source=/dev/null
. /etc/os-release

apt_get() { DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 "$@"; }

case $ID in
debian | ubuntu)
    # Its makers' package has the AppArmor profile without which Ubuntu denies it a user namespace.
    [ "$ID" = debian ] || add-apt-repository --yes --no-update ppa:apptainer/ppa
    apt_get update
    apt_get install apptainer
    ;;
*) dnf -y install apptainer ;;
esac
