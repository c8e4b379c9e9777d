"""What `itertools.batched` does from Python 3.12 on."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    return (list(items[first : first + size]) for first in range(0, len(items), size))
