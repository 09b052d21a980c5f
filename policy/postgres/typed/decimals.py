"""Arithmetic on `numeric`. DuckDB would multiply in 18 digits, divide in floats, and round only to a constant place."""

from collections.abc import Mapping
from dataclasses import replace

from policy.postgres.trees import refusal
from policy.postgres.typed.conversions import convert, unify
from policy.postgres.typed.literals import number
from policy.postgres.typed.types import FLOAT8, INT4, MAX_DIGITS, ROUNDED, ROUNDED_PLACES, Type, numeric
from policy.postgres.typed.values import Builder, Call, Value, fill

# DuckDB holds a DECIMAL of up to this many digits in 64 bits, and does not widen it to hold a product.
_NARROW_DIGITS = 18
# PostgreSQL gives a quotient below 1 this many places. It gets them here if its operands' types leave the room.
_MOST_PLACES = 20


def _add(call: Call) -> Value:
    left, right = (value.type for value in call.arguments)
    places, is_rounded = max(left.places, right.places), left.is_rounded or right.is_rounded
    result = numeric(max(left.whole_digits, right.whole_digits) + 1, places, is_rounded)
    # Without the cast, DuckDB keeps a sum of two 18 digits in 18 digits.
    first = f"CAST($1 AS {result.sql})" if (result.digits or 0) > _NARROW_DIGITS else "$1"
    return fill(f"{first} {call.name} $2", result, *call.arguments)


def _multiply(call: Call) -> Value:
    left, right = (value.type for value in call.arguments)
    whole_digits, places = left.whole_digits + right.whole_digits, left.places + right.places
    is_rounded = left.is_rounded or right.is_rounded
    if whole_digits + places > MAX_DIGITS and places > (_MOST_PLACES + 2 if is_rounded else MAX_DIGITS - 1):
        # The wholes and the fractions are multiplied apart, since the exact product would not fit in 128 bits.
        whole = "CAST(trunc(${}) AS DECIMAL(38, 0))".format
        fraction = "CAST(${0} - trunc(${0}) AS DECIMAL(19, 18))".format
        parts = (f"{whole(n)} * {other}" for n, other in ((1, whole(2)), (1, fraction(2)), (2, fraction(1))))
        terms = (f"CAST({part} AS DECIMAL(38, 16))" for part in (*parts, f"{fraction(1)} * {fraction(2)}"))
        return fill(" + ".join(terms), ROUNDED, *call.arguments)
    first = f"CAST($1 AS DECIMAL(38, {left.places}))" if whole_digits + places > _NARROW_DIGITS else "$1"
    return fill(f"{first} * $2", numeric(whole_digits, places, is_rounded), *call.arguments)


def _quotient(dividend: Value, divisor: Value, whole_digits: int) -> Value:
    top, bottom = dividend.type, divisor.type
    places = max(ROUNDED_PLACES, min(_MOST_PLACES, MAX_DIGITS - whole_digits), 0 if top.is_rounded else top.places)
    result = numeric(whole_digits, min(places, MAX_DIGITS - 1), is_rounded=True)
    # `decimal_division` takes a dividend with at most this many digits before the point.
    room = MAX_DIGITS - result.places - bottom.places
    narrow = numeric(max(1, min(room, top.whole_digits)), top.places)
    short = (
        f"CAST(decimal_division(CAST($1 AS {narrow.sql}), CAST($2 AS {bottom.sql}), {result.places}) AS {result.sql})"
    )
    if room >= min(top.whole_digits, result.whole_digits):
        return fill(short, result, dividend, divisor)
    long = _long_division(max(top.places, bottom.places), result)
    either = f"CASE WHEN abs($1) < {10**room // 2} THEN {short} ELSE {long} END" if room > 0 else long
    return fill(either, result, dividend, divisor)


def _long_division(places: int, result: Type) -> str:
    """Divides the operands' digits as integers. For the fraction, the divisor is cut to its first 18 digits."""
    digits = f"CAST(replace(CAST(CAST(${{}} AS DECIMAL(38, {places})) AS VARCHAR), '.', '') AS HUGEINT)".format
    cut = """CAST('1' || repeat('0', length(CAST(abs("d$") AS VARCHAR)) - 18) AS HUGEINT)"""
    fraction = f'CAST("n$" % "d$" // {cut} * {10**20} // ("d$" // {cut}) AS DECIMAL(21, 0)) * 0.{"0" * 19}1'
    quotient = f'CAST("n$" // "d$" AS {result.sql}) + CAST({fraction} AS {result.sql})'
    return f'invoke(lambda "n$", "d$": {quotient}, {digits(1)}, {digits(2)})'


def _divide(call: Call) -> Value:
    dividend, divisor = call.arguments
    is_large = divisor.text is not None and abs(float(divisor.text)) >= 1
    return _quotient(dividend, divisor, dividend.type.whole_digits + (0 if is_large else divisor.type.places))


def _remainder(call: Call) -> Value:
    values, kind = unify(call.arguments)  # With other places on each side, DuckDB would go through floats.
    return fill("$1 % $2", kind, *(fill(f"CAST($1 AS {kind.sql})", kind, value) for value in values))


def _whole_quotient(call: Call) -> Value:
    values, kind = unify(call.arguments)
    digits = "CAST(replace(CAST(${} AS VARCHAR), '.', '') AS HUGEINT)".format
    result = numeric(kind.digits or MAX_DIGITS, 0)
    return fill(f"CAST({digits(1)} // {digits(2)} AS {result.sql})", result, *values)


