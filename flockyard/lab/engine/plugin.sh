#!/bin/sh
# Stands in for a plugin, as pulumi-resource-NAME. -P keeps the project off the import path.
exec "$FLOCKYARD_LAB_PYTHON" -P -m flockyard.lab.engine.plugin "${0##*-}"
