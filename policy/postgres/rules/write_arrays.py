"""An array that is cast to text reads `{1,2}` in PostgreSQL, and `[1, 2]` in DuckDB."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, is_text_cast, replace_all, without_parentheses, written_type


def write_arrays(tree: exp.Expr) -> None:
    replace_all(tree, exp.Cast, _written)


def _written(node: exp.Cast) -> None:
    if is_text_cast(node) and _may_be_array(without_parentheses(node.this)):
        node.set("this", call("postgres_text", node.this))


def _may_be_array(value: exp.Expr) -> bool:
    """The macro repeats its argument, so it is kept away from what is plainly no array, and from nesting in itself."""
    name = called_name(value)
    return (
        isinstance(value, exp.Column | exp.Array)
        or written_type(value).endswith("[]")
        or name in ("array", "array_agg", "array_append", "array_cat", "array_remove", "current_schemas")
        or name.endswith("_to_array")
    )
