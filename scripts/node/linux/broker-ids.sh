#!/bin/sh
# broker-ids.sh restore|save: carries the broker's (CCB's) ids over to the next collector.
# A running job's addresses hold such an id, so with a new one it could not return its output.
set -eu
ids=$(condor_config_val SPOOL)/flockyard.ccb_reconnect
copy=/opt/flockyard/broker-ids
object=$FLOCKYARD_BUCKET/collector/broker-ids
umask 077

if [ "$1" = restore ]; then
    if python3 /opt/flockyard/aws.py get "$object" >$copy; then
        install -d -o condor -g condor -m 755 "${ids%/*}"
        install -o condor -m 600 $copy "$ids"
    else
        echo "That is as it should be, if this is the pool's first collector."
    fi
elif [ -s "$ids" ] && ! cmp -s "$ids" $copy; then
    cp "$ids" $copy.new
    python3 /opt/flockyard/aws.py put "$object" <$copy.new
    mv $copy.new $copy
fi
