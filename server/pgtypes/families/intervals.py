"""Intervals: months, days and microseconds, each with its own sign. They print in IntervalStyle postgres."""

import re
import struct
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from policy.postgres.time_input.calendar import DAY, SECOND, clock_text
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Numbers
from server.pgtypes.codec import Codec, Loader
from server.pgtypes.families.datetimes import clock_column

Interval = tuple[int, int, int]

_ARROW_LAYOUT = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<u8")])
_WIRE_LAYOUT = np.dtype([("microseconds", ">i8"), ("days", ">i4"), ("months", ">i4")])
_INVERSE_OF_125 = pow(125, -1, 2**64)


class IntervalCodec(Codec):
    def values(self, array: pa.Array) -> list[Interval | None]:
        if not len(array):
            return []
        parts = zip(*(part.tolist() for part in _parts(array)), strict=True)
        return [value if present else None for value, present in zip(parts, buffers.valid(array), strict=True)]

    def text(self, value: Interval) -> bytes:
        months, days, microseconds = value
        start = _before_clock(months, days, (microseconds > 0) - (microseconds < 0))
        return start + clock_text(abs(microseconds)) if microseconds else start

    def text_column(self, array: pa.Array) -> pa.Array:
        months, days, microseconds = _parts(array)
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
        records["months"], records["days"], records["microseconds"] = _parts(array)
        return buffers.with_nulls(buffers.cells_from_records(records), array)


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


def _parts(array: pa.Array) -> tuple[Numbers, Numbers, Numbers]:
    stored = buffers.numbers(array, _ARROW_LAYOUT)
    # DuckDB multiplies by 1,000 for Arrow, and that wraps around beyond 292 years' worth of hours. Multiplying by the
    # modular inverse undoes it but for the factor 8, which is exact up to 36,000 years.
    microseconds = (stored["nanoseconds"] * np.uint64(_INVERSE_OF_125)).view(np.int64) >> 3
    return stored["months"], stored["days"], microseconds


_UNITS: tuple[tuple[str, Interval], ...] = (
    ("millennium millennia mil mils", (12_000, 0, 0)),
    ("century centuries c cent", (1200, 0, 0)),
    ("decade decades dec decs", (120, 0, 0)),
    ("year years y yr yrs", (12, 0, 0)),
    ("quarter quarters", (3, 0, 0)),
    ("month months mon mons", (1, 0, 0)),
    ("week weeks w", (0, 7, 0)),
    ("day days d", (0, 1, 0)),
    ("hour hours h hr hrs", (0, 0, 3600 * SECOND)),
    ("minute minutes m min mins", (0, 0, 60 * SECOND)),
    ("second seconds s sec secs", (0, 0, SECOND)),
    ("millisecond milliseconds ms msec msecs", (0, 0, 1000)),
    ("microsecond microseconds us usec usecs", (0, 0, 1)),
)
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_FIELD = re.compile(
    rf"""(?P<sign>[+-]?) \s*
    (?: (?P<hours>\d+) : (?P<minutes>[0-5]?\d) (?: : (?P<seconds>[0-5]?\d(?:\.\d*)?) )?
      | (?P<years>\d+) - (?P<months>1[01]|0?\d) \b
      | (?P<count>{_NUMBER}) \s* (?P<unit>[a-z]*) ) [\s,]*""",
    re.ASCII | re.VERBOSE,
)
_ISO_8601 = re.compile(
    "p(?=.)(?:(#)y)?(?:(#)m)?(?:(#)w)?(?:(#)d)?(?:t(?:(#)h)?(?:(#)m)?(?:(#)s)?)?".replace("#", f"-?{_NUMBER}"), re.ASCII
)


def _fields(text: str) -> Iterator[tuple[Fraction, str]]:
    if iso := _ISO_8601.fullmatch(text):
        units = ("y", "mon", "w", "d", "h", "m", "s")
        yield from ((Fraction(count), unit) for count, unit in zip(iso.groups(), units, strict=True) if count)
        return
    position = 0
    while position == 0 or position < len(text):
        field = _FIELD.match(text, position)
        if not field:
            raise ValueError
        position, sign = field.end(), -1 if field["sign"] == "-" else 1
        if field["count"]:
            # A bare number counts seconds at the end, and days before a clock time.
            following = _FIELD.match(text, position)
            bare = "s" if position == len(text) else "d" if following and following["hours"] else ""
            yield sign * Fraction(field["count"]), field["unit"] or bare
        for unit in ("years", "months", "hours", "minutes", "seconds"):
            if field[unit]:
                yield sign * Fraction(field[unit]), unit


def _from_text(text: str) -> str:
    text = text.strip().lower().removeprefix("@").lstrip()
    direction = -1 if text.endswith(" ago") else 1
    months = days = microseconds = 0
    seen = set()
    for count, word in _fields(text.removesuffix(" ago")):
        unit = next((size for words, size in _UNITS if word in words.split()), None)
        if unit is None or unit in seen:
            raise ValueError
        seen.add(unit)
        # As in PostgreSQL, part of a year rounds to months, and part of a month or a day spills into smaller units.
        exact_months = round(count * unit[0]) if unit[0] > 1 else count * unit[0]
        exact_days = count * unit[1] + (exact_months - int(exact_months)) * 30
        months += int(exact_months)
        days += int(exact_days)
        microseconds += round(count * unit[2] + (exact_days - int(exact_days)) * DAY)
    return _for_duckdb(direction * months, direction * days, direction * microseconds)


def _for_duckdb(months: int, days: int, microseconds: int) -> str:
    if not (-(2**31) <= months < 2**31 and -(2**31) <= days < 2**31 and abs(microseconds) < 2**63):
        raise OverflowError
    return f"{months} months {days} days {microseconds} microseconds"


INTERVAL = Loader("INTERVAL", _from_text, lambda data: _for_duckdb(*reversed(struct.unpack("!qii", data))))
