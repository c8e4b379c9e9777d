#!/usr/bin/python3
"""Keeps a folder to its owner, and each file made in it too, as an inherited access list does."""

import os
import struct
import sys
from pathlib import Path

OWNER, GROUP, OTHERS = 0x01, 0x04, 0x20

if __name__ == "__main__":
    entries = [struct.pack("<HHi", tag, 7 * (tag == OWNER), -1) for tag in (OWNER, GROUP, OTHERS)]
    os.setxattr(sys.argv[1], "system.posix_acl_default", b"".join([struct.pack("<I", 2), *entries]))
    Path(sys.argv[1]).chmod(0o700)
