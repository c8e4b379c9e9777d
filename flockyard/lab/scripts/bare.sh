#!/bin/sh
# Turns the image into one that never had HTCondor, then becomes COMMAND.
# Usage: bare.sh COMMAND...
set -eu

dpkg --purge --force-depends condor
rm -rf /etc/condor "$0"
exec "$@"
