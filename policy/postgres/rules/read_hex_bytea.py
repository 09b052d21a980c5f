"""Converts hex `bytea`, in which psycopg2 writes every `bytes` parameter. A cast to DuckDB's BLOB is left alone."""

from sqlglot import exp

from policy.postgres.trees import call, replace_all, written_type


def read_hex_bytea(tree: exp.Expr) -> None:
    replace_all(tree, exp.Cast, _read)


def _read(node: exp.Cast) -> exp.Expr | None:
    if written_type(node) != "bytea" or not node.this.is_string or not node.this.name.startswith("\\x"):
        return None
    # DuckDB would take `\x6162` for one escaped byte and two digits.
    return call("unhex", exp.Literal.string("".join(node.this.name[2:].split())))
