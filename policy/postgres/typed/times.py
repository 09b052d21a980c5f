"""The functions of dates and times that take the name of a field or of a zone."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from policy.postgres.time_input import zone_name
from policy.postgres.trees import refusal
from policy.postgres.typed import intervals
from policy.postgres.typed.conversions import cast, convert
from policy.postgres.typed.types import BOOL, FLOAT8, OPAQUE, Type, numeric
from policy.postgres.typed.values import Builder, Call, Value, constant, fill, null, string

_TIMESTAMP, _TIMESTAMPTZ = Type("timestamp"), Type("timestamptz")
_SPELLINGS: Mapping[str, str] = {
    spelled: names.split()[0]
    for names in (
        "microseconds microsecond us usec usecs usecond useconds",
        "milliseconds millisecond ms msec msecs msecond mseconds",
        "second seconds s sec secs",
        "minute minutes m min mins",
        "hour hours h hr hrs",
        "day days d",
        "week weeks w",
        "month months mon mons",
        "quarter qtr",
        "year years y yr yrs",
        "decade decades dec decs",
        "century centuries c cent",
        "millennium millennia mil mils",
    )
    for spelled in names.split()
}
_CLOCK = ("microseconds", "milliseconds", "second", "minute", "hour")
# PostgreSQL has no year 0, and DuckDB's year 0 is 1 BC.
_WITH_ERAS: Mapping[str, str] = {
    "year": "year($1) - CAST(year($1) < 1 AS INTEGER)",
    "isoyear": "isoyear($1) - CAST(isoyear($1) < 1 AS INTEGER)",
    "decade": "CAST(floor(year($1) / 10) AS BIGINT)",
    "century": "CASE WHEN year($1) > 0 THEN (year($1) + 99) // 100 ELSE (year($1) - 100) // 100 END",
    "millennium": "CASE WHEN year($1) > 0 THEN (year($1) + 999) // 1000 ELSE (year($1) - 1000) // 1000 END",
}
_INTERVAL_SECONDS = "year($1) * 31557600 + month($1) * 2592000 + day($1) * 86400 + hour($1) * 3600 + minute($1) * 60"
_YEARS = {"decade": 10, "century": 100, "millennium": 1000}


def _field(call: Call) -> str | None:
    """Returns the field that the first argument names, or None if only the rows tell."""
    text = call.arguments[0].known_text()
    return None if text is None else _SPELLINGS.get(text.lower(), text.lower())


def _checked_field(allowed: str) -> str:
    """Returns SQL for a field's name that comes from a column. It lets through those that DuckDB reads alike."""
    problem = """'the unit "' || $1 || '" must be a constant here'"""
    return f"CASE WHEN NOT regexp_full_match(lower($1), '{allowed}') THEN error({problem}) ELSE $1 END"


def _extract(call: Call) -> Value:
    """Serves `extract`, which gives a `numeric`, and `date_part`, which gives a `float8`."""
    source = call.arguments[1]
    if call.name == "date_part" and source.type.is_a("date"):
        source = convert(source, _TIMESTAMP)
        call = Call(call.name, [call.arguments[0], source], call.aggregate)
    field = _field(call)
    if field is None:
        name = _checked_field("minute|hour|day|week|month|quarter|dow|isodow|doy")
        return fill(f"CAST(date_part({name}, $2) AS DOUBLE)", FLOAT8, *call.arguments)
    part = _part(field, source)
    part = convert(part, FLOAT8 if call.name == "date_part" else Type("numeric"))
    if source.type.is_a("date", "timestamp", "timestamptz") and field in (*_WITH_ERAS, "epoch", "julian"):
        # DuckDB gives NULL for any field of infinity.
        infinite = "CAST(CAST($2 AS VARCHAR) AS DOUBLE)" if part.type == FLOAT8 else "error('infinity has no numeric')"
        return fill(f"CASE WHEN isinf($2) THEN {infinite} ELSE $1 END", part.type, part, source)
    return part


