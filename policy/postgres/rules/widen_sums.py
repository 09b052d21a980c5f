"""In PostgreSQL a sum of `bigint` is `numeric`, and divides with a fraction. A sum of `integer` does not."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, is_untyped, replace, without_parentheses

_INTEGER_IN_POSTGRES = frozenset({"length", "char_length", "octet_length", "cardinality", "array_length", "strpos"})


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
    elif not is_untyped(argument) and called_name(argument) not in _INTEGER_IN_POSTGRES:
        inner = without_parentheses(argument)
        minuend = [inner.this.copy()] if isinstance(inner, exp.Sub) and not is_untyped(inner.this) else []
        replace(argument, lambda value: call("postgres_summand", value, *minuend))
