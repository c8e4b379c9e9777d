"""The nodes that exist, by group."""

from collections.abc import Iterator

from flockyard.planner.snapshot import Apart, Group, Node, Snapshot, State

Standing = State | Apart


def is_finished(node: Node, group: Group) -> bool:
    """Whether a node is to be terminated. Only these states can hold no job that we know of."""
    cordoned = node.set_apart == "cordoned" and not group.retiring
    match node.state:
        case "drained":
            return not (cordoned or node.set_apart == "other-drain")
        case "booting":
            return node.age_seconds > group.boot_seconds
        case "unknown":
            return (node.unknown_seconds or 0) > group.lost_seconds and not cordoned
    return False


def has_idled(node: Node, group: Group) -> bool:
    return node.idle_seconds is not None and node.idle_seconds >= group.idle_seconds


def _standing(node: Node) -> Standing:
    leaving = node.set_apart == "sick" and node.state == "draining"
    return node.state if leaving else node.set_apart or node.state


class Fleet:
    """Groups are given by their index in the snapshot. A node set apart counts under no state."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.groups = snapshot.groups
        self.finished: list[Node] = []
        self._nodes: dict[tuple[int, Standing], list[Node]] = {}
        indexes = {group.name: index for index, group in enumerate(self.groups)}
        for node in snapshot.nodes:
            index = indexes[node.group]
            if is_finished(node, self.groups[index]):
                self.finished.append(node)
            else:
                self._nodes.setdefault((index, _standing(node)), []).append(node)

    def nodes(self, group: int, state: Standing) -> list[Node]:
        return self._nodes.get((group, state), [])

    def count(self, group: int, *states: Standing) -> int:
        return sum(len(self.nodes(group, state)) for state in states)

    def leaving(self, groups: list[int]) -> list[Node]:
        names = {self.groups[group].name for group in groups}
        finished = [node for node in self.finished if node.group in names]
        return finished + [node for group in groups for node in self.nodes(group, "draining")]

    def in_service(self) -> Iterator[int]:
        return (index for index, group in enumerate(self.groups) if not group.retiring)

    def members(self, workers: str) -> list[int]:
        return [index for index in self.in_service() if self.groups[index].workers == workers]
