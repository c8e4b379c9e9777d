"""How Pulumi runs a cluster's own scripts: over SSH, as its administrator."""

import subprocess
import tempfile
from typing import Any

from flockyard.spec.errors import UserError
from flockyard.spec.sites.cluster import ADMIN, SSH

Properties = dict[str, Any]
Answer = tuple[int, str]
NOT_YET = 75
UNREACHABLE = 255
_SSH = (*SSH, "-oLogLevel=ERROR")


def to_login(properties: Properties) -> list[str]:
    return [*_SSH, *_known_as("login", properties), f"{ADMIN}@{properties['login']}"]


def to_controller(properties: Properties) -> list[str]:
    *ssh, login = to_login(properties)
    jump = f"-oProxyCommand={' '.join(ssh)} -W %h:%p {login}"  # With -J it would get no options.
    known = _known_as("controller", properties)
    return [*_SSH, jump, *known, f"{ADMIN}@{properties['controller']}"]


def run(ssh: list[str], command: str, seconds: float, stdin: bytes = b"") -> Answer:
    # Not a pipe, which the `ssh` of the jump could hold open after the command has ended.
    with tempfile.TemporaryFile() as errors:
        try:
            done = subprocess.run(
                [*ssh, command], input=stdin, stdout=subprocess.PIPE, stderr=errors, timeout=seconds
            )
        except FileNotFoundError:
            raise UserError(
                "Pulumi reaches a cluster over SSH: install an OpenSSH client."
            ) from None
        except subprocess.TimeoutExpired:
            return UNREACHABLE, f"{ssh[-1]} does not answer"
        errors.seek(0)
        return done.returncode, (done.stdout + errors.read()).decode(errors="replace").strip()


def _known_as(part: str, properties: Properties) -> list[str]:
    """An address may once have been another cluster's. The first release's guards have no alias."""
    return [f"-oHostKeyAlias={part}.{properties['alias']}"] if "alias" in properties else []
