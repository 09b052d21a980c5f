"""What the name of a time zone means to PostgreSQL. A zone's offsets are DuckDB's to know, and are not here.

DuckDB is only ever given a full name or an offset. To it `BST` is Bangladesh, `PST` has a summer time, and `UTC+2` lies
east of Greenwich. To PostgreSQL an abbreviation is an offset, and `UTC+2` lies west.
"""

import re
from importlib.resources import files

from policy.postgres.time_input.calendar import days_from_date
from policy.postgres.time_input.errors import BadTimeError, OffsetRangeError
from policy.sql.quoting import fold

Zone = int | str
"""Seconds east of Greenwich, or a full name."""

MOSCOW_TIME = "msk"
MAX_OFFSET_SECONDS = 16 * 3600 - 1
FULL_NAMES = {fold(name): name for name in files("tzdata").joinpath("zones").read_text().split()}

_POSIX = re.compile(r"(?:[A-Za-z]*|<[-+:\w]*>)([+-]?)(\d{1,3})(?::([0-5]?\d)(?::([0-5]?\d))?)?", re.ASCII)
_MAX_POSIX_HOURS = 167
_OFFSET = re.compile(r"([+-])(\d+)(?::(\d+)(?::(\d+))?)?")
# From the first of these local times to the second, Moscow's standard time was four hours east and not three.
_MOSCOW_FOUR_EAST = (days_from_date(2011, 3, 27) * 86_400 + 3 * 3600, days_from_date(2014, 10, 26) * 86_400 + 3600)


def named_zone(name: str) -> Zone | None:
    """Reads a full name in any letter case, or a POSIX zone that has no summer time."""
    if known := FULL_NAMES.get(fold(name)):
        return known
    if not (match := _POSIX.fullmatch(name)) or int(match[2]) > _MAX_POSIX_HOURS:
        return None
    seconds = int(match[2]) * 3600 + int(match[3] or 0) * 60 + int(match[4] or 0)
    return seconds if match[1] == "-" else -seconds


def read_offset(text: str) -> int:
    """Reads an ISO offset, such as `+05:30` or `-0800`, as seconds east."""
    if not (match := _OFFSET.fullmatch(text)):
        raise BadTimeError
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:])
    if not match[3] and len(match[2]) > 2:
        hours, minutes = divmod(hours, 100)
    if hours > 15 or minutes > 59 or seconds > 59:
        raise OffsetRangeError
    return (hours * 3600 + minutes * 60 + seconds) * (-1 if match[1] == "-" else 1)


def moscow_offset(local_seconds: int) -> int:
    """MSK is not Europe/Moscow, since it stays standard time in the summers in which that zone did not."""
    return 3600 * (4 if _MOSCOW_FOUR_EAST[0] <= local_seconds < _MOSCOW_FOUR_EAST[1] else 3)
