"""Converts a value to another type as PostgreSQL does, in a cast or because its place wants that type."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from policy.postgres.typed import literals
from policy.postgres.typed.output import each, element_of, output
from policy.postgres.typed.types import (
    FLOATS,
    INTEGER_DIGITS,
    OPAQUE,
    RECORD,
    ROUNDED,
    SQL_NAMES,
    TEXT,
    UNKNOWN,
    Type,
    common_type,
    numeric,
    of_stored,
)
from policy.postgres.typed.values import Value, constant, fill, null

# A double holds this many decimal digits exactly.
_DOUBLE_DIGITS = 15
_DAY = r"\d{4,6}[-/]\d\d?[-/]\d\d?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r" ?(Z|UTC|[-+]\d\d(:?\d\d(:\d\d)?)?)"
_UNITS = r"-?\d+(\.\d{1,6} ?sec(ond)?| ?(year|mon|month|week|day|hour|min|minute|sec|second))s? ?"
_MOMENT = rf"{_DAY}([ T]{_CLOCK}({_OFFSET}| [A-Z][a-z]+/[A-Za-z_/]+)?)?|-?infinity|epoch"
# DuckDB also reads other forms, and gives some of them another value: `1.5` as an integer, or `10:00 BST`.
_READ_ALIKE: Mapping[str, str] = {
    **dict.fromkeys(INTEGER_DIGITS, r"[-+]?\d+"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _MOMENT),
    **dict.fromkeys(("numeric", *FLOATS), "[^_]*"),
    "time": _CLOCK,
    "timetz": _CLOCK + _OFFSET,
    "interval": rf"({_UNITS})+|({_UNITS})*-?\d+:\d\d(:\d\d(\.\d{{1,6}})?)?",
}
_PLAIN = "CAST($1 AS TYPE)"
_TEMPLATES: Mapping[tuple[str, str], str] = {
    ("bpchar", "text"): "rtrim($1, ' ')",
    ("text", "bpchar"): "$1",
    ("bool", "text"): _PLAIN,
    ("float4", "numeric"): "CAST(printf('%.6g', CAST($1 AS DOUBLE)) AS TYPE)",
    ("float8", "numeric"): "CAST(printf('%.15g', $1) AS TYPE)",
    ("timestamptz", "time"): "CAST(CAST($1 AS TIMESTAMP) AS TIME)",
    ("time", "interval"): "to_microseconds(CAST(epoch_us($1) AS BIGINT))",
    ("interval", "time"): "TIME '00:00' + $1",
    (
        "text",
        "bool",
    ): r"CAST(regexp_replace(regexp_replace(trim($1), '(?i)^(on|ye|tru?)$', 't'), '(?i)^(off?|fa(ls?)?)$', 'f') AS TYPE)",  # noqa: E501
    ("text", "bytea"): r"CASE WHEN starts_with($1, '\x') THEN unhex($1[3:]) WHEN contains($1, '\')"
    r" THEN error('text with a backslash needs decode() to become a bytea') ELSE encode($1) END",
    ("text", "bit"): r"CAST(CASE WHEN regexp_matches($1, '^[xX]') THEN left(CAST(CAST(unhex($1[2:] || repeat('0',"
    r" 1 - length($1) % 2)) AS BIT) AS VARCHAR), 4 * length($1) - 4) ELSE regexp_replace($1, '^[bB]', '') END AS BIT)",
    **{("json", name): "CAST(CAST($1 AS VARCHAR) AS TYPE)" for name in ("bool", "numeric", *FLOATS)},
    **{("json", name): "CAST(CAST(CAST($1 AS VARCHAR) AS DECIMAL(38, 16)) AS TYPE)" for name in INTEGER_DIGITS},
}
_LENGTHS: Mapping[str, str] = {
    "text": "left($1, {})",
    "bpchar": "rpad($1, {}, ' ')",
    "bit": "CAST(rpad(CAST($1 AS VARCHAR), {}, '0') AS BIT)",
}
# A half goes away from zero, which for a timestamp is the start of 2000.
_IS_NEGATIVE: Mapping[str, str] = {
    "interval": "date_part('microseconds', $1) < 0",
    "timestamp": "$1 < TIMESTAMP '2000-01-01'",
    "timestamptz": "$1 < TIMESTAMPTZ '2000-01-01 00:00+00'",
}


def convert(value: Value, target: Type) -> Value:
    """A `numeric` target without digits keeps the value's own. Other limits in brackets are left to `cast`."""
    converted = _converted(value, target)
    return value if converted is value else replace(converted, slot=value.slot)


