"""The Debian 13 root that machines boot from, built once for each version of its recipe."""

import hashlib
import os
import subprocess
from pathlib import Path

from rich.console import Console

from flockyard.lab import host
from flockyard.lab.keyring import debian_keyring
from flockyard.lab.tools import cached
from flockyard.spec.errors import UserError

RECIPE = Path(__file__).parent / "recipe"


def ensure_image() -> Path:
    """Return the root, which is not to be changed. Building it needs root and Debian's mirror."""
    digest = hashlib.sha256()
    for path in sorted(RECIPE.iterdir()):
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    try:
        return cached(f"debian-13-{digest.hexdigest()[:12]}", _build) / "root"
    except PermissionError as error:
        raise UserError(
            f"Cannot write {error.filename} in the cache. If a build was killed, remove the "
            "cache's debian-13-* folder with sudo."
        ) from error


def _build(folder: Path) -> None:
    host.prepare()
    # The root holds set-user-id programs that get no updates, so keep other users out.
    folder.chmod(0o700)
    console = Console(stderr=True, highlight=False, markup=False)
    console.print("Building a Debian 13 root with HTCondor (once; about a minute)")
    command = ["sh", str(RECIPE / "build.sh"), str(folder / "root"), str(debian_keyring(folder))]
    log = folder / "build.log"
    with (
        log.open("w") as record,
        subprocess.Popen(
            host.as_root(command),
            # Packages' scripts would see the rest, and HTCondor's fails under a CONDOR_CONFIG.
            env={"PATH": os.environ["PATH"], **host.proxies()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as build,
    ):
        try:
            for line in build.stdout or ():
                record.write(line)
                if line.startswith("I: ") and "hook" not in line:
                    console.print(f"  {line[3:].strip()}", style="dim")
        except BaseException:
            build.communicate()  # Ctrl-C reached it too; let it clean up
            raise
    if build.returncode:
        last = "".join(log.read_text().splitlines(keepends=True)[-10:])
        raise UserError(f"Could not build the Debian root. {log} ends:\n{last}")
