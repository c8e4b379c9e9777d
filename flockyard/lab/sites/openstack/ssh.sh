#!/bin/sh
# Stands in for ssh on Pulumi's PATH, since the lab's machines have no SSH server.
exec "$FLOCKYARD_LAB_PYTHON" -P -m flockyard.lab.sites.openstack_ssh "$@"
