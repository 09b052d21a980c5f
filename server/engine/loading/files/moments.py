"""Dates and times of day as people and spreadsheets write them."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from policy.postgres.time_input.zones import FULL_NAMES
from policy.sql.quoting import fold
from server.engine.loading.columns import matching, read_distinct
from server.engine.loading.errors import shown
from server.engine.loading.files.spellings import Distinct, Found, Objection, Spelling
from server.ipc.load_options import LoadOptions

_CLOCK = (
    r"(?P<hour>\d\d?)(?P<minute>:[0-5]\d)(?P<second>:[0-5]\d(?:[.,]\d{1,9})?)?"
    r"[ \x{a0}\x{202f}]?(?P<half>[AaPp]\.?[Mm]\.?)?"
)
_ZONE = r" ?(?P<zone>Z|[A-Z]{3,4}|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?|[A-Z][a-z]+/[\w/+-]+)?"
_MOMENT = rf"^(?P<day>(?:[A-Za-z\d]+[ ,./-]+){{2,3}}\d{{1,4}}|-?infinity)(?:(?:,? +|T| at ){_CLOCK}{_ZONE})?$"
_PLAIN = r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]0\d(:[0-5]\d)?)?)?"
_NUMBERS = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})", re.ASCII)
_NAMED = re.compile(r"(?:(\d{1,4})(?:st|nd|rd|th)? )?([a-z]+)(?: (\d\d?)(?:st|nd|rd|th)?)? (\d\d|\d{4})", re.ASCII)
_MONTHS = {name[:length].lower(): n for n, name in enumerate(calendar.month_name) if n for length in (3, 4, 9)}
_WEEKDAY = re.compile(rf"^({'|'.join((*calendar.day_name, *calendar.day_abbr)).lower()}) ")
# Other abbreviations stand for several zones.
_OFFSETS = {"UTC": "+00", "GMT": "+00", "CET": "+01", "CEST": "+02", "EDT": "-04", "EST": "-05", "CDT": "-05"}
_OFFSETS |= {"MDT": "-06", "MST": "-07", "PDT": "-07", "PST": "-08"}
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_SERIAL_ZERO = datetime(1899, 12, 30)
# Windows reads a year of two digits so.
_FIRST_YEAR = 1950
# Nanoseconds reach this many days from 1970.
_NANOSECOND_DAYS = 106_000
_ORDERS = {"DMY": "day", "MDY": "month", "YMD": "year"}


class Moments(Spelling):
    noun, all_choices, usual_type = "dates", tuple(_ORDERS), "TIMESTAMP"

    def __init__(self, options: LoadOptions, reads_serials: bool = False) -> None:
        in_format = "".join(re.findall("%-?([dmyY])", options.dateformat or options.timestampformat or "")).upper()
        order = options.date_order or (in_format if in_format in ("DMY", "MDY") else None)
        super().__init__([order] if order else self.all_choices)
        self._is_order_given, self._reads_serials = bool(options.date_order), reads_serials
        self._is_far = False
        self._has_clock = self._has_zone = False
        self._nanoseconds: Found | None = None

    def adds_nothing(self, values: pa.Array) -> bool:
        with suppress(pa.ArrowInvalid):  # Arrow casts nothing but 2024-12-31 to a date.
            least, greatest = pc.min_max(values.cast("date32").cast("int32")).as_py().values()
            return least is not None and max(-least, greatest) < _NANOSECOND_DAYS
        return False

    def is_plain(self, values: pa.Array) -> bool:
        with suppress(pa.ArrowInvalid):
            return bool(
                pc.all(matching(values, _PLAIN)).as_py() and pc.utf8_slice_codeunits(values, 0, 10).cast("date32")
            )
        return False

    def read(self, values: pa.Array, choice: str) -> pa.Array:
        day, *clock, zone = pc.extract_regex(values, _MOMENT).flatten()
        days = read_distinct(day, partial(_day, order=choice, is_order_given=self._is_order_given))
        moments = pc.binary_join_element_wise(days, " ", _clocks(*clock), read_distinct(zone, _zone), "")
        plain = pc.if_else(pc.equal(clock[0], ""), days, moments)
        return pc.coalesce(plain, read_distinct(values, _serial)) if self._reads_serials and plain.null_count else plain

    def measure(self, distinct: Distinct, plain: pa.Array, choice: str) -> None:
        least, greatest = pc.min_max(plain).as_py().values()
        self._is_far |= bool(least) and not "1678" < least <= greatest < "2262"  # Nanoseconds reach only these years.
        if (pc.max(pc.binary_length(plain)).as_py() or 0) > len("2024-12-31"):
            self._has_clock = True
            self._has_zone = self._has_zone or bool(pc.any(pc.match_substring_regex(plain, r":.*[-+Z/]")).as_py())
            is_finer = pc.match_substring_regex(plain, r"\.\d{6}0*[1-9]")
            self._nanoseconds = self._nanoseconds or distinct.first(is_finer)

    def type(self, choice: str) -> str | Objection:
        if self._nanoseconds:
            cause = "is finer than the microseconds that a time with a zone, or in a far year, can have"
            return Objection(self._nanoseconds, cause) if self._has_zone or self._is_far else "TIMESTAMP_NS"
        return "TIMESTAMP WITH TIME ZONE" if self._has_zone else "TIMESTAMP" if self._has_clock else "DATE"

    def likely_choice(self, has_semicolons: bool) -> str | None:
        assert self.doubt
        return "DMY" if has_semicolons and "DMY" in self.choices and re.match(r"\d+\.", self.doubt.value) else None

    def question(self, value: str) -> tuple[str, str]:
        cause = f"{shown(value)} could have the {' or the '.join(map(_ORDERS.__getitem__, self.choices))} first"
        return cause, f"Give {' or '.join(f'DATE_ORDER {choice!r}' for choice in self.choices)}."


class Times(Spelling):
    noun, all_choices, usual_type = "times", ("",), "TIME"

    def __init__(self) -> None:
        super().__init__(self.all_choices)
        self._nanoseconds: Found | None = None

    def is_plain(self, values: pa.Array) -> bool:
        return bool(pc.all(matching(values, r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?")).as_py())

    def read(self, values: pa.Array, choice: str) -> pa.Array:
        return _clocks(*pc.extract_regex(values, f"^{_CLOCK}$").flatten())

    def measure(self, distinct: Distinct, plain: pa.Array, choice: str) -> None:
        self._nanoseconds = self._nanoseconds or distinct.first(pc.match_substring_regex(plain, r"\.\d{6}0*[1-9]"))

    def type(self, choice: str) -> str | Objection:
        return Objection(self._nanoseconds, "is finer than a microsecond") if self._nanoseconds else "TIME"

    def question(self, value: str) -> tuple[str, str]:
        raise AssertionError("a time of day has only one reading")


def _clocks(hour: pa.Array, minute: pa.Array, second: pa.Array, half: pa.Array) -> pa.Array:
    hours = read_distinct(pc.binary_join_element_wise(hour, half, " "), _hour)
    seconds = pc.if_else(pc.equal(second, ""), ":00", pc.replace_substring(second, ",", "."))
    return pc.binary_join_element_wise(hours, minute, seconds, "")


def _hour(text: str) -> str | None:
    hour, _, half = text.partition(" ")
    if not hour or int(hour) > (12 if half else 23):
        return None
    return f"{int(hour) % 12 + 12 * (half[0] in 'Pp') if half else int(hour):02}"


def _zone(text: str) -> str | None:
    if "/" not in text:
        return _OFFSETS.get(text) if text.isalpha() and text != "Z" else text
    return f" {FULL_NAMES[fold(text)]}" if fold(text) in FULL_NAMES else None


def _day(text: str, order: str, is_order_given: bool) -> str | None:
    if text in ("infinity", "-infinity"):
        return text
    if match := _NUMBERS.fullmatch(text):
        first, mark, second, third = match.groups()
        # 1.2.24 is a version. And outside Japan, nobody starts with a year of two digits and a slash.
        is_unlikely = (mark == "." and len(match[0]) < 8) or (order == "YMD" and (mark != "-" or len(match[0]) < 8))
        if len(first) == 4:
            order = "YMD"
        elif len(third) != 4 and is_unlikely and not is_order_given:
            return None
        parts = dict(zip(order, (first, second, third), strict=True))
        return _valid(parts["Y"], int(parts["M"]), parts["D"])
    words = _WEEKDAY.sub("", re.sub(r"[-,./ ]+", " ", text.lower()))
    if not (match := _NAMED.fullmatch(words)) or match[2] not in _MONTHS or bool(match[1]) == bool(match[3]):
        return None
    day, year = match[1] or match[3], match[4]
    return _valid(*((day, _MONTHS[match[2]], year) if len(day) == 4 else (year, _MONTHS[match[2]], day)))


def _valid(year: str, month: int, day: str) -> str | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        full_year = int(year) if len(year) == 4 else _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100
        return date(full_year, month, int(day)).isoformat()
    except ValueError:
        return None


def _serial(text: str) -> str | None:
    """Reads the count of days that a spreadsheet keeps for a date. It saves too few decimals for microseconds."""
    if not _SERIAL.fullmatch(text):
        return None
    moment = _SERIAL_ZERO + timedelta(milliseconds=round(float(text.replace(",", ".")) * 86_400_000))
    return moment.isoformat(" ").removesuffix(" 00:00:00")
