"""Adds up the quarters of an hour that the access history counts, to the hours, days or months of a time zone."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal

from catalog.sharing.accesses import QUARTER, quarter_of

Unit = Literal["hour", "day", "month"]


def unit_for(span: timedelta) -> Unit:
    """Returns the smallest unit whose bars can still be told apart. Two days can have 49 hours."""
    return "hour" if span <= timedelta(hours=49) else "day" if span <= timedelta(days=125) else "month"


def start_of(moment: datetime, unit: Unit, zone: tzinfo) -> datetime:
    """Returns when the hour, the day or the month began, in UTC. A day with no midnight begins as the clocks jump."""
    local = moment.astimezone(zone)
    if unit == "hour":
        return quarter_of(moment) - local.minute // 15 * QUARTER
    return datetime.combine(local.date() if unit == "day" else local.date().replace(day=1), time(), zone).astimezone(
        UTC
    )


def period_starts(start: datetime, end: datetime, unit: Unit, zone: tzinfo) -> list[datetime]:
    # No period is shorter than its step, so each is met.
    step = {"hour": QUARTER, "day": timedelta(hours=12), "month": timedelta(days=14)}[unit]
    moments = (start + step * index for index in range((end - start) // step))
    return sorted({start_of(moment, unit, zone) for moment in (start, *moments, end - datetime.resolution)})


def add_up(
    starts: Sequence[datetime], quarters: Sequence[tuple[datetime, int, int]]
) -> list[tuple[datetime, int, int]]:
    """Takes and returns times, each with the numbers of statements that were ok and that failed."""
    ok, failed = [0] * len(starts), [0] * len(starts)
    for moment, quarter_ok, quarter_failed in quarters:
        index = max(bisect_right(starts, moment) - 1, 0)
        ok[index] += quarter_ok
        failed[index] += quarter_failed
    return list(zip(starts, ok, failed, strict=True))
