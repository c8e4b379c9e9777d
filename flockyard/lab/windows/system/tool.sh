#!/bin/sh
# Stands in for C:\Condor\bin\condor_*.exe: the real tool, given Linux's form of each path.
set -eu
tool=${0##*/}
for argument; do
    shift
    case $argument in
    C:\\*) argument=$(printf '/c%s' "${argument#C:}" | tr '\134' /) ;;
    esac
    set -- "$@" "$argument"
done
# The administrator may submit on Windows, and stores a password first. Root does neither.
case $tool-$(id -u) in
condor_store_cred.exe-*) exit ;;
condor_submit.exe-0)
    chown daemon .
    exec setpriv --reuid daemon --regid daemon --clear-groups "$0" "$@"
    ;;
esac
PATH=/usr/bin:/usr/sbin exec "${tool%.exe}" "$@"
