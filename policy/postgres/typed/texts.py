"""The functions of text that take values of any type, and LIKE."""

from collections.abc import Mapping

from policy.postgres.typed import arrays
from policy.postgres.typed.conversions import convert
from policy.postgres.typed.output import output
from policy.postgres.typed.types import BOOL, INT4, OPAQUE, SQL_NAMES, TEXT, UNKNOWN, Type
from policy.postgres.typed.values import Builder, Call, Value, fill, listed

_JOINED = {
    "bytea": "$1 || $2",
    "bit": "CAST(CAST($1 AS VARCHAR) || CAST($2 AS VARCHAR) AS BIT)",
    "json": "postgres_json_concat($1, $2)",
}


def _join(call: Call) -> Value | None:
    """Serves `||`, which joins arrays, or text with any other value."""
    types = [value.type for value in call.arguments]
    if any(kind.dimensions for kind in types):
        return arrays.BUILDERS["concatenate"](call)
    for name in ("bytea", "bit", "json"):
        if Type(name) in types and set(types) <= {Type(name), UNKNOWN}:
            return fill(_JOINED[name], Type(name), *(convert(value, Type(name)) for value in call.arguments))
    # Only a string beside it shows that an opaque value is no array.
    is_text = any(v.type.is_a("text", "bpchar") or (v.type == UNKNOWN and _is_plain(v)) for v in call.arguments)
    if OPAQUE in types and not is_text:
        return None
    return fill("$1 || $2", TEXT, *map(_as_text, call.arguments))


def _is_plain(value: Value) -> bool:
    return value.text is not None and not value.text.lstrip().startswith(("{", "\\x"))


def _as_text(value: Value) -> Value:
    return fill("postgres_scalar_text($1)", TEXT, value) if value.type == OPAQUE else convert(value, TEXT)


def _concat(call: Call) -> Value:
    """Serves `concat` and `concat_ws`."""
    return fill(f"{call.name}({listed(len(call.arguments))})", TEXT, *map(output, call.arguments))


def _format(call: Call) -> Value:
    text = f"postgres_format($1, CAST([{listed(len(call.arguments) - 1, 2)}] AS VARCHAR[]))"
    return fill(text, TEXT, *map(output, call.arguments))


def _substring(call: Call) -> Value:
    """DuckDB counts a start below 1 from the end. PostgreSQL counts on to the left of the first character."""
    string, start, *count = call.arguments
    first, length = (
        "CASE WHEN $2 < 1 THEN 1 ELSE $2 END",
        "CASE WHEN $2 < 1 THEN greatest(0, $3 + $2 - 1) + $3 * 0 ELSE $3 END",
    )
    if start.text is not None and int(start.text) > 0:
        first, length = "$2", "$3"
    if count and (count[0].text or "-").startswith("-"):
        length = f"CASE WHEN $3 < 0 THEN error('negative substring length not allowed') ELSE {length} END"
    if string.type.is_a("bytea"):
        digits = f"2 * CAST({first} AS BIGINT) - 1" + f", 2 * CAST({length} AS BIGINT)" * len(count)
        text = f"unhex(substring(hex($1), {digits}))"
    elif string.type.is_a("bit"):
        text = f"CAST(substring(CAST($1 AS VARCHAR), {first}{f', {length}' * len(count)}) AS BIT)"
    else:
        text = f"substring($1, {first}{f', {length}' * len(count)})"
    return fill(text, string.type, *call.arguments)


def _join_rows(call: Call) -> Value | None:
    """DuckDB's `string_agg` takes only a constant separator, and gives NULL for a NULL one."""
    if call.arguments[0].type.is_a("bytea"):
        digits = [fill("hex($1)", TEXT, value) for value in call.arguments]
        return fill("unhex($1)", Type("bytea"), *filter(None, [_join_rows(Call(call.name, digits, call.aggregate))]))
    if call.arguments[1].text is not None:
        return None
    pair = fill("CASE WHEN $1 IS NOT NULL THEN [coalesce($2, ''), $1] END", OPAQUE, *call.arguments)
    pairs = Value(call.aggregate("list($1)", [pair]), OPAQUE)
    return fill("list_aggregate(flatten($1)[2:], 'string_agg', '')", TEXT, pairs)


def _quote(call: Call) -> Value:
    return fill(f"{call.name}($1)", TEXT, convert(call.arguments[0], TEXT))


def _count_nulls(call: Call) -> Value:
    test = "IS NULL" if call.name == "num_nulls" else "IS NOT NULL"
    counts = (f"CAST(${at + 1} {test} AS INTEGER)" for at in range(len(call.arguments)))
    return fill(" + ".join(counts), INT4, *call.arguments)


def _like(call: Call) -> Value | None:
    """In PostgreSQL a backslash escapes unless the statement says otherwise."""
    string, pattern, *escape = call.arguments
    # Without ESCAPE, DuckDB can turn a constant pattern into a prefix search.
    if not escape and pattern.text is not None and "\\" not in pattern.text:
        return None
    return fill(f"$1 {call.name} $2 ESCAPE " + ("$3" if escape else "'\\'"), BOOL, string, pattern, *escape)


def _type_name(call: Call) -> Value | None:
    kind = call.arguments[0].type
    name = SQL_NAMES.get(kind.name, kind.name) + "[]" * bool(kind.dimensions)
    # The argument stays, since it may be an aggregate, or name a column that does not exist.
    return None if kind == OPAQUE else fill(f"CASE WHEN $1 IS NULL OR true THEN '{name}' END", TEXT, *call.arguments)


BUILDERS: Mapping[str, Builder] = {
    "join": _join,
    "concat": _concat,
    "format": _format,
    "quote": _quote,
    "substring": _substring,
    "join_rows": _join_rows,
    "count_nulls": _count_nulls,
    "like": _like,
    "type_name": _type_name,
}
