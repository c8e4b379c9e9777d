#!/bin/sh
# Installs the autoscaler's service from the files beside this, and leaves it stopped.
# Usage: service.sh ACCESS_KEY SECRET_KEY HOSTS_LINE...
set -eu

python3 -m zipfile -e wheels.zip packages
chmod -R a+rX .
chown -R condor packages # for Python's bytecode
install -D command.py .venv/bin/flockyard
ln -sf "$PWD/.venv/bin/flockyard" /usr/local/bin/flockyard
install -d -o condor /var/lib/flockyard

# With no endpoint the command would look for a lab on this machine. It reaches AWS by its names.
cat >/etc/flockyard.env <<END
AWS_ACCESS_KEY_ID=$1
AWS_SECRET_ACCESS_KEY=$2
AWS_ENDPOINT_URL=https://unused.example
AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true
END
shift 2
printf '%s\n' "$@" >>/etc/hosts
systemctl enable --quiet "$PWD/flockyard.service"
