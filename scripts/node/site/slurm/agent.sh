#!/bin/sh
# Runs the site's agent, unless it runs already.
cd -- "$(dirname -- "$0")" || exit
# shellcheck source=/dev/null
. ./agent.env
exec "$FLOCKYARD_PYTHON" -m flockyard.agent serve . >>agent.log 2>&1
