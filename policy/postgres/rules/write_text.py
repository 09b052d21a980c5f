"""Writes values as text like PostgreSQL: `{1,2}`, `3` and `1 mon`, where DuckDB has `[1, 2]`, `3.0` and `1 month`."""

from sqlglot import exp

from policy.postgres.trees import (
    call,
    called_name,
    is_text_cast,
    is_untyped,
    replace,
    without_parentheses,
    written_type,
)

_TEXT_FUNCTIONS = frozenset(
    {"concat", "concat_ws", "format", "lower", "upper", "replace", "substr", "substring", "to_char", "quote_ident"}
)
_WRITTEN_ALIKE = ("int", "bigint", "smallint", "date", "timestamp", "numeric", "decimal", "reg", "oid", "bytea")


def write_text(tree: exp.Expr) -> None:
    for node in reversed(list(tree.find_all(exp.Cast, exp.DPipe, exp.Anonymous))):
        if is_text_cast(node):
            _write(node.this, "postgres_text" if _may_be_array(node.this) else "postgres_scalar_text")
        elif isinstance(node, exp.DPipe) and _joins_text(node):
            _write(node.this, "postgres_scalar_text")
            _write(node.expression, "postgres_scalar_text")
        elif called_name(node) in ("concat", "concat_ws", "format"):
            for argument in list(node.expressions):
                _write(argument, "postgres_output")


def _write(value: exp.Expr, macro: str) -> None:
    """Wraps the value in the macro unless it plainly needs none. A macro repeats its argument, so it must not nest."""
    inner = without_parentheses(value)
    kind = written_type(inner)
    is_alike = kind.startswith(_WRITTEN_ALIKE) and kind != "interval" and not kind.endswith("]")
    is_text = is_text_cast(inner) or isinstance(inner, exp.DPipe) or called_name(inner) in _TEXT_FUNCTIONS
    if not (is_alike or is_text or is_untyped(inner)):
        replace(value, lambda old: call(macro, old))


def _joins_text(node: exp.Expr) -> bool:
    """Returns whether `||` has a string among its operands. Without one, it may be joining arrays."""
    node = without_parentheses(node)
    if isinstance(node, exp.DPipe):
        return _joins_text(node.expression) or _joins_text(node.this)
    return node.is_string and not node.name.lstrip().startswith(("{", "\\x"))


def _may_be_array(value: exp.Expr) -> bool:
    value = without_parentheses(value)
    name = called_name(value)
    return (
        isinstance(value, exp.Column | exp.Array)
        or written_type(value).endswith("[]")
        or name in ("array", "array_agg", "array_append", "array_cat", "array_remove", "current_schemas")
        or name.endswith("_to_array")
    )
