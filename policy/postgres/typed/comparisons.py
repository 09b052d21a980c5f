"""Comparisons: which type each side takes, and PostgreSQL's logic of NULL for rows and arrays."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from catalog.errors import SqlState, StatementError
from policy.postgres.trees import refusal
from policy.postgres.typed.arrays import flat
from policy.postgres.typed.conversions import convert, unify
from policy.postgres.typed.output import normalized
from policy.postgres.typed.types import (
    BOOL,
    FLOAT8,
    FLOATS,
    INTEGER_DIGITS,
    MAX_DIGITS,
    OPAQUE,
    TEXT,
    UNKNOWN,
    Type,
    common_type,
)
from policy.postgres.typed.values import Value, constant, fill

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")

Test = Callable[[Value, Value], Value]

# DuckDB reads such a literal as PostgreSQL does. Left as it is, it can narrow the rows that a slice is made of.
_PLAIN_MOMENT = re.compile(r"[12]\d{3}-\d\d-\d\d( \d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")


def comparable(values: Sequence[Value]) -> list[Value]:
    """Converts only what DuckDB would compare otherwise, so that a filter on a column stays one that skips rows."""
    types = [value.type for value in values]
    common = common_type(types)
    if common.name in ("opaque", "record"):
        return list(values)
    if common.is_a(*FLOATS) and any(kind.name not in ("float4", "unknown") for kind in types):
        common = FLOAT8
    if any(kind.is_a("bpchar") for kind in types):
        return [convert(convert(value, common), TEXT) for value in values]
    if common.is_a("json"):
        return [replace(normalized(convert(v, common)), slot=v.slot) for v in values]
    if common.is_a("numeric"):
        values = [convert(v, Type("numeric")) if v.type == UNKNOWN and v.text else v for v in values]
        known = [value.type for value in values if value.type != UNKNOWN]
        is_wide = max(kind.whole_digits for kind in known) + max(kind.places for kind in known) > MAX_DIGITS
        return unify(values)[0] if is_wide else values
    # DuckDB would round a plain literal to a column's whole seconds.
    keeps_literals = not any(kind.is_stand_in for kind in types)
    return [_as_operand(value, common, keeps_literals) for value in values]


def _as_operand(value: Value, common: Type, keeps_literals: bool) -> Value:
    if value.type != UNKNOWN:
        return convert(value, common) if common.is_a(*FLOATS, "interval") or common.dimensions else value
    if value.text is None:
        return value
    converted = convert(value, common)
    is_plain = common.is_a("timestamp", "timestamptz") or (common.is_a("date") and " " not in value.text)
    return value if keeps_literals and is_plain and _PLAIN_MOMENT.fullmatch(value.text) else converted


def is_row(value: Value) -> bool:
    return value.type.name == "record" and value.items is not None


def compare(operator: str, left: Value, right: Value) -> Value:
    if not (is_row(left) and is_row(right)) or left.names or right.names:  # In a table's whole rows, NULLs are equal.
        return _compare_values(operator, left, right)
    if len(left.items or ()) != len(right.items or ()):
        raise StatementError(SqlState.SYNTAX_ERROR, "unequal number of entries in row expressions")
    pairs = list(zip(left.items or (), right.items or (), strict=True))
    if operator not in ("<", "<=", ">", ">="):
        needs_all = operator in ("=", "IS NOT DISTINCT FROM")
        return joined([_compare_values(operator, *pair) for pair in pairs], needs_all)
    result = _compare_values(operator, *pairs.pop())
    for pair in reversed(pairs):
        tests = (_compare_values("=", *pair), result, _compare_values(operator[0], *pair))
        result = fill("CASE WHEN $1 THEN $2 ELSE $3 END", BOOL, *tests)
    return result


def _compare_values(operator: str, left: Value, right: Value) -> Value:
    return fill(f"$1 {operator} $2", BOOL, *comparable([left, right]))


def joined(tests: Sequence[Value], needs_all: bool) -> Value:
    text = (" AND " if needs_all else " OR ").join(f"${at + 1}" for at in range(len(tests)))
    return fill(text, BOOL, *tests) if tests else constant(str(needs_all).lower(), BOOL)


def test_row(row: Value, operator: str) -> Value:
    """A row IS NULL if all its fields are, and IS NOT NULL if none is."""
    return joined([fill(f"$1 {operator}", BOOL, field) for field in row.items or ()], needs_all=True)


def null_if(value: Value, other: Value) -> Value:
    """The result has the type in which the two are compared, unless PostgreSQL compares them as they are."""
    common = common_type([value.type, other.type])
    is_exact = value.type.name in INTEGER_DIGITS
    if value.type == UNKNOWN or (is_exact and common.is_a("numeric")) or (common.is_a("text") and value.type != TEXT):
        value = convert(value, replace(common, digits=None))
    elif common.is_a(*FLOATS) and not value.type.is_a(*FLOATS):
        value = convert(value, FLOAT8)
    left, right = comparable([value, other])
    if left.node is value.node:
        return fill("nullif($1, $2)", value.type, left, right)
    other = convert(other, common) if other.type == UNKNOWN else other
    test = replace(compare("=", constant('"left$"', value.type), constant('"right$"', other.type)), text="")
    text = 'invoke(lambda "left$", "right$": CASE WHEN $3 THEN NULL ELSE "left$" END, $1, $2)'
    return fill(text, value.type, value, other, test)


def between(value: Value, low: Value, high: Value, is_symmetric: bool) -> Value:
    orders = [(low, high), (high, low)][: 1 + is_symmetric]
    return joined([joined([compare(">=", value, a), compare("<=", value, b)], True) for a, b in orders], False)


def quantified(test: Test, operator: str, left: Value, array: Value, needs_all: bool) -> Value | None:
    """Returns `left operator ANY (array)`, or ALL. None leaves it to the rule that serves both dialects."""
    is_membership = operator == ("<>" if needs_all else "=")
    if array.parameter and is_membership and not left.type.is_a("numeric", *FLOATS):
        return None
    if array.type == UNKNOWN:
        kind = left.type.element if operator in COMPARISONS and left.type not in (UNKNOWN, OPAQUE) else TEXT
        if left.type == OPAQUE and operator in COMPARISONS:
            return None
        array = convert(array, replace(kind, digits=None, is_stand_in=False).with_dimensions(1))
    if is_membership and array.items and not is_row(left):
        operands = comparable([left, *array.items])
        items = ", ".join(f"${at + 2}" for at in range(len(array.items)))
        return fill(f"$1 {'NOT ' * needs_all}IN ({items})", BOOL, *operands)
    if not array.type.dimensions and operator in COMPARISONS:
        return None
    array = flat(array)
    if isinstance(left.node, exp.Tuple):
        raise refusal("comparing a row with the elements of an array")
    if left.type == UNKNOWN:
        left = convert(left, array.type.element if array.type != OPAQUE else TEXT)
    element = constant('"element$"', array.type.element if array.type != OPAQUE else TEXT)
    body = replace(test(constant('"left$"', left.type), element), text="")
    results = 'invoke(lambda "left$": list_transform($2, lambda "element$": $3), $1)'
    decided, otherwise = ("false", "true") if needs_all else ("true", "false")
    outcome = (
        f"CASE WHEN list_contains($1, {decided}) THEN {decided} WHEN len($1) = list_count($1) THEN {otherwise} END"
    )
    return fill(outcome, BOOL, fill(results, OPAQUE, left, array, body))
