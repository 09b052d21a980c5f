"""Locks a user out of an engine for a minute after their statements crash it three times.

Nothing tells which of several running statements killed an engine. So users who were present at several deaths take
turns on it, one user at a time, and only a death with a single suspect counts towards a lockout.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from catalog.errors import DuckshareError, SqlState, StatementError

# Two deaths can be bad luck: a failed statement, and the client's retry of it.
_MAX_DEATHS = 3
WINDOW_SECONDS = 60
_WAIT_SECONDS = 0.05


@dataclass(frozen=True)
class _Death:
    at: float
    suspects: frozenset[str]


class CrashQuarantine:
    """Remembers the recent deaths of one owner's engines, and who was running a statement at each."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._changed = threading.Condition()
        self._deaths: list[_Death] = []
        self._turn: Counter[str] = Counter()
        self._waiting: list[str] = []

    def record(self, suspects: Collection[str]) -> None:
        with self._changed:
            self._deaths = [*self._recent(), _Death(self._clock(), frozenset(suspects))]

    @contextmanager
    def admitting(self, user_id: str, reason_to_stop: Callable[[], DuckshareError | None]) -> Iterator[None]:
        """Surrounds each request that runs the user's SQL. A suspect waits here until no other suspect is running."""
        if not self._deaths or not self._take_turn(user_id, reason_to_stop):
            yield
            return
        try:
            yield
        finally:
            with self._changed:
                self._turn -= Counter([user_id])
                self._changed.notify_all()

    def require_not_locked_out(self, user_id: str) -> None:
        if sum(death.suspects == {user_id} for death in self._recent()) >= _MAX_DEATHS:
            message = "your recent statements kept stopping this engine, so it is closed to you for a minute"
            raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message)

    def _take_turn(self, user_id: str, reason_to_stop: Callable[[], DuckshareError | None]) -> bool:
        """Waits until it is this suspect's turn, and returns True. Returns False for a user who is not a suspect."""
        with self._changed:
            self._waiting.append(user_id)
            try:
                while sum(user_id in death.suspects for death in self._recent()) >= _MAX_DEATHS:
                    self.require_not_locked_out(user_id)
                    if user_id in self._turn or (not self._turn and self._waiting[0] == user_id):
                        self._turn[user_id] += 1
                        return True
                    if reason := reason_to_stop():
                        raise reason
                    self._changed.wait(_WAIT_SECONDS)
                return False
            finally:
                self._waiting.remove(user_id)

    def _recent(self) -> list[_Death]:
        return [death for death in self._deaths if death.at > self._clock() - WINDOW_SECONDS]
