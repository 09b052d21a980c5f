"""Calls on a value whose type only DuckDB's binder knows. They go to macros, which tell types apart by `typeof`."""

from collections.abc import Mapping

from policy.postgres.typed import regexes
from policy.postgres.typed.types import OPAQUE, TEXT, UNKNOWN, numeric
from policy.postgres.typed.values import Builder, Call, Value, fill, listed

# More places than this would leave a DECIMAL too few digits before the point.
_MAX_FIXED_PLACES = 10


def _divide(call: Call) -> Value | None:
    """DuckDB's `//` truncates for two integers only, and fails on a zero, as PostgreSQL's `/` does."""
    return None if call.arguments[0].type.is_a("interval") else fill("$1 // $2", OPAQUE, *call.arguments)


def _round(call: Call) -> Value:
    places = call.arguments[1].text
    if places is None:
        return fill("postgres_round_to($1, $2)", OPAQUE, *call.arguments)
    if not places.isdecimal() or int(places) > _MAX_FIXED_PLACES:
        return fill("postgres_round_numeric($1, $2)", OPAQUE, *call.arguments)
    result = numeric(38, int(places))
    return fill(f"CAST(postgres_round_numeric($1, $2) AS {result.sql})", result, *call.arguments)


def _sum(call: Call) -> Value | None:
    return (
        None
        if call.arguments[0].type != OPAQUE
        else Value(call.aggregate("sum(postgres_summand($1))", call.arguments), OPAQUE)
    )


def _interpolate(call: Call) -> Value:
    """DuckDB would cut the median of 1.01 and 1.02 down to two places."""
    fraction = "1 - $1" if call.is_descending else "$1"
    return Value(call.aggregate(f"quantile_cont(CAST($2 AS DOUBLE), {fraction})", call.arguments), OPAQUE)


def _substring(call: Call) -> Value | None:
    start = call.arguments[1]
    if start.type in (UNKNOWN, TEXT) and start.text is not None:
        return regexes.BUILDERS["first_match"](call)
    return fill("postgres_substring_from($1, $2)", TEXT, *call.arguments)


def _series(call: Call) -> Value:
    if len(call.arguments) == 3 and call.arguments[2].type.is_a("interval", "unknown"):
        bounds = ["postgres_zoned(${})" if value.type != UNKNOWN else "${}" for value in call.arguments[:2]]
        return fill(f"generate_series({bounds[0].format(1)}, {bounds[1].format(2)}, $3)", OPAQUE, *call.arguments)
    return fill(f"generate_series({listed(len(call.arguments))})", OPAQUE, *call.arguments)


BUILDERS: Mapping[str, Builder] = {
    "divide_opaque": _divide,
    "round_opaque": _round,
    "sum_opaque": _sum,
    "interpolate_opaque": _interpolate,
    "substring_opaque": _substring,
    "opaque_series": _series,
}
