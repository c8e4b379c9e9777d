"""The monthly budget, by the calendar in UTC, as the autoscaler keeps it."""

import math
from datetime import UTC, datetime, timedelta

from flockyard.simulator.pool import Pool


class Month:
    def __init__(self, budget: float | None) -> None:
        self._budget = budget
        self._end = self._spent_before = 0.0

    def left(self, pool: Pool) -> float:
        if self._budget is None:
            return math.inf
        if pool.now >= self._end:
            day = datetime.fromtimestamp(pool.now, UTC)
            first = datetime(day.year, day.month, 1, tzinfo=UTC)
            self._end = (first + timedelta(days=32)).replace(day=1).timestamp()
            self._spent_before = pool.machines.spent(pool.now)
        left = self._budget - pool.machines.spent(pool.now) + self._spent_before
        return left if left > 1e-6 else 0

    def next_change(self, pool: Pool) -> float:
        """When the money runs out, or new money comes."""
        if self._budget is None:
            return math.inf
        if pool.now >= self._end:
            return pool.now
        left, per_hour = self.left(pool), pool.machines.per_hour
        return min(self._end, pool.now + 3600 * left / per_hour if left and per_hour else math.inf)
