"""Gives a machine PowerShell and a drive C:, and makes it boot as a Windows instance does."""

import shutil
from pathlib import Path

SYSTEM = Path(__file__).parent / "system"
POWERSHELL_MOUNT = "opt/powershell"


def add_windows(root: Path) -> None:
    """Add /opt/windows and /c, which change nothing until `powershell.exe` is run."""
    system = root / "opt/windows"
    shutil.copytree(SYSTEM, system, dirs_exist_ok=True)
    for path in (system, *system.rglob("*")):
        path.chmod(0o755)  # A wheel keeps no modes.
    for folder in (
        POWERSHELL_MOUNT,
        "c/ProgramData",
        "c/Windows/Temp",
        "c/Windows/System32/config",
    ):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "c/Windows/Temp").chmod(0o1777)
    for folder in ("usr/local/bin", "c/Windows/System32/WindowsPowerShell/v1.0"):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "powershell.exe").symlink_to("/opt/windows/powershell.sh")


def boot_as_windows(root: Path) -> None:
    """Have a stand-in for EC2Launch run the user data, in place of cloud-init."""
    (root / "etc/cloud/cloud-init.disabled").touch()
    wanted = root / "etc/systemd/system/multi-user.target.wants"
    for unit in ("ec2launch.service", "windows-firewall.service"):
        shutil.copyfile(SYSTEM / unit, wanted.parent / unit)
        (wanted / unit).symlink_to(f"../{unit}")
