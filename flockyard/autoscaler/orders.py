"""Turns a plan into what is to be done to each group and machine, with the reasons."""

from collections import Counter
from dataclasses import dataclass, field

from flockyard.autoscaler import backoff
from flockyard.autoscaler.context import Context
from flockyard.autoscaler.nodes import pending_ids
from flockyard.autoscaler.observe import Observation
from flockyard.autoscaler.roster import Roster
from flockyard.planner.plan import Plan
from flockyard.planner.snapshot import Group, Node

_BLIND_SECONDS = 60


@dataclass(frozen=True)
class Resize:
    roster: Roster
    size: int
    launch: int
    cancel: int
    reason: str


@dataclass
class Orders:
    # Groups whose dead man's switch is to be postponed.
    postpone: list[Roster] = field(default_factory=list)
    resize: list[Resize] = field(default_factory=list)
    terminate: list[tuple[Node, str]] = field(default_factory=list)
    drain: list[tuple[Node, str]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.postpone or self.resize or self.terminate or self.drain)


def decide(context: Context, seen: Observation, plan: Plan) -> Orders:
    orders = Orders()
    groups = {group.name: group for group in seen.snapshot.groups}
    if seen.sight.readable:
        _machines(context, seen, plan, groups, orders)
    leaving = {node.id for node, _ in orders.terminate}
    for name, roster in seen.rosters.items():
        resize = _resize(context, seen, plan, groups[name], roster, leaving)
        if resize:
            orders.resize.append(resize)
        # With no collector we supervise nothing, so the switch is left to run down.
        if seen.sight.readable and (resize.size if resize else roster.size):
            left = context.memory(name).expires_at - context.now
            if not 0.8 <= left / context.timing.switch <= 1.1:
                orders.postpone.append(roster)
    return orders


def _machines(
    context: Context, seen: Observation, plan: Plan, groups: dict[str, Group], orders: Orders
) -> None:
    drain, terminate = set(plan.drain), set(plan.terminate)
    # A removal lowers the size first, which would end a machine that is still being started.
    starting = {name for name, roster in seen.rosters.items() if _starting(roster)}
    for node in seen.snapshot.nodes:
        memory, group = context.state.machines.get(node.id), groups[node.group]
        if memory is None or group.pilots or context.now < memory.leave_until:
            continue
        if node.group in starting and node.id not in drain:
            continue
        if group.retiring:
            if node.id in drain:
                orders.drain.append((node, group.why_unavailable or ""))
            elif node.id in terminate or (node.state == "booting" and memory.watched):
                orders.terminate.append((node, group.why_unavailable or ""))
        elif context.controls.paused:
            continue
        elif node.id in drain:
            orders.drain.append((node, _why_drain(context, node)))
        elif node.id in terminate:
            orders.terminate.append((node, _why_terminate(node)))


def _why_drain(context: Context, node: Node) -> str:
    if node.set_apart == "sick":
        return f"it is sick: {context.state.machines[node.id].sick}"
    if node.outdated:
        return f"it is of an older release than {context.groups[node.group].release}"
    return f"it has been idle for {node.idle_seconds:.0f} s"


def _why_terminate(node: Node) -> str:
    if node.state == "booting":
        return f"it has not joined in {node.age_seconds:.0f} s"
    if node.state == "unknown":
        return f"the collector has not heard from it in {node.unknown_seconds:.0f} s"
    return "it is drained and empty"


def _resize(
    context: Context, seen: Observation, plan: Plan, group: Group, roster: Roster, leaving: set[str]
) -> Resize | None:
    """A size is an absolute number, made from what is live, so setting it twice does no harm."""
    staying = [name for name in roster.live if name not in leaving]
    if _is_closed(context, group):
        launch, cancel, reason = 0, roster.pending, group.why_unavailable or ""
        # The provider would replace a machine that fails to boot for as long as the size allows.
        joined = sum(context.state.machines[name].joined_at is not None for name in staying)
        size = 0 if group.retiring else joined
        if any(name in seen.sight.slots for name in _starting(roster)):
            size = len(staying)
    else:
        launch = plan.launch.get(group.name, 0)
        cancel = 0 if launch else _unneeded(context, seen, plan, roster)
        reason = _why_launch(seen, plan, group.name) if launch else "no job is waiting for them"
        size = len(staying) + roster.pending + launch - cancel
    if not launch:
        size = min(size, roster.size)
    size = min(size, roster.holding.max_size)
    # The listing may lag, or our last call may have failed.
    owed = roster.pending and roster.holding.size < size and group.available
    if launch or owed or size < roster.size:
        return Resize(roster, size, launch, cancel, reason)
    return None


def _starting(roster: Roster) -> list[str]:
    return [machine.id for machine in roster.holding.machines if machine.starting]


def _is_closed(context: Context, group: Group) -> bool:
    blind = context.now - (context.state.watched_at or context.state.began_at) > _BLIND_SECONDS
    held = context.controls.paused or backoff.is_backed_off(context, group.name)
    return group.retiring or held or blind or bool(context.cordon(group.name))


def _unneeded(context: Context, seen: Observation, plan: Plan, roster: Roster) -> int:
    if not seen.snapshot.complete:
        return 0
    spare = sum(name not in plan.expected for name in pending_ids(roster))
    return max(0, spare - context.limit(roster.holding.group).min)


def _why_launch(seen: Observation, plan: Plan, group: str) -> str:
    jobs = Counter[str]()
    for placement in plan.placement:
        if placement.group == group:
            for row, count in placement.jobs.items():
                jobs[seen.snapshot.jobs[row].label or "a schedd"] += count * placement.nodes
    if not jobs:
        return "for the warm minimum"
    others = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
    return f"for {jobs.total()} idle jobs of {jobs.most_common(1)[0][0]}{others}"
