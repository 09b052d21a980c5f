"""Replaces PostgreSQL's names for types with DuckDB's."""

import re
from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import WRITTEN, written_type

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

_PRECISE_TIME = re.compile(r"(timetz|timestamptz|time|interval|timestamp(?=\(\d\) with))\(\d\)")
_WIDE_NUMERIC = re.compile(r"(?:numeric|decimal)\((?:39|[4-9]\d|\d{3,4})(?=[,)])")


def rename_missing_types(tree: exp.Expr) -> None:
    _rename(tree, MISSING_TYPES)


def size_stored_numerics(tree: exp.Expr) -> None:
    """A cast to a bare `numeric` keeps its value's digits. As a new table's column, it needs room for other values."""
    if isinstance(tree, exp.Create) and tree.kind == "TABLE":
        for item in tree.find_all(exp.Alias):
            if isinstance(item.this, exp.Cast) and written_type(item.this) in ("numeric", "decimal"):
                item.this.to.meta[WRITTEN] = _UNLIMITED_NUMERIC


def rename_unlike_types(tree: exp.Expr) -> None:
    """Serves the types of a table's columns. Those in casts have been translated with their values."""
    _rename(tree, _UNLIKE)
    for node in tree.find_all(exp.DataType):
        written = written_type(node)
        # DuckDB takes no precision for most kinds of time, and keeps microseconds.
        if _PRECISE_TIME.match(written) or _WIDE_NUMERIC.match(written):
            node.meta[WRITTEN] = _WIDE_NUMERIC.sub("DECIMAL(38", _PRECISE_TIME.sub(r"\1", written))


def _rename(tree: exp.Expr, names: Mapping[str, str]) -> None:
    for node in tree.find_all(exp.DataType):
        name, bracket, dimensions = written_type(node).partition("[")
        if name in names:
            node.meta[WRITTEN] = names[name] + bracket + dimensions
