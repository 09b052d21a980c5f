"""Decides who pays when an engine runs out of memory or dies.

Nothing tells which of several running statements was the cause. So each is run again, alone, and one that fails alone
is at fault. The record of that lasts for a minute.
"""

from dataclasses import dataclass
from typing import Literal

from catalog.errors import SqlState, StatementError

Fault = Literal["memory", "death"]

WINDOW_SECONDS = 60
# Two deaths can be bad luck: a failed statement, and the client's retry of it.
_MAX_DEATHS = 3
# A long statement is costly to repeat. A short one can wait for some ten seconds until there is memory for it.
_MAX_LONG_ATTEMPTS = 3
_MAX_SHORT_ATTEMPTS = 8


@dataclass(frozen=True)
class Failure:
    """One failed attempt at a statement."""

    user_id: str
    fault: Fault
    attempts: int
    was_suspect: bool
    was_long: bool
    had_company: bool
    can_rerun: bool


class Suspects:
    """One engine's recent faults. Its caller holds a lock."""

    def __init__(self) -> None:
        self._records: list[tuple[float, str, Fault | Literal["doubt"]]] = []

    def excuse(self, failure: Failure, now: float) -> bool:
        """Returns whether the statement is to run again. If not, it records what the failure shows."""
        user_id, fault = failure.user_id, failure.fault
        # The kernel or the operator can kill an engine too, so a first death alone proves nothing.
        is_doubtful = failure.had_company or (fault == "death" and not failure.was_suspect)
        if not is_doubtful or self._count(user_id, fault, now):
            self.blame(user_id, fault, now)
        elif not failure.can_rerun:
            self._records += [(now, user_id, "doubt")] * (fault == "death")
        elif failure.attempts < (_MAX_LONG_ATTEMPTS if failure.was_long else _MAX_SHORT_ATTEMPTS):
            return True
        elif failure.was_long:
            self.blame(user_id, fault, now)
        return False

    def blame(self, user_id: str, fault: Fault, now: float) -> None:
        self._records = [*self._recent(now), (now, user_id, fault)]

    def must_run_alone(self, user_id: str, now: float) -> bool:
        """That holds for one who killed the engine, or who was twice at its death and could not be tried alone."""
        return bool(self._count(user_id, "death", now)) or self._count(user_id, "doubt", now) > 1

    def must_give_way(self, user_id: str, now: float) -> bool:
        return bool(self._count(user_id, "memory", now))

    def require_not_locked_out(self, user_id: str, now: float) -> None:
        if self._count(user_id, "death", now) >= _MAX_DEATHS:
            message = "your recent statements kept stopping this engine, so it is closed to you for a minute"
            raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message)

    def _count(self, user_id: str, kind: str, now: float) -> int:
        self._records = self._recent(now)
        return sum(record[1:] == (user_id, kind) for record in self._records)

    def _recent(self, now: float) -> list[tuple[float, str, Fault | Literal["doubt"]]]:
        return [record for record in self._records if record[0] > now - WINDOW_SECONDS]