def _part(field: str, source: Value) -> Value:
    kind, microseconds = source.type.name, "CAST(date_part('microseconds', $1) AS DECIMAL(8, 0))"
    if field in ("second", "milliseconds"):
        places = 6 if field == "second" else 3
        return fill(f"{microseconds} * 0.{'0' * (places - 1)}1", numeric(9 - places, places), source)
    if field == "epoch" and kind == "interval":
        return fill(f"CAST({_INTERVAL_SECONDS} AS DECIMAL(19, 0)) + {microseconds} * 0.000001", numeric(20, 6), source)
    if field == "epoch" and kind not in ("date", "timetz", "opaque"):
        return fill("CAST(epoch_us($1) AS DECIMAL(19, 0)) * 0.000001", numeric(14, 6), source)
    if field == "epoch" and kind == "timetz":
        raise refusal("the epoch of a timetz")
    if field == "julian" and kind != "date":
        raise refusal("the Julian date of a timestamp", "Cast it to date.")
    if field == "epoch" and kind == "opaque":
        return fill("epoch($1)", FLOAT8, source)
    if field == "quarter" and kind == "interval":
        return fill("CAST(month($1) // 3 + 1 AS DECIMAL(1, 0))", numeric(1, 0), source)
    result = numeric(13 if field == "epoch" else 10 if kind == "interval" else 8, 0)
    if field in _WITH_ERAS and kind not in ("interval", "opaque"):
        # Of an instant, DuckDB gives a year BC as a positive number.
        local = convert(source, _TIMESTAMP) if kind == "timestamptz" else source
        return fill(f"CAST({_WITH_ERAS[field]} AS {result.sql})", result, local)
    return fill(f"CAST(date_part($2, $1) AS {result.sql})", result, source, string(field))


def _truncate(call: Call) -> Value:
    _, source, *zone = call.arguments
    field = _field(call)
    if source.type.is_a("date"):  # It is twice as fast to find the zone afterwards.
        return convert(
            _truncate(replace(call, arguments=[call.arguments[0], convert(source, _TIMESTAMP)])), _TIMESTAMPTZ
        )
    if zone:
        local = _truncate(Call(call.name, [call.arguments[0], _in_zone(zone[0], source)], call.aggregate))
        if field in _CLOCK:  # An hour that comes twice keeps its offset.
            return fill("$1 - ($2 - $3)", _TIMESTAMPTZ, source, _in_zone(zone[0], source), local)
        return _in_zone(zone[0], local)
    if field is None:
        name = _checked_field("second|minute|hour|day|week|month|quarter|year")
        return fill(f"date_trunc({name}, $2)", source.type, *call.arguments)
    if field in _YEARS and not source.type.is_a("interval"):
        # A decade starts in a year that ends in 0, and a century in one that ends in 1.
        back = f"((year($1) - {int(field != 'decade')}) % {_YEARS[field]} + {_YEARS[field]}) % {_YEARS[field]}"
        text = f"date_trunc('year', $1) - to_years(CAST(coalesce({back}, 0) AS INTEGER))"
        return convert(fill(text, _TIMESTAMP, convert(source, _TIMESTAMP)), source.type)
    return fill("date_trunc($2, $1)", source.type, source, string(field))


def _at_time_zone(call: Call) -> Value:
    return _in_zone(*call.arguments)


def _in_zone(zone: Value, source: Value) -> Value:
    """Returns the local time of an instant in a zone, or the instant of a local time there."""
    result = {"timestamptz": _TIMESTAMP, "timestamp": _TIMESTAMPTZ}.get(source.type.name, OPAQUE)
    text = None if zone.type.is_a("interval") else zone.known_text()
    if source.type == OPAQUE and not zone.is_null:
        source = fill("postgres_zoned($1)", OPAQUE, source)
    if zone.is_null:
        return null(result)
    found = None if text is None else zone_name(text)
    if isinstance(found, str):
        return fill("timezone($1, $2)", result, string(found), source)
    if isinstance(found, timedelta) and result == OPAQUE:
        minutes = int(found.total_seconds()) // 60
        return fill(
            f"timezone('GMT{'+-'[minutes < 0]}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}', $1)", result, source
        )
    if isinstance(found, timedelta):
        zone = constant(f"to_seconds({int(found.total_seconds())})", Type("interval"))
    if zone.type.is_a("interval"):
        shifted = "timezone('UTC', $2) + $1" if result == _TIMESTAMP else "timezone('UTC', $2 - $1)"
        return fill(shifted, result, zone, source)
    problem = """'the time zone "' || $1 || '" must be a constant, or a full name such as Europe/Paris'"""
    name = f"CASE WHEN NOT regexp_matches($1, '/|^(?i:UTC|GMT)$') THEN error({problem}) ELSE $1 END"
    return fill(f"timezone({name}, $2)", result, zone, source)


def _age(call: Call) -> Value:
    """Instants count by their local times. With one argument, the other is today's midnight."""
    today = constant("CAST(current_date AS TIMESTAMP)", _TIMESTAMP)
    moments = [today, *(convert(value, _TIMESTAMP) for value in call.arguments)][-2:]
    text = "CASE WHEN isinf($1) OR isinf($2) THEN error('infinity has no age') ELSE age($1, $2) END"
    return fill(text, Type("interval"), *moments)


