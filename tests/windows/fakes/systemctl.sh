#!/bin/sh
# Starts nothing, but remembers which services would run: those with a file in /run/active.
mkdir -p /run/active
verb='' now=''
for word; do
    case $word in
    --now) now=1 ;;
    --*) ;;
    *) if [ "$verb" ]; then unit=$word; else verb=$word; fi ;;
    esac
done
case $verb$now in
start | restart | enable1) touch "/run/active/$unit" ;;
stop | disable1) rm -f "/run/active/$unit" ;;
is-active) test -e "/run/active/$unit" ;;
esac
