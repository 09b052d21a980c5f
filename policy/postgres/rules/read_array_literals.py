"""`'{1,2}'`, where it must be an array, becomes `['1', '2']`."""

import re

from sqlglot import exp

from catalog.errors import StatementError
from policy.postgres.array_input import Elements, read_array
from policy.postgres.trees import (
    FROM_LITERAL,
    called_name,
    cast,
    copied,
    outermost_parentheses,
    replace_all,
    written_type,
)

_FIRST_ARGUMENT_IS_ARRAY = frozenset({"array_to_string", "array_length", "cardinality", "unnest"})
# Clients compare these array columns of the system tables with a literal.
_ARRAY_COLUMNS = frozenset({"polroles", "conkey", "confkey", "proargmodes", "proargnames", "reloptions"})


def read_array_literals(tree: exp.Expr) -> None:
    replace_all(tree, exp.Literal, _as_array)


def _as_array(literal: exp.Literal) -> exp.Expr | None:
    if not literal.is_string or not literal.name.lstrip().startswith("{"):
        return None
    operand = outermost_parentheses(literal)
    parent = operand.parent
    if parent is None:
        return None
    if (
        written_type(parent).endswith("]")
        or isinstance(parent, exp.Any | exp.All)
        or (called_name(parent) in _FIRST_ARGUMENT_IS_ARRAY and operand.index == 0)
        or (called_name(parent) in ("#>", "#>>") and operand.index == 1)
    ):
        return _parse(literal.name)
    others = [other for other in parent.iter_expressions() if other is not operand]
    if isinstance(parent, exp.ArrayContainsAll | exp.ArrayContainedBy | exp.ArrayOverlaps) or (
        (isinstance(parent, exp.EQ | exp.NEQ) or called_name(parent) == "coalesce") and any(map(_is_array, others))
    ):
        # DuckDB casts a string, though not a list of strings, to whatever list it meets.
        array = _parse(literal.name)
        if array and isinstance(parent, exp.EQ | exp.NEQ | exp.Anonymous):
            return exp.Literal.string(_as_list_text(array))
        if array:
            return exp.Anonymous(this="cast_to_type", expressions=[cast(array, "VARCHAR[]"), copied(others[0])])
    return None


def _is_array(node: exp.Expr) -> bool:
    return (
        isinstance(node, exp.Array)
        or written_type(node).endswith("]")
        or called_name(node.this if isinstance(node, exp.Filter) else node) in ("array", "array_agg")
        or (isinstance(node, exp.Column) and node.name in _ARRAY_COLUMNS)
    )


def _as_list_text(node: exp.Expr) -> str:
    if isinstance(node, exp.Array):
        return "[" + ", ".join(map(_as_list_text, node.expressions)) + "]"
    return "NULL" if isinstance(node, exp.Null) else '"' + re.sub(r'(["\\])', r"\\\1", node.name) + '"'


def _parse(text: str) -> exp.Array | None:
    """Returns None for a malformed literal, which is then left for DuckDB to refuse."""
    try:
        return _as_tree(read_array(text)[0])
    except StatementError:
        return None


def _as_tree(elements: Elements) -> exp.Array:
    array = exp.Array(
        expressions=[_as_tree(each) if isinstance(each, list) else exp.convert(each) for each in elements]
    )
    array.meta[FROM_LITERAL] = True
    return array
