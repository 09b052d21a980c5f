"""Splits the text of a date, a time or an interval where PostgreSQL splits it."""

import re
from typing import NamedTuple

from policy.postgres.time_input.errors import BadTimeError, FieldRangeError

_MONTH_NAMES = "january february march april may june july august september october november december"
_DAY_NAMES = "sunday monday tuesday wednesday thursday friday saturday"
MONTHS = {word: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for word in (name, name[:3])} | {"sept": 9}
WEEKDAYS = {word for name in _DAY_NAMES.split() for word in (name, name[:3])} | {"tues", "weds", "thur", "thurs"}
# A digit or a plus sign ends one of these words. After any other word it continues a zone's name, as in `utc+3`.
_KEYWORDS = {*MONTHS, *WEEKDAYS, "ad", "am", "at", "bc", "d", "h", "j", "m", "on", "pm", "s", "t", "y"}
_KEYWORDS |= {"allballs", "dst", "epoch", "infinity", "jd", "julian", "mm", "now", "today", "tomorrow", "yesterday"}
_KEYWORDS |= {"dow", "doy", "isodow", "isoyear"}
# PostgreSQL has room for no more than this.
_MAX_CHARS, _MAX_TOKENS = 256, 25

_TOKEN = re.compile(
    rf"""(?P<clock> \d+ : [\d:.]* )
    | (?P<date> \d+ (?P<mark>[-/.]) (?: \d+ (?P=mark) (?:\d|(?P=mark))* | (?!\d) (?:[a-z\d]|(?P=mark))* )
        | \d+ [-/] \d+
        | (?: [a-z]+ [-/.] | (?! (?:{"|".join(sorted(_KEYWORDS))}) [+\d] ) [a-z]+ [+\d] ) [-+/_.:a-z\d]* )
    | (?P<number> \d+ (?:\.\d+)? | \.\d* )
    | (?P<word> (?:[-+]\s*)? [a-z]+ )
    | (?P<signed> [-+] \s* \d [-\d:.]* )
    | [\s!-*,/:-@\[-`{{-~]""",
    re.ASCII | re.VERBOSE,
)
_CLOCK = re.compile(r"(\d+):(\d+)(?::(\d+))?(\.\d*)?")


class Token(NamedTuple):
    kind: str
    """One of clock, date, number, word and signed. The name of a zone, such as `asia/tokyo`, counts as a date."""
    text: str


def split(text: str) -> list[Token]:
    text = text.strip(" \t\n\r\f\v")
    if not text.isascii() or len(text) > _MAX_CHARS:
        raise BadTimeError
    text, tokens, position = text.lower(), [], 0
    while position < len(text):
        if not (match := _TOKEN.match(text, position)):
            raise BadTimeError
        if match.lastgroup:
            tokens.append(Token(match.lastgroup, "".join(match[0].split())))
        position = match.end()
    if not 0 < len(tokens) <= _MAX_TOKENS:
        raise BadTimeError
    return tokens


def read_clock(text: str, minutes_first: bool = False) -> tuple[int, int, int, str]:
    """Returns hours, minutes, seconds and the fraction as it was written. `10:30.5` has no hours."""
    if not (match := _CLOCK.fullmatch(text)):
        raise BadTimeError
    hours, minutes, seconds = int(match[1]), int(match[2]), int(match[3] or 0)
    if not match[3] and (match[4] or minutes_first):
        hours, minutes, seconds = 0, hours, minutes
    if minutes > 59 or seconds > 60:
        raise FieldRangeError
    return hours, minutes, seconds, match[4] or ""


def rounded_microseconds(fraction: str) -> int:
    """PostgreSQL rounds by way of a double, which decides where a seventh digit of 5 goes."""
    return round(float("0" + fraction) * 1_000_000)
