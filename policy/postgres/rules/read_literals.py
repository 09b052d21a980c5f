"""Converts the strings that PostgreSQL and DuckDB read differently in a cast."""

from sqlglot import exp

from policy.postgres.trees import call, replace_all, written_type

_BOOLEANS = {"on": True, "off": False}


def read_literals(tree: exp.Expr) -> None:
    replace_all(tree, exp.Cast, _read)


def read_hex_bytea(tree: exp.Expr) -> None:
    """Converts hex `bytea`, in which psycopg2 writes every `bytes` parameter. A cast to DuckDB's BLOB is left alone."""
    replace_all(tree, exp.Cast, lambda node: _read(node) if written_type(node) == "bytea" else None)


def _read(node: exp.Cast) -> exp.Expr | None:
    if not node.this.is_string:
        return None
    kind, text = written_type(node), node.this.name
    if kind == "bytea" and text.startswith("\\x"):
        # DuckDB would take `\x6162` for one escaped byte and two digits.
        return call("unhex", exp.Literal.string("".join(text[2:].split())))
    if kind in ("bool", "boolean") and text.lower() in _BOOLEANS:
        return exp.Boolean(this=_BOOLEANS[text.lower()])
    return None
