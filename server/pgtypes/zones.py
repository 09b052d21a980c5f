"""A time zone's offset from UTC at any instant, even one outside the years that `datetime` holds."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from catalog.errors import SqlState, StatementError
from server.pgtypes.arrow_buffers import Numbers

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# No zone changes before 1800. By 2400 each follows a yearly rule, and the calendar repeats every 400 years.
_FIRST = int(datetime(1800, 1, 1, tzinfo=UTC).timestamp())
_CYCLE_START = int(datetime(2400, 1, 1, tzinfo=UTC).timestamp())
_CYCLE = 146_097 * _DAY
# Changes are found and kept for about a year at a time, which takes under a millisecond.
_SPAN = 365 * _DAY

_POSIX_OFFSET = re.compile(r"(?:[A-Za-z]{3,}|<[^<>]+>)?([+-]?)([01]?\d)(?::([0-5]\d))?", re.ASCII)


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo:
    """An IANA name in any letter case, or a fixed POSIX zone such as `UTC+3`, which counts westwards."""
    if name.upper() in ("UTC", "ETC/UTC"):
        return UTC
    if known := next((key for key in _zone_names() if key.lower() == name.lower()), None):
        return ZoneInfo(known)
    if match := _POSIX_OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(offset if match[1] == "-" else -offset)
    raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f'time zone "{name}" not recognized')


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(available_timezones())


def offset_at(zone: tzinfo, seconds: int) -> int:
    """Returns the offset in seconds east of UTC, at an instant in seconds since 1970."""
    if seconds >= _CYCLE_START:
        seconds = _CYCLE_START + (seconds - _CYCLE_START) % _CYCLE
    offset = (_EPOCH + timedelta(0, max(seconds, _FIRST))).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def offsets_at(zone: tzinfo, seconds: Numbers) -> tuple[Numbers, Numbers]:
    """Returns a list of offsets, and for each instant the index of the one that applies."""
    if isinstance(zone, timezone):
        return np.array([offset_at(zone, 0)]), np.zeros(len(seconds), np.intp)
    seconds = np.maximum(seconds, _FIRST)
    if seconds.max() >= _CYCLE_START:
        seconds = np.where(seconds < _CYCLE_START, seconds, _CYCLE_START + (seconds - _CYCLE_START) % _CYCLE)
    spans = np.flatnonzero(np.bincount((seconds - _FIRST) // _SPAN)).tolist()
    starts, offsets = np.array([period for span in spans for period in _periods(zone, span)]).T
    return offsets, np.searchsorted(starts, seconds, side="right") - 1


@lru_cache(maxsize=8192)
def _periods(zone: tzinfo, span: int) -> tuple[tuple[int, int], ...]:
    """Returns the start and the offset of each period in a span. It assumes that no zone changes twice in a day."""
    start = _FIRST + span * _SPAN
    periods = [(start, offset_at(zone, start))]
    for day in range(start, start + _SPAN, _DAY):
        offset = offset_at(zone, day + _DAY)
        if offset != periods[-1][1]:
            periods.append((_first_second_with(zone, offset, day), offset))
    return tuple(periods)


def _first_second_with(zone: tzinfo, offset: int, day: int) -> int:
    return day + bisect_left(range(day, day + _DAY), True, key=lambda second: offset_at(zone, second) == offset)
