#!/bin/sh
# Stands in for Pulumi's AWS plugin. -P keeps the project's folder off the import path.
exec "$PULUMI_PYTHON_CMD" -P -m flockyard.lab.engine.plugin "$@"
