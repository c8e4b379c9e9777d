#!/bin/sh
# A worker's part of the boot. HTCondor starts last, so no job meets a machine half set up.
set -eu
cd /opt/flockyard

# Each dynamic slot has an account. Ids of ended slots are reused, with a little delay.
slots=$((2 * $(condor_config_val -evaluate NUM_CPUS)))
seq -f 'u slot1_%g -' $slots | systemd-sysusers - >/dev/null 2>&1
seq $slots | sed 's/.*/SLOT1_&_USER = slot1_&/' >/etc/condor/config.d/90-flockyard-accounts.conf

# After an automatic upgrade of a library, Ubuntu would restart HTCondor, and so kill its jobs.
mkdir -p /etc/needrestart/conf.d
cp needrestart.conf /etc/needrestart/conf.d/flockyard.conf

./setup.sh
python3 wait_for.py <wait-for.txt
until ./fetch-token.sh; do sleep 3; done

systemctl enable flockyard-firewall.service
systemctl enable --now condor.service flockyard-spot-notice.service flockyard-watch.service
