"""`/` becomes DuckDB's `//`, which truncates for two integers only, and fails on a zero, as PostgreSQL's `/` does."""

from sqlglot import exp

from policy.postgres.trees import called_name, cast, replace_all, without_parentheses, written_type

_NEVER_INTEGERS = frozenset({"round", "postgres_round", "postgres_round_numeric", "trunc", "sign"})


def divide_integers(tree: exp.Expr) -> None:
    replace_all(tree, exp.Div, _divided)


def _divided(division: exp.Div) -> exp.Expr | None:
    if _is_interval(division.this):
        return None
    return exp.IntDiv(this=_with_fraction(division.this), expression=_with_fraction(division.expression))


def _with_fraction(operand: exp.Expr) -> exp.Expr:
    """Casts calls such as `round` to DOUBLE: they can return an integer in DuckDB, but never in PostgreSQL."""
    is_fractional = called_name(without_parentheses(operand)) in _NEVER_INTEGERS
    return cast(operand, "DOUBLE") if is_fractional else operand


def _is_interval(node: exp.Expr) -> bool:
    """Spots an interval, which `//` does not take. One that only the binder can spot fails there, and needs a cast."""
    node = without_parentheses(node)
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_interval(node.this) or _is_interval(node.expression) or _is_moment(node.this)
    return isinstance(node, exp.Interval) or written_type(node) == "interval" or called_name(node) == "age"


def _is_moment(node: exp.Expr) -> bool:
    is_now = isinstance(node, exp.CurrentTimestamp) or called_name(node) == "now"
    return is_now or written_type(node).startswith("time")
