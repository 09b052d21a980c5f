"""In PostgreSQL any function can stand in FROM, and its one column takes the name of the alias."""

from sqlglot import exp

from policy.postgres.rules.call_set_functions import SET_FUNCTIONS, UNLIKE_SET_FUNCTIONS
from policy.postgres.trees import call, called_name, replace_all

# Listed, since any other name may be a table macro of the user's.
_SCALARS = frozenset(
    {"string_to_array", "regexp_split_to_array", "version", "now", "format_type", "pg_backend_pid", "pg_get_viewdef"}
    | {"current_setting", "current_schema", "current_schemas", "current_database", "pg_is_in_recovery"}
)
_SETS = frozenset({"unnest", *UNLIKE_SET_FUNCTIONS})


def select_from_scalars(tree: exp.Expr) -> None:
    for source in _function_sources(tree):
        name = called_name(source.this)
        if name in _SCALARS:
            _name_column(source, name)
            source.set("this", call("unnest", exp.Array(expressions=[source.this])))
        elif name in SET_FUNCTIONS:
            _name_column(source, name, column="value" if "array_elements" in name else None)


def select_from_sets(tree: exp.Expr) -> None:
    for source in _function_sources(tree):
        name = called_name(source.this)
        if name in _SETS and (name != "unnest" or len(source.this.expressions) == 1):
            _name_column(source, name)
    replace_all(tree, exp.Table, _unnest_side_by_side)


def _function_sources(tree: exp.Expr) -> list[exp.Expr]:
    return [source for source in tree.find_all(exp.Table, exp.Lateral) if isinstance(source.this, exp.Anonymous)]


def _name_column(source: exp.Expr, function: str, column: str | None = None) -> None:
    if not source.alias_column_names:
        table = source.alias or function
        names = [exp.to_identifier(name, quoted=True) for name in (table, column or table)]
        source.set("alias", exp.TableAlias(this=names[0], columns=names[1:]))


def _unnest_side_by_side(source: exp.Table) -> exp.Expr | None:
    """`unnest(a, b)` pairs the elements, as two calls in one select list do in DuckDB."""
    arrays = source.this.expressions if called_name(source.this) == "unnest" else []
    if len(arrays) < 2 or any(isinstance(array, exp.PropertyEQ | exp.Kwarg) for array in arrays):
        return None
    columns: list[exp.Expr] = [call("unnest", array.copy()) for array in arrays]
    if source.args.get("ordinality"):
        longest = call("greatest", *(call("len", array) for array in arrays))
        columns.append(call("unnest", call("generate_series", exp.Literal.number(1), longest)).as_("ordinality"))
    return exp.Subquery(this=exp.Select(expressions=columns), alias=source.args.get("alias"))
