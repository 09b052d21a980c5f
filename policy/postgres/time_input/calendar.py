"""Days, clock times and offsets as ISO text. Days count from 1970, and the year 1 BC is the year 0."""

from datetime import date

SECOND = 1_000_000
DAY = 86_400 * SECOND
# PostgreSQL's binary forms count from the year 2000.
PG_EPOCH_DAYS = 10_957

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# The Gregorian calendar repeats every 400 years, which brings any date within the reach of `datetime`.
_CYCLE_DAYS = 146_097


def days_from_date(year: int, month: int, day: int) -> int:
    cycles, years = divmod(year - 1, 400)
    return date(years + 1, month, day).toordinal() - _EPOCH_ORDINAL + cycles * _CYCLE_DAYS


def date_text(days: int) -> tuple[bytes, bool]:
    """Returns the date without its era, and whether it is BC."""
    cycles, rest = divmod(days + _EPOCH_ORDINAL - 1, _CYCLE_DAYS)
    day = date.fromordinal(rest + 1)
    year = day.year + 400 * cycles
    return b"%04d-%02d-%02d" % (year if year > 0 else 1 - year, day.month, day.day), year <= 0


def clock_text(microseconds: int) -> bytes:
    seconds, fraction = divmod(microseconds, SECOND)
    clock = b"%02d:%02d:%02d" % (seconds // 3600, seconds // 60 % 60, seconds % 60)
    return clock + (b".%06d" % fraction).rstrip(b"0") if fraction else clock


def offset_text(seconds_east: int, with_minutes: bool = False) -> bytes:
    clock = clock_text(abs(seconds_east) * SECOND).removesuffix(b":00")
    if not with_minutes and seconds_east % 3600 == 0:
        clock = clock.removesuffix(b":00")
    return (b"-" if seconds_east < 0 else b"+") + clock
