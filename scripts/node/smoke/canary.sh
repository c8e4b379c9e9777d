#!/bin/sh
# canary.sh ID: hashes the id, padded with zeros to 16 MiB, eight times a round on one core.
# MD5, because no processor has instructions for it, and so every build of it is about as fast.
set -eu
PATH=${PATH:-/usr/bin}:/usr/bin:/bin
printf %s "$1" >data
truncate -s 16777216 data

best=
for _ in 1 2 3 4 5 6; do
    began=$(date +%s%N)
    md5sum data data data data data data data data >>digests
    took=$((($(date +%s%N) - began) / 1000))
    if [ "$took" -le "${best:-$took}" ]; then best=$took; fi
done

echo "digest $(cut -d' ' -f1 digests | sort -u | paste -sd, -)"
echo "microseconds $best"
echo "processor $(sed -En 's/^(model name|CPU part)\s*: //p' /proc/cpuinfo | head -n 1)"
rm data digests
