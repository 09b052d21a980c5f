"""The functions of JSON that take values of any type, or a path."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from policy.postgres.trees import refusal
from policy.postgres.typed.conversions import convert
from policy.postgres.typed.output import as_json, normalized, output
from policy.postgres.typed.types import BOOL, JSON, OPAQUE, TEXT
from policy.postgres.typed.values import Builder, Call, Value, fill, listed, string


def _to_json(call: Call) -> Value:
    return fill("to_json($1)", JSON, as_json(call.arguments[0]))


def _build_array(call: Call) -> Value:
    return fill(f"json_array({listed(len(call.arguments))})", JSON, *map(as_json, call.arguments))


def _key(value: Value) -> Value:
    if value.type.is_a("timestamp", "timestamptz"):
        return as_json(value)
    text = convert(value, TEXT) if value.type.is_a("bool") else output(value)
    return text if text.text is not None else fill("coalesce($1, error('a key must not be null'))", TEXT, text)


def _build_object(call: Call) -> Value:
    if len(call.arguments) % 2:
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, "argument list must have even number of elements")
    parts = [as_json(value) if at % 2 else _key(value) for at, value in enumerate(call.arguments)]
    return fill(f"json_object({listed(len(parts))})", JSON, *parts)


def _object_of_arrays(call: Call) -> None:
    """DuckDB's `json_object` takes keys and values, and keeps doing so. Of two arrays, it would make one pair."""
    if all(value.type.dimensions or (value.text or "").startswith("{") for value in call.arguments):
        raise refusal(f"{call.name} of arrays", "Use json_build_object.")


def _collect_array(call: Call) -> Value:
    items = Value(call.aggregate("list($1)", [as_json(call.arguments[0])]), OPAQUE)
    return fill("to_json($1)", JSON, items)


def _collect_object(call: Call) -> Value:
    key, value = call.arguments
    pair = fill("to_json($1) || ':' || coalesce(to_json($2), 'null')", TEXT, _key(key), as_json(value))
    return fill("CAST('{' || $1 || '}' AS JSON)", JSON, Value(call.aggregate("string_agg($1, ',')", [pair]), TEXT))


def _field(call: Call) -> Value:
    """Serves `->` and `->>`. DuckDB would take a key that starts with `$` or `/` for a path, and `0` for an index."""
    document, key = call.arguments
    function, result = ("json_extract", JSON) if call.name == "->" else ("json_extract_string", TEXT)
    if key.type == OPAQUE:
        return fill(f"{function}($1, $2)", result, document, key)
    if key.type != TEXT:
        return fill(f"{function}($1, '$[' || replace(CAST($2 AS VARCHAR), '-', '#-') || ']')", result, document, key)
    if key.text is not None and not key.text.isdecimal():
        return fill(f"{function}($1, $2)", result, document, string(_pointer([key.text])))
    pointer = "'/' || replace(replace($2, '~', '~0'), '/', '~1')"
    return fill(f"CASE WHEN json_type($1) = 'OBJECT' THEN {function}($1, {pointer}) END", result, document, key)


def _pointer(keys: Sequence[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _path(call: Call) -> Value:
    """Serves `#>`, `#>>` and `json_extract_path`."""
    document, *keys = call.arguments
    as_text = call.name.endswith((">>", "_text"))
    path = keys[0]
    if call.name[0] != "#":
        path = replace(fill(f"[{listed(len(keys))}]", TEXT.with_dimensions(1), *keys), items=tuple(keys))
    # A pointer has no negative indexes, and none with a sign or a leading zero.
    known = [item.text for item in path.items or () if item.text and not re.match(r"[-+\s]|0.", item.text)]
    if path.items and len(known) == len(path.items):
        function = "json_extract_string" if as_text else "json_extract"
        return fill(f"{function}($1, $2)", TEXT if as_text else JSON, document, string(_pointer(known)))
    found = fill("postgres_json_path($1, $2)", JSON, document, path)
    return fill("json_extract_string($1, '$')", TEXT, found) if as_text else found


def _contain(call: Call) -> Value:
    whole, part = map(normalized, call.arguments[:: -1 if call.name == "<@" else 1])
    return fill("postgres_json_contains($1, $2)", BOOL, whole, part)


def _change(call: Call) -> Value:
    """Serves `jsonb_set`, `jsonb_insert` and `#-`, whose path says where in the document a part is rewritten."""
    document, path, *rest = call.arguments
    if path.items is None:
        raise refusal(f"{call.name} with a path that is not written out", "Write it as '{a,b}' or ARRAY['a', 'b'].")
    if rest[1:]:
        names = ("'set'", "'replace'") if call.name == "jsonb_set" else ("'after'", "'before'")
        change = fill(f"CASE WHEN $1 THEN {names[0]} WHEN NOT $1 THEN {names[1]} END", TEXT, rest[1])
    else:
        change = string({"jsonb_set": "set", "jsonb_insert": "before"}.get(call.name, "delete"))
    value = rest[0] if rest else string("null")

    def changed(part: Value, keys: Sequence[Value]) -> Value:
        if len(keys) == 1:
            return fill("postgres_json_change($1, $2, $3, $4)", JSON, part, keys[0], value, change)
        inner = changed(fill("postgres_json_path($1, [$2])", JSON, part, keys[0]), keys[1:])
        return fill("postgres_json_change($1, $2, $3, 'replace')", JSON, part, keys[0], inner)

    result = changed(document, path.items) if path.items else document
    return fill("CASE WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN $1 END", JSON, result, value, change)


BUILDERS: Mapping[str, Builder] = {
    "to_json": _to_json,
    "build_array": _build_array,
    "build_object": _build_object,
    "collect_array": _collect_array,
    "collect_object": _collect_object,
    "field": _field,
    "object_of_arrays": _object_of_arrays,
    "path": _path,
    "contain_json": _contain,
    "change": _change,
}
