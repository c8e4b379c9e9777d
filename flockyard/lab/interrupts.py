"""Ctrl-C, `kill` and a closed terminal: three ways to ask for the same thing."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def handled_by(handler: Callable[[signal.Signals], object]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = {
        number: signal.signal(number, lambda received, _: handler(signal.Signals(received)))
        for number in numbers
    }
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def raised() -> AbstractContextManager[None]:
    """Raise KeyboardInterrupt for all three, so that clean-up code runs."""
    return handled_by(lambda number: signal.default_int_handler(number, None))


@contextmanager
def deferred() -> Iterator[None]:
    """Let a step finish that would leave something behind if it stopped halfway."""
    received: list[signal.Signals] = []
    with handled_by(received.append):
        yield
    if received:
        raise KeyboardInterrupt