def unify(values: Sequence[Value]) -> tuple[list[Value], Type]:
    """Converts the branches of a CASE, or the like, to the one type that PostgreSQL gives them."""
    if any(value.parameter and value.type == UNKNOWN for value in values):
        wanted = common_type([value.type for value in values])
        values = [convert(value, Type("numeric")) if wanted.is_a("numeric") else value for value in values]
    wanted = common_type([value.type for value in values])
    if wanted.name == "numeric":  # A literal brings its own places.
        values = [convert(v, Type("numeric", wanted.dimensions)) if v.text and v.type == UNKNOWN else v for v in values]
        wanted = common_type([value.type for value in values])
    converted = [convert(value, wanted) for value in values]
    return converted, wanted.with_dimensions(max(v.type.dimensions for v in converted)) if wanted.dimensions else wanted


def cast(value: Value, target: Type) -> Value:
    if target.name == "numeric" or target.digits is None:
        return convert(value, target)
    if target.name == "bit" and value.type.is_a("int4", "int8"):
        digits = f"repeat(CASE WHEN $1 < 0 THEN '1' ELSE '0' END, {target.digits}) || CAST(CAST($1 AS BIT) AS VARCHAR)"
        return fill(f"CAST(right({digits}, {target.digits}) AS BIT)", Type("bit"), value)
    value = convert(value, replace(target, digits=None))
    return _limited(value, target.digits)


def _limited(value: Value, limit: int) -> Value:
    """Cuts or pads to a length, or rounds to a number of places after the second."""
    kind = value.type
    if kind.dimensions:
        return each(value, _limited(element_of(value), limit))
    if kind.name in _LENGTHS:
        return fill(_LENGTHS[kind.name].format(limit), kind, value)
    if limit >= 6 or kind.name not in literals.TIMES:
        return value
    unit, bias = 10 ** (6 - limit), f"CAST({_IS_NEGATIVE.get(kind.name, 'false')} AS INTEGER)"
    step = f"{unit // 2} - {bias} - (date_part('microseconds', $1) + {60_000_000 + unit // 2} - {bias}) % {unit}"
    rounded = f"$1 + to_microseconds(coalesce({step}, 0))"
    if kind.name == "time":
        rounded = f"CASE WHEN epoch_us($1) + {step} = 86400000000 THEN TIME '24:00' ELSE {rounded} END"
    return fill(rounded, kind, value)


def _converted(value: Value, target: Type) -> Value:
    source = value.type
    if source == OPAQUE or target in (OPAQUE, UNKNOWN, RECORD):
        return value
    if source == UNKNOWN:
        return _read(value, target)
    if source.is_a("text") and value.text is not None and not target.is_a("text"):
        return _read(value, target)
    if target.is_a("text", "bpchar") and not source.is_a("text", "bpchar", "bool"):
        return replace(output(value), type=Type(target.name))
    if source.is_a("text") and target.dimensions:
        return fill(f"CAST(postgres_read_array($1) AS {target.sql})", target, value)
    if source.name == "record" or bool(source.dimensions) != bool(target.dimensions):
        return fill(f"CAST($1 AS {target.sql})", target, value)
    if source.dimensions:
        element = element_of(value)
        item = _converted(element, target.with_dimensions(source.dimensions - 1))
        items = value.items and tuple(convert(each, target.element) for each in value.items)
        return value if item is element else replace(each(value, item), items=items)
    if target.name == "numeric":
        return _to_numeric(value, target)
    if source.name == target.name and not source.is_stand_in:
        return value
    if value.text is not None and target.name in FLOATS:
        return replace(literals.read(value.text, target), is_whole=source.name in INTEGER_DIGITS)
    text = _template(source, Type(target.name)).replace("TYPE", target.sql)
    converted = replace(fill(text, Type(target.name), value), is_whole=source.name in INTEGER_DIGITS)
    return replace(converted, text=value.text) if {source.name, target.name} <= INTEGER_DIGITS.keys() else converted


