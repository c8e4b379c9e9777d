"""A home joins as a real one does: its administrator fetches the join kit and installs it."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from flockyard.lab import service
from flockyard.lab.access import running_lab
from flockyard.lab.client import Client
from flockyard.lab.protocol import Exec, home_machines
from flockyard.lab.waiting import within
from flockyard.spec.environment import Environment
from flockyard.spec.errors import UserError

SECONDS_TO_BOOT = 120


def join_home(client: Client, environment: Environment, home: str, position: int) -> None:
    manager, submit = home_machines(home, position)
    kit = fetch_kit(client, home)
    wait_for_condor(client, manager)
    unpack_kit(client, manager, kit)
    if environment.settings.own_collector:
        minted = client.check(_as_root(manager, "sh", "join-kit/mint.sh"))
        service.install(client, environment)
        if environment.settings.aws:
            _flockyard(client, "store-tokens", stdin=minted)
        else:
            service.run(client, f"flockyard store-tokens {service.ENV}", minted)
        service.start(client)
        kit = client.check(_as_root(manager, "tar", "-c", "join-kit"))
    client.check(_as_root(manager, "sh", "join-kit/install.sh"))
    wait_for_condor(client, submit)
    unpack_kit(client, submit, kit)
    client.check(_as_root(submit, "sh", "join-kit/install.sh"))


def wait_for_condor(client: Client, machine: str) -> None:
    """Until the machine's own pool knows it, which is when an administrator would call it up."""
    listed = 'condor_status -master -af Machine | grep -qx "$(hostname -f)"'
    probe = _as_root(machine, "sh", "-c", listed)
    if not within(SECONDS_TO_BOOT, lambda: client.capture(probe).returncode == 0, every=0.5):
        raise UserError(f"HTCondor did not start on {machine}. See {client.folder.logs / machine}.")


def fetch_kit(client: Client, home: str) -> bytes:
    """A tar archive of the folder `join-kit`."""
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch, "join-kit")
        _flockyard(client, "join-kit", home, "--out", str(kit))
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(kit, arcname=kit.name)
    return archive.getvalue()


def fetch_site_kit(client: Client, environment: Environment, site: str) -> bytes:
    if environment.settings.aws:
        return fetch_kit(client, site)
    write = f"flockyard join-kit {service.ENV} {site} --out join-kit >&2"
    return service.run(client, f"{write}; tar -c --remove-files join-kit")


def unpack_kit(client: Client, machine: str, kit: bytes) -> None:
    client.check(_as_root(machine, "rm", "-rf", "join-kit"))
    client.check(_as_root(machine, "tar", "-x", "--no-same-owner"), kit)


def _as_root(machine: str, *command: str) -> Exec:
    return Exec(machine=machine, command=command, root=True)


def _flockyard(client: Client, command: str, *arguments: str, stdin: bytes = b"") -> None:
    access = running_lab(client.folder)
    flockyard = [sys.executable, "-Pc", "from flockyard.cli.main import main; main()"]
    result = subprocess.run(
        [*flockyard, command, str(access.environment), *arguments],
        env=access.env,
        input=stdin,
        capture_output=True,
    )
    if result.returncode:
        raise UserError(
            f"`flockyard {command}` failed:\n{result.stderr.decode().strip()}\n"
            f"The collector's logs are in {client.folder.logs}."
        )
