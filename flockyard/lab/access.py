"""How the administrator's tools reach the running lab."""

from dataclasses import dataclass
from pathlib import Path

from flockyard.lab import host
from flockyard.lab.client import Client
from flockyard.lab.folder import LabFolder

STACK = "lab"


@dataclass(frozen=True)
class LabAccess:
    env: dict[str, str]  # the whole environment: the user's own AWS settings are left out
    project: Path
    environment: Path
    stack: str = STACK


def running_lab(folder: LabFolder | None = None) -> LabAccess:
    """Raises UserError if no lab is up. The endpoint answers on the host and inside the lab."""
    host.check_system()
    from flockyard.lab.engine.home import prepare

    folder = folder or LabFolder.current()
    lab = Client(folder).describe()
    variables = prepare(folder.pulumi, lab.endpoint, lab.administrator)
    variables["FLOCKYARD_LAB"] = str(folder.path)
    return LabAccess(variables, folder.project, folder.environment)
