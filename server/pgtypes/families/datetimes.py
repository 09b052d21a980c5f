"""Dates, times and timestamps: results in DateStyle ISO, and parameters as text in DuckDB's own spelling.

Values are read as integers, since `datetime` has no infinity, no BC and no 24:00. DuckDB marks infinity with the
largest integer and its negation, and PostgreSQL with the largest and the smallest. PostgreSQL has no nanoseconds, so
they are rounded as DuckDB's own cast rounds them.
"""

import struct
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input import time_text
from policy.postgres.time_input.calendar import (
    DAY,
    PG_EPOCH_DAYS,
    SECOND,
    clock_text,
    date_text,
    days_from_date,
    offset_text,
)
from policy.postgres.time_input.spelling import spell_date, spell_offset, spell_timestamp
from policy.postgres.time_input.zones import MAX_OFFSET_SECONDS, Zone
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Flags, Numbers
from server.pgtypes.codec import Codec, Loader
from server.pgtypes.zones import offset_at, offsets_at

INFINITE_DATE = 2**31 - 1
INFINITE_TIMESTAMP = 2**63 - 1

# Arrow prints four-digit years as PostgreSQL does. A day is spared at each end for the zone's offset.
_FIRST_PLAIN_DAY = days_from_date(1, 1, 2)
_LAST_PLAIN_DAY = days_from_date(9999, 12, 30)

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
    def __init__(self, ticks_per_second: int, zone: Zone | None) -> None:
        self._ticks_per_second = ticks_per_second
        self._zone = zone

    def values(self, array: pa.Array) -> list[int | None]:
        return super().values(array.view(pa.int64()))

    def text(self, value: int) -> bytes:
        return self._print(value, b" ", offset_with_minutes=False)

    def json(self, value: int) -> bytes:
        return b'"%b"' % self._print(value, b"T", offset_with_minutes=True)

    def json_column(self, array: pa.Array) -> pa.Array:
        cells = pc.replace_substring(self.text_column(array), " ", "T", max_replacements=1)
        if self._zone is not None:
            cells = pc.replace_substring_regex(cells, r"([-+]\d\d)( BC)?$", r"\1:00\2")
        return buffers.joined(b'"', cells, b'"')

    def _print(self, value: int, separator: bytes, offset_with_minutes: bool) -> bytes:
        if abs(value) >= INFINITE_TIMESTAMP:
            return _infinity_text(value)
        microseconds, suffix = _microseconds(value, self._ticks_per_second), b""
        if self._zone is not None:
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
        if self._zone is not None:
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


def _date_from_binary(data: bytes) -> str:
    (days,) = struct.unpack("!i", data)
    if word := _infinity(days, INFINITE_DATE):
        return word
    if abs(days + PG_EPOCH_DAYS) >= INFINITE_DATE:
        raise OverflowError
    return spell_date(days + PG_EPOCH_DAYS)


def _timestamp_from_binary(zone: str, data: bytes) -> str:
    (microseconds,) = struct.unpack("!q", data)
    return _infinity(microseconds, INFINITE_TIMESTAMP) or spell_timestamp(microseconds + PG_EPOCH_DAYS * DAY) + zone


def _time_from_binary(layout: str, data: bytes) -> str:
    microseconds, *seconds_west = struct.unpack(layout, data)
    if not 0 <= microseconds <= DAY:
        raise OverflowError
    return clock_text(microseconds).decode() + (spell_offset(-seconds_west[0]) if seconds_west else "")


def _infinity(value: int, largest: int) -> str | None:
    return {largest: "infinity", -largest - 1: "-infinity"}.get(value)


def _loader(duckdb_type: str, kind: str, from_binary: Callable[[bytes], str]) -> Loader:
    return Loader(duckdb_type, partial(time_text, kind=kind), from_binary)


DATE = _loader("DATE", "date", _date_from_binary)
TIME = _loader("TIME", "time", partial(_time_from_binary, "!q"))
TIMETZ = _loader("TIME WITH TIME ZONE", "timetz", partial(_time_from_binary, "!qi"))
TIMESTAMP = _loader("TIMESTAMP", "timestamp", partial(_timestamp_from_binary, ""))
TIMESTAMPTZ = _loader("TIMESTAMP WITH TIME ZONE", "timestamptz", partial(_timestamp_from_binary, "+00:00"))
