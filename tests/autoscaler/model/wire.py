"""The model's clock, and what can befall a remote call."""

import random
from collections.abc import Callable


class Death(BaseException):
    """The autoscaler's process ends here, so no handler of its own sees this."""


class Violation(BaseException):
    """No handler in the autoscaler may swallow it."""


class Wire:
    def __init__(self, seed: int, start: float, advance: Callable[[float], None]) -> None:
        self.random = random.Random(seed)
        self.now = start
        self.calls: list[str] = []
        # Chances for each call.
        self.failure = self.death = self.delay = 0.0
        self.failing: set[str] = set()
        # Each runs once, just before the next call of that name.
        self.before: dict[str, Callable[[], object]] = {}
        self.switch: Callable[[], None] | None = None
        self._advance = advance

    def call(self, name, effect, error):
        """A call that fails may have had its effect, and its answer may be slow to come."""
        self.calls.append(name)
        if self.switch:
            self.switch()
        if name in self.before:
            self.before.pop(name)()
        if name in self.failing:
            raise error(name)
        self._mishap(name, error)
        # Nothing can make a second look and a termination one step, so that call is sent at once.
        if name != "terminate":
            self._travel()
        result = effect()
        self._travel()
        self._mishap(name, error)
        return result

    def _travel(self):
        slow = 2 * self.random.random() < self.delay
        self._advance(self.random.uniform(1, 9) if slow else 0.03)

    def _mishap(self, name, error):
        luck = 2 * self.random.random()
        if luck < self.death:
            raise Death
        if luck < self.death + self.failure:
            raise error(name)
