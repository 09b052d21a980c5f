"""Keeps the digits that DuckDB would lose in converting between decimals and floats."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, cast, is_untyped, replace, replace_all, written_type


def cast_to_numeric(tree: exp.Expr) -> None:
    replace_all(tree, exp.Cast, _as_numeric)


def interpolate_as_floats(tree: exp.Expr) -> None:
    """Gives `percentile_cont` doubles, because DuckDB would cut the median of 1.01 and 1.02 down to two places."""
    for group in list(tree.find_all(exp.WithinGroup)):
        if called_name(group.this) == "percentile_cont":
            for ordered in group.expression.expressions:
                replace(ordered.this, lambda value: cast(value, "DOUBLE"))


def _as_numeric(node: exp.Cast) -> exp.Expr | None:
    if written_type(node) not in ("numeric", "decimal") or isinstance(node, exp.TryCast) or is_untyped(node.this):
        return None
    return call("postgres_numeric", node.this)
