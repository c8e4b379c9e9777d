"""Running the lab's shell scripts and the system's programs."""

import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).parent.parent / "scripts"

# Root on a machine is the host's root. It keeps what a service manager and a firewall need, but
# cannot load modules, set the clock or reach the kernel's log and hardware.
CONFINED = (
    "setpriv",
    "--bounding-set=-sys_module,-sys_time,-sys_rawio,-syslog,-mac_admin,-mac_override,"
    "-audit_control,-audit_read,-wake_alarm,-block_suspend",
)


def script(name: str, *arguments: object) -> list[str]:
    return ["sh", str(SCRIPTS / name), *map(str, arguments)]


def run(command: list[str], stdin: str = "") -> None:
    """Its complaints go to the supervisor's log."""
    subprocess.run(command, input=stdin, text=True, check=True)


def child_of(pid: int) -> int | None:
    """What `unshare` or `nsenter` has forked, if it has yet."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return int(children[0]) if children else None
