"""Arrays. DuckDB's lists count negative subscripts from the end, and a list of lists is not one array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from policy.postgres.trees import refusal
from policy.postgres.typed.conversions import convert, unify
from policy.postgres.typed.output import each, element_of, output
from policy.postgres.typed.types import BOOL, INT4, OPAQUE, TEXT, UNKNOWN, Type, common_type
from policy.postgres.typed.values import Builder, Call, Value, fill, listed, null

Subscript = Value | tuple[Value | None, Value | None]
"""An index, or the bounds of a slice."""


def construct(items: Sequence[Value], wanted: Type | None) -> Value | None:
    """Returns `ARRAY[…]`. `wanted` is the type of a cast around it, which its elements take."""
    if wanted and wanted.dimensions:
        items = [convert(item, wanted.with_dimensions(item.type.dimensions)) for item in items]
    values, kind = unify(items) if items or not wanted else ([], replace(wanted, dimensions=0))
    if kind.name in ("opaque", "record") or not (items or wanted):
        return None
    result = kind.with_dimensions(kind.dimensions + 1)
    text = f"[{listed(len(values))}]" if values else f"CAST([] AS {result.sql})"
    return replace(fill(text, result, *values), items=None if kind.dimensions else tuple(values))


def subscript(array: Value, subscripts: Sequence[Subscript]) -> Value:
    kind = array.type
    if not any(isinstance(each, tuple) for each in subscripts):
        if len(subscripts) != kind.dimensions:
            return null(kind.element)
        for index in subscripts:
            assert isinstance(index, Value)
            index = convert(index, INT4)
            text = "$1[$2]" if index.text and int(index.text) > 0 else "$1[CASE WHEN $2 > 0 THEN $2 END]"
            array = fill(text, array.type.with_dimensions(array.type.dimensions - 1), array, index)
        return array
    if len(subscripts) > 1 or not isinstance(bounds := subscripts[0], tuple):
        raise refusal("a slice in several dimensions")
    given = [convert(bound, INT4) for bound in bounds if bound]
    low = "(CASE WHEN $2 < 1 THEN 1 ELSE $2 END)" if bounds[0] else "1"
    high = f"(CASE WHEN ${len(given) + 1} < 0 THEN 0 ELSE ${len(given) + 1} END)" if bounds[1] else "-1"
    return fill(f"list_slice($1, {low}, {high})", kind, array, *given)


def flat(array: Value) -> Value:
    while array.type.dimensions > 1:
        array = fill("flatten($1)", array.type.with_dimensions(array.type.dimensions - 1), array)
    return array


def _elements(call: Call) -> Value:
    return flat(call.arguments[0])


def _cardinality(call: Call) -> Value:
    return fill("CAST(len($1) AS INTEGER)", INT4, flat(call.arguments[0]))


def _lengths(array: Value) -> list[str]:
    return [f"CAST(nullif(len($1{'[1]' * depth}), 0) AS INTEGER)" for depth in range(array.type.dimensions or 1)]


def _length(call: Call) -> Value:
    """Serves `array_length`, `array_upper` and `array_lower`."""
    lengths = _lengths(call.arguments[0])
    cases = " ".join(f"WHEN {at} THEN {length}" for at, length in enumerate(lengths, 1))
    text = f"CASE $2 {cases} END"
    return fill(f"({text}) * 0 + 1" if call.name == "array_lower" else text, INT4, *call.arguments)


def _dimensions(call: Call) -> Value:
    lengths = _lengths(call.arguments[0])
    if call.name == "array_ndims":
        return fill(f"{lengths[0]} * 0 + {len(lengths)}", INT4, *call.arguments)
    return fill(" || ".join(f"'[1:' || {length} || ']'" for length in lengths), TEXT, *call.arguments)


def _concatenate(call: Call) -> Value | None:
    """Serves `||` with an array on either side, and the functions that mean the same. A NULL array counts as empty."""
    left, right = call.arguments
    kind = common_type([value.type.element for value in call.arguments])
    if kind == OPAQUE:
        return None
    depth = max(1, left.type.dimensions, right.type.dimensions)
    is_item = {"array_append": (False, True), "array_prepend": (True, False)}.get(call.name, (False, False))
    sides = []
    for value, is_element in zip(call.arguments, is_item, strict=True):
        own = value.type.dimensions if value.type != UNKNOWN else 0 if is_element else depth
        sides.append(convert(value, replace(kind, digits=None).with_dimensions(own)))
    if depth > 1:
        raise refusal("joining arrays of several dimensions")
    kind = common_type([value.type.element for value in sides])
    sides = [convert(value, kind.with_dimensions(value.type.dimensions)) for value in sides]
    texts = [f"${at}" if value.type.dimensions else f"[${at}]" for at, value in enumerate(sides, 1)]
    text = f"list_concat({', '.join(texts)})"
    if all(value.type.dimensions for value in sides):
        text = f"CASE WHEN coalesce($1, $2) IS NOT NULL THEN {text} END"
    return fill(text, kind.with_dimensions(1), *sides)


def _contain(call: Call) -> Value:
    """Serves `@>`, `<@` and `&&`. A NULL element is in no array."""
    whole, part = map(flat, call.arguments[:: -1 if call.name == "<@" else 1])
    text = "list_has_any($1, $2)" if call.name == "&&" else "list_has_all($1, $2) AND len($2) = list_count($2)"
    return fill(f"CASE WHEN $1 IS NOT NULL THEN {text} END", BOOL, whole, part)


def _to_string(call: Call) -> Value:
    array, separator, *for_null = call.arguments
    array = flat(array)
    texts = each(array, output(element_of(array)))
    items = 'list_transform($1, lambda "e$": $2 || ' + ('coalesce("e$", $3))' if for_null else '"e$")')
    joined = f"substring(coalesce(array_to_string({items}, ''), ''), length($2) + 1)"
    return fill(f"CASE WHEN $1 IS NOT NULL THEN {joined} END", TEXT, texts, separator, *for_null)


def _collect(call: Call) -> Value:
    kind = call.arguments[0].type
    if kind == UNKNOWN:
        return _collect(replace(call, arguments=[convert(call.arguments[0], TEXT)]))
    return Value(call.aggregate("list($1)", call.arguments), kind.with_dimensions(kind.dimensions + 1))


def _mode(call: Call) -> Value:
    """Of values that are equally frequent, PostgreSQL takes the first in the order, and DuckDB any."""
    counts = Value(call.aggregate("histogram($1)", call.arguments), OPAQUE)
    most = """list_filter(map_entries($1), lambda "e$": "e$"['value'] = list_max(map_values($1)))"""
    return fill(f"{most}[{-1 if call.is_descending else 1}]['key']", call.arguments[0].type, counts)


def _integer_series(call: Call) -> Value:
    result = replace(call.arguments[0].type, is_stand_in=call.arguments[0].type == INT4).with_dimensions(1)
    step = ", CASE WHEN $3 = 0 THEN error('step size cannot equal zero') ELSE $3 END" * (len(call.arguments) - 2)
    step = ", $3" if step and call.arguments[2].text not in (None, "0") else step
    return fill(f"generate_series($1, $2{step})", result, *call.arguments)


BUILDERS: Mapping[str, Builder] = {
    "elements": _elements,
    "cardinality": _cardinality,
    "array_length": _length,
    "dimensions": _dimensions,
    "concatenate": _concatenate,
    "contain": _contain,
    "array_to_string": _to_string,
    "collect": _collect,
    "mode": _mode,
    "integer_series": _integer_series,
}
