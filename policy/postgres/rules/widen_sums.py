"""In PostgreSQL a sum of `bigint` is `numeric`, and divides with a fraction. A sum of `integer` does not."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, is_untyped, replace


def widen_sums(tree: exp.Expr) -> None:
    # A sum of decimals takes twice as long, and only a division can tell the difference.
    if not tree.find(exp.Div):
        return
    for node in reversed(list(tree.find_all(exp.Anonymous))):
        if called_name(node) == "sum" and len(node.expressions) == 1:
            _widen(node.expressions[0])


def _widen(argument: exp.Expr) -> None:
    if isinstance(argument, exp.Order):
        _widen(argument.this)
    elif isinstance(argument, exp.Distinct):
        _widen(argument.expressions[0])
    elif not is_untyped(argument):
        replace(argument, lambda value: call("postgres_summand", value))
