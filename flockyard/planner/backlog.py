"""The jobs still without a place, indexed so that filling a machine never scans them.

Each need is one bit of an integer, the most valuable highest. "The largest job that matches this
group and fits in this room" is then a few ANDs and a `bit_length`, for any number of shapes.
"""

import copy
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from flockyard.batches import batches
from flockyard.planner.market import CPUS, MEMORY, Need, Vector

Load = dict[int, int]  # Row of the snapshot: how many of its jobs one machine takes.
Item = tuple[int, Need]  # A row and one of its needs.
Check = Callable[[int], tuple[Vector, Vector] | None]  # Row: what it asks and takes, if it matches.

_MOST_RUNGS = 2048
# Ever wider bounds on a job's memory per core, as multiples of that of the room left.
_BANDS = ((0.8, 1.0), (0.5, 1.15))


class AmountIndex:
    """Finds the bits whose amount is at most some bound (and a few more, if amounts are many)."""

    def __init__(self, amounts: Sequence[float]) -> None:
        by_amount: defaultdict[float, list[int]] = defaultdict(list)
        for bit, amount in enumerate(amounts):
            by_amount[amount].append(bit)
        ordered = sorted(by_amount)
        stride = len(ordered) // _MOST_RUNGS + 1
        self.bounds = ordered[::stride]
        self.masks = [0]
        for rung in batches(ordered, stride):
            bits = (bit for amount in rung for bit in by_amount[amount])
            self.masks.append(self.masks[-1] | _mask(bits))

    def up_to(self, bound: float) -> int:
        return self.masks[bisect_right(self.bounds, bound)]


def _mask(bits: Iterable[int]) -> int:
    mask = 0
    for bit in bits:
        mask |= 1 << bit
    return mask


class Backlog:
    def __init__(self, items: Sequence[Item], left: Sequence[int], worths: Sequence[float]) -> None:
        order = sorted(range(len(items)), key=worths.__getitem__)
        self.items = [items[index] for index in order]
        self.worths = [worths[index] for index in order]
        self.left = list(left)
        self.alive = (1 << len(items)) - 1
        needs = [need for _, need in self.items]
        columns = enumerate(zip(*(need.asked for need in needs), strict=True))
        self._indexes = [(axis, AmountIndex(column)) for axis, column in columns if any(column)]
        self._ratios = AmountIndex([need.taken[MEMORY] // need.taken[CPUS] for need in needs])
        self.matching = _by_group([need.groups for need in needs])
        self.buying = _by_group([need.buys for need in needs])
        self._bits: defaultdict[int, list[int]] = defaultdict(list)
        for bit, (row, _) in enumerate(self.items):
            self._bits[row].append(bit)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.left = list(self.left)
        return other

    def restore(self, earlier: Self) -> None:
        self.left, self.alive = list(earlier.left), earlier.alive

    def remove(self, load: Load, machines: int = 1) -> None:
        for row, count in load.items():
            self.left[row] -= count * machines
            if not self.left[row]:
                self.alive ^= _mask(self._bits[row])

    def buyers(self, bit: int) -> Iterator[tuple[int, int]]:
        """Each group that this bit's job may buy, the cheapest first, with its need's bit there."""
        for own in reversed(self._bits[self.items[bit][0]]):
            for group in self.items[own][1].buys:
                yield group, own

    def worth_left(self, among: int) -> float:
        bits = reversed(f"{among & self.alive:b}")
        items = (item for item, bit in zip(self.items, bits, strict=False) if bit == "1")
        return sum({row: self.left[row] * need.worth for row, need in items}.values())

    def repeats(self, load: Load) -> int:
        """How many machines the jobs that are left could give this load."""
        return min([self.left[row] // count for row, count in load.items()])

    def fill(
        self, room: list[float], among: int, load: Load, check: Check | None = None, most: int = 0
    ) -> float:
        """Add jobs to `load`, and take them from `room` (not from the backlog); return their worth.

        The first job is the largest. Each later one is the largest that keeps cores and memory in
        step, so that neither runs out long before the other.
        """
        worth = 0.0
        among &= self.alive
        while among and (among := self._fitting(among, room)):
            balanced = self._balanced(among, room) if load else 0
            bit = (balanced or among).bit_length() - 1
            row, need = self.items[bit]
            sizes = check(row) if check else (need.asked, need.taken)
            left = self.left[row] - load.get(row, 0)
            fit = copies(room, *sizes) if sizes else 0
            count = min(left, most or (fit if balanced else (fit + 1) // 2))
            if most or count in (left, fit):
                among ^= 1 << bit
            if count and sizes:
                load[row] = load.get(row, 0) + count
                worth += count * self.worths[bit]
                for axis, amount in enumerate(sizes[1]):
                    if amount:
                        rest = room[axis] - amount * count
                        room[axis] = rest if rest > 0 else 0
        return worth

    def _fitting(self, among: int, room: list[float]) -> int:
        for axis, amounts in self._indexes:  # The hottest loop, so `up_to` is written out.
            if not (among := among & amounts.masks[bisect_right(amounts.bounds, room[axis])]):
                break
        return among

    def _balanced(self, among: int, room: list[float]) -> int:
        ratio = room[MEMORY] / room[CPUS]
        up_to = self._ratios.up_to
        for low, high in _BANDS:
            if band := among & (up_to(ratio * high) ^ up_to(ratio * low)):
                return band
        return 0


def copies(room: Sequence[float], asked: Vector, taken: Vector) -> int:
    """The last job needs only what it asked for."""
    fewest = math.inf
    for axis, take in enumerate(taken):
        if take and (more := (room[axis] - asked[axis]) // take) < fewest:
            fewest = more
    return int(fewest) + 1 if fewest >= 0 else 0


def _by_group(groups_of_bits: Sequence[Iterable[int]]) -> defaultdict[int, int]:
    alike: defaultdict[Iterable[int], list[int]] = defaultdict(list)
    for bit, groups in enumerate(groups_of_bits):
        alike[groups].append(bit)
    masks: defaultdict[int, int] = defaultdict(int)
    for groups, bits in alike.items():
        mask = _mask(bits)
        for group in groups:
            masks[group] |= mask
    return masks
