"""Intervals: months, days and microseconds, each with its own sign."""

import struct
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from policy.postgres.time_input import time_text
from policy.postgres.time_input.calendar import SECOND, clock_text
from policy.postgres.time_input.intervals import Interval
from policy.postgres.time_input.spelling import spell_interval
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Numbers
from server.pgtypes.codec import Codec, Loader
from server.pgtypes.families.datetimes import clock_column

_ARROW_LAYOUT = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<u8")])
_WIRE_LAYOUT = np.dtype([("microseconds", ">i8"), ("days", ">i4"), ("months", ">i4")])
_INVERSE_OF_125 = pow(125, -1, 2**64)


class IntervalCodec(Codec):
    def values(self, array: pa.Array) -> list[Interval | None]:
        if not len(array):
            return []
        parts = zip(*(part.tolist() for part in interval_parts(array)), strict=True)
        return [value if present else None for value, present in zip(parts, buffers.valid(array), strict=True)]

    def text(self, value: Interval) -> bytes:
        months, days, microseconds = value
        start = _before_clock(months, days, (microseconds > 0) - (microseconds < 0))
        return start + clock_text(abs(microseconds)) if microseconds else start

    def text_column(self, array: pa.Array) -> pa.Array:
        months, days, microseconds = interval_parts(array)
        pairs, picks = np.unique(months.astype(np.int64) << 32 | days.astype(np.uint32), return_inverse=True)
        distinct = zip((pairs >> 32).tolist(), pairs.astype(np.int32).tolist(), strict=True)
        starts = [_before_clock(*pair, clock_sign) for pair in distinct for clock_sign in (-1, 0, 1)]
        start = buffers.chosen(starts, 3 * picks + np.sign(microseconds) + 1)
        hours, rest = np.divmod(np.abs(microseconds), 3600 * SECOND)
        after_hours = pc.binary_replace_slice(clock_column(rest, pa.time64), 0, 2, "")
        whole = buffers.joined(start, buffers.pad_start(buffers.printed(buffers.from_numbers(hours)), 2), after_hours)
        return buffers.with_nulls(pc.if_else(buffers.from_numbers(microseconds == 0), start, whole), array)

    def binary(self, value: Interval) -> bytes:
        return struct.pack("!qii", *reversed(value))

    def binary_column(self, array: pa.Array) -> pa.Array:
        records = np.empty(len(array), _WIRE_LAYOUT)
        records["months"], records["days"], records["microseconds"] = interval_parts(array)
        return buffers.with_nulls(buffers.cells_from_records(records), array)


class IsoIntervalCodec(IntervalCodec):
    def text(self, value: Interval) -> bytes:
        counts = zip(_counts(value), "YMDHMS", strict=True)
        parts = [f"{count:f}{unit}" if count else "" for count, unit in counts]
        day, clock = "".join(parts[:3]), "".join(parts[3:])
        return (f"P{day}T{clock}" if clock else f"P{day or 'T0S'}").encode()

    text_column = IntervalCodec.text_one_by_one


class VerboseIntervalCodec(IntervalCodec):
    def text(self, value: Interval) -> bytes:
        """If the first field is negative, every sign is reversed and the text ends in `ago`."""
        counts = zip(_counts(value), ("year", "mon", "day", "hour", "min", "sec"), strict=True)
        fields = [(count, unit) for count, unit in counts if count]
        sign = -1 if fields and fields[0][0] < 0 else 1
        words = [
            f"{sign * count:f} {unit}{'' if (abs(count) if unit == 'sec' else sign * count) == 1 else 's'}"
            for count, unit in fields
        ]
        return f"@ {' '.join(words) or 0}{' ago' * (sign < 0)}".encode()

    text_column = IntervalCodec.text_one_by_one


def _counts(value: Interval) -> tuple[Decimal, ...]:
    """Returns years, months, days, hours, minutes and seconds. Decimals divide towards zero, so each keeps its sign."""
    months, days, microseconds = map(Decimal, value)
    hours, rest = divmod(microseconds, 3600 * SECOND)
    minutes, rest = divmod(rest, 60 * SECOND)
    return (*divmod(months, 12), days, hours, minutes, rest / SECOND)


def _before_clock(months: int, days: int, clock_sign: int) -> bytes:
    """Returns the text up to the clock time's digits. A positive field shows its sign only after a negative one."""
    years = abs(months) // 12 * (-1 if months < 0 else 1)
    words, plus = [], b""
    for count, unit in ((years, b"year"), (months - 12 * years, b"mon"), (days, b"day")):
        if count:
            words.append(b"%b%d %b%b" % (plus if count > 0 else b"", count, unit, b"" if count == 1 else b"s"))
            plus = b"+" if count < 0 else b""
    if clock_sign:
        words.append(b"-" if clock_sign < 0 else plus)
    return b" ".join(words) if words else b"00:00:00"


def interval_parts(array: pa.Array) -> tuple[Numbers, Numbers, Numbers]:
    stored = buffers.numbers(array, _ARROW_LAYOUT)
    # DuckDB multiplies by 1,000 for Arrow, and that wraps around beyond 292 years' worth of hours. Multiplying by the
    # modular inverse undoes it but for the factor 8, which is exact up to 36,000 years.
    microseconds = (stored["nanoseconds"] * np.uint64(_INVERSE_OF_125)).view(np.int64) >> 3
    return stored["months"], stored["days"], microseconds


INTERVAL_CODECS = {"postgres": IntervalCodec, "postgres_verbose": VerboseIntervalCodec, "iso_8601": IsoIntervalCodec}
INTERVAL = Loader(
    "INTERVAL", partial(time_text, kind="interval"), lambda data: spell_interval(*reversed(struct.unpack("!qii", data)))
)
