"""Debian 13's archive keys, on hosts whose own debian-archive-keyring is too old to hold them."""

import hashlib
import subprocess
import urllib.request
from pathlib import Path

from flockyard.spec.errors import UserError

KEYRINGS = Path("usr/share/keyrings")
PACKAGE = (
    "http://deb.debian.org/debian/pool/main/d/debian-archive-keyring/"
    "debian-archive-keyring_2025.1_all.deb"
)
SHA256 = "9ea7778e443144ca490668737a8ab22dd3e748bb99e805e22ec055abeb3c7fac"


def debian_keyring(scratch: Path, system: Path = Path("/")) -> Path:
    """Return the system's keyring if it knows trixie, else Debian 13's, unpacked in `scratch`."""
    if not any((system / KEYRINGS).glob("debian-archive-trixie-*")):
        system = _unpack(scratch)
    return system / KEYRINGS / "debian-archive-keyring.gpg"


def _unpack(scratch: Path) -> Path:
    try:
        with urllib.request.urlopen(PACKAGE, timeout=60) as response:
            content = response.read()
    except OSError as error:
        raise UserError(f"Could not download {PACKAGE}: {error}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise UserError(f"{PACKAGE} does not have the expected checksum, {SHA256}.")
    package, unpacked = scratch / "keyring.deb", scratch / "keyring"
    package.write_bytes(content)
    subprocess.run(["dpkg-deb", "--extract", package, unpacked], check=True)
    return unpacked
