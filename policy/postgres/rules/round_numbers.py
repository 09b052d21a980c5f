"""PostgreSQL rounds a float's half to even, and a `numeric`'s away from zero.

DuckDB gives a double for a quotient or an average of decimals, so there the text has to tell which of the two it is.
"""

from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import call, called_name, cast, is_untyped, replace_all, without_parentheses, written_type
from policy.sql.quoting import fold

_FLOAT_TYPES = frozenset({"float", "float4", "float8", "real", "double", "double precision"})
_KEEPING_NUMERIC = frozenset(
    {"avg", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp", "power", "pow", "date_part"}
)
# More places than this would leave a DECIMAL too few digits before the point.
_MAX_FIXED_PLACES = 10


def round_numbers(tree: exp.Expr) -> None:
    aliases = {fold(alias.alias): _is_numeric(alias.this, {}) for alias in tree.find_all(exp.Alias)}
    numeric = {id(node) for node in tree.find_all(exp.Anonymous) if _is_round(node) and _is_numeric(node, aliases)}
    replace_all(tree, exp.Anonymous, lambda node: _rounded(node, id(node) in numeric))


def divide_before_flooring(tree: exp.Expr) -> None:
    # GROUP BY knows an expression by its text, so a quotient that also stands on its own must keep its form.
    elsewhere = {hash(node) for node in tree.find_all(exp.Div) if not _is_floored(node)}
    wanted = {id(node) for node in tree.find_all(exp.Div) if hash(node) not in elsewhere and _is_simple(node)}
    replace_all(
        tree,
        exp.Div,
        lambda node: call("postgres_quotient", node.this, node.expression) if id(node) in wanted else None,
    )


def _is_floored(division: exp.Div) -> bool:
    parent = division.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    return called_name(parent) in ("floor", "ceil", "ceiling", "trunc")


def _is_simple(division: exp.Div) -> bool:
    """Only a divisor with a fraction is inexact as a double. The macro repeats its arguments, so it must not nest."""
    divisor = without_parentheses(division.expression)
    is_whole = isinstance(divisor, exp.Literal) and divisor.name.isdecimal()
    return not is_whole and not division.this.find(exp.Div) and not division.find(exp.Placeholder)


def _is_round(node: exp.Anonymous) -> bool:
    return called_name(node) == "round" and len(node.expressions) in (1, 2) and not is_untyped(node.expressions[0])


def _is_numeric(value: exp.Expr, aliases: Mapping[str, bool]) -> bool:
    """Returns whether a double here would be a `numeric` in PostgreSQL. A column, of unknown type, counts as exact."""
    nodes = list(value.walk(prune=lambda node: isinstance(node, exp.Cast)))
    return not any(written_type(node) in _FLOAT_TYPES for node in nodes) and any(
        isinstance(node, exp.Div)
        or called_name(node) in _KEEPING_NUMERIC
        or (isinstance(node, exp.Column) and aliases.get(fold(node.name), False))
        for node in nodes
    )


def _rounded(node: exp.Anonymous, is_numeric: bool) -> exp.Expr | None:
    if not _is_round(node):
        return None
    value, *rest = node.expressions
    if not rest and is_numeric:
        return call("postgres_round_numeric", value, exp.Literal.number(0))
    if not rest:
        return call("postgres_round", value)
    places = rest[0]
    if places.find(exp.Column, exp.Placeholder, exp.Subquery):
        return call("postgres_round_to", value, places)
    rounded = call("postgres_round_numeric", value, places)
    is_fixed = places.is_int and 0 <= places.to_py() <= _MAX_FIXED_PLACES
    return cast(rounded, f"DECIMAL(38, {places.to_py()})") if is_fixed else rounded
