#!/bin/sh
# closing.sh FILE: tells the startd each time that the file appears or goes.
told=
while :; do
    if [ -e "$1" ]; then closing=true; else closing=false; fi
    [ "$closing" = "$told" ] || printf 'FlockyardClosing = %s\n- update:true\n' "$closing"
    told=$closing
    sleep 2
done
