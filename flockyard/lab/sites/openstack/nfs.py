#!/usr/bin/python3
"""Stands in for exportfs and mount.nfs: each machine has the controller's volume, out of sight."""

import re
import socket
import subprocess
import sys
from ipaddress import ip_address, ip_network
from pathlib import Path

VOLUME = Path("/.nfs/volume")
EXPORTS = VOLUME / ".exports"


def export() -> None:
    EXPORTS.write_text("".join(file.read_text() for file in Path("/etc/exports.d").iterdir()))


def mount(source: str, target: str) -> None:
    server, _, path = source.partition(":")
    try:
        with socket.create_connection((server, 2049), timeout=5) as connection:
            client = ip_address(connection.getsockname()[0])
        exports = re.findall(r"(\S+) (\S+)\((r[ow])", EXPORTS.read_text())
    except OSError as error:
        sys.exit(f"mount.nfs: {source}: {error}")
    for exported, clients, mode in exports:
        if exported == path and client in ip_network(clients):
            folder = VOLUME / Path(path).name
            sys.exit(subprocess.call(["mount", "--bind", "-o", mode, folder, target]))
    sys.exit(f"mount.nfs: access denied by server while mounting {source}")


if __name__ == "__main__":
    if Path(sys.argv[0]).name == "exportfs":
        export()
    else:
        mount(sys.argv[1], sys.argv[2])
