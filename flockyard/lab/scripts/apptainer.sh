#!/bin/sh
# Stands where a package would put Apptainer. Its helpers lie beside it, in the mounted prefix.
# The lab's machines have no /dev/fuse, so a SIF is unpacked instead of mounted.
export APPTAINER_UNSQUASH=1
PATH=${PATH:-/usr/bin}:/opt/apptainer/bin exec /opt/apptainer/bin/apptainer "$@"
