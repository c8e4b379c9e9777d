"""What every step of one pass is given."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from flockyard.autoscaler import cordons
from flockyard.autoscaler.controls import Controls
from flockyard.autoscaler.state import GroupMemory, State
from flockyard.autoscaler.status import Action, Decision
from flockyard.autoscaler.timing import Timing
from flockyard.spec.manifest import ManagedGroup, Manifest
from flockyard.spec.settings import Limit


@dataclass
class Context:
    manifest: Manifest
    controls: Controls
    state: State
    now: float
    decisions: list[Decision] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @cached_property
    def timing(self) -> Timing:
        return Timing(self.manifest.pool.intervals)

    @cached_property
    def groups(self) -> dict[str, ManagedGroup]:
        return {group.name: group for group in self.manifest.groups}

    @cached_property
    def predictions(self) -> dict[str, str]:
        """A short name for each group's predicted ad."""
        return {
            name: hashlib.blake2s(group.machine.encode(), digest_size=6).hexdigest()
            for name, group in self.groups.items()
        }

    def limit(self, group: str) -> Limit:
        return self.manifest.limits.get(self.groups[group].workers) or Limit()

    def cordon(self, group: str, machine: str | None = None) -> str:
        """The reason of a stored cordon. A machine may have one of its own besides."""
        return cordons.reason(self.manifest, self.controls, self.groups[group], machine)

    def memory(self, group: str) -> GroupMemory:
        if group not in self.state.groups:
            self.state.groups[group] = GroupMemory()
        return self.state.groups[group]

    def note(
        self, action: Action, subject: str, reason: str, count: int = 1, error: str | None = None
    ) -> None:
        decision = Decision(
            time=self.now, action=action, subject=subject, count=count, reason=reason, error=error
        )
        self.decisions.append(decision)
        self.state.decisions.append(decision)
