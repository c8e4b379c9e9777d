#!/bin/sh
# Stands where a package would put Apptainer. Its helpers lie beside it, in the mounted prefix.
PATH=${PATH:-/usr/bin}:/opt/apptainer/bin exec /opt/apptainer/bin/apptainer "$@"
