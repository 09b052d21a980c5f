"""Replaces PostgreSQL's names for types with DuckDB's."""

import re
from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import WRITTEN, call, cast, data_type, replace_all, without_parentheses, written_type

MISSING_TYPES: Mapping[str, str] = {
    "jsonb": "JSON",
    **dict.fromkeys(("name", "citext", "cstring", "unknown", "xml", "inet", "cidr", "pg_lsn"), "VARCHAR"),
    **dict.fromkeys(("int2vector", "oidvector", "pg_node_tree", "aclitem"), "VARCHAR"),
    **dict.fromkeys(("xid", "cid"), "UINTEGER"),
    **dict.fromkeys(("_text", "_varchar", "_name"), "VARCHAR[]"),
    "_int2": "SMALLINT[]",
    "_int4": "INTEGER[]",
    "_int8": "BIGINT[]",
    "_oid": "UINTEGER[]",
}

# A bare `numeric` has no limit in PostgreSQL. Ten places leave 18 digits before the point in a product of two.
_UNLIMITED_NUMERIC = "DECIMAL(38, 10)"

_UNLIKE: Mapping[str, str] = {
    "oid": "UINTEGER",
    "float": "DOUBLE",
    "numeric": _UNLIMITED_NUMERIC,
    "decimal": _UNLIMITED_NUMERIC,
    **dict.fromkeys(("information_schema.sql_identifier", "information_schema.character_data"), "VARCHAR"),
    "information_schema.yes_or_no": "VARCHAR",
    "information_schema.cardinal_number": "INTEGER",
}

_LIMITED_TEXT = re.compile(r"(?:varchar|character varying|char|character|bpchar)\((\d+)\)")
_PRECISE_TIME = re.compile(r"(timetz|timestamptz|time|interval|timestamp(?=\(\d\) with))\(\d\)")
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d{0,28})(?:\.(\d{0,10}))?\s*")


def rename_missing_types(tree: exp.Expr) -> None:
    _rename(tree, MISSING_TYPES)


def rename_unlike_types(tree: exp.Expr) -> None:
    replace_all(tree, exp.Cast, _with_limits)
    _rename(tree, _UNLIKE)
    for node in tree.find_all(exp.DataType):
        # DuckDB takes no precision for most of these, and keeps microseconds.
        if _PRECISE_TIME.match(written_type(node)):
            node.meta[WRITTEN] = _PRECISE_TIME.sub(r"\1", written_type(node))


def _rename(tree: exp.Expr, names: Mapping[str, str]) -> None:
    for node in tree.find_all(exp.DataType):
        name, bracket, dimensions = written_type(node).partition("[")
        if name in names:
            node.meta[WRITTEN] = names[name] + bracket + dimensions


def _with_limits(node: exp.Cast) -> exp.Expr | None:
    kind, value = written_type(node), without_parentheses(node.this)
    if limited := _LIMITED_TEXT.fullmatch(kind):
        return call("left", cast(value, "VARCHAR"), exp.Literal.number(limited[1]))
    number = _PLAIN_NUMBER.fullmatch(value.name) if isinstance(value, exp.Literal) else None
    if number and kind in ("numeric", "decimal"):
        # A literal keeps the places that it was written with.
        node.set("to", data_type(f"DECIMAL(38, {len(number[2] or '')})"))
    return None
