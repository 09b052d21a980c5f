"""Writes dates, times and intervals as text that DuckDB's cast reads without a guess."""

from policy.postgres.time_input.calendar import DAY, SECOND, clock_text, date_text, days_from_date, offset_text
from policy.postgres.time_input.errors import OffsetRangeError, RangeError, UnsupportedError
from policy.postgres.time_input.moments import JULIAN_DAY_ZERO, Moment
from policy.postgres.time_input.zones import MAX_OFFSET_SECONDS, MOSCOW_TIME, Zone, moscow_offset

_LAST_DAY = days_from_date(5_874_897, 12, 31)
# DuckDB keeps the largest integer for infinity.
_END_OF_TIMESTAMPS = 2**63 - 1


def spell_date(days: int) -> str:
    day, before_christ = date_text(days)
    return day.decode() + (" (BC)" if before_christ else "")


def spell_timestamp(microseconds: int) -> str:
    if abs(microseconds) >= _END_OF_TIMESTAMPS:
        raise RangeError
    return f"{spell_date(microseconds // DAY)} {clock_text(microseconds % DAY).decode()}"


def spell_offset(seconds_east: int) -> str:
    if abs(seconds_east) > MAX_OFFSET_SECONDS:
        raise OffsetRangeError
    return offset_text(seconds_east, with_minutes=True).decode()


def spell_interval(months: int, days: int, microseconds: int) -> str:
    if abs(microseconds) >= 2**63:
        raise RangeError
    return f"{months} months {days} days {microseconds} microseconds"


def spell_moment(moment: Moment, kind: str, nanoseconds: bool = False) -> str:
    """With `nanoseconds`, the fraction of a second stays as it was written, for DuckDB's types that hold them."""
    clock = (moment.seconds or 0) * SECOND if nanoseconds else moment.microseconds
    fraction = moment.fraction.rstrip(".") if nanoseconds else ""
    if kind == "time":
        return clock_text(clock).decode() + fraction
    if kind == "timetz":
        if isinstance(moment.zone, str) or (moment.zone is None and moment.days is not None):
            raise UnsupportedError("Give the time with its offset, as in 10:00+02.")
        return clock_text(clock).decode() + ("" if moment.zone is None else spell_offset(moment.zone))
    if moment.is_relative or moment.days is None:
        raise UnsupportedError("Only a literal can be a day such as today. Give the date.")
    if not JULIAN_DAY_ZERO <= moment.days <= _LAST_DAY:
        raise RangeError
    if kind == "date":
        return spell_date(moment.days)
    local = moment.days * DAY + clock
    zone: Zone | None = moscow_offset(local // SECOND) if moment.zone == MOSCOW_TIME else moment.zone
    if kind == "timestamp" or zone is None:
        return spell_timestamp(local) + fraction
    if isinstance(zone, str):
        return f"{spell_timestamp(local)}{fraction} {zone}"
    return f"{spell_timestamp(local - zone * SECOND)}{fraction}+00:00"
