"""Converts one value from PostgreSQL's spelling into text that DuckDB casts without a guess.

DuckDB's own casts are too willing: 1.5 becomes the integer 2, 01/02/24 a day in the year 1, and 10:00 PM ten in the
morning. Functions here raise ValueError, struct.error or OverflowError, as the loaders do.
"""

import json
import re

from policy.postgres.time_input.moments import read_moment
from server.pgtypes.codec import Value
from server.pgtypes.document_loader import document_from_text
from server.pgtypes.duck_type import DuckType
from server.pgtypes.families.arrays import array_from_binary, array_from_text, array_item_oid
from server.pgtypes.loaders import LOADERS, loader_for
from server.pgtypes.mapping import PG_TYPES_BY_OID, is_pg_array, pg_type

INTEGERS = frozenset(
    {"BIGNUM", *(sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"))}
)
FRACTIONS = frozenset({"DECIMAL", "FLOAT", "DOUBLE"})
NO_VALUE = re.compile(r"#?n/?a|null|none|nan|-+|\?|\\N|", re.IGNORECASE)
# pandas writes 1.0 for an integer. Three zeros may be a thousand.
_WHOLE = re.compile(r"\s*\+?(-?[0-9]+)(?:\.00?)?\s*")


def is_moment(kind: DuckType) -> bool:
    return kind.name == "DATE" or kind.name.startswith("TIMESTAMP")


def is_measure(kind: DuckType) -> bool:
    return kind.name in INTEGERS or kind.name in FRACTIONS or is_moment(kind)


def is_cast_from_json(kind: DuckType) -> bool:
    """Whether a value is cast by way of JSON. DuckDB's notation cannot name a union's member or a variant's type."""
    return kind.name in ("UNION", "VARIANT") or any(map(is_cast_from_json, kind.children))


def from_text(text: str, kind: DuckType) -> str | None:
    if kind.is_nested:
        return _nested(text, kind)
    if kind.name in INTEGERS:
        if not (match := _WHOLE.fullmatch(text)):
            raise ValueError
        return match[1]
    if is_moment(kind):
        return _moment(text, kind)
    return _spelled(loader_for(pg_type(kind).typname, kind).from_text(text))


def from_binary(data: bytes, kind: DuckType) -> str | None:
    if is_pg_array(kind):
        item, sent = kind.children[0], PG_TYPES_BY_OID.get(array_item_oid(data))
        if sent is None or LOADERS.get(sent.typname) is not LOADERS[pg_type(item).typname]:
            raise ValueError
        return _list(array_from_binary(data, lambda cell: from_binary(cell, item)))
    if kind.is_nested:
        return _nested(data.decode(), kind)
    text = _spelled(LOADERS[pg_type(kind).typname].from_binary(data))
    return from_text(re.sub(r"\.0+$", "", text), kind) if kind.name in INTEGERS else text


def _spelled(value: Value) -> str:
    return "".join(map("\\x{:02x}".format, value)) if isinstance(value, bytes) else str(value)


def _moment(text: str, kind: DuckType) -> str:
    text, typname = re.sub(r"\.\s", " ", text), pg_type(kind).typname  # Files have dates such as `Jan. 5, 2024`.
    spelled = str(loader_for(typname, kind).from_text(text))
    if typname != "timestamptz" and spelled not in ("infinity", "-infinity", "epoch"):
        moment = read_moment(text)
        # PostgreSQL would drop an offset or a time of day that the column has no room for.
        if moment.zone not in (None, 0) or (typname == "date" and (moment.seconds or moment.fraction.strip(".0"))):
            raise ValueError
    return spelled


def _nested(text: str, kind: DuckType) -> str | None:
    if is_cast_from_json(kind):
        return text
    if is_pg_array(kind) and re.match(r"\s*(\{|(\[[-+\d:]+\])+\s*=)", text):
        return _list(array_from_text(text, lambda item: from_text(item, kind.children[0])))
    try:
        return document_from_text(text, kind)
    except json.JSONDecodeError:
        return text  # It is in DuckDB's own notation, as COPY … TO writes it, or else the cast will fail.


def _list(items: list[Value]) -> str:
    if any(isinstance(item, list) for item in items):
        raise ValueError
    quoted = ("NULL" if i is None else "'" + str(i).replace("\\", "\\\\").replace("'", "\\'") + "'" for i in items)
    return f"[{','.join(quoted)}]"
