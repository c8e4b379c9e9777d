"""A home joins as a real one does: its administrator fetches the join kit and installs it."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from flockyard.lab.access import running_lab
from flockyard.lab.client import Client
from flockyard.lab.protocol import Exec, home_machines
from flockyard.lab.waiting import within
from flockyard.spec.errors import UserError

SECONDS_TO_BOOT = 120


def join_home(client: Client, home: str, position: int) -> None:
    kit = _fetch_kit(client, home)
    # The central manager goes first, as the kit says.
    for machine in home_machines(home, position):
        wait_for_condor(client, machine)
        client.check(Exec(machine=machine, command=("rm", "-rf", "join-kit"), root=True))
        client.check(
            Exec(machine=machine, command=("tar", "-x", "--no-same-owner"), root=True), kit
        )
        client.check(Exec(machine=machine, command=("sh", "join-kit/install.sh"), root=True))


def wait_for_condor(client: Client, machine: str) -> None:
    """Until the machine's own pool knows it, which is when an administrator would call it up."""
    listed = 'condor_status -master -af Machine | grep -qx "$(hostname -f)"'
    probe = Exec(machine=machine, command=("sh", "-c", listed), root=True)
    if not within(SECONDS_TO_BOOT, lambda: client.capture(probe).returncode == 0, every=0.5):
        raise UserError(f"HTCondor did not start on {machine}. See {client.folder.logs / machine}.")


def _fetch_kit(client: Client, home: str) -> bytes:
    access = running_lab(client.folder)
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch, "join-kit")
        flockyard = [sys.executable, "-Pc", "from flockyard.cli.main import main; main()"]
        result = subprocess.run(
            [*flockyard, "join-kit", str(access.environment), home, "--out", str(kit)],
            env=access.env,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise UserError(
                f"`flockyard join-kit` failed:\n{result.stderr.strip()}\n"
                f"The collector's logs are in {client.folder.logs}."
            )
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(kit, arcname=kit.name)
    return archive.getvalue()
