#!/bin/sh
# Installs Docker, unless the machine has it, and lets HTCondor use it. A job's account cannot.
set -eu
# shellcheck source=/dev/null
. /etc/os-release

apt_get() { DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 "$@"; }

if ! command -v docker >/dev/null; then
    case $ID in
    debian)
        apt_get update
        apt_get install docker.io docker-cli
        ;;
    ubuntu)
        apt_get update
        apt_get install docker.io
        ;;
    amzn) dnf -y install docker ;;
    *)
        curl -fsSL --retry 5 -o /etc/yum.repos.d/docker-ce.repo \
            https://download.docker.com/linux/rhel/docker-ce.repo
        dnf -y install docker-ce
        ;;
    esac
fi
usermod -aG docker condor
# HTCondor looks for Docker only as it starts.
mkdir -p /etc/systemd/system/condor.service.d
printf '[Unit]\nWants=docker.service\nAfter=docker.service\n' >/etc/systemd/system/condor.service.d/docker.conf
systemctl daemon-reload
systemctl enable --now docker.service

# HTCondor gives its test container 20 s, and tries only once. A machine that has just booted can
# miss that, and would be sick for good. So the test runs here, with more time. If it fails here,
# HTCondor tries it too, and the machine reports the fault.
runs_a_container() {
    [ "$(uname -m)" = aarch64 ] && suffix=_arm || suffix=
    timeout 120 docker load --input "$(condor_config_val DOCKER_TEST_IMAGE_PATH)$suffix" || return
    timeout 120 docker run --rm "htcondor_docker_test$suffix" /exit_37
    [ $? = 37 ]
}
if [ -z "${FLOCKYARD_BAKING-}" ] && runs_a_container; then
    echo 'DOCKER_PERFORM_TEST = false' >/etc/condor/config.d/90-flockyard-docker.conf
fi
