"""Forms of SELECT that DuckDB lacks, and that mean nothing without inheritance or when no column is read."""

from sqlglot import exp


def simplify_selects(tree: exp.Expr) -> None:
    for table in tree.find_all(exp.Table):
        table.set("only", None)
    for select in tree.find_all(exp.Select):
        if not select.expressions and select is not tree:
            select.set("expressions", [exp.Literal.number(1)])
