#!/bin/sh
# Copies a machine's journal and logs out, since its disk is about to go.
# Usage: save-logs.sh ROOT FOLDER OWNER
set -u
root=$1 folder=$2 owner=$3

chroot "$root" journalctl --directory=/var/log/journal --no-pager --output=short-precise \
    >"$folder/journal.log" 2>&1
find "$root/var/log" -maxdepth 2 -type f \
    \( -path '*/log/condor/*Log*' -o -name 'cloud-init-output.log' -o -name 'flockyard*' \) \
    -exec cp --target-directory="$folder" {} +
chown -R "$owner" "$folder"
