"""`f(t.*)` passes the whole row, which DuckDB writes `f(t)`."""

from sqlglot import exp

from policy.postgres.trees import replace_all
from policy.sql.quoting import fold


def pass_rows(tree: exp.Expr) -> None:
    replace_all(tree, exp.Column, _as_row)


def _as_row(column: exp.Column) -> exp.Expr | None:
    function = column.parent
    if column.is_star and isinstance(function, exp.Anonymous) and fold(function.name) != "columns":
        return exp.Column(this=column.args["table"])
    return None
