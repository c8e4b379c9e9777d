#!/bin/sh
# The collector's part of the boot: keys and tokens first, then the daemons.
set -eu
cd /opt/flockyard
until python3 tokens.py; do sleep 3; done
./broker-ids.sh restore
systemctl enable --now condor.service flockyard-tokens.service flockyard-broker-ids.service
