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
PATH=/usr/bin:/usr/sbin exec "${tool%.exe}" "$@"
