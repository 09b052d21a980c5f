"""Adds `LIMIT 0` to a query that can give no row because a system table is always empty.

DuckDB then binds it as usual, which gives the same columns and errors, but spends no time on optimizing its joins.
"""

import re

from sqlglot import exp

from policy.postgres.system_tables import EMPTY_RELATIONS
from policy.postgres.trees import SUFFIX, sources_of
from policy.sql.quoting import fold

# DuckDB reads such a name as a call if there is no column of that name.
_KEYWORD = re.compile(r"current_\w+|localtime\w*|\w*user")


def limit_empty_queries(tree: exp.Expr) -> None:
    if _is_empty(tree):
        tree.meta[SUFFIX] = "\nLIMIT 0"


def _is_empty(query: exp.Expr) -> bool:
    if isinstance(query, exp.Union):
        return _has_only(query, "this", "expression", "distinct", "order") and all(
            map(_is_empty, (query.this, query.expression))
        )
    return (
        isinstance(query, exp.Select)
        and _has_only(query, "expressions", "from_", "joins", "where", "distinct", "order")
        and _joins_an_empty_table(query)
        and _selects_a_column(query)
    )


def _joins_an_empty_table(select: exp.Select) -> bool:
    joins = select.args.get("joins") or ()
    if any(join.method or join.side in ("RIGHT", "FULL") for join in joins):
        return False
    clauses = [select.args.get("from_"), *(join for join in joins if not join.side and join.kind != "ANTI")]
    tables = (clause.this for clause in clauses if clause and isinstance(clause.this, exp.Table))
    return any(
        _has_only(table, "this", "db", "alias")
        and fold(table.db) == "pg_catalog"
        and fold(table.name) in EMPTY_RELATIONS
        for table in tables
    )


def _selects_a_column(select: exp.Select) -> bool:
    """An aggregate makes one row out of none, and any macro may hide one. Beside a plain column there can be none."""
    for item in select.expressions:
        value = item.unalias()
        while isinstance(value, exp.Cast):
            value = value.this
        if isinstance(value, exp.Column) and not _KEYWORD.fullmatch(fold(value.name)):
            aliases = {fold(other.alias) for other in select.expressions if other is not item}
            if sources_of(value) and aliases.isdisjoint(fold(part.name) for part in value.parts):
                return True
    return False


def _has_only(node: exp.Expr, *parts: str) -> bool:
    return all(part in parts for part, value in node.args.items() if value)
