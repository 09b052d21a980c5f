"""`'{1,2}'`, where it must be an array, becomes `['1', '2']`."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.errors import ParseError

from policy.postgres.trees import FROM_LITERAL, called_name, cast, outermost_parentheses, replace_all, written_type

_PART = re.compile(r'\s*(?:([{},])|"((?:[^"\\]|\\.)*)"|((?:[^{},"\\]|\\.)+))', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FIRST_ARGUMENT_IS_ARRAY = frozenset({"all", "some", "array_to_string", "array_length", "cardinality", "unnest"})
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
            return exp.Anonymous(this="cast_to_type", expressions=[cast(array, "VARCHAR[]"), others[0].copy()])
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
    parts = _parts(text.strip())
    try:
        next(parts)
        array = _parse_elements(parts)
        return array if next(parts, None) is None else None
    except (ParseError, StopIteration):
        return None


def _parts(text: str) -> Iterator[str | exp.Expr]:
    at = 0
    while at < len(text):
        match = _PART.match(text, at)
        if match is None:
            raise ParseError("Malformed array literal")
        at = match.end()
        punctuation, quoted, bare = match.groups()
        if punctuation:
            yield punctuation
        elif quoted is None and bare.strip().upper() == "NULL":
            yield exp.Null()
        else:
            yield exp.Literal.string(_ESCAPE.sub(r"\1", bare.strip() if quoted is None else quoted))


def _parse_elements(parts: Iterator[str | exp.Expr]) -> exp.Array:
    elements: list[exp.Expr] = []
    part = next(parts)
    while part != "}" or elements:
        element = _parse_elements(parts) if part == "{" else part
        separator = next(parts)
        if isinstance(element, str) or separator not in (",", "}"):
            raise ParseError("Malformed array literal")
        elements.append(element)
        if separator == "}":
            break
        part = next(parts)
    array = exp.Array(expressions=elements)
    array.meta[FROM_LITERAL] = True
    return array
