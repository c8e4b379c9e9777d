"""What to launch: for the groups' minimums, for the jobs, and for the shared minimums."""

from collections import Counter
from dataclasses import dataclass

from flockyard.planner.allowance import Allowance
from flockyard.planner.backlog import Backlog, Load
from flockyard.planner.fleet import Fleet, has_idled
from flockyard.planner.market import Market
from flockyard.planner.packing import Purchase, pack
from flockyard.planner.seating import Seating
from flockyard.planner.snapshot import Limit, State

# A node that the collector has lost is not known to be dead, so it is not replaced yet.
_WARM: tuple[State, ...] = ("booting", "ready", "unknown")


@dataclass
class Growth:
    """Takes from the backlog and the allowance as it goes."""

    fleet: Fleet
    market: Market
    backlog: Backlog
    allowance: Allowance

    def __post_init__(self) -> None:
        self.launch: Counter[int] = Counter()
        self.placed: list[Purchase] = []
        self.expected: dict[str, Load] = {}
        # Oldest last, as the next to be given jobs.
        self._booting = {
            group: sorted(self.fleet.nodes(group, "booting"), key=lambda node: node.age_seconds)
            for group in self.fleet.in_service()
        }

    def for_group_minimums(self, seating: Seating) -> None:
        """These nodes exist whatever the demand, so they are filled before any is bought for it."""
        empty = {}
        for group in self.fleet.in_service():
            least = self.fleet.groups[group].min
            self._add(group, least - self.fleet.count(group, *_WARM))
            unready = least - self.fleet.count(group, "ready", "unknown")
            empty[group] = max(0, min(unready, len(self._booting[group]))) + self.launch[group]
        for purchase in seating.on_empty_nodes(empty):
            self._assign(purchase)

    def for_jobs(self, seating: Seating) -> None:
        booting = {group: len(nodes) for group, nodes in self._booting.items() if nodes}
        before = self.backlog.copy()
        seated = seating.on_empty_nodes(booting)
        bought = pack(self.backlog, self.market, self.allowance)
        if bought and (again := self._as_launched(before, booting, bought)):
            self.backlog.restore(before)
            seated, bought = again, []
            for _, nodes, load in again:
                self.backlog.remove(load, nodes)
        for purchase in seated:
            self._assign(purchase)
        for group, nodes, load in bought:
            self.backlog.remove(load, nodes)
            self._add(group, nodes)
        self.placed += bought

    def _as_launched(
        self, backlog: Backlog, booting: dict[int, int], extra: list[Purchase]
    ) -> list[Purchase] | None:
        """The packing that bought the booting nodes, if they still suffice.

        Filling them one by one is looser than that packing was, and would buy a few machines more
        for the very same jobs.
        """
        costs = self.market.costs
        paid = sum(costs[group] * nodes for group, nodes in booting.items())
        if sum(costs[group] * nodes for group, nodes, _ in extra) > paid:
            return None
        allowance = self.allowance.copy()
        for group, nodes in booting.items():
            allowance.spend(group, -nodes)
        purchases = pack(backlog, self.market, allowance)
        unused = Counter(booting)
        for group, nodes, _ in purchases:
            unused[group] -= nodes
        served = sum(nodes * sum(load.values()) for _, nodes, load in purchases)
        bought = sum(nodes * sum(load.values()) for _, nodes, load in extra)
        enough = served >= sum(backlog.left) - sum(self.backlog.left) + bought
        return purchases if enough and min(unused.values()) >= 0 else None

    def for_shared_minimums(self, limits: dict[str, Limit]) -> None:
        for workers, limit in limits.items():
            members = sorted(self.fleet.members(workers), key=self.market.costs.__getitem__)
            warm = sum(self.fleet.count(group, *_WARM) + self.launch[group] for group in members)
            missing = limit.min - warm
            for group in members:
                missing -= self._add(group, missing)
            if limit.min and warm == limit.min:
                self._replace_dear_idlers(members)

    def _replace_dear_idlers(self, members: list[int]) -> None:
        """Once a cheaper node is ready, the minimum no longer holds the dear one."""
        cheapest = next(filter(self.allowance.nodes, members), None)
        if cheapest is None or any(
            self.launch[g] or self.fleet.count(g, "booting") for g in members
        ):
            return
        for index in members:
            group = self.fleet.groups[index]
            if group.price_per_hour > self.fleet.groups[cheapest].price_per_hour:
                ready = self.fleet.nodes(index, "ready")
                idle = sum(has_idled(n, group) and n.id not in self.expected for n in ready)
                self._add(cheapest, min(idle, len(ready) - group.min))

    def _add(self, group: int, wanted: int) -> int:
        nodes = min(wanted, self.allowance.nodes(group)) if wanted > 0 else 0
        if nodes:
            self.launch[group] += nodes
            self.allowance.spend(group, nodes)
        return nodes

    def _assign(self, purchase: Purchase) -> None:
        """Give a load to booting nodes, and what remains of it to new ones."""
        group, nodes, load = purchase
        while nodes and self._booting[group]:
            self.expected[self._booting[group].pop().id] = load
            nodes -= 1
        if nodes:
            self.placed.append(Purchase(group, nodes, load))
