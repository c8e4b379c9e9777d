"""Gives each machine its state in the snapshot."""

from collections.abc import Iterator, Mapping

from flockyard.autoscaler.condor import Slot
from flockyard.autoscaler.context import Context
from flockyard.autoscaler.roster import Roster
from flockyard.autoscaler.state import MachineMemory
from flockyard.backends.interface import LAG_SECONDS, Machine
from flockyard.planner.snapshot import Node, State


def nodes_of(
    context: Context, roster: Roster, slots: Mapping[str, Slot], empty: str
) -> Iterator[Node]:
    """`empty` is the group's machine ad."""
    group = roster.holding.group
    for machine in roster.holding.machines:
        yield _node(context, machine, slots.get(machine.id), empty)
    for name in pending_ids(roster):
        yield Node(id=name, group=group, state="booting", age_seconds=0)
    for number in range(roster.cancelled):
        yield Node(id=f"{group}/cancelled-{number}", group=group, state="draining", age_seconds=0)


def pending_ids(roster: Roster) -> list[str]:
    return [f"{roster.holding.group}/pending-{number}" for number in range(roster.pending)]


def is_untried(context: Context, memory: MachineMemory) -> bool:
    """A new machine may refuse jobs while it checks itself, and buying another would not help."""
    return (
        memory.prediction == context.predictions[memory.group]
        and not (memory.worked or memory.refuses)
        and context.now - (memory.joined_at or 0) < 2 * context.timing.patience
    )


def _node(context: Context, machine: Machine, slot: Slot | None, empty: str) -> Node:
    memory, now = context.state.machines[machine.id], context.now
    if slot and now - slot.heard_at > context.timing.stale_slot:
        slot = None
    idle = max(0, now - memory.idle_since) if slot and memory.idle_since is not None else None
    state = _state(context, machine, memory, slot, idle)
    ad = None
    if slot and state == "ready":
        ad = empty if is_untried(context, memory) else slot.ad
    return Node(
        id=machine.id,
        group=memory.group,
        state=state,
        age_seconds=max(0, now - memory.first_seen),
        idle_seconds=idle,
        unknown_seconds=memory.unknown_for if state == "unknown" else None,
        slot=ad,
    )


def _state(
    context: Context, machine: Machine, memory: MachineMemory, slot: Slot | None, idle: float | None
) -> State:
    group = context.groups[memory.group]
    if machine.leaving:
        return "draining"  # It counts toward limits and budget until it has gone.
    if memory.removed_at is not None:
        return "drained" if context.now - memory.removed_at > LAG_SECONDS else "draining"
    if slot is None:
        young = context.now - memory.first_seen <= group.boot_seconds
        return "booting" if memory.joined_at is None and (memory.watched or young) else "unknown"
    if not slot.closed:
        return "ready"
    # Whoever else drained it may be about to open it again.
    done = idle is not None and (slot.closed_by_us or idle > group.idle_seconds + 60)
    return "drained" if done else "draining"
