"""Converts JSON parameters into structs, maps and nested lists.

DuckDB casts text to those types only from its own notation, whose escapes are not JSON's. So the document is read
against the wanted type and written again in that notation.
"""

import json
from collections.abc import Iterable
from typing import Any

from policy.sql.quoting import fold, quote_identifier
from server.pgtypes.duck_type import DuckType
from server.pgtypes.families.arrays import array_from_text
from server.pgtypes.loaders import LOADERS
from server.pgtypes.mapping import TYPNAMES, pg_type


class _Number(str):
    """A JSON number as it was written, so that no digit is lost."""


def type_sql(duck_type: DuckType) -> str | None:
    """Returns SQL for a type that text casts to, or None. It is safe: it has only our words and quoted field names."""
    children = [sql for child in duck_type.children if (sql := type_sql(child))]
    if len(children) < len(duck_type.children):
        return None
    match duck_type.name:
        case "LIST":
            return f"{children[0]}[{''.join(map(str, duck_type.numbers))}]"
        case "STRUCT" if children:
            fields = zip(duck_type.fields, children, strict=True)
            return f"STRUCT({', '.join(f'{quote_identifier(name)} {sql}' for name, sql in fields)})"
        case "MAP" | "TUPLE" if children:
            return f"{duck_type.name}({', '.join(children)})"
        case "DECIMAL":
            return f"DECIMAL({duck_type.numbers[0]},{duck_type.numbers[1]})"
        case "ENUM" | "NULL" | "GEOMETRY":
            return "VARCHAR"
    return duck_type.name if duck_type.name in TYPNAMES else None


def document_from_text(text: str, wanted: DuckType) -> str | None:
    """Rewrites JSON in DuckDB's notation. A list can also be a PostgreSQL array, as node-postgres sends them all."""
    item = wanted
    while item.name == "LIST":
        item = item.children[0]
    try:
        if wanted.name == "LIST" and text.lstrip().startswith("{"):
            document: Any = array_from_text(text, _parse if item.is_nested or item.name == "JSON" else str)
        else:
            document = _parse(text)
        return None if document is None else _notation(document, wanted)
    except RecursionError:
        raise ValueError from None


def _parse(text: str) -> Any:
    return json.loads(text, parse_int=_Number, parse_float=_Number, parse_constant=_Number)


def _notation(value: object, wanted: DuckType) -> str:
    children = wanted.children
    match wanted.name, value:
        case _, None:
            return "NULL"
        case "LIST", list(items):
            return _enclose("[]", (_notation(item, children[0]) for item in items))
        case "TUPLE", list(items):
            return _enclose("()", (_notation(item, child) for item, child in zip(items, children, strict=True)))
        case "STRUCT", dict(members):
            given = {fold(name): member for name, member in members.items()}
            if len(given) < len(members) or given.keys() - map(fold, wanted.fields):
                raise ValueError
            fields = zip(wanted.fields, children, strict=True)
            return _enclose("{}", (f"{_quote(name)}:{_notation(given.get(fold(name)), to)}" for name, to in fields))
        case "MAP", dict(members):
            keys = (_notation(_parse(key) if children[0].is_nested else key, children[0]) for key in members)
            items = [_notation(member, children[1]) for member in members.values()]
            return _enclose("{}", (f"{key}={item}" for key, item in zip(keys, items, strict=True)))
        case "JSON", _:
            return _quote(_json_text(value))
        case _, str() | bool() if not wanted.is_nested:
            loaded = LOADERS[pg_type(wanted).typname].from_text(value if isinstance(value, str) else json.dumps(value))
            return _quote("".join(f"\\x{byte:02x}" for byte in loaded) if isinstance(loaded, bytes) else str(loaded))
    raise ValueError


def _json_text(value: object) -> str:
    if isinstance(value, list):
        return _enclose("[]", map(_json_text, value))
    if isinstance(value, dict):
        return _enclose("{}", (f"{_json_text(key)}:{_json_text(member)}" for key, member in value.items()))
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _enclose(brackets: str, parts: Iterable[str]) -> str:
    return brackets[0] + ",".join(parts) + brackets[1]


def _quote(text: str) -> str:
    text.encode()  # JSON can spell half of a surrogate pair, which is no character.
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
