#!/usr/bin/python3
"""Stands in for EC2Launch v2 at each boot. Usage: ec2launch.py USER_DATA"""

import re
import subprocess
import sys
from pathlib import Path

STATE = Path("/c/ProgramData/Amazon/EC2Launch")
RESTART = 3010 % 256
MOST_RESTARTS = 5


def main(user_data: str) -> int:
    STATE.mkdir(parents=True, exist_ok=True)
    script, done = STATE / "UserScript.ps1", STATE / "run-once"
    match = re.search("<powershell>(.*?)</powershell>(.*)", user_data, re.DOTALL)
    if not match or (done.exists() and "<persist>true</persist>" not in match[2]):
        return 0
    script.write_text(match[1])
    code = subprocess.call(["/opt/windows/powershell.sh", "-File", script])
    restarts = len(list(STATE.glob("restart-*")))
    if code == RESTART and restarts < MOST_RESTARTS and "<detach>true</detach>" not in match[2]:
        (STATE / f"restart-{restarts}").touch()
        return subprocess.call(["systemctl", "reboot"])
    done.touch()
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).read_text()))
