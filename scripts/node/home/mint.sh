#!/bin/sh
# For the central manager of a pool that workers join. Makes the keys once. Each run writes a fresh
# token for the home into the kit, and prints the cloud's tokens for `flockyard store-tokens`.
set -eu
# shellcheck source-path=SCRIPTDIR source=kit.sh
. "$(dirname -- "$0")/kit.sh"

make_key() { [ -s "$1" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$1"; }

# mint KEY HOLDER SCOPE [SCOPE]
mint() {
    _CONDOR_SEC_PASSWORD_DIRECTORY=${1%/*} condor_token_create -key "${1##*/}" \
        -identity "$2@$FLOCKYARD_DOMAIN" -lifetime $((365 * 86400)) -authz READ -authz "$3" \
        ${4:+-authz "$4"}
}

[ $# -eq 0 ] || refuse usage
prepare || exit
runs COLLECTOR || refuse not-manager
is_writable || refuse rights "$config"

install -d -m 755 "$pools" "$folder"
umask 077
mkdir -p "${key%/*}" "$folder/keys"
# Every worker holds the key for drains, so it stays out of the folder that the collector trusts.
drain=$folder/keys/drain
make_key "$key"
make_key "$drain"

home=$(mint "$key" "$FLOCKYARD_IDENTITY" ADVERTISE_SCHEDD)
worker=$(mint "$key" worker ADVERTISE_STARTD)
autoscaler=$(mint "$key" autoscaler ADVERTISE_MASTER)
reader=$(mint "$key" autoscaler READ)
drainer=$(export _CONDOR_TRUST_DOMAIN="$FLOCKYARD_DOMAIN" && mint "$drain" autoscaler ADMINISTRATOR)
sites=
for site in $(echo "$FLOCKYARD_SITES" | tr , ' '); do
    sites="${sites:+$sites, }\"$site\": \"$(mint "$key" "site-$site" ADVERTISE_MASTER ADVERTISE_STARTD)\""
done

rm -f token
echo "$home" >token
printf '{"version": 1, "pool": "%s", "drain_key": "%s", ' "$FLOCKYARD_POOL" "$(cat "$drain")"
printf '"worker": "%s", "autoscaler": "%s", "reader": "%s", "drainer": "%s", "sites": {%s}}\n' \
    "$worker" "$autoscaler" "$reader" "$drainer" "$sites"
