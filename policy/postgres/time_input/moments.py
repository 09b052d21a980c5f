"""Reads the fields of a date, a time or a timestamp, by the rules in appendix B of PostgreSQL's manual."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from policy.postgres.time_input.abbreviations import ABBREVIATIONS
from policy.postgres.time_input.calendar import DAY, SECOND, days_from_date
from policy.postgres.time_input.errors import BadTimeError, FieldOrderError, FieldRangeError, UnknownZoneError
from policy.postgres.time_input.tokens import MONTHS, WEEKDAYS, Token, read_clock, rounded_microseconds, split
from policy.postgres.time_input.zones import MOSCOW_TIME, Zone, named_zone, read_offset

JULIAN_DAY_ZERO = days_from_date(-4713, 11, 24)

_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DATE = frozenset({"year", "month", "day"})
_DATE_PARTS = re.compile(r"(?:\d+|[a-z]+)(?:[-/.](?:\d+|[a-z]+))*")


@dataclass(frozen=True)
class Moment:
    days: int | None
    """Days since 1970, or since today if `is_relative`."""
    is_relative: bool
    seconds: int | None
    """Whole seconds since midnight."""
    fraction: str
    """The fraction of a second as it was written, with its point."""
    zone: Zone | None

    @property
    def microseconds(self) -> int:
        return (self.seconds or 0) * SECOND + rounded_microseconds(self.fraction)


def read_moment(text: str, is_time_of_day: bool = False) -> Moment:
    """Refuses a text whose meaning depends on the order of fields that DateStyle gives."""
    tokens = split(text)
    outcomes: list[Moment | BadTimeError] = []
    for first_field in ("month", "day", "year"):
        reader = _Reader(first_field)
        try:
            outcomes.append(reader.time_of_day(tokens) if is_time_of_day else reader.timestamp(tokens))
        except BadTimeError as error:
            outcomes.append(error)
        if not reader.has_used_order:
            break
    first = outcomes[0]
    if isinstance(first, Moment) and all(outcome == first for outcome in outcomes):
        return first
    if isinstance(first, Moment) or any(isinstance(outcome, Moment) for outcome in outcomes):
        raise FieldOrderError
    raise first


class _Reader:
    """Takes the tokens from left to right. What a number means depends on the fields that are known by then."""

    def __init__(self, first_field: str) -> None:
        self.has_used_order = False
        self._first_field = first_field
        self._seen: set[str] = set()
        self._date: dict[str, int] = {}
        self._days: int | None = None
        self._clock = (0, 0, 0, "")
        self._zone: Zone | None = None
        self._words: set[str] = set()
        self._has_month_name = self._has_short_year = False

    def timestamp(self, tokens: Sequence[Token]) -> Moment:
        before = ""
        for kind, text in tokens:
            if before == "j" and text.isdigit():
                self._whole_date(JULIAN_DAY_ZERO + int(text))
            elif before == "j" or (before == "t" and kind in ("word", "signed")):
                raise BadTimeError
            elif kind == "date" and {"month", "day"} <= self._seen:
                self._zone_or_clock(text)
            elif kind == "date" or (kind == "number" and "." in text and not self._seen & _DATE):
                self._delimited_date(text)
            elif kind == "number":
                is_long = len(text) >= 6 and not (self._seen & _DATE and "clock" in self._seen)
                self._run_of_digits(text) if is_long or "." in text else self._number(text, self._has_month_name)
            elif text in MONTHS:
                self._month_name(text)
            elif text in WEEKDAYS:
                self._claim("weekday")
            elif text in _DAYS_FROM_TODAY:
                self._words.add("relative")
                self._whole_date(_DAYS_FROM_TODAY[text])
            elif text != "j" and not (text == "t" and self._seen >= _DATE):
                self._other(kind, text)
            before = text
        if before in ("j", "t"):
            raise BadTimeError
        moment = self._finish()
        if moment.days is None:
            raise BadTimeError
        return moment

    def time_of_day(self, tokens: Sequence[Token]) -> Moment:
        may_start_with_date = len(tokens) > 1 and (tokens[-1].kind == "date" or tokens[1].kind == "clock")
        for index, (kind, text) in enumerate(tokens):
            if kind == "date":
                self._delimited_date(text) if index == 0 and may_start_with_date else self._zone_or_clock(text)
            elif kind == "number" and not (index == 0 and "." in text and tokens[-1].kind == "date"):
                self._compact_clock(text)
            elif not (text == "t" and index + 1 < len(tokens) and tokens[index + 1].kind in ("clock", "number")):
                self._other(kind, text)
        moment = self._finish()
        # Without a date, the offset of a place is not known.
        if moment.seconds is None or (moment.days is None and "place" in self._words):
            raise BadTimeError
        return moment

    def _other(self, kind: str, text: str) -> None:
        if kind == "clock":
            self._set_clock(*read_clock(text))
        elif kind == "signed":
            self._set_zone(read_offset(text))
        elif text in ABBREVIATIONS or text == MOSCOW_TIME:
            self._set_zone(ABBREVIATIONS.get(text, text))
        elif text in ("am", "pm", "ad", "bc"):
            self._claim("half of the day" if text in ("am", "pm") else "era")
            self._words.add(text)
        elif text == "allballs":
            self._set_clock(0, 0, 0, "")
            self._set_zone(0)
        elif kind == "word" and text.isalpha() and named_zone(text) is not None:
            self._zone_or_clock(text)
        elif text not in ("at", "on"):
            raise BadTimeError

    def _claim(self, *fields: str) -> None:
        if self._seen.intersection(fields):
            raise BadTimeError
        self._seen.update(fields)

    def _set_zone(self, zone: Zone) -> None:
        self._claim("zone")
        self._zone = zone

    def _set_clock(self, hours: int, minutes: int, seconds: int, fraction: str) -> None:
        total = (hours * 3600 + minutes * 60 + seconds) * SECOND + rounded_microseconds(fraction)
        if minutes > 59 or seconds > 60 or total > DAY:
            raise FieldRangeError
        self._claim("clock")
        self._clock = hours, minutes, seconds, fraction

    def _set_date(self, **fields: int) -> None:
        self._claim(*fields)
        self._date.update(fields)

    def _whole_date(self, days: int) -> None:
        self._claim(*_DATE)
        self._days = days

    def _zone_or_clock(self, text: str) -> None:
        if text[0].isdigit():
            clock, minus, offset = text.partition("-")
            self._set_zone(read_offset(minus + offset))
            self._compact_clock(clock)
        elif (zone := named_zone(text)) is None:
            raise UnknownZoneError
        else:
            self._set_zone(zone)
            if isinstance(zone, str) and not re.match(r"(Etc/)?(GMT|UTC)", zone):
                self._words.add("place")

    def _delimited_date(self, text: str) -> None:
        if not _DATE_PARTS.fullmatch(text):
            raise BadTimeError
        parts = re.split(r"[-/.]", text)
        names = [part for part in parts if part.isalpha()]
        for name in names:
            if name not in MONTHS:
                raise BadTimeError
            self._set_date(month=MONTHS[name])
        for part in filter(str.isdigit, parts):
            self._number(part, bool(names))
        if self._seen != _DATE:
            raise BadTimeError

    def _month_name(self, name: str) -> None:
        if not self._has_month_name and "day" not in self._seen and 1 <= self._date.get("month", 0) <= 31:
            self._set_date(day=self._date.pop("month"))
            self._seen.remove("month")
        self._set_date(month=MONTHS[name])
        self._has_month_name = True

    def _number(self, text: str, has_month_name: bool) -> None:
        value, known, is_long = int(text), self._seen & _DATE, len(text) > 2
        if value >= 2**31:
            raise FieldRangeError
        if known == _DATE:
            return self._compact_clock(text)
        if known == {"year"} and len(text) == 3 and 1 <= value <= 366:
            self._date["day of the year"] = value
            return self._set_date(month=1, day=1)
        if known == {"year", "month"} and has_month_name and is_long and self._has_short_year:
            self._set_date(day=self._date["year"])
            self._date["year"], self._has_short_year = value, False
            return None
        if not known or (known == {"month"} and has_month_name):
            self.has_used_order |= not is_long
            field = "year" if is_long or self._first_field == "year" else "day" if known else self._first_field
        else:
            field = next(field for field in ("month", "day", "year") if field not in known)
        self._has_short_year |= field == "year" and not is_long
        return self._set_date(**{field: value})

    def _run_of_digits(self, text: str) -> None:
        if "." in text or self._seen >= _DATE:
            return self._compact_clock(text)
        self._has_short_year = len(text) == 6
        return self._set_date(year=int(text[:-4]), month=int(text[-4:-2]), day=int(text[-2:]))

    def _compact_clock(self, text: str) -> None:
        if not (match := re.fullmatch(r"(\d\d)(\d\d)(\d\d)?(\.\d+)?", text)):
            raise BadTimeError
        self._set_clock(int(match[1]), int(match[2]), int(match[3] or 0), match[4] or "")

    def _finish(self) -> Moment:
        days = self._calendar_day() if self._date else self._days
        if "bc" in self._words and not self._date:
            raise BadTimeError
        hours, minutes, seconds, fraction = self._clock
        if "half of the day" in self._seen:
            if hours > 12:
                raise FieldRangeError
            if "clock" not in self._seen:
                raise BadTimeError
            hours = hours % 12 + 12 * ("pm" in self._words)
        clock = hours * 3600 + minutes * 60 + seconds if "clock" in self._seen else None
        return Moment(days, "relative" in self._words, clock, fraction, self._zone)

    def _calendar_day(self) -> int:
        year, month, day = self._date.get("year", 4), self._date.get("month", 1), self._date.get("day", 1)
        if self._has_short_year and "bc" not in self._words:
            year += 2000 if year < 70 else 1900
        if year == 0 or day > 31 or month > 12:
            raise FieldRangeError
        try:
            days = days_from_date(1 - year if "bc" in self._words else year, month, day)
        except ValueError:
            raise FieldRangeError from None
        if not self._seen >= _DATE:
            raise BadTimeError
        return days + self._date.get("day of the year", 1) - 1
