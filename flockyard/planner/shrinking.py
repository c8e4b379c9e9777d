"""Which nodes to drain."""

from collections import Counter
from collections.abc import Container, Iterator

from flockyard.planner.fleet import Fleet, has_idled
from flockyard.planner.snapshot import Snapshot


def drains(snapshot: Snapshot, fleet: Fleet, needed: Container[str]) -> list[str]:
    """`needed` holds the ids of the nodes that waiting jobs are expected on."""
    retired = [
        node.id
        for index, group in enumerate(fleet.groups)
        if group.retiring
        for node in fleet.nodes(index, "ready")
    ]
    return [*retired, *_idle(snapshot, fleet, needed)] if snapshot.complete else retired


def _idle(snapshot: Snapshot, fleet: Fleet, needed: Container[str]) -> Iterator[str]:
    """The dearest go first, so that a shared minimum is left on the cheapest."""
    shared_spare = Counter[str]()
    for workers, limit in snapshot.limits.items():
        ready = sum(fleet.count(index, "ready") for index in fleet.members(workers))
        shared_spare[workers] = ready - limit.min
    for index in sorted(fleet.in_service(), key=lambda i: -fleet.groups[i].price_per_hour):
        group = fleet.groups[index]
        nodes = [n for n in fleet.nodes(index, "ready") if has_idled(n, group)]
        nodes = [node for node in nodes if node.id not in needed]
        spare = min(len(nodes), fleet.count(index, "ready", "booting") - group.min)
        if group.workers is not None:
            spare = max(0, min(spare, shared_spare[group.workers]))
            shared_spare[group.workers] -= spare
        nodes.sort(key=lambda node: -(node.idle_seconds or 0))
        yield from (node.id for node in nodes[: max(0, spare)])
