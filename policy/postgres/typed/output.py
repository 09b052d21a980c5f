"""Writes values as PostgreSQL does, as text and as JSON: `{1,2}` and `1 mon`, not `[1, 2]` and `1 month`."""

from collections.abc import Mapping
from dataclasses import replace

from policy.postgres.trees import refusal
from policy.postgres.typed.types import FLOATS, JSON, OPAQUE, TEXT, UNKNOWN, Type, numeric
from policy.postgres.typed.values import Value, constant, fill, listed, null, string, written_as

_PLAIN = "CAST($1 AS VARCHAR)"
_ERA = rf"regexp_replace({_PLAIN}, ' \(BC\)(.*)', '\1 BC')"
# PostgreSQL starts to write an exponent earlier than DuckDB does, with the fewest digits that read back alike.
_FLOAT = (
    "CASE WHEN abs($1) >= {limit} AND isfinite($1) THEN regexp_replace(list_filter(list_transform({places},"
    """ lambda "p$": printf('%.' || "p$" || 'e', CAST($1 AS DOUBLE))), lambda "t$": {reads_back})[1],"""
    r" '\.?0*e', 'e') WHEN isnan($1) THEN 'NaN'"
    rf" ELSE replace(regexp_replace({_PLAIN}, '\.0$', ''), 'inf', 'Infinity') END"
)
# Digits that lie halfway between two floats do not count as reading back.
_READS_BACK = " AND ".join(f'TRY_CAST(CAST("t$" AS DOUBLE) * (1 {sign} 1e-15) AS FLOAT) = $1' for sign in "+-")
_TEXTS: Mapping[str, str] = {
    "text": "$1",
    "bpchar": "$1",
    "bool": f"left({_PLAIN}, 1)",
    "float4": _FLOAT.format(limit="1e6", places="[5, 6, 7, 8]", reads_back=_READS_BACK),
    "float8": _FLOAT.format(limit="1e15", places="[14, 15, 16]", reads_back='TRY_CAST("t$" AS DOUBLE) = $1'),
    "bytea": r"'\x' || lower(hex($1))",
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _ERA),
    # PostgreSQL writes `mons`, a plural for -1, and a plus sign on a part that follows a negative one.
    "interval": rf"regexp_replace(regexp_replace(replace({_PLAIN}, 'month', 'mon'), '(-1 (?:year|mon|day))\b', '\1s',"
    r" 'g'), '(-\d+ [a-z]+ )(\d)', '\1+\2', 'g')",
}
_STYLES: Mapping[str, str] = {
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "DateStyle"),
    **dict.fromkeys(FLOATS, "extra_float_digits"),
    "interval": "IntervalStyle",
    "bytea": "bytea_output",
}
_ELEMENT = (
    r"""CASE WHEN $1 IS NULL THEN 'NULL' WHEN regexp_matches($1, '^$|^null$|[{},"\\\s\v]', 'i')"""
    r""" THEN '"' || regexp_replace($1, '["\\]', '\\\0', 'g') || '"' ELSE $1 END"""
)
_FIELD = (
    r"""CASE WHEN $1 IS NULL THEN '' WHEN regexp_matches($1, '^$|[(),"\\\s\v]')"""
    r""" THEN '"' || regexp_replace($1, '["\\]', '\0\0', 'g') || '"' ELSE $1 END"""
)


def output(value: Value) -> Value:
    """Returns the text that a client would get. A cast to text differs only for `bool` and `char(n)`."""
    kind = value.type
    if value.is_null:
        return null(TEXT)
    if kind == UNKNOWN:
        return fill(_PLAIN, TEXT, value) if value.text is None else string(value.text)
    if kind == OPAQUE:
        return fill("postgres_output($1)", TEXT, value)
    if kind.name == "record":
        fields = [fill(_FIELD, TEXT, output(field)) for field in _fields(value)]
        return _unless_missing(value, fill(f"'(' || concat_ws(',', {listed(len(fields))}) || ')'", TEXT, *fields))
    if kind.dimensions:
        item = output(element_of(value))
        texts = each(value, item if kind.dimensions > 1 else fill(_ELEMENT, TEXT, item))
        return fill("'{' || array_to_string($1, ',') || '}'", TEXT, texts)
    if kind.name == "numeric" and kind.whole_digits <= 1:  # With no digit before the point, DuckDB writes `.25`.
        value = fill(f"CAST($1 AS {numeric(1, kind.places).sql})", kind, value)
    elif kind.is_stand_in and kind.name != "numeric":
        value = fill(f"CAST($1 AS {kind.sql})", kind, value)
    text = _TEXTS.get(kind.name, _PLAIN)
    written = replace(value, type=TEXT) if text == "$1" else fill(text, TEXT, value)
    return written_as(written, _STYLES[kind.name]) if kind.name in _STYLES else written


def as_json(value: Value) -> Value:
    """Returns a value that DuckDB's JSON functions write as PostgreSQL's would write the given one."""
    kind = value.type
    if kind.name == "record":
        fields = [as_json(field) for field in _fields(value)]
        names = map(string, value.names or [f"f{at}" for at in range(1, len(fields) + 1)])
        pairs = [part for pair in zip(names, fields, strict=True) for part in pair]
        return _unless_missing(value, fill(f"json_object({listed(len(pairs))})", JSON, *pairs))
    if kind.dimensions:
        element = element_of(value)
        return value if (item := as_json(element)) is element else each(value, item)
    if kind.is_a("timestamp", "timestamptz"):
        with_minutes = r"regexp_replace($1, '(:\d\d(?:\.\d+)?[-+]\d\d)( BC)?$', '\1:00\2')"
        return fill(rf"regexp_replace({with_minutes}, '(\d) (\d)', '\1T\2')", TEXT, output(value))
    if kind.is_a(*FLOATS):
        text = "CASE WHEN $1 IN ('NaN', 'Infinity', '-Infinity') THEN to_json($1) ELSE CAST($1 AS JSON) END"
        return fill(text, JSON, output(value))
    if kind.is_a("numeric"):
        return fill("CAST($1 AS JSON)", JSON, output(value))
    return output(value) if kind.is_a("unknown", "date", "interval", "bytea", "bit") else value


def normalized(document: Value) -> Value:
    """Returns a text that is the same for equal documents. To DuckDB, `1.0` is not `1`."""
    return fill(
        r"""regexp_replace(json_normalize($1), '("(?:[^"\\]|\\.)*")|\.0([],}]|$)', '\1\2', 'g')""", TEXT, document
    )


def element_of(array: Value) -> Value:
    """Returns the parameter of the lambda that `each` makes. Each dimension has its own."""
    return constant(f'"item{array.type.dimensions}$"', array.type.with_dimensions(array.type.dimensions - 1))


def each(array: Value, item: Value) -> Value:
    """Returns the array of what `item`, an expression of `element_of(array)` alone, gives for each element."""
    result: Type = item.type.with_dimensions(item.type.dimensions + 1)
    # `fill` would take the item out of the lambda, as it does with whatever might hold a subquery.
    body = replace(item, text="")
    return fill(f'list_transform($1, lambda "item{array.type.dimensions}$": $2)', result, array, body)


def _unless_missing(row: Value, written: Value) -> Value:
    return fill("CASE WHEN $1 IS NOT NULL THEN $2 END", written.type, row, written) if row.names else written


def _fields(row: Value) -> tuple[Value, ...]:
    if row.items is None:
        raise refusal("writing out a row that comes from a subquery", "Write ROW(…) with its columns here.")
    return row.items
