"""How a command learns that it is to stop."""

import signal
from collections.abc import Callable
from queue import SimpleQueue


def catch_signals(*numbers: signal.Signals) -> Callable[[], object]:
    """From now on they interrupt nothing. The function that is returned waits until one has come."""
    caught = SimpleQueue[int]()  # Unlike an Event, it is safe to use from a handler.
    for number in numbers:
        signal.signal(number, lambda number, frame: caught.put(number))
    return caught.get


def interrupt_on_termination() -> None:
    """So that SIGTERM, like Ctrl-C, lets a command remove what it has half written."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
