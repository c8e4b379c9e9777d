#!/bin/sh
# Stands in for DMTCP's three programs. Its "image" is the command, which it starts afresh.
set -eu
while :; do
    case ${1-} in
    --new-coordinator | --kcheckpoint) shift ;;
    --coord-port) port=$2 && shift 2 ;;
    --port-file) echo $$ >"$2" && shift 2 ;;
    --ckptdir) images=$2 && shift 2 ;;
    *) break ;;
    esac
done
case ${0##*/} in
dmtcp_launch) printf '%s\0' "$@" >"$images/command" && exec setsid "$@" ;;
dmtcp_restart) exec setsid xargs -0 -a "$1" env ;;
dmtcp_command) cp .checkpoint/images/command .checkpoint/images/sh.dmtcp && kill -KILL "-$port" && exit 2 ;;
esac
