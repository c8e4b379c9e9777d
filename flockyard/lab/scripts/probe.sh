#!/bin/sh
# Tries, as root, what the lab needs of the kernel. Prints the first thing that is missing.
set -u

lacks() {
    echo "$1"
    exit 1
}

unshare --mount --pid --net --uts --ipc --cgroup --fork --mount-proc true ||
    lacks "root may not make namespaces, as in a container that is not privileged"

# The mounts end with the namespace that they are made in.
unshare --mount sh -ec '
    mount -t tmpfs probe /tmp && cd /tmp && mkdir lower upper work root
    mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,volatile probe root' ||
    lacks "the kernel has no overlayfs, or is older than 5.10"

findmnt --types cgroup2 --options rw >/dev/null ||
    lacks "no writable cgroup2 file system is mounted, and systemd needs one in each machine"
