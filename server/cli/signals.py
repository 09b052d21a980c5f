"""How a command learns that it is to stop."""

import signal
from collections.abc import Callable
from queue import SimpleQueue


def catch_signals(*numbers: signal.Signals) -> Callable[[], object]:
    """Stops these signals from interrupting anything, and returns a function that waits until one has come."""
    caught = SimpleQueue[int]()  # Unlike an Event, it is safe to use from a handler.
    for number in numbers:
        signal.signal(number, lambda number, frame: caught.put(number))
    return caught.get


def interrupt_on_termination() -> None:
    """Makes SIGTERM act like Ctrl-C, so that a command can remove what it has half written."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
