#!/usr/bin/python3
"""The `flockyard` command of the lab's central manager."""

import sys

sys.path[0] = "/srv/flockyard/packages"
from flockyard.cli.main import main  # noqa: E402

main()
