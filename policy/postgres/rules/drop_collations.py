"""Drops the collations that order by code point, which is what DuckDB does unasked."""

from sqlglot import exp

from policy.postgres.trees import replace_all
from policy.sql.quoting import fold

_BY_CODE_POINT = ("default", "ucs_basic")


def drop_collations(tree: exp.Expr) -> None:
    replace_all(tree, exp.Collate, lambda node: node.this if fold(node.expression.name) in _BY_CODE_POINT else None)