def _read(value: Value, target: Type) -> Value:
    if value.is_null:
        return null(numeric(1, 0).with_dimensions(target.dimensions) if _is_unlimited(target) else target)
    if value.text is not None:
        if target == TEXT and isinstance(value.node, exp.Literal | exp.Paren):
            return replace(value, type=TEXT)
        if target.dimensions and value.text.lstrip().startswith("["):  # This is DuckDB's way to write a list.
            return fill(f"CAST($1 AS {target.sql})", target, value)
        read = literals.read(value.text, target)
        return _converted(read, target) if target.name == "numeric" else read
    if target.name == "numeric" and value.parameter:
        digits = value.parameter.surroundings.parameter_digits((value.parameter.number, bool(target.dimensions)))
        own = of_stored(digits) if digits else ROUNDED.with_dimensions(target.dimensions)
        return _converted(fill(f"CAST($1 AS {own.sql})", own, value), target)
    return replace(fill(f"CAST($1 AS {target.sql})", target, value), parameter=value.parameter)


def _is_unlimited(target: Type) -> bool:
    return target.name == "numeric" and target.digits is None


def _to_numeric(value: Value, target: Type) -> Value:
    source = value.type
    is_exact = source.name in ("numeric", *INTEGER_DIGITS)
    if _is_unlimited(target):
        target = numeric(source.whole_digits, source.places, source.is_rounded) if is_exact else ROUNDED
        if value.text is not None and source.name in INTEGER_DIGITS:
            target = numeric(len(value.text.lstrip("-")), 0)
    if (
        source.name == "numeric"
        and not source.is_stand_in
        and (source.digits, source.places) == (target.digits, target.places)
    ):
        return value if source == target else replace(value, type=target)
    if value.text is not None and source.name in FLOATS:  # It is a literal with too many digits for a DECIMAL.
        return constant(f"CAST('{value.text}' AS {target.sql})", target)
    converted = fill(_template(source, target).replace("TYPE", target.sql), target, value)
    return replace(converted, text=value.text) if source.places == target.places and is_exact else converted


def _template(source: Type, target: Type) -> str:
    if source.name == "numeric" and target.name == "float4":
        return "CAST(CAST($1 AS VARCHAR) AS FLOAT)"
    if source.name == "numeric" and target.name == "float8" and (source.digits or 0) > _DOUBLE_DIGITS:
        # With more digits, DuckDB's own conversion can miss the nearest double.
        exact = f"abs($1) < 1e{_DOUBLE_DIGITS - source.places}"
        return f"CASE WHEN {exact} THEN {_PLAIN} ELSE CAST(CAST($1 AS VARCHAR) AS DOUBLE) END"
    if source.name == "bpchar" and target.name != "text":
        source = TEXT
    if source.name == "text" and target.name in _READ_ALIKE:
        # A timestamp without a zone ignores an offset, where DuckDB would convert to UTC.
        text = rf"regexp_replace($1, '(:\d\d(?:\.\d+)?)(?:{_OFFSET}| \w+/.*)\s*$', '\1')"
        text = text if target.name in ("date", "timestamp") else "$1"
        problem = f"""'invalid input syntax for type {SQL_NAMES.get(target.name, target.name)}: "' || $1 || '"'"""
        test = rf"regexp_matches($1, '^\s*({_READ_ALIKE[target.name]})\s*$')"
        return f"CAST(CASE WHEN NOT {test} THEN error({problem}) ELSE {text} END AS TYPE)"
    return _TEMPLATES.get((source.name, target.name), _PLAIN)
