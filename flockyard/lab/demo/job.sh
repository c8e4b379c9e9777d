#!/bin/sh
# An ordinary job: reads its input file, works for a while, and writes an output file.
# Usage: job.sh NAME SECONDS
set -eu

sleep "$2"
echo "$(uname -n) $(sha256sum <input.txt)" >"$1.result"
