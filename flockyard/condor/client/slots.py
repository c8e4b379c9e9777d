"""Keeps the machines' slots from one pass to the next, and reads again only what has changed.

Each pass asks the collector for a few signs of the machines that it has heard from, for the names
of the others, and for the dynamic slots that have just changed. It then reads the machines that
these show to have changed. It also reads anew those that it has trusted for longest, so a small
pool is read whole in every pass, and whatever is missed in a large one lasts for minutes.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from flockyard.batches import batches
from flockyard.condor.ad import Ad
from flockyard.condor.client.interface import Slot
from flockyard.condor.client.slot_ads import Claim, Held, Reading, Sign

# In each pass, so many slots are read anew, or else one in so many.
FEWEST_REREAD, REREAD_SHARE = 400, 200
# A startd tells of a change within seconds.
_LATE_SECONDS = 30
# Of one query, since an ad takes much memory until it has become a value.
_MOST_MACHINES, _MOST_CLAIMS = 500, 5000
_MOST_RESOURCES = 100
_ALIKE_IN_RUNS = ("user", "accounting_group", "cpus", "memory", "gpus", "end")
_LIMIT = re.compile(r"([\w.]+)(?::(\d+(?:\.\d+)?))?")

Value = TypeVar("Value")
Claims = dict[str, dict[str, Claim]]


class Collector(Protocol):
    def signs(self, since: float) -> tuple[dict[str, Sign], set[str]]:
        """Of the machines that it has heard from since then, and the names of the others."""

    def claims(
        self, nodes: Collection[str], resources: Collection[str], lately: tuple[float, float] | None
    ) -> Claims:
        """By node and name: all of those nodes', and any other that has just changed.

        That is one that it has heard from since a time, and had changed within so many seconds.
        """

    def readings(
        self, held: Mapping[str, Held], attributes: Collection[str], as_of: float
    ) -> dict[str, Reading]: ...


@dataclass(slots=True)
class _Machine:
    sign: Sign
    claims: dict[str, Claim] = field(default_factory=dict)


class SlotReader:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        # In the order in which all their claims were last read.
        self._machines: dict[str, _Machine] = {}
        self._slots: dict[str, Slot] = {}
        # Nodes whose slot must be read again, and those whose claims must too.
        self._changed: set[str] = set()
        self._unsure: set[str] = set()
        # Until the digests are of this time, those nodes' slots stay as they were rewound.
        self._rewound: dict[str, float] = {}
        self._resources: set[str] = set()
        self._attributes: frozenset[str] = frozenset()
        self._since = self._read_at = self._as_of = 0.0
        self._shared: dict[object, object] = {}

    def read(self, attributes: Collection[str], as_of: float) -> dict[str, Slot]:
        """If a query fails, the next call goes on from what this one has learned."""
        began, self._shared = time.monotonic(), {}
        window = began - self._read_at + _LATE_SECONDS
        signs, others = self._collector.signs(self._since)
        self._forget(self._machines.keys() - others - signs.keys())
        for node, sign in signs.items():
            self._hear(node, sign, window)
        self._note_what_is_asked(frozenset(attributes), as_of)
        self._read_claims((self._since, window) if self._since else None)
        self._since = max((each.last_heard_from for each in signs.values()), default=self._since)
        self._read_at = began
        self._read_machines()
        return dict(self._slots)

    def _forget(self, nodes: set[str]) -> None:
        for node in nodes:
            del self._machines[node]
            self._slots.pop(node, None)
            self._rewound.pop(node, None)
        self._changed -= nodes
        self._unsure -= nodes

    def _hear(self, node: str, sign: Sign, window: float) -> None:
        machine = self._machines.get(node)
        # What changed while a machine was out of touch is not told as news.
        if machine is None or sign.heard_at - machine.sign.heard_at > window + _LATE_SECONDS:
            self._machines[node] = _Machine(sign._replace(children=None))
            self._unsure.add(node)
        elif sign.digest != machine.sign.digest:
            names = set(sign.children or ())
            machine.claims = {n: each for n, each in machine.claims.items() if n in names}
            machine.sign = sign._replace(children=None)
            (self._unsure if sign.children is None else self._changed).add(node)
        else:
            machine.sign = sign._replace(children=None) if sign.children else sign
            if slot := self._slots.get(node):
                self._slots[node] = slot.heard(sign.heard_at, sign.clock)
            return
        if len(self._resources) < _MOST_RESOURCES:
            self._resources.update(re.findall(r"[A-Za-z_]\w*", sign.resources, re.ASCII)[:20])

    def _note_what_is_asked(self, attributes: frozenset[str], as_of: float) -> None:
        slots = self._slots.items()
        if not attributes <= self._attributes:
            self._changed.update(node for node, slot in slots if slot.has_room)
        if as_of < self._as_of:
            self._changed.update(
                node
                for node, slot in slots
                if slot.changed_at >= as_of or len(self._older(node, as_of)) < slot.jobs
            )
        self._changed.update(node for node, time in self._rewound.items() if as_of >= time)
        self._attributes, self._as_of = attributes, as_of

    def _read_claims(self, lately: tuple[float, float] | None) -> None:
        machines = self._machines
        left = max(FEWEST_REREAD, sum([1 + e.jobs for e in self._slots.values()]) // REREAD_SHARE)
        for node, machine in machines.items():
            if (left := left - 1 - len(machine.claims)) < 0 and self._unsure:
                break
            self._unsure.add(node)
        for nodes in self._batches():
            found = self._collector.claims(nodes, sorted(self._resources), lately)
            for node in nodes:
                machines[node] = _Machine(machines.pop(node).sign)
            for node in found.keys() & machines.keys():
                own = machines[node].claims
                for name, claim in found[node].items():
                    if not claim.is_like(own.get(name)):
                        own[name] = self._compact(claim)
                        self._changed.add(node)
            self._changed.update(nodes)
            self._unsure.difference_update(nodes)
            lately = None

    def _batches(self) -> Iterator[list[str]]:
        """At least one, which may be empty."""
        nodes, size = list[str](), 0
        for node in sorted(self._unsure):
            if len(nodes) >= _MOST_MACHINES or size >= _MOST_CLAIMS:
                yield nodes
                nodes, size = [], 0
            nodes.append(node)
            size += self._machines[node].sign.jobs or len(self._machines[node].claims)
        yield nodes

    def _compact(self, claim: Claim) -> Claim:
        """Most jobs hold the same amounts, and a large pool has a hundred thousand."""
        if run := claim.run:
            alike = {name: self._one_of(getattr(run, name)) for name in _ALIKE_IN_RUNS}
            claim = claim._replace(run=run._replace(**alike))
        return claim._replace(amounts=self._one_of(claim.amounts))

    def _one_of(self, value: Value) -> Value:
        return self._shared.setdefault(value, value)  # type: ignore[return-value]

    def _read_machines(self) -> None:
        for due in batches(sorted(self._changed), _MOST_MACHINES):
            older = {node: self._older(node, self._as_of) for node in due}
            held = {node: _held(each, self._machines[node].claims) for node, each in older.items()}
            found = self._collector.readings(held, self._attributes, self._as_of)
            self._forget(older.keys() - found.keys())
            for node, (slot, is_passing, is_rewound) in found.items():
                claims = self._machines[node].claims
                if not slot.jobs:  # Ads that it has failed to withdraw.
                    claims.clear()
                    older[node] = {}
                running = tuple(each.run for each in claims.values() if each.run)
                ad: Ad = self._one_of(slot.ad)
                self._slots[node] = slot.with_jobs(running, _limits_used(older[node]), ad)
                if len(claims) != slot.jobs:
                    self._unsure.add(node)
                self._rewound.pop(node, None)
                if is_rewound:
                    newer = (claims[name].entered for name in claims.keys() - older[node].keys())
                    behind = slot.heard_at - slot.clock
                    self._rewound[node] = min((e + behind for e in newer), default=slot.changed_at)
                if not is_passing:
                    self._changed.remove(node)

    def _older(self, node: str, as_of: float) -> dict[str, Claim]:
        """Those whose jobs the digests do not show as idle."""
        machine = self._machines[node]
        before = as_of - (machine.sign.heard_at - machine.sign.clock)
        return {name: each for name, each in machine.claims.items() if each.entered < before}


def _held(older: Mapping[str, Claim], claims: Mapping[str, Claim]) -> Held:
    amounts = defaultdict[str, float](float)
    for own, count in Counter(each.amounts for each in older.values()).items():
        for name, amount in own:
            amounts[name] += count * amount
    newer = (claims[name] for name in claims.keys() - older.keys())
    return Held(len(older), dict(amounts), dict(pair for each in newer for pair in each.devices))


def _limits_used(claims: Mapping[str, Claim]) -> dict[str, float]:
    used: dict[str, float] = {}
    for limits in filter(None, (each.limits for each in claims.values())):
        for name, weight in _LIMIT.findall(limits):
            used[name] = used.get(name, 0) + float(weight or 1)
    return used
