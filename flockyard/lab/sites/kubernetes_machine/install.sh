#!/bin/sh
# Starts the cluster, now and at every boot. It does nothing to one that runs.
set -eu

# The lab lets a command in as soon as systemd has a process.
timeout 60 sh -c 'until systemctl --quiet is-active basic.target; do sleep 0.2; done'
systemctl enable --now /etc/kubernetes/kubernetes.service