def _clock(call: Call) -> Value:
    """Serves `current_timestamp(n)` and its kin."""
    if call.arguments[0].text is None:
        raise refusal(f"{call.name} with a precision that is no number")
    kind = {"current_timestamp": "timestamptz", "localtimestamp": "timestamp", "localtime": "time"}[call.name]
    return cast(constant("now()", _TIMESTAMPTZ), Type(kind, digits=int(call.arguments[0].text)))


def _make_time(call: Call) -> Value:
    """Serves `make_time` and `make_timestamp`, which take 24:00 and a 60th second, and round the fraction."""
    day, (hour, minute, second, *zone) = call.arguments[:3], call.arguments[0 if call.name == "make_time" else 3 :]
    total = "to_microseconds((CAST($1 AS BIGINT) * 60 + $2) * 60000000 + CAST($3 * 1000000 AS BIGINT))"
    is_wrong = f"least($1, $2, $3) < 0 OR $2 > 59 OR $3 > 60 OR {total} > to_hours(24)"
    span = fill(
        f"CASE WHEN {is_wrong} THEN error('time field value out of range') ELSE {total} END",
        OPAQUE,
        hour,
        minute,
        second,
    )
    if call.name == "make_time":
        return fill("CASE WHEN $1 = to_hours(24) THEN TIME '24:00' ELSE TIME '00:00' + $1 END", Type("time"), span)
    year = "CASE WHEN $1 = 0 THEN error('there is no year 0') WHEN $1 < 0 THEN $1 + 1 ELSE $1 END"
    local = fill(f"make_date({year}, $2, $3) + $4", _TIMESTAMP, *day, span)
    return _in_zone(zone[0], local) if zone else convert(local, Type(call.name.removeprefix("make_")))


def _bin(call: Call) -> Value:
    problem = "error('the stride must be greater than zero, and hold no months')"
    stride = f"CASE WHEN year($1) <> 0 OR month($1) <> 0 OR epoch_us($1) <= 0 THEN {problem} ELSE epoch_us($1) END"
    back = fill(
        "to_microseconds(((epoch_us($2) - epoch_us($3)) % $1 + $1) % $1)",
        OPAQUE,
        fill(stride, OPAQUE, call.arguments[0]),
        *call.arguments[1:],
    )
    return fill(
        "CASE WHEN isinf($1) AND $3 IS NOT NULL THEN $1 ELSE $1 - $2 END",
        call.arguments[1].type,
        call.arguments[1],
        back,
        call.arguments[0],
    )


def _shift(call: Call) -> Value | None:
    """DuckDB adds an interval's hours to an instant before its days and months, and PostgreSQL after them."""
    moment, span = sorted(call.arguments, key=lambda value: value.type.is_a("interval"))
    if not moment.type.is_a("timestamptz") or re.fullmatch(
        r"CAST\('(-?\d+ [a-z]+|-?[\d:.]+)' AS INTERVAL\)", span.node.name
    ):
        return None
    steps = (
        f"to_months(CAST({intervals.MONTHS} AS INTEGER))",
        "to_days(CAST(day($1) AS INTEGER))",
        f"to_microseconds({intervals.MICROSECONDS})",
    )
    return fill(f" {call.name} ".join(("$2", *steps)), _TIMESTAMPTZ, span, moment)


def _overlaps(call: Call) -> Value:
    """Takes the start and the end, or the length, of two periods. A NULL end makes a period's start its only bound."""
    values = list(call.arguments)
    for at in (1, 3):
        if values[at].type.is_a("interval"):
            values[at] = fill("$1 + $2", values[at - 1].type, values[at - 1], values[at])
    bounds = [
        fill(text, value.type, *values[at : at + 2])
        for at, value in ((0, values[0]), (2, values[2]))
        for text in ("least($1, $2)", "CASE WHEN $1 > $2 THEN $1 WHEN $1 <= $2 THEN $2 END")
    ]
    later = "CASE WHEN ${0} < ${1} THEN true WHEN ${1} IS NOT NULL AND ${2} IS NOT NULL THEN false END".format
    same = "CASE WHEN $2 IS NOT NULL AND $4 IS NOT NULL THEN true END"
    text = f"CASE WHEN $1 > $3 THEN {later(1, 4, 2)} WHEN $1 < $3 THEN {later(3, 2, 4)} WHEN $1 = $3 THEN {same} END"
    return fill(text, BOOL, *bounds)


BUILDERS: Mapping[str, Builder] = {
    "extract": _extract,
    "truncate": _truncate,
    "at_time_zone": _at_time_zone,
    "overlaps": _overlaps,
    "age": _age,
    "clock": _clock,
    "make_time": _make_time,
    "bin": _bin,
    "shift": _shift,
}
