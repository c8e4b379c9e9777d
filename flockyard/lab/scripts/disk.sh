#!/bin/sh
# Mounts a writable copy of the image at FOLDER/root. What is written to it stays in memory.
# Usage: disk.sh FOLDER GIB, where FOLDER is beside the image
set -eu

mkdir "$1"
mount -t tmpfs -o "size=${2}G,mode=755" disk "$1"
cd "$1"
mkdir upper work root
# Without xino a file has one device in stat and another in /proc/PID/maps, and CRIU refuses it.
mount -t overlay -o lowerdir=../image,upperdir=upper,workdir=work,xino=on disk root
