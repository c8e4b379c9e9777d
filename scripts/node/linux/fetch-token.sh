#!/bin/sh
# Fetches the worker's token and the key for drains, into folders that only root can enter.
set -eu
umask 077

fetch() {
    python3 /opt/flockyard/aws.py secret "$FLOCKYARD_SECRETS"worker "$1" >"$2/.new"
    mv "$2/.new" "$2/$3"
}

fetch drain_key /etc/condor/passwords.d drain
fetch token /etc/condor/tokens.d flockyard

# The health checks run as condor, and read the collector. No job has that account.
install -d -m 755 /var/lib/flockyard
install -d -o condor -m 700 /var/lib/flockyard/tokens
install -o condor -m 600 /etc/condor/tokens.d/flockyard /var/lib/flockyard/tokens/
