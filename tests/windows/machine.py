"""A sandbox that plays a Windows machine, with the lab's shadows and no network at all."""

import json
import shutil
import subprocess
from pathlib import Path

from flockyard.lab import tools
from flockyard.lab.image import ensure_image
from flockyard.lab.windows.disguise import POWERSHELL_MOUNT, add_windows

FAKES = Path(__file__).parent / "fakes"


class WindowsMachine:
    """Its files last from run to run. HTCondor's tools are real; systemd and nft are not."""

    def __init__(self, root: Path) -> None:
        self.root, self._image = root, ensure_image()
        add_windows(root)
        for folder in ("etc/systemd/system", "etc/condor", "var/log/condor", "tmp"):
            (root / folder).mkdir(parents=True, exist_ok=True)
        for file in ("passwd", "group", "ld.so.cache", "condor/condor_config"):
            shutil.copy(self._image / "etc" / file, root / "etc" / file)
        (root / "etc/hosts").write_text("127.0.0.1 localhost windows\n")
        for program in ("systemctl", "nft"):
            shutil.copy(FAKES / f"{program}.sh", root / "usr/local/bin" / program)
        shutil.copy(FAKES / "world.ps1", root / "opt/windows/shadows")

    def path(self, windows_path: str) -> Path:
        """Where a file of the drive C: is, seen from outside."""
        path = self.root / "c"
        for part in windows_path.removeprefix("C:\\").split("\\"):
            path /= part
            if path.is_symlink():
                path = self.root / path.readlink().relative_to("/")
        return path

    def write(self, windows_path: str, content: str | bytes) -> None:
        file = self.path(windows_path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        powershell = tools.install(tools.POWERSHELL).parent
        sandbox = [
            *("bwrap", "--unshare-all", "--die-with-parent", "--uid", "0", "--gid", "0"),
            *("--hostname", "windows", "--bind", self.root, "/", "--proc", "/proc"),
            *("--dev", "/dev", "--ro-bind", self._image / "usr", "/usr"),
            *("--bind", self.root / "usr/local/bin", "/usr/local/bin"),
            *("--ro-bind", powershell, f"/{POWERSHELL_MOUNT}", "--chdir", "/c", "--clearenv"),
            *("--setenv", "PATH", "/usr/local/bin:/usr/bin:/usr/sbin"),
        ]
        for folder in ("bin", "lib", "lib64"):
            if not (self.root / folder).is_symlink():
                (self.root / folder).symlink_to(f"usr/{folder}")
        return subprocess.run(
            [*sandbox, *command], capture_output=True, text=True, timeout=600, check=False
        )

    def powershell(self, script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a script of the drive C: as `powershell.exe -File` does."""
        return self.run("powershell.exe", "-File", script, *arguments)

    def calls(self, command: str = "") -> list:
        """The arguments of each call of a shadow; or, given no command, the commands in order."""
        file = self.path(r"C:\Windows\Temp\calls.jsonl")
        calls = (
            [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
        )
        if not command:
            return [call["command"] for call in calls]
        return [call["arguments"] for call in calls if call["command"] == command]

    def serve(self, url: str, content: str | bytes) -> None:
        """Have `Invoke-WebRequest` find this there."""
        file = self.root / "web" / url.partition("://")[2]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
