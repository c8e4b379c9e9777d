#!/bin/sh
# Starts a job, whose program may be named as on Windows.
program=$1
shift
case $program in
C:\\*) program=/c/$(printf %s "${program#C:\\}" | tr '\134' /) ;;
esac
exec "$program" "$@"