def _sum(call: Call) -> Value:
    kind = call.arguments[0].type
    result = numeric(MAX_DIGITS, kind.places, kind.is_rounded)
    total = Value(call.aggregate("sum($1)", call.arguments), result)
    return total if kind.name == "numeric" else fill(f"CAST($1 AS {result.sql})", result, total)


def _average(call: Call) -> Value:
    # The sum needs more digits than the values do, and it is the dividend.
    whole_digits = min(call.arguments[0].type.whole_digits + 8, MAX_DIGITS - ROUNDED_PLACES)
    count = Value(call.aggregate("count($1)", call.arguments), numeric(19, 0))
    return _quotient(_sum(call), fill("nullif($1, 0)", count.type, count), max(whole_digits, MAX_DIGITS - _MOST_PLACES))


def _round(call: Call) -> Value:
    """Serves `round`, `trunc`, `floor` and `ceil`."""
    value, *rest = call.arguments
    kind = value.type
    if rest and rest[0].text is None:
        return _round_to_column(call.name, value, rest[0])
    places = max(-MAX_DIGITS, int(rest[0].text or 0)) if rest else 0
    if places >= MAX_DIGITS:
        raise refusal(f"a numeric with {places} places")
    result = numeric(kind.whole_digits + 1, max(places, 0))
    if places >= kind.places:
        return convert(value, result)
    rounded = f"{call.name}(CAST($1 AS {numeric(kind.whole_digits + 1, kind.places).sql}){f', {places}' * bool(rest)})"
    return fill(f"CAST({rounded} AS {result.sql})", result, value)


def _round_to_column(name: str, value: Value, places: Value) -> Value:
    result = numeric(value.type.whole_digits + 2, value.type.places, is_rounded=True)
    unit = f"CAST('1e' || least(-least($2, {result.places}), {result.whole_digits - 1}) AS {result.sql})"
    rest = f"CAST($1 AS {result.sql}) % {unit}"
    carry = f" + CASE WHEN abs({rest}) >= {unit} - abs({rest}) THEN sign($1) * {unit} ELSE 0 END" * (name == "round")
    return fill(f"CAST(CASE WHEN $2 IS NOT NULL THEN $1 - {rest}{carry} END AS {result.sql})", result, value, places)


def _through_floats(call: Call) -> Value:
    """Serves roots, logarithms, powers and deviations, which DuckDB has only for floats."""
    values = [convert(value, FLOAT8) for value in call.arguments]
    if call.name.startswith("stddev"):
        result = Value(call.aggregate(f"{call.name}($1)", values), FLOAT8)
    elif call.name == "log" and len(values) == 2:
        result = fill("log2($2) // log2($1)", FLOAT8, *values)
    else:
        result = fill("pow($1, $2)" if len(values) == 2 else f"{call.name}($1)", FLOAT8, *values)
    return convert(result, ROUNDED)


def _width_bucket(call: Call) -> Value:
    operand, low, high, count = call.arguments
    if operand.type == FLOAT8:
        share, text = fill("$4 * (($1 - $2) // ($3 - $2))", FLOAT8, *call.arguments), "CAST(floor($5) AS INTEGER)"
    else:
        above, width = (_add(replace(call, name="-", arguments=[bound, low])) for bound in (operand, high))
        scaled = _multiply(replace(call, arguments=[above, convert(count, Type("numeric"))]))
        share, text = _whole_quotient(replace(call, arguments=[scaled, width])), "CAST($5 AS INTEGER)"
    outside = (
        "WHEN $2 < $3 AND $1 < $2 OR $2 > $3 AND $1 > $2 THEN $4 * 0 WHEN $1 = $3 OR ($1 > $3) = ($2 < $3) THEN $4 + 1"
    )
    problem = "WHEN $4 <= 0 THEN error('count must be greater than zero')"
    return fill(f"CASE {problem} {outside} ELSE {text} + 1 END", INT4, operand, low, high, count, share)


def _widen(call: Call) -> Value:
    """DuckDB would fit a literal to the narrower type on its left, and overflow there."""
    values, kind = unify(call.arguments)
    return fill(f"$1 {call.name.replace('/', '//')} $2", kind, *values)


def _sign(call: Call) -> Value:
    return fill("CAST(sign($1) AS DECIMAL(1, 0))", numeric(1, 0), *call.arguments)


def _series(call: Call) -> Value:
    (start, stop, *step), kind = unify(call.arguments)
    step = step or [convert(number("1"), kind)]
    count = _whole_quotient(replace(call, arguments=[_add(replace(call, name="-", arguments=[stop, start])), step[0]]))
    # The stop's places do not show in the values.
    shown = numeric(kind.whole_digits, max(call.arguments[at].type.places for at in range(0, len(call.arguments), 2)))
    item = f'CAST($1 + CAST("n$" AS DECIMAL(19, 0)) * $3 AS {shown.sql})'
    last = "CASE WHEN sign($2 - $1) = -sign($3) THEN -1 ELSE CAST($4 AS BIGINT) END"
    text = f'list_transform(generate_series(0, {last}), lambda "n$": {item})'
    return fill(text, shown.with_dimensions(1), start, stop, step[0], count)


BUILDERS: Mapping[str, Builder] = {
    "add": _add,
    "multiply": _multiply,
    "divide": _divide,
    "remainder": _remainder,
    "whole_quotient": _whole_quotient,
    "sum": _sum,
    "average": _average,
    "round": _round,
    "through_floats": _through_floats,
    "sign": _sign,
    "widen": _widen,
    "width_bucket": _width_bucket,
    "series": _series,
}
