"""Dates, times and timestamps as parameters. They reach DuckDB as text in its own spelling, which loses nothing."""

import re
import struct
from dataclasses import dataclass
from fractions import Fraction

from server.pgtypes.calendar import DAY, PG_EPOCH_DAYS, SECOND, clock_text, date_text, days_from_date, offset_text
from server.pgtypes.codec import Loader
from server.pgtypes.families.datetimes import INFINITE_DATE, INFINITE_TIMESTAMP, MAX_OFFSET_SECONDS

# pgJDBC adds an offset to every date and time, whatever the column's type, and puts the era before or after it.
_MOMENT = re.compile(
    r"""
    (?: (?P<year>\d{4,7}) [-/] (?P<month>\d\d?) [-/] (?P<day>\d\d?) | (?P<compact>\d{8}) )?
    (?: (?: ^ | T | \s+ ) (?P<hour>\d\d?) : (?P<minute>[0-5]?\d) (?: : (?P<second>[0-5]?\d|60) (?P<fraction>\.\d+)? )?
        (?: \s* (?P<half>[AP]M) \b )? )?
    (?: \s+ (?P<early_era>BC|AD) \b )?
    (?: \s* (?: (?P<utc>Z|UTC|GMT)
              | (?P<sign>[+-]) (?P<hours>\d\d?) (?: :? (?P<minutes>[0-5]\d) (?: :? (?P<seconds>[0-5]\d) )? )? )
      | \s+ (?!BC$|AD$) (?P<zone>[A-Z][\w/+-]*) )?
    (?: \s+ (?P<late_era>BC|AD) )?
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_WORDS = (("infinity", "infinity"), ("+infinity", "infinity"), ("-infinity", "-infinity"), ("epoch", "epoch"))


@dataclass(frozen=True)
class _Moment:
    days: int | None
    clock: str | None
    zone: str
    """The zone is empty, an offset, or a space and a name."""


def _parse(text: str) -> _Moment:
    match = _MOMENT.fullmatch(text.strip())
    if not match:
        raise ValueError
    return _Moment(_days(match), _clock(match), _zone(match))


def _days(match: re.Match[str]) -> int | None:
    if compact := match["compact"]:
        year, month, day = int(compact[:4]), int(compact[4:6]), int(compact[6:])
    elif match["year"]:
        year, month, day = int(match["year"]), int(match["month"]), int(match["day"])
    else:
        return None
    if year == 0:
        raise ValueError
    era = match["early_era"] or match["late_era"] or "AD"
    return days_from_date(1 - year if era.upper() == "BC" else year, month, day)


def _clock(match: re.Match[str]) -> str | None:
    if not match["hour"]:
        return None
    hour = int(match["hour"])
    if half := match["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    seconds = hour * 3600 + int(match["minute"]) * 60 + int(match["second"] or 0)
    fraction = match["fraction"] or ""
    if seconds + Fraction(fraction or 0) > 86_400:
        raise ValueError
    # The fraction stays as it was written, for the types that hold nanoseconds.
    return clock_text(seconds * SECOND).decode() + fraction


def _zone(match: re.Match[str]) -> str:
    if match["zone"]:
        return " " + match["zone"]
    if not match["sign"]:
        return "+00:00" if match["utc"] else ""
    seconds = int(match["hours"]) * 3600 + int(match["minutes"] or 0) * 60 + int(match["seconds"] or 0)
    return _offset(-seconds if match["sign"] == "-" else seconds)


def _offset(seconds_east: int) -> str:
    if abs(seconds_east) > MAX_OFFSET_SECONDS:
        raise OverflowError
    return offset_text(seconds_east, with_minutes=True).decode()


def _date(days: int | None) -> str:
    if days is None:
        raise ValueError
    if abs(days) >= INFINITE_DATE:
        raise OverflowError
    day, before_christ = date_text(days)
    return day.decode() + (" (BC)" if before_christ else "")


def _word(text: str) -> str | None:
    return dict(_WORDS).get(text.strip().lower())


def _date_from_text(text: str) -> str:
    return _word(text) or _date(_parse(text).days)


def _date_from_binary(data: bytes) -> str:
    (days,) = struct.unpack("!i", data)
    return _infinity(days, INFINITE_DATE) or _date(days + PG_EPOCH_DAYS)


def _infinity(value: int, largest: int) -> str | None:
    return {largest: "infinity", -largest - 1: "-infinity"}.get(value)


def _timestamp_loader(duckdb_type: str, zoned: bool) -> Loader:
    def from_text(text: str) -> str:
        if word := _word(text):
            return word
        moment = _parse(text)
        return f"{_date(moment.days)} {moment.clock or '00:00:00'}{moment.zone if zoned else ''}"

    def from_binary(data: bytes) -> str:
        (microseconds,) = struct.unpack("!q", data)
        if word := _infinity(microseconds, INFINITE_TIMESTAMP):
            return word
        microseconds += PG_EPOCH_DAYS * DAY
        if microseconds >= INFINITE_TIMESTAMP:
            raise OverflowError
        return f"{_date(microseconds // DAY)} {clock_text(microseconds % DAY).decode()}{'+00:00' if zoned else ''}"

    return Loader(duckdb_type, from_text, from_binary)


def _time_loader(duckdb_type: str, zoned: bool) -> Loader:
    def from_text(text: str) -> str:
        moment = _parse(text)
        if moment.clock is None or moment.zone.startswith(" "):
            raise ValueError
        return moment.clock + (moment.zone if zoned else "")

    def from_binary(data: bytes) -> str:
        microseconds, *seconds_west = struct.unpack("!qi" if zoned else "!q", data)
        if not 0 <= microseconds <= DAY:
            raise OverflowError
        return clock_text(microseconds).decode() + (_offset(-seconds_west[0]) if zoned else "")

    return Loader(duckdb_type, from_text, from_binary)


DATE = Loader("DATE", _date_from_text, _date_from_binary)
TIME = _time_loader("TIME", zoned=False)
TIMETZ = _time_loader("TIME WITH TIME ZONE", zoned=True)
TIMESTAMP = _timestamp_loader("TIMESTAMP", zoned=False)
TIMESTAMPTZ = _timestamp_loader("TIMESTAMP WITH TIME ZONE", zoned=True)
