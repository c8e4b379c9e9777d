"""Which nodes of an older release to drain."""

from collections.abc import Collection, Iterator

from flockyard.planner.growing import Growth
from flockyard.planner.snapshot import Node, Snapshot


def rolled(snapshot: Snapshot, growth: Growth, going: Collection[str]) -> Iterator[Node]:
    """`going` are drained for other reasons."""
    fleet = growth.fleet
    for index in fleet.in_service():
        if fleet.groups[index].workers is None:
            yield from _batch(growth, [index], 1, going)
    for workers, limit in snapshot.limits.items():
        yield from _batch(growth, fleet.members(workers), limit.rolling, going)


def _batch(growth: Growth, members: list[int], most: int, going: Collection[str]) -> list[Node]:
    """A place in the batch is taken until the old node has gone and the new one has joined."""
    fleet = growth.fleet
    taken = sum(fleet.count(group, "booting") + growth.launch[group] for group in members)
    taken += sum(node.outdated or node.state == "booting" for node in fleet.leaving(members))
    waiting = []
    for group in members:
        taken += sum(bool(node.outdated) for node in fleet.nodes(group, "sick"))
        for node in fleet.nodes(group, "ready"):
            if node.outdated and node.id in going:
                taken += 1
            # With its group unavailable, nothing would take its place.
            elif node.outdated and fleet.groups[group].available:
                waiting.append(node)
    return sorted(waiting, key=_turn)[: max(0, most - taken)]


def _turn(node: Node) -> tuple[bool, bool, int, float]:
    """One that refuses must not hold up the rest. Then the soonest to be empty go first."""
    return bool(node.refused_drain), node.idle_seconds is None, node.jobs or 0, -node.age_seconds
