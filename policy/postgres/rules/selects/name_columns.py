"""Gives a column without an alias PostgreSQL's name for it, by which an outer query or ORDER BY may call it."""

from sqlglot import exp

from policy.postgres.trees import EXTRACTED, replace
from policy.secure_views.body_rules import SESSION_KEYWORDS
from policy.sql.quoting import fold


def name_columns(tree: exp.Expr) -> None:
    for select in tree.find_all(exp.Select):
        for column in list(select.expressions):
            replace(column, _named)


def _named(column: exp.Expr) -> exp.Expr | None:
    if isinstance(column, exp.Alias | exp.Column) or _expands(column):
        return None
    name = _name_of(column)
    # DuckDB would take a bare `current_schema` in the same list for a use of the alias.
    if name is None or name in SESSION_KEYWORDS:
        return None
    return exp.Alias(this=column, alias=exp.to_identifier(name, quoted=True))


def _expands(column: exp.Expr) -> bool:
    """Returns whether the item stands for many columns, all of which would get the one alias."""
    calls = column.find_all(exp.Anonymous)
    return column.is_star or bool(column.find(exp.Columns)) or any(fold(call.name) == "columns" for call in calls)


def _name_of(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Column | exp.Identifier):
        return node.name
    if isinstance(node, exp.Anonymous):
        if node.meta.get(EXTRACTED):
            return "extract"
        return fold(node.name) if node.name.isidentifier() else None
    if isinstance(node, exp.Dot):
        return _name_of(node.expression)
    if isinstance(node, exp.Cast | exp.Paren | exp.Bracket | exp.Collate | exp.Window | exp.Filter | exp.WithinGroup):
        return _name_of(node.this)
    return None
