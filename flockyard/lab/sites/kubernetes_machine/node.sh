#!/bin/sh
# Shows the kubelet a node that is the same on any host, by mounts of this machine's own.
set -eu
cores=16 memory_kib=67108864

# show PATH: covers a file of the kernel's with standard input.
show() {
    copy=$(mktemp --tmpdir=/run shown.XXXXXX)
    cat >"$copy"
    chmod 644 "$copy"
    mount --bind -o ro "$copy" "$1"
}

# The kubelet insists on these values, and the real ones are the host's.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" | show "/proc/sys/${setting%=*}"
done
ln -sf null /dev/kmsg

# Room for pilots, however small the host is.
sed "s/^MemTotal:.*/MemTotal: $memory_kib kB/" /proc/meminfo | show /proc/meminfo
mount -t tmpfs -o mode=755 system /sys/devices/system
cd /sys/devices/system
for core in $(seq 0 $((cores - 1))); do
    mkdir -p "cpu/cpu$core/topology" node/node0
    echo "$core" >"cpu/cpu$core/topology/core_id"
    echo 0 >"cpu/cpu$core/topology/physical_package_id"
    ln -s "../../cpu/cpu$core" node/node0/
done
echo "0-$((cores - 1))" >cpu/online
echo "Node 0 MemTotal: $memory_kib kB" >node/node0/meminfo

# The machine's disk is an overlay, which cannot hold a container's.
for folder in /var/lib/containerd /var/lib/kubelet; do
    mkdir -p "$folder"
    mount -t tmpfs -o size=100G,mode=755 "${folder##*/}" "$folder"
done
