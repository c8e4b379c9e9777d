"""The features that workers, pilots and a home's own machines have alike."""

from collections.abc import Callable

from flockyard.render.features import (
    accounting,
    equipment,
    interruptions,
    limits,
    mounts,
    sharing,
    softkill,
    upkeep,
)
from flockyard.render.features.part import FOLDERS, Machine, Part
from flockyard.render.templates import Files
from flockyard.spec.pool import PoolSpec
from flockyard.spec.release import WorkersSpec

FEATURES: tuple[Callable[[Machine], Part], ...] = (
    interruptions.policy,
    interruptions.reliability,
    interruptions.job_scripts,
    upkeep.health,
    # After the health checks, to whose verdict it adds.
    equipment.equipment,
    mounts.mounts,
    upkeep.defrag,
    accounting.ended_jobs,
    limits.limits,
    sharing.declared_times,
    softkill.softkill,
    # Last, since they override whatever would keep a job on its machine.
    interruptions.closing,
    interruptions.stopping,
    interruptions.undelivered,
)


def joined(machine: Machine) -> Part:
    parts = [feature(machine) for feature in FEATURES]
    return Part(
        "\n".join(part.config for part in parts if part.config.strip()),
        {path: text for part in parts for path, text in part.scripts.items()},
    )


def features(machine: Machine) -> Part:
    """As a file of their own, which says where the scripts are."""
    part = joined(machine)
    if not part.config:
        return Part()
    head = machine.config("features", folder=FOLDERS[machine.os])
    return Part(f"{head}\n{part.config}", part.scripts)


def worker_features(pool: PoolSpec, workers: WorkersSpec) -> Files:
    part = features(Machine(pool, "execute", workers.os, workers))
    return {"config.d/94-flockyard-features.conf": part.config, **part.scripts}
