#!/bin/sh
# Partitions every GPU into slices of the profile in mig.txt. If any of this fails, HTCondor finds
# too few GPUs, and the machine says so.
#   mig.sh enable               turns MIG on, and fails if only a reboot will bring that about
#   mig.sh make                 makes the slices, which no reboot keeps
#   mig.sh discover COMMAND...  runs HTCondor's discovery, and adds what it omits for slices
set -u

# ask PROPERTY
ask() { nvidia-smi --query-gpu="$1" --format=csv,noheader; }

case $1 in
enable)
    nvidia-smi -mig 1
    # A virtual machine may not reset its GPUs.
    ! ask mig.mode.current,mig.mode.pending | grep -q 'Disabled, Enabled'
    ;;
make)
    # Later cards forget the mode too. Each round adds one slice to each GPU, and no GPU holds eight.
    nvidia-smi -mig 1
    for _ in 1 2 3 4 5 6 7; do
        nvidia-smi mig -cgi "$(cat "$(dirname "$0")/mig.txt")" -C || break
    done
    ;;
discover)
    shift
    capability=$(ask compute_cap | grep -x -m 1 '[0-9.]*')
    cuda=$(nvidia-smi -q | sed -n 's/^CUDA Version *: *\([0-9]*\.[0-9]\)$/\1/p')
    known=${capability:+" Capability=$capability;"}
    if [ -n "$cuda" ]; then
        known="$known DriverVersion=$cuda; MaxSupportedVersion=$((${cuda%.*} * 1000 + ${cuda#*.} * 10));"
    fi
    # Of two values the later one holds, so HTCondor's own come after these.
    "$@" | sed "s/^Common=\[/&$known/"
    ;;
esac
