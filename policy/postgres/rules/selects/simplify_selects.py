"""Drops ONLY, which means nothing without inheritance, and fills a subquery's empty select list. DuckDB lacks both."""

from sqlglot import exp


def simplify_selects(tree: exp.Expr) -> None:
    for table in tree.find_all(exp.Table):
        table.set("only", None)
    for select in tree.find_all(exp.Select):
        if not select.expressions and select is not tree:
            select.set("expressions", [exp.Literal.number(1)])
