# shellcheck shell=sh
# What install.sh and uninstall.sh share.
cd -- "$(dirname -- "$0")" || exit
# shellcheck source=/dev/null
. ./site.env
# shellcheck source=scripts/node/site/condor.sh
. ./condor.sh

# Pilots' jobs can write in the home folder, and must not get their code into the agent that way.
export PYTHONNOUSERSITE=1

[ "$(id -u)" -ne 0 ] || fail "Run this as the account that is to own the pilots, not as root."
for python in python3 python3.14 python3.13 python3.12 python3.11 python3.10 python3.9 ""; do
    [ -n "$python" ] || fail "The agent needs Python 3.9 or later on PATH. Is there a module to load?"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null && break
done

agent() { "$python" -m flockyard.agent "$1" .; }

# set_crontab LINE: replaces or removes this site's line, and keeps the user's others.
set_crontab() {
    mark="# $FLOCKYARD_SITE.$FLOCKYARD_DOMAIN"
    command -v crontab >/dev/null || return
    lines=$(crontab -l 2>/dev/null | grep -v " $mark\$" || true)
    printf '%s\n' ${lines:+"$lines"} ${1:+"$1 $mark"} | crontab -
}
