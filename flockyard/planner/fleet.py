"""The nodes that exist, by group."""

from collections.abc import Iterator

from flockyard.planner.snapshot import Group, Node, Snapshot, State


def is_finished(node: Node, group: Group) -> bool:
    """Whether a node is to be terminated. Only these states can hold no job that we know of."""
    match node.state:
        case "drained":
            return True
        case "booting":
            return node.age_seconds > group.boot_seconds
        case "unknown":
            return (node.unknown_seconds or 0) > group.lost_seconds
    return False


def has_idled(node: Node, group: Group) -> bool:
    return node.idle_seconds is not None and node.idle_seconds >= group.idle_seconds


class Fleet:
    """Groups are given by their index in the snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.groups = snapshot.groups
        self.finished: list[Node] = []
        self._nodes: dict[tuple[int, State], list[Node]] = {}
        indexes = {group.name: index for index, group in enumerate(self.groups)}
        for node in snapshot.nodes:
            index = indexes[node.group]
            if is_finished(node, self.groups[index]):
                self.finished.append(node)
            else:
                self._nodes.setdefault((index, node.state), []).append(node)

    def nodes(self, group: int, state: State) -> list[Node]:
        return self._nodes.get((group, state), [])

    def count(self, group: int, *states: State) -> int:
        return sum(len(self.nodes(group, state)) for state in states)

    def leaving(self, groups: list[int]) -> int:
        names = {self.groups[group].name for group in groups}
        finished = sum(node.group in names for node in self.finished)
        return finished + sum(self.count(group, "draining") for group in groups)

    def in_service(self) -> Iterator[int]:
        return (index for index, group in enumerate(self.groups) if not group.retiring)

    def members(self, workers: str) -> list[int]:
        return [index for index in self.in_service() if self.groups[index].workers == workers]
