"""Act: carries out orders, for as long as the lease is safely ours."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from flockyard.autoscaler.lifecycle.machine import Drained, Missing, Stopping, Terminating
from flockyard.autoscaler.lifecycle.state import State
from flockyard.autoscaler.policy.orders import (
    ACTING_SECONDS,
    LEASE_SECONDS,
    Drain,
    Launch,
    Order,
    Postpone,
    Result,
    Terminate,
)
from flockyard.autoscaler.rules import Rules
from flockyard.batches import batches
from flockyard.condor.client.interface import Condor, CondorError, Reply, Slot
from flockyard.providers.interface import MOST_ENDED_AT_ONCE, Provider, ProviderError

# Less than a worker needs to start up and be given a job.
_FRESH_SECONDS = 4
_MAY_HAVE_A_JOB = "on a second look, it may have a job"

Removal = TypeVar("Removal", Drain, Terminate)


@dataclass(frozen=True)
class Actor:
    rules: Rules
    state: State
    slots: Mapping[str, Slot]
    provider: Provider
    condor: Condor
    clock: Callable[[], float]

    def act(self, orders: list[Order]) -> Iterator[Result]:
        """What it has no time for, the next pass plans again."""
        switches = {name: each.launches.expires_at for name, each in self.state.groups.items()}
        untold = {order.listing.group for order in orders if isinstance(order, Launch)}
        for order in orders:
            if isinstance(order, Postpone | Launch) and self._in_time(ACTING_SECONDS):
                try:
                    yield self._resize(order, switches)
                    untold -= {order.listing.group} if isinstance(order, Launch) else set()
                except ProviderError as error:
                    yield Result(order, self.clock(), str(error) or "it failed")
        # Until its provider has been asked for fewer, it would only be replaced.
        ends = [e for e in orders if isinstance(e, Terminate) and e.machine.group not in untold]
        drains = [order for order in orders if isinstance(order, Drain)]
        # Machines that have failed to answer go last, so that they starve no other.
        for failed in (False, True):
            yield from self._terminate([e for e in ends if bool(e.machine.leave_until) == failed])
            yield from self._drain([e for e in drains if bool(e.machine.leave_until) == failed])

    def _in_time(self, seconds: float) -> bool:
        return self.clock() < self.state.lease_until - LEASE_SECONDS + seconds

    def _resize(self, order: Postpone | Launch, switches: dict[str, float]) -> Result:
        began, listing = self.clock(), order.listing
        if isinstance(order, Postpone):
            self.provider.stop_launching(listing, began + self.rules.timing.switch)
            switches[listing.group] = began + self.rules.timing.switch
            return Result(order, began)
        if order.up_to > listing.wanted and switches[listing.group] <= began:
            raise ProviderError("nothing is launched until the dead man's switch is set")
        self.provider.launch(listing, order.up_to)
        return Result(order, self.clock())

    def _drain(self, orders: list[Drain]) -> Iterator[Result]:
        for replies in self._asked(self.condor.drain, orders):
            for order, reply in replies:
                why = f"it has a job after all, or is out of reach: {reply.error}"
                yield Result(order, self.clock(), None if reply.agrees else why)

    def _terminate(self, orders: list[Terminate]) -> Iterator[Result]:
        # Its provider has agreed once; or it takes no job any more, or its time is up.
        sure = [e for e in orders if isinstance(e.machine.phase, Terminating | Stopping)]
        yield from self._end([(order, math.inf) for order in sure], ACTING_SECONDS)
        drained = [order for order in orders if isinstance(order.machine.phase, Drained)]
        unheard = [
            e for e in orders if not isinstance(e.machine.phase, Terminating | Stopping | Drained)
        ]
        looks = self._asked(self.condor.are_drained, drained), self._still_unheard(unheard)
        for replies in chain(*looks):
            for order, reply in replies:
                if not reply.agrees:
                    yield Result(order, self.clock(), reply.error or _MAY_HAVE_A_JOB)
            safe = [(order, reply.asked_at) for order, reply in replies if reply.agrees]
            yield from self._end(safe, 2 * ACTING_SECONDS)

    def _asked(
        self, ask: Callable[[Sequence[Slot]], Iterator[list[Reply]]], orders: Sequence[Removal]
    ) -> Iterator[list[tuple[Removal, Reply]]]:
        by_name = {order.name: order for order in orders}
        try:
            in_time = orders and self._in_time(ACTING_SECONDS)
            for replies in ask([self.slots[name] for name in by_name]) if in_time else ():
                yield [(by_name.pop(reply.node), reply) for reply in replies]
                if not self._in_time(ACTING_SECONDS):
                    return
        except CondorError as error:
            yield [(each, Reply(name, 0, False, str(error))) for name, each in by_name.items()]

    def _still_unheard(self, orders: list[Terminate]) -> Iterator[list[tuple[Terminate, Reply]]]:
        for some in batches(orders, MOST_ENDED_AT_ONCE):
            if not self._in_time(ACTING_SECONDS):
                return
            began = self.clock()
            try:
                heard = self.condor.heard_at([order.name for order in some])
            except CondorError as error:
                yield [(e, Reply(e.name, began, False, str(error))) for e in some]
            else:
                yield [(e, Reply(e.name, began, self._is_silent(e, heard))) for e in some]

    def _is_silent(self, order: Terminate, heard: Mapping[str, float]) -> bool:
        if isinstance(order.machine.phase, Missing) and order.name in heard:
            return self.clock() - heard[order.name] > self.rules.timing.stale_slot
        return order.name not in heard

    def _end(self, looked_at: list[tuple[Terminate, float]], seconds: float) -> Iterator[Result]:
        for batch in _batches(looked_at):
            if not self._in_time(seconds):
                return
            now, error = self.clock(), None
            fresh = [order for order, time in batch if now - time <= _FRESH_SECONDS]
            yield from (
                Result(e, now, _MAY_HAVE_A_JOB) for e, t in batch if now - t > _FRESH_SECONDS
            )
            try:
                if fresh:
                    self.provider.end(fresh[0].machine.group, [order.name for order in fresh])
            except ProviderError as failure:
                error = str(failure) or "it failed"
            yield from (Result(order, self.clock(), error) for order in fresh)


def _batches(looked_at: list[tuple[Terminate, float]]) -> Iterator[list[tuple[Terminate, float]]]:
    """Of one group each."""
    by_group = defaultdict(list)
    for order, time in looked_at:
        by_group[order.machine.group].append((order, time))
    for own in by_group.values():
        yield from batches(own, MOST_ENDED_AT_ONCE)
