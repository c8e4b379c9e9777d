"""Waits for a spot notice, and then closes the machine. Only root may ask for one."""

import time
from http.client import HTTPException
from pathlib import Path

from aws import metadata

while True:
    try:
        notice = metadata("spot/instance-action")
        break
    except (OSError, HTTPException):  # Until there is a notice, the answer is 404.
        time.sleep(5)
print(f"AWS is taking this machine back: {notice}")
Path("/run/flockyard-closing").touch()
