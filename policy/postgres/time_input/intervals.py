"""Reads an interval in PostgreSQL's own form, the SQL standard's or that of ISO 8601.

Fractions are doubles, as they are in PostgreSQL, so that they round to the same microsecond.
"""

import re
from collections.abc import Iterator

from policy.postgres.time_input.calendar import DAY, SECOND
from policy.postgres.time_input.errors import BadTimeError, FieldRangeError, IntervalRangeError, RangeError
from policy.postgres.time_input.tokens import read_clock, rounded_microseconds, split

Interval = tuple[int, int, int]
"""Months, days and microseconds."""

_SIZES: dict[str, Interval] = {
    "millennium millennia millenniums mil mils": (12_000, 0, 0),
    "century centuries c cent": (1200, 0, 0),
    "decade decades dec decs": (120, 0, 0),
    "year years y yr yrs": (12, 0, 0),
    "quarter quarters": (3, 0, 0),
    "month months mon mons": (1, 0, 0),
    "week weeks w": (0, 7, 0),
    "day days d": (0, 1, 0),
    "hour hours h hr hrs": (0, 0, 3600 * SECOND),
    "minute minutes m min mins": (0, 0, 60 * SECOND),
    "second seconds s sec secs": (0, 0, SECOND),
    "millisecond milliseconds ms msec msecs msecond mseconds": (0, 0, 1000),
    "microsecond microseconds us usec usecs usecond useconds": (0, 0, 1),
}
_UNITS = {word: size for words, size in _SIZES.items() for word in words.split()}
_SECONDS = {_UNITS[word] for word in ("s", "ms", "us")}
_CLOCK = {_UNITS["h"], _UNITS["m"], *_SECONDS}

_COUNT = re.compile(r"([+-]?)(\d*)(?:(\.\d*)|-(\d+))?")
_ISO_UNITS = ("y", "mon", "w", "d", "h", "m", "s")
_ISO_FORMS = tuple(
    re.compile(form.replace("#", r"(-?(?:\d{1,15}(?:\.\d*)?|\.\d+))"), re.ASCII)
    for form in (
        "P(?=.)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?",
        r"P(\d{4})-(\d\d)()-(\d\d)(?:T(\d\d):(\d\d):(\d\d(?:\.\d+)?))?",
        r"P(\d{4})(\d\d)()(\d\d)(?:T(\d\d)(\d\d)(\d\d))?",
    )
)


def read_interval(text: str, fields: str = "") -> Interval:
    """`fields` is what may follow a literal, such as `day` or `minute to second`, in lower case."""
    last_unit = _UNITS[fields.rpartition(" ")[2] or "second"]
    # PostgreSQL takes ISO 8601 in upper case only, but parameters have always been able to say `p1d`.
    upper = (text.upper() if text.islower() else text).strip()
    iso = next(filter(None, (form.fullmatch(upper) for form in _ISO_FORMS)), None)
    parts = list(_iso_parts(iso) if iso else _parts(text, last_unit, fields == "minute to second"))
    months, days, microseconds = (sum(column) for column in zip((0, 0, 0), *parts, strict=True))
    if any(not -(2**31) <= part[1] < 2**31 or abs(part[2]) >= 2**63 for part in (*parts, (0, days, microseconds))):
        raise IntervalRangeError
    if not -(2**31) <= months < 2**31:
        raise RangeError
    if last_unit[0]:
        return _truncated(months, last_unit[0]), 0, 0
    if last_unit[1]:
        return months, days, 0
    return months, days, microseconds if last_unit[2] == SECOND else _truncated(microseconds, last_unit[2])


def _truncated(value: int, step: int) -> int:
    return abs(value) // step * step * (-1 if value < 0 else 1)


def _iso_parts(match: re.Match[str]) -> Iterator[Interval]:
    for count, word in zip(match.groups(), _ISO_UNITS, strict=True):
        if count:
            value = float(count)
            yield _scaled(int(value), value - int(value), _UNITS[word])


def _parts(text: str, last_unit: Interval, minutes_first: bool) -> Iterator[Interval]:
    """Reads from right to left, since a unit follows its number. A bare number before hours counts days."""
    tokens, direction = split(text), 1
    unit: Interval | None = last_unit
    if tokens[-1].text == "ago":
        tokens, direction, unit = tokens[:-1], -1, None
    seen: set[Interval] = set()
    needs_count, has_spilled = True, False
    for index, (kind, token) in enumerate(reversed(tokens)):
        if kind == "word":
            if token not in _UNITS or (needs_count and index):
                raise BadTimeError
            unit, needs_count = _UNITS[token], True
            continue
        sign = -1 if token[0] == "-" else 1
        if ":" in token:
            # PostgreSQL would lose the hours of `10:00 1.5 days`.
            if has_spilled:
                raise BadTimeError
            part, used, unit = (0, 0, sign * _clock(token, minutes_first)), _CLOCK, _UNITS["day"]
        elif not (match := _COUNT.fullmatch(token)) or token == ".":
            raise BadTimeError
        else:
            whole, fraction = int(match[2] or 0), float("0" + (match[3] or ""))
            if match[4]:
                if int(match[4]) > 11:
                    raise IntervalRangeError
                whole, unit = whole * 12 + int(match[4]), _UNITS["month"]
            if unit is None:
                raise BadTimeError
            part = _scaled(sign * whole, sign * fraction, unit)
            used = _SECONDS if fraction and unit == _UNITS["second"] else {unit}
            has_spilled |= part[2] != 0
            unit = _UNITS["day"] if unit == _UNITS["hour"] else unit
        if seen & used:
            raise BadTimeError
        seen, needs_count = seen | used, False
        yield direction * part[0], direction * part[1], direction * part[2]
    if needs_count:
        raise BadTimeError


def _clock(token: str, minutes_first: bool) -> int:
    try:
        hours, minutes, seconds, fraction = read_clock(token.lstrip("+-"), minutes_first)
    except FieldRangeError:
        raise (BadTimeError if token[0] in "+-" else IntervalRangeError) from None
    return (hours * 3600 + minutes * 60 + seconds) * SECOND + rounded_microseconds(fraction)


def _scaled(whole: int, fraction: float, unit: Interval) -> Interval:
    """Part of a year rounds to months. Part of a month, a week or a day spills into the smaller units."""
    months, days, microseconds = (whole * size for size in unit)
    if not unit[2] and not -(2**31) <= whole < 2**31:
        raise IntervalRangeError
    if unit[0] >= 12:
        return months + round(fraction * (unit[0] // 12) * 12), 0, 0
    if not unit[2]:
        fraction *= unit[0] * 30 + unit[1]
        days, fraction = days + int(fraction), fraction - int(fraction)
    fraction *= unit[2] or DAY
    rest = fraction - int(fraction)
    return months, days, microseconds + int(fraction) + (rest > 0.5) - (rest < -0.5)
