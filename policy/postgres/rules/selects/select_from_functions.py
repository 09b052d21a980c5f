"""In PostgreSQL any function can stand in FROM, and its one column takes the name of the alias."""

from sqlglot import exp

from policy.postgres.rules.selects.call_set_functions import SET_FUNCTIONS
from policy.postgres.trees import called_name, replace, template
from policy.postgres.typed.signatures import SIGNATURES
from policy.sql.quoting import fold

# These are listed by name, since any other name may be a table macro of the user's.
SCALARS_IN_FROM = frozenset(
    {"string_to_array", "regexp_split_to_array", "version", "now", "format_type", "pg_backend_pid", "pg_get_viewdef"}
    | {"current_setting", "current_schema", "current_schemas", "current_database", "pg_is_in_recovery"}
)
_SETS = frozenset(name for name, forms in SIGNATURES.items() if forms[0].result.startswith("setof "))


def select_from_scalars(tree: exp.Expr) -> None:
    for source in _function_sources(tree):
        name = called_name(source.this)
        if name in SCALARS_IN_FROM:
            _name_column(source, name)
            source.set("this", template("unnest([$1])", source.this))
        elif name in SET_FUNCTIONS and "array_elements" in name:
            _name_elements(source, name)
        elif name in SET_FUNCTIONS:
            _name_column(source, name)


def select_from_sets(tree: exp.Expr) -> None:
    for source in _function_sources(tree):
        name = called_name(source.this)
        if name in _SETS and (name != "unnest" or len(source.this.expressions) == 1):
            _name_column(source, name)


def _function_sources(tree: exp.Expr) -> list[exp.Expr]:
    return [source for source in tree.find_all(exp.Table, exp.Lateral) if isinstance(source.this, exp.Anonymous)]


def _name_column(source: exp.Expr, function: str, column: str | None = None) -> None:
    if not source.alias_column_names:
        table = source.alias or function
        names = [exp.to_identifier(name, quoted=True) for name in (table, column or table)]
        source.set("alias", exp.TableAlias(this=names[0], columns=names[1:]))


def _name_elements(source: exp.Expr, function: str) -> None:
    """The column of `json_array_elements(…) AS e` is called `value`, and `e` stands for it too."""
    if source.alias and not source.alias_column_names and source.parent_select:
        for column in list(source.parent_select.find_all(exp.Column)):
            if not column.table and fold(column.name) == fold(source.alias):
                replace(column, _as_value)
    _name_column(source, function, column="value")


def _as_value(column: exp.Column) -> exp.Expr:
    value = exp.Column(this=exp.to_identifier("value"), table=column.this)
    return exp.Alias(this=value, alias=column.this.copy()) if isinstance(column.parent, exp.Select) else value
