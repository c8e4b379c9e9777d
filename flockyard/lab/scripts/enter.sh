#!/bin/sh
# The first process of a machine or of a function's runtime: mounts what a kernel would provide,
# leaves the host's files behind and becomes COMMAND.
# Usage: enter.sh machine|function ROOT CGROUP COMMAND...
set -eu
kind=$1 root=$2 cgroup=$3
shift 3

echo 0 >"$cgroup/cgroup.procs"
cd "$root"

mount -t proc proc proc
# These would change the kernel that the host runs on.
for settings in proc/sys proc/sysrq-trigger proc/irq proc/bus; do
    if [ -e "$settings" ]; then mount --bind -o ro "$settings" "$settings"; fi
done

mount -t tmpfs -o mode=755 dev dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
cp -P /dev/fd /dev/stdin /dev/stdout /dev/stderr dev/

case $kind in
machine)
    mkdir dev/pts dev/shm
    mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
    ln -s pts/ptmx dev/ptmx
    mount -t tmpfs shm dev/shm
    mount -t tmpfs -o mode=755 run run
    # The kernel gives a user's own namespace a /proc, which CRIU needs, only if the machine has one
    # with nothing mounted on it. This one is covered from above, so that no path leads to it.
    mkdir -p run/.covered/proc
    mount -t proc proc run/.covered/proc
    mount -t tmpfs -o ro,size=4k,mode=0 covered run/.covered
    mount -t sysfs -o ro sysfs sys
    set -- unshare --cgroup sh -ec 'mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec "$@"' sh "$@"
    ;;
function)
    mount -t tmpfs -o size=512M tmp tmp
    mount -o remount,bind,ro .
    ;;
esac

pivot_root . mnt
umount --lazy /mnt
cd /
exec "$@"
