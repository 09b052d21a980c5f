"""Decides which of an engine's waiting statements start. It does no waiting itself, and its caller holds a lock.

- A few statements run at once. One that has run for `LONG_SECONDS` gives up its place, and counts as long.
- The next is one that is expected to be short, of the login that has the fewest running and has waited longest.
- Once long statements fill the cores, a login that has one of them starts no more that are about as long.
- A statement that is suspected of a fault starts alone, and stays so for `ALONE_SECONDS`.

A statement that is waiting for its client counts for nothing, since that client may be waiting for another statement.
"""

import math
import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

from server.supervisor.suspects import Failure, Fault, Suspects

LONG_SECONDS = 0.1
# Most faults show within this time, and the others then wait no longer for a suspect that turns out to be slow.
ALONE_SECONDS = 0.5
# All the statements that a death has ended are back in the queue by this time, so the shortest can go first.
_RERUN_DELAY_SECONDS = 0.02
# A statement does not wait for those that have run this many times as long as it is expected to.
_FAR_LONGER = 8
_MAX_SHAPES = 4096


@dataclass(eq=False)
class Work:
    """One request that runs a user's SQL, over all its attempts."""

    user_id: str
    shape: Hashable
    """Requests of one user with the same shape are expected to take about as long."""
    attempts: int = 0
    is_suspect: bool = False
    had_company: bool = False
    must_stop: bool = False
    """True once it is to fail, so that a statement whose memory it may have taken can run."""
    queued_at: float = 0
    started_at: float = 0
    away_since: float = math.inf
    """Since when the front has been waiting for the client, or for another engine, on its behalf."""
    seconds: float = 0
    """How long its latest attempt took."""
    may_start: threading.Event = field(default_factory=threading.Event)


class Schedule:
    def __init__(self, cores: int) -> None:
        self.suspects = Suspects()
        self._cores = max(cores, 2)
        self._waiting: list[Work] = []
        self._running: list[Work] = []
        self._seconds: OrderedDict[tuple[str, Hashable], float] = OrderedDict()
        self._last_starts: dict[str, float] = {}

    def add(self, work: Work, now: float) -> None:
        self.suspects.require_not_locked_out(work.user_id, now)
        work.is_suspect = work.attempts > 0 or self.suspects.must_run_alone(work.user_id, now)
        work.queued_at, work.must_stop = now, False
        work.may_start.clear()
        self._waiting.append(work)
        self.start_those_due(now)

    def remove(self, work: Work, now: float) -> None:
        if work in self._waiting:
            self._waiting.remove(work)
        else:
            self._running.remove(work)
            work.seconds = now - work.started_at
            self._expect(work, work.seconds)
        self.start_those_due(now)

    def excuse(self, work: Work, fault: Fault, can_rerun: bool, now: float) -> bool:
        was_long = work.seconds >= LONG_SECONDS and work.is_suspect
        failure = Failure(work.user_id, fault, work.attempts, work.is_suspect, was_long, work.had_company, can_rerun)
        return self.suspects.excuse(failure, now)

    def start_those_due(self, now: float) -> None:
        if not self._waiting:
            return
        busy = [work for work in self._running if now - work.away_since < LONG_SECONDS]
        for each in busy:
            if now - each.started_at > max(LONG_SECONDS, self._expected(each) or 0):
                self._expect(each, now - each.started_at)
        has_reruns = any(work.attempts > (work in self._running) for work in (*self._waiting, *busy))
        while work := self._next(busy, has_reruns, now):
            self._waiting.remove(work)
            for other in self._running:
                other.had_company = True
            work.attempts, work.had_company, work.away_since = work.attempts + 1, bool(self._running), math.inf
            work.started_at = self._last_starts[work.user_id] = now
            self._running.append(work)
            busy.append(work)
            work.may_start.set()

    def _next(self, busy: list[Work], has_reruns: bool, now: float) -> Work | None:
        if any(work.is_suspect and now - work.started_at < ALONE_SECONDS for work in busy):
            return None
        young = [work for work in busy if now - work.started_at < LONG_SECONDS]
        if len(young) >= 2 * self._cores:  # A short statement spends about half of its time in the front.
            return None
        counts = Counter(work.user_id for work in busy)
        long = [work for work in busy if (self._expected(work) or 0) >= LONG_SECONDS]

        def order(work: Work) -> tuple[float, ...]:
            if work.attempts:
                return 0, work.seconds
            is_long = (self._expected(work) or 0) >= LONG_SECONDS
            is_overdue = now - work.queued_at > 10 * LONG_SECONDS  # A stream of short ones must not starve it.
            rank = 1 if is_overdue else 1 + is_long + 2 * work.is_suspect
            return rank, counts[work.user_id], self._last_starts.get(work.user_id, 0)

        for work in sorted(self._waiting, key=order):
            if has_reruns and not work.attempts and self.suspects.must_give_way(work.user_id, now):
                continue
            if not work.is_suspect and self._has_room(work, young, long, now):
                return work
            if work.is_suspect and self._is_due_alone(work, [other for other in busy if other not in young], now):
                return None if young else work  # Nothing else starts until the young ones have ended.
        return None

    def _has_room(self, work: Work, young: list[Work], long: list[Work], now: float) -> bool:
        expected, own = self._expected(work), [other for other in long if other.user_id == work.user_id]
        alike = sum((other.user_id, other.shape) == (work.user_id, work.shape) for other in young)
        if expected is None and alike >= self._cores:  # They may all turn out long, and nothing would slow them then.
            return False
        if not own or len(long) < self._cores:
            return True
        if expected is None:  # It may be short, so it gets a try. Each try that turns out long doubles the next wait.
            return now - max(other.started_at for other in own) > math.ldexp(LONG_SECONDS, min(len(own) - 1, 16))
        peers = [other for other in long if (self._expected(other) or 0) < _FAR_LONGER * expected]
        return expected < LONG_SECONDS or len(peers) < self._cores or not any(other in own for other in peers)

    def _is_due_alone(self, work: Work, old: list[Work], now: float) -> bool:
        waited = now - work.queued_at
        if work.attempts and waited < _RERUN_DELAY_SECONDS * 2**work.attempts:
            return False
        if not old or waited < ALONE_SECONDS:
            return not old
        greedy = [o for o in old if o.user_id != work.user_id and self.suspects.must_give_way(o.user_id, now)]
        for other in greedy if work.attempts else ():
            other.must_stop = True
        # Long suspects take turns, or each could make the other fail again.
        is_behind_suspect = any(other.is_suspect for other in old) and (
            work.seconds >= LONG_SECONDS or not work.attempts
        )
        return not (is_behind_suspect or (greedy and work.attempts))

    def _expected(self, work: Work) -> float | None:
        return self._seconds.get((work.user_id, work.shape))

    def _expect(self, work: Work, seconds: float) -> None:
        self._seconds[work.user_id, work.shape] = seconds
        self._seconds.move_to_end((work.user_id, work.shape))
        if len(self._seconds) > _MAX_SHAPES:
            self._seconds.popitem(last=False)
