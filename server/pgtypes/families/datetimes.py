"""Dates, times and timestamps: results in DateStyle ISO, and parameters as text in DuckDB's own spelling.

Values are read as integers, since `datetime` has no infinity, no BC and no 24:00. DuckDB marks infinity with the
largest integer and its negation, and PostgreSQL with the largest and the smallest. PostgreSQL has no nanoseconds, so
they are rounded as DuckDB's own cast rounds them.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from fractions import Fraction
from typing import TypeVar

import numpy as np
import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.calendar import (
    DAY,
    PG_EPOCH_DAYS,
    SECOND,
    clock_text,
    date_text,
    days_from_date,
    offset_text,
)
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Flags, Numbers
from server.pgtypes.codec import Codec, Loader
from server.pgtypes.zones import offset_at, offsets_at

INFINITE_DATE = 2**31 - 1
INFINITE_TIMESTAMP = 2**63 - 1
MAX_OFFSET_SECONDS = 16 * 3600 - 1

# Arrow prints four-digit years as PostgreSQL does. A day is spared at each end for the zone's offset.
_FIRST_PLAIN_DAY = days_from_date(1, 1, 2)
_LAST_PLAIN_DAY = days_from_date(9999, 12, 30)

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

_Ticks = TypeVar("_Ticks", int, Numbers)


class DateCodec(Codec):
    def values(self, array: pa.Array) -> list[int | None]:
        return super().values(array.view(pa.int32()))

    def text(self, value: int) -> bytes:
        if abs(value) >= INFINITE_DATE:
            return _infinity_text(value)
        day, before_christ = date_text(value)
        return day + b" BC" if before_christ else day

    def binary(self, value: int) -> bytes:
        return _since_2000(value, abs(value) >= INFINITE_DATE, PG_EPOCH_DAYS, 4, "date")

    def text_column(self, array: pa.Array) -> pa.Array:
        days, unusual = _plain(buffers.numbers(array, np.int32), 1)
        cells = buffers.through_table(days, lambda days: buffers.printed(buffers.from_numbers(days, pa.date32())))
        return buffers.patched(buffers.with_nulls(cells, array), unusual, array, self.text_one_by_one)

    def binary_column(self, array: pa.Array) -> pa.Array:
        days, unusual = _plain(buffers.numbers(array, np.int32), 1)
        cells = buffers.cells_from_records((days - PG_EPOCH_DAYS).astype(">i4"))
        return buffers.patched(buffers.with_nulls(cells, array), unusual, array, self.binary_one_by_one)


class TimestampCodec(Codec):
    def __init__(self, ticks_per_second: int, zone: tzinfo | None) -> None:
        self._ticks_per_second = ticks_per_second
        self._zone = zone

    def values(self, array: pa.Array) -> list[int | None]:
        return super().values(array.view(pa.int64()))

    def text(self, value: int) -> bytes:
        return self._print(value, b" ", offset_with_minutes=False)

    def json(self, value: int) -> bytes:
        return b'"%b"' % self._print(value, b"T", offset_with_minutes=True)

    def _print(self, value: int, separator: bytes, offset_with_minutes: bool) -> bytes:
        if abs(value) >= INFINITE_TIMESTAMP:
            return _infinity_text(value)
        microseconds, suffix = _microseconds(value, self._ticks_per_second), b""
        if self._zone:
            offset = offset_at(self._zone, microseconds // SECOND)
            microseconds += offset * SECOND
            suffix = offset_text(offset, offset_with_minutes)
        day, before_christ = date_text(microseconds // DAY)
        return day + separator + clock_text(microseconds % DAY) + suffix + (b" BC" if before_christ else b"")

    def binary(self, value: int) -> bytes:
        microseconds = _microseconds(value, self._ticks_per_second)
        return _since_2000(microseconds, abs(value) >= INFINITE_TIMESTAMP, PG_EPOCH_DAYS * DAY, 8, "timestamp")

    def text_column(self, array: pa.Array) -> pa.Array:
        microseconds, unusual = self._plain_microseconds(array)
        if self._zone:
            offsets, picks = offsets_at(self._zone, microseconds // SECOND)
            local = clock_column(microseconds + offsets[picks] * SECOND, pa.timestamp)
            cells = buffers.joined(local, buffers.chosen([offset_text(east) for east in offsets.tolist()], picks))
        else:
            cells = clock_column(microseconds, pa.timestamp)
        return buffers.patched(buffers.with_nulls(cells, array), unusual, array, self.text_one_by_one)

    def binary_column(self, array: pa.Array) -> pa.Array:
        microseconds, unusual = self._plain_microseconds(array)
        cells = buffers.cells_from_records((microseconds - PG_EPOCH_DAYS * DAY).astype(">i8"))
        return buffers.patched(buffers.with_nulls(cells, array), unusual, array, self.binary_one_by_one)

    def _plain_microseconds(self, array: pa.Array) -> tuple[Numbers, Flags]:
        ticks, unusual = _plain(buffers.numbers(array, np.int64), 86_400 * self._ticks_per_second)
        return _microseconds(ticks, self._ticks_per_second), unusual


class TimeCodec(Codec):
    def __init__(self, ticks_per_second: int) -> None:
        self._ticks_per_second = ticks_per_second

    def values(self, array: pa.Array) -> list[int | None]:
        return super().values(array.view(pa.int64()))

    def text(self, value: int) -> bytes:
        return clock_text(_microseconds(value, self._ticks_per_second))

    def binary(self, value: int) -> bytes:
        return _microseconds(value, self._ticks_per_second).to_bytes(8)

    def text_column(self, array: pa.Array) -> pa.Array:
        microseconds = _microseconds(buffers.numbers(array, np.int64), self._ticks_per_second)
        cells = clock_column(microseconds % DAY, pa.time64)
        return buffers.patched(buffers.with_nulls(cells, array), microseconds == DAY, array, self.text_one_by_one)

    def binary_column(self, array: pa.Array) -> pa.Array:
        microseconds = _microseconds(buffers.numbers(array, np.int64), self._ticks_per_second)
        return buffers.with_nulls(buffers.cells_from_records(microseconds.astype(">i8")), array)


class TimeTzCodec(Codec):
    """DuckDB packs the microseconds above 24 bits of offset, which count down from the easternmost one."""

    def values(self, array: pa.Array) -> list[tuple[int, int] | None]:
        packed = super().values(array.view(pa.uint64()))
        return [None if bits is None else (bits >> 24, MAX_OFFSET_SECONDS - (bits & 0xFFFFFF)) for bits in packed]

    def text(self, value: tuple[int, int]) -> bytes:
        return clock_text(value[0]) + offset_text(value[1])

    def binary(self, value: tuple[int, int]) -> bytes:
        return struct.pack("!qi", value[0], -value[1])


def _infinity_text(value: int) -> bytes:
    return b"infinity" if value > 0 else b"-infinity"


def _since_2000(value: int, infinite: bool, epoch: int, size: int, type_name: str) -> bytes:
    largest = (1 << 8 * size - 1) - 1
    if infinite:
        return (largest if value > 0 else -largest - 1).to_bytes(size, signed=True)
    if not -largest <= value - epoch < largest:
        hint = "Ask for this column in text format."
        raise StatementError(SqlState.DATETIME_FIELD_OVERFLOW, f"{type_name} out of range", hint=hint)
    return (value - epoch).to_bytes(size, signed=True)


def _plain(ticks: Numbers, ticks_per_day: int) -> tuple[Numbers, Flags]:
    """Returns the values with zero in place of those too early or late for the fast path, and flags for those."""
    # Nanoseconds run out of bits before they run out of years. Stay clear of infinity by enough to round.
    limit = int(np.iinfo(ticks.dtype).max) - 1000
    first, last = max(_FIRST_PLAIN_DAY * ticks_per_day, -limit), min(_LAST_PLAIN_DAY * ticks_per_day, limit)
    unusual = (ticks < first) | (ticks > last)
    return np.where(unusual, 0, ticks) if unusual.any() else ticks, unusual


def _microseconds(ticks: _Ticks, ticks_per_second: int) -> _Ticks:
    if ticks_per_second <= SECOND:
        return ticks * (SECOND // ticks_per_second)
    rounded: _Ticks = (ticks + 500 - (ticks < 0)) // 1000
    return rounded


def clock_column(microseconds: Numbers, arrow_type: Callable[[str], pa.DataType]) -> pa.Array:
    """Prints times or timestamps without the zeros that end their fractions."""
    padded = buffers.printed(buffers.from_numbers(microseconds, arrow_type("us")))
    return buffers.trim_end(buffers.trim_end(padded, "0"), ".")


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
