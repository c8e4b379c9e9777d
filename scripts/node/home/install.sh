#!/bin/sh
# Joins this machine to the pool. Run it as root on every machine of the home, submit machines last.
set -eu
cd "$(dirname "$0")"
# shellcheck source=/dev/null
. ./kit.env
config=$(condor_config_val LOCAL_CONFIG_DIR | tr ', ' '\n' | tail -n 1)

if [ "$FLOCKYARD_LAYOUT" = outbound ]; then
    echo "PRIVATE_NETWORK_NAME = $FLOCKYARD_HOME_NETWORK" >"$config/90-flockyard-network.conf"
fi
if condor_config_val DAEMON_LIST | grep -qiw SCHEDD; then
    install -d -m 755 "$FLOCKYARD_FOLDER"
    install -m 755 demand.sh "$FLOCKYARD_FOLDER"
    install -d -m 700 -o condor "$FLOCKYARD_FOLDER/tokens"
    install -m 600 -o condor token "$FLOCKYARD_FOLDER/tokens/token"
    tokens=$(condor_config_val SEC_TOKEN_SYSTEM_DIRECTORY)
    install -d -m 700 "$tokens"
    install -m 600 token "$tokens/$FLOCKYARD_DOMAIN"
    install -m 644 home.conf "$config/91-$FLOCKYARD_DOMAIN.conf"
fi
condor_reconfig
sleep 2
condor_reconfig
