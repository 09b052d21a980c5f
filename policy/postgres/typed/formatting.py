"""`to_char` and `to_number`. Our macros do the work, and these refuse what they would answer otherwise."""

import re
from collections.abc import Mapping

from policy.postgres import trees
from policy.postgres.trees import refusal
from policy.postgres.typed.types import FLOAT8, ROUNDED, TEXT, numeric
from policy.postgres.typed.values import Builder, Call, Value, fill, written_as

_PATTERN = re.compile(
    r'"[^"]*"|Y,YYY|IDDD|I[YWD]Y*|TZ[HM]?|HH(?:24|12)?|MI|MS|MM|SSSSS?|SS|US|[AP]\.?M\.?|FF\d|FM|TM|Y+|D+|MON|.', re.I
)
_MISSING = ("Y,YYY", "IDDD", "I")
# An interval is no point in time, so the patterns that start like this mean nothing for it, or something of their own.
_NOT_OF_INTERVALS = re.compile(r"I|Y{1,3}$|D$|DDD|[JQWCR]$|SSSS|FF|TZ")


def _time_to_char(call: Call) -> Value | None:
    value, layout = call.arguments
    found = _PATTERN.findall(layout.known_text() or "")
    patterns = [each.upper() for each in found if each in (each.upper(), each.lower())]
    is_interval = value.type.is_a("interval")
    if "TM" in patterns:
        written_as(layout, "lc_time")
    for pattern in patterns:
        if pattern in _MISSING or (is_interval and _NOT_OF_INTERVALS.match(pattern)):
            raise refusal(f"the pattern {pattern} for a {value.type.name}", "Put text in double quotes.")
    if "TZ" in patterns and value.type.is_a("timestamptz"):  # DuckDB knows no zone's abbreviation.
        return written_as(fill("to_char($1, $2)", TEXT, value, layout), "TimeZone")
    if is_interval and any(re.match(r"HH(12)?$|[AP]\.?M|[A-Z]$", pattern) for pattern in patterns):
        problem = "least(year($1), month($1), hour($1), minute($1), microsecond($1)) < 0"
        problem += " THEN error('a negative interval needs HH24, and any text in double quotes')"
    elif value.type.is_a("timestamp") and any(re.match("I?Y|C", pattern) for pattern in patterns):
        problem = "$1 < DATE '0001-01-01' AND isfinite($1) THEN error('cast a timestamp of a year BC to timestamptz')"
    else:
        return None
    # It stays a call, so that its template is still compiled.
    return Value(
        trees.call("to_char", fill(f"CASE WHEN {problem} ELSE $1 END", value.type, value).node, layout.node), TEXT
    )


def _note_locale(call: Call) -> None:
    """The separators G and D and the currency L are those of American English."""
    layout = call.arguments[1]
    letters = re.sub(r'"[^"]*"|SG|PL', "", (layout.known_text() or "").upper())
    for setting, patterns in (("lc_numeric", "[GD]"), ("lc_monetary", "L")):
        if re.search(patterns, letters):
            written_as(layout, setting)


def _float_to_char(call: Call) -> Value:
    """A float is rounded by its binary value. PostgreSQL would drop the places that are beyond its precision."""
    _note_locale(call)
    places = r"length(regexp_replace(regexp_extract($2, '[.Dd][90]*'), '\D', '', 'g'))"
    digits = 15 if call.arguments[0].type == FLOAT8 else 6
    is_long = f"{places} > 0 AND abs($1) >= 10 ** ({digits} - {places})"
    problem = "error('the template has more digits than this float, so cast it to numeric')"
    text = f"CASE WHEN {is_long} THEN {problem} ELSE printf('%.' || {places} || 'f', CAST($1 AS DOUBLE)) END"
    rounded = fill(f"CAST({text} AS DECIMAL(38, 12))", ROUNDED, *call.arguments)
    return fill("postgres_number_text($3, $2, signbit($1))", TEXT, *call.arguments, rounded)


def _to_number(call: Call) -> Value:
    _note_locale(call)
    layout = call.arguments[1].known_text()
    if layout is not None and not re.fullmatch(r"(?i)(FM)?[SL$]?[90,G]*([.D][90]*)?(S|MI|PR)?", layout):
        raise refusal(f'the template "{layout}" of to_number')
    whole, _, fraction = re.sub(r"[^90.]", "", (layout or "").upper().replace("D", ".")).partition(".")
    result = ROUNDED if layout is None else numeric(len(whole), len(fraction), is_rounded=True)
    return fill(f"CAST(postgres_read_number($1, $2) AS {result.sql})", result, *call.arguments)


BUILDERS: Mapping[str, Builder] = {
    "to_char": _time_to_char,
    "number_to_char": _note_locale,
    "float_to_char": _float_to_char,
    "to_number": _to_number,
}
