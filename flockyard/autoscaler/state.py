"""What one pass tells the next. Losing it costs only back-offs and what was learned."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from flockyard.autoscaler.status import Decision
from flockyard.autoscaler.store import Store

KEY = "state.json"
KEPT_DECISIONS = 50

Cause = Literal["launch", "boot", "refusal", "health"]


class MachineMemory(BaseModel):
    group: str
    first_seen: float
    # The prediction in force at its launch, if we saw that launch.
    prediction: str | None = None
    # We have watched since its launch, so if it has not joined, it has no job.
    watched: bool = False
    joined_at: float | None = None
    worked: bool = False
    refuses: bool = False
    idle_since: float | None = None
    # How long a collector that we could read has been without it.
    unknown_for: float = 0
    unlisted_since: float | None = None
    counted_as_failed: bool = False
    removed_at: float | None = None
    leave_until: float = 0
    outdated: bool = False
    # Set until an ad from after this time shows it open.
    drained_at: float | None = None
    refused_drain: bool = False
    # The failing check, once it has failed for long enough.
    sick: str = ""
    # Since when its ad has said otherwise than `sick`.
    wavering_since: float | None = None
    # Its last ad showed a failing check, jobs that fail fast, or a release that we did not expect.
    suspect: bool = False
    on_probation: bool = False


class Learned(BaseModel):
    prediction: str
    machine: str
    cpus: float
    memory: float


class GroupMemory(BaseModel):
    # The size that we last set, which a listing may be slow to show.
    size: int = 0
    sized_at: float = 0
    short_since: float | None = None
    # Launches that we gave up may yet arrive.
    cancelled: int = 0
    cancelled_at: float = 0
    expires_at: float = 0
    failed_boots: int = 0
    strikes: int = 0
    backed_off_until: float = 0
    cause: Cause | None = None
    why: str = ""
    learned: Learned | None = None
    # A site whose token has expired can no longer tell us so.
    token_expires: float | None = None
    release: str | None = None
    # A machine that was launched later should be of this release.
    outdated_until: float = 0
    # New machines that fell sick since one last stayed well.
    fallen_sick: int = 0
    sick_at: float = 0


class Stall(BaseModel):
    """A shape of job that has been offered an empty machine, and has not taken it."""

    offered_since: float | None = None
    until: float | None = None
    strikes: int = 0
    most_jobs: int = 0
    offered: list[str] = Field(default_factory=list)
    seen_at: float = 0


class ScheddMemory(BaseModel):
    heard_at: float
    had_jobs: bool = False
    unknown_since: float | None = None


class Loss(BaseModel):
    """A machine that had joined, and that went although we did not remove it."""

    since: float
    is_sure: bool = False


class State(BaseModel):
    version: Literal[1] = 1
    began_at: float
    lease_until: float = 0
    passed_at: float | None = None
    # The last pass that read the collector.
    watched_at: float | None = None
    collector_started: float | None = None
    doubt_since: float | None = None
    resumed_at: float = 0
    groups: dict[str, GroupMemory] = Field(default_factory=dict)
    machines: dict[str, MachineMemory] = Field(default_factory=dict)
    schedds: dict[str, ScheddMemory] = Field(default_factory=dict)
    stalls: dict[str, Stall] = Field(default_factory=dict)
    losses: dict[str, Loss] = Field(default_factory=dict)
    decisions: list[Decision] = Field(default_factory=list)


def load(store: Store, now: float, problems: list[str]) -> tuple[State, str | None]:
    """The state, and the tag under which it may be replaced."""
    stored = store.read(KEY)
    if stored is None:
        return State(began_at=now), None
    try:
        return State.model_validate_json(stored.data), stored.tag
    except ValidationError:
        problems.append(f"{KEY} is damaged or of a later release, so the autoscaler begins afresh")
        return State(began_at=now), stored.tag


def save(store: Store, state: State, tag: str | None) -> str:
    del state.decisions[:-KEPT_DECISIONS]
    return store.write(KEY, state.model_dump_json(exclude_none=True).encode(), tag)
