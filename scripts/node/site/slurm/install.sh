#!/bin/sh
# Starts the site's agent from this folder, and has cron start it again whenever it has stopped.
set -eu
# shellcheck source=scripts/node/site/slurm/kit.sh
. "$(dirname -- "$0")/kit.sh"

case $PWD in
*[!A-Za-z0-9_./+@-]*) fail "Move this kit to a folder whose path has only A-Z, a-z, 0-9 and _./+@-" ;;
esac
chmod 700 .
chmod 600 token
find_condor "$PWD/htcondor"
PATH=$PATH:$release/bin:$release/sbin
agent check

# Cron knows nothing of the modules that are loaded now.
"$python" -c 'import os, shlex, sys
kept = {name: os.environ.get(name) for name in ("PATH", "LD_LIBRARY_PATH", "PYTHONNOUSERSITE", "SLURM_CONF")}
for name, value in {**kept, "FLOCKYARD_PYTHON": sys.executable}.items():
    if value: print(f"export {name}={shlex.quote(value)}")' >agent.env

set_crontab "" || true
agent stop
setsid sh agent.sh </dev/null >/dev/null 2>&1 &
if set_crontab "* * * * * sh $PWD/agent.sh"; then
    echo "The agent runs, and cron keeps it running. Its log is $PWD/agent.log."
else
    echo "The agent runs, but this account has no cron. Have something else, such as scrontab,"
    echo "run this every minute: sh $PWD/agent.sh"
fi
