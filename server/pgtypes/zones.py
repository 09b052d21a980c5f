"""A time zone's offset from UTC at any instant.

The offsets are asked of DuckDB, and of no other time zone database. Otherwise a result would print another time than
the one that the query computed with, in each zone whose rules changed between the two releases.
"""

from bisect import bisect_right
from functools import lru_cache
from itertools import pairwise

import numpy as np

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.calendar import days_from_date, offset_text
from policy.postgres.time_input.zones import Zone, named_zone
from server.pgtypes.arrow_buffers import Numbers
from server.pgtypes.scratch_database import scratch_database

_DAY = 86_400
# No zone changes before 1800. By 2400 each follows a yearly rule, and the calendar repeats every 400 years.
_FIRST = days_from_date(1800, 1, 1) * _DAY
_CYCLE_START = days_from_date(2400, 1, 1) * _DAY
_CYCLE = 146_097 * _DAY
# Changes are found and kept for about ten years at a time, which takes a few milliseconds.
_SPAN = 3650 * _DAY
# A change is found to the day, and then in ever smaller steps to the second. No zone changes twice in a day.
_STEPS = (_SPAN, _DAY, 1800, 40, 1)
_OFFSETS = """
    SELECT start + step AS s, epoch_ms(timezone($1, to_timestamp(s))) // 1000 - s
    FROM unnest(CAST($2 AS BIGINT[])) AS starts(start), generate_series(0, $3, $4) AS steps(step)
    ORDER BY start, step"""


def find_zone(name: str) -> Zone:
    """Reads a value of TimeZone: a full name in any letter case, or a POSIX zone such as `UTC+3`, which lies west."""
    zone = named_zone(name)
    if zone is None or (isinstance(zone, int) and abs(zone) >= _DAY):
        hint = "Give a name such as Europe/Paris, or hours east of Greenwich."
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f'time zone "{name}" not recognized', hint)
    return 0 if zone in ("UTC", "Etc/UTC") else zone


def duckdb_zone_name(name: str) -> str:
    """DuckDB counts an offset eastwards. After `UTC`, and not after `GMT`, it would ignore the minutes."""
    zone = find_zone(name)
    return zone if isinstance(zone, str) else f"GMT{offset_text(zone, with_minutes=True).decode()}" if zone else "UTC"


def offset_at(zone: Zone, seconds: int) -> int:
    """Returns the offset in seconds east of UTC, at an instant in seconds since 1970."""
    if isinstance(zone, int):
        return zone
    seconds = _CYCLE_START + (seconds - _CYCLE_START) % _CYCLE if seconds >= _CYCLE_START else max(seconds, _FIRST)
    periods = _periods(zone, (seconds - _FIRST) // _SPAN)
    return periods[bisect_right(periods, (seconds, _DAY)) - 1][1]


def offsets_at(zone: Zone, seconds: Numbers) -> tuple[Numbers, Numbers]:
    """Returns a list of offsets, and for each instant the index of the one that applies."""
    if isinstance(zone, int):
        return np.array([zone]), np.zeros(len(seconds), np.intp)
    seconds = np.maximum(seconds, _FIRST)
    if seconds.max() >= _CYCLE_START:
        seconds = np.where(seconds < _CYCLE_START, seconds, _CYCLE_START + (seconds - _CYCLE_START) % _CYCLE)
    spans = np.flatnonzero(np.bincount((seconds - _FIRST) // _SPAN)).tolist()
    starts, offsets = np.array([period for span in spans for period in _periods(zone, span)]).T
    return offsets, np.searchsorted(starts, seconds, side="right") - 1


@lru_cache(maxsize=2048)
def _periods(zone: str, span: int) -> tuple[tuple[int, int], ...]:
    """Returns the start and the offset of each period in a span."""
    starts, first = [_FIRST + span * _SPAN], list[tuple[int, int]]()
    with scratch_database().cursor() as cursor:
        for width, step in pairwise(_STEPS):
            rows = cursor.execute(_OFFSETS, [zone, str(starts), width, step]).fetchall()
            first = first or rows[:1]
            changes = [(a, b) for a, b in pairwise(rows) if b[0] - a[0] == step and a[1] != b[1]]
            if not (starts := [before[0] for before, _ in changes]):
                break
    return (*first, *(after for _, after in changes))
