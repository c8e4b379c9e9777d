#!/bin/sh
# What the user data runs: arm a power-off timer, fetch the bundle, and hand over to it.
set -eu
cd /opt/flockyard
exec >>/var/log/flockyard-boot.log 2>&1
set -a
# shellcheck source=/dev/null
. ./machine.env
set +a

# Whatever goes wrong from here on, the machine does not run up a bill.
systemd-run --unit flockyard-deadline --on-active "$FLOCKYARD_DEADLINE" \
    --timer-property AccuracySec=1s systemctl poweroff

# A new role or address can take some seconds to work.
until python3 aws.py get "$FLOCKYARD_BUCKET/$FLOCKYARD_BUNDLE" >bundle.zip; do sleep 3; done
echo "$FLOCKYARD_BUNDLE_SHA256  bundle.zip" | sha256sum --check
python3 -m zipfile --extract bundle.zip .
chmod +x ./*.sh

if ./boot.sh; then
    systemctl stop flockyard-deadline.timer
else
    echo "The boot failed, so this machine powers off."
    ./upload-log.sh || true
    systemctl poweroff
fi
