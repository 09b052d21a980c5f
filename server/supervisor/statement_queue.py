"""Where statements wait for one owner's engine. `schedule.py` has the rules."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from server.supervisor.schedule import Schedule, Work
from server.supervisor.suspects import Fault

_POLL_SECONDS = 0.025


class StatementQueue:
    def __init__(self, cores: int) -> None:
        self._lock, self._schedule, self._looked_at = threading.Lock(), Schedule(cores), 0.0

    @contextmanager
    def turn(self, work: Work, check_running: Callable[[], None]) -> Iterator[bool]:
        """Surrounds one attempt, and yields whether it had to wait."""
        with self._lock:
            self._schedule.add(work, time.monotonic())
            has_waited = not work.may_start.is_set()
        try:
            while has_waited and not work.may_start.wait(_POLL_SECONDS):
                check_running()
                with self._lock:  # Time alone can make room. One of the waiters looks for all of them.
                    if (now := time.monotonic()) > self._looked_at + _POLL_SECONDS / 2:
                        self._looked_at = now
                        self._schedule.start_those_due(now)
            yield has_waited
        finally:
            with self._lock:
                self._schedule.remove(work, time.monotonic())

    def excuse(self, work: Work, fault: Fault, can_rerun: bool) -> bool:
        """Returns whether a request whose attempt has just failed is to run again."""
        with self._lock:
            return self._schedule.excuse(work, fault, can_rerun, time.monotonic())

    def blame_for_death(self, user_id: str) -> None:
        with self._lock:
            self._schedule.suspects.blame(user_id, "death", time.monotonic())
