"""What one feature adds to one machine, be it a worker, a pilot or a machine of a home."""

from dataclasses import dataclass, field
from typing import Literal

from flockyard.render.templates import Files, condor_config
from flockyard.spec.pool import PoolSpec
from flockyard.spec.reading.values import Os
from flockyard.spec.release import WorkersSpec
from flockyard.spec.sites.pilots import PilotsSpec

Role = Literal["execute", "submit", "manager"]
FOLDERS = {"linux": "/opt/flockyard", "windows": r"C:\ProgramData\Flockyard"}


@dataclass(frozen=True)
class Machine:
    pool: PoolSpec
    role: Role
    os: Os
    spec: WorkersSpec | PilotsSpec | None = None
    """None at a home."""
    scripts_folder: str = "$(FLOCKYARD_SCRIPTS)"

    @property
    def place(self) -> Literal["worker", "pilot", "home"]:
        if self.spec is None:
            return "home"
        return "worker" if isinstance(self.spec, WorkersSpec) else "pilot"

    def config(self, template: str, **values: object) -> str:
        return condor_config(
            template, self.pool, role=self.role, os=self.os, place=self.place, **values
        )


@dataclass(frozen=True)
class Part:
    config: str = ""
    scripts: Files = field(default_factory=dict)
    """By their paths from the machine's `scripts_folder`."""
