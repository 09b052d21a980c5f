"""Arithmetic on intervals, which have months, days and microseconds that PostgreSQL carries in its own way."""

from collections.abc import Mapping, Sequence
from functools import reduce

from policy.postgres.typed.types import OPAQUE, Type
from policy.postgres.typed.values import Builder, Call, Value, fill

MONTHS = "year($1) * 12 + month($1)"
MICROSECONDS = "hour($1) * 3600000000 + minute($1) * 60000000 + date_part('microseconds', $1)"

_INTERVAL = Type("interval")
_DAY = 86_400_000_000


def extreme(spans: Sequence[Value], operator: str) -> Value:
    """Serves `greatest` and `least`. DuckDB's own would take one day for more than 30 hours."""
    text = f"CASE WHEN $2 {operator} $1 OR $1 IS NULL THEN $2 ELSE $1 END"
    return reduce(lambda best, other: fill(text, _INTERVAL, best, other), spans)


def _made_of(months: str, days: str, microseconds: str) -> str:
    calendar = f"to_months(CAST({months} AS INTEGER)) + to_days(CAST({days} AS INTEGER))"
    return f"{calendar} + to_microseconds(CAST({microseconds} AS BIGINT))"


def _scaled(span: Value, operator: str, factor: Value) -> Value:
    """A fraction of a month becomes days, and one of a day becomes hours. Both are rounded to six places first."""
    parts = f"[({MONTHS}) {operator} $2, day($1) {operator} $2, ({MICROSECONDS}) {operator} $2]"
    rounded = "CAST(({}) * 1000000 AS BIGINT) / 1000000".format
    days = rounded("($1[1] - trunc($1[1])) * 30")
    seconds = rounded(f"($1[2] - trunc($1[2]) + {days} - trunc({days})) * 86400")
    carried = fill(f"list_concat($1, [{days}, {seconds}])", OPAQUE, fill(parts, OPAQUE, span, factor))
    whole_days = "trunc($1[5] / 86400)"
    text = _made_of(
        "trunc($1[1])",
        f"trunc($1[2]) + {whole_days} + trunc($1[4])",
        f"$1[3] + ($1[5] - {whole_days} * 86400) * 1000000",
    )
    return fill(text, _INTERVAL, carried)


def _scale(call: Call) -> Value:
    span, factor = sorted(call.arguments, key=lambda value: value.type != _INTERVAL)
    if call.name == "*" and factor.is_whole:
        return fill("$1 * CAST($2 AS BIGINT)", _INTERVAL, span, factor)
    return _scaled(span, "*" if call.name == "*" else "//", factor)


def _total(call: Call) -> Value:
    """Serves `sum` and `avg`."""
    sums = [Value(call.aggregate("list($1)", call.arguments), OPAQUE)]
    parts = (part.replace("$1", '"i$"') for part in (MONTHS, "day($1)", MICROSECONDS))
    text = _made_of(*(f'list_sum(list_transform($1, lambda "i$": {part}))' for part in parts))
    total = fill(text, _INTERVAL, *sums)
    count = Value(call.aggregate("count($1)", call.arguments), OPAQUE)
    return total if call.name == "sum" else _scaled(total, "//", fill("CAST(nullif($1, 0) AS DOUBLE)", OPAQUE, count))


def _justify(call: Call) -> Value:
    """Carries 24 hours to a day and 30 days to a month, and gives the parts that take part one sign."""
    if call.name == "justify_days":
        days = f"({MONTHS}) * 30 + day($1)"
        text = _made_of(f"({days}) // 30", f"({days}) % 30", MICROSECONDS)
    elif call.name == "justify_hours":
        total = f"(CAST(day($1) AS HUGEINT) * {_DAY} + {MICROSECONDS})"
        text = _made_of(MONTHS, f"{total} // {_DAY}", f"{total} % {_DAY}")
    else:
        total = f"(CAST(({MONTHS}) * 30 + day($1) AS HUGEINT) * {_DAY} + {MICROSECONDS})"
        text = _made_of(f"{total} // {_DAY * 30}", f"{total} // {_DAY} % 30", f"{total} % {_DAY}")
    return fill(text, _INTERVAL, *call.arguments)


BUILDERS: Mapping[str, Builder] = {"scale_interval": _scale, "total_interval": _total, "justify": _justify}
