"""Gives the tables of `pg_catalog` the columns that `*` does not show, such as `tableoid` and `xmin`.

psql joins rows to their comments by `tableoid`, and DataGrip and DBeaver read the others. A real transaction number
would tell of hidden changes, so every row has the one with which PostgreSQL marks the rows that it starts with.
"""

from sqlglot import exp

from policy.postgres.system_tables import SYSTEM_COLUMNS, TABLES_WITH_SYSTEM_COLUMNS
from policy.postgres.trees import call, called_name, cast, replace_all, without_parentheses, written_type
from policy.sql.quoting import fold

_XID_COLUMNS = frozenset(
    {"xmin", "xmax", "relfrozenxid", "datfrozenxid", "backend_xid", "backend_xmin", "catalog_xmin"}
)


def read_system_columns(tree: exp.Expr) -> None:
    ctes = {fold(cte.alias) for cte in tree.find_all(exp.CTE)}
    reads_catalog = any(fold(table.name).startswith("pg_") for table in tree.find_all(exp.Table))
    replace_all(tree, exp.Anonymous, lambda node: _as_xid_age(node, reads_catalog))
    replace_all(tree, exp.Column, lambda column: _as_value(column, ctes))


def _as_xid_age(node: exp.Anonymous, reads_catalog: bool) -> exp.Expr | None:
    if called_name(node) != "age" or len(node.expressions) != 1:
        return None
    value = without_parentheses(node.expressions[0])
    is_xid_column = reads_catalog and isinstance(value, exp.Column) and fold(value.name) in _XID_COLUMNS
    return call("postgres_xid_age", value) if is_xid_column or written_type(value) == "xid" else None


def _as_value(column: exp.Column, ctes: set[str]) -> exp.Expr | None:
    name = fold(column.name)
    if name not in SYSTEM_COLUMNS or _names_an_output(column):
        return None
    tables = [each for each in _sources(column) if isinstance(each, exp.Table) and _has_system_columns(each, ctes)]
    if len(tables) != 1:
        return None
    # Each value is made from DuckDB's own hidden column, so that it is NULL where an outer join finds no row.
    row = exp.column("rowid", tables[0].alias_or_name, quoted=True)
    value: exp.Expr
    if name == "ctid":
        value = call("postgres_ctid", row)
    else:
        table_oid = cast(
            cast(exp.Literal.string(f"{tables[0].db or 'pg_catalog'}.{tables[0].name}"), "regclass"), "oid"
        )
        constant = table_oid if name == "tableoid" else exp.Literal.number(int(name == "xmin"))
        value = cast(exp.case().when(exp.Not(this=row.is_(exp.Null())), constant), "oid")
    return value.as_(name) if column.arg_key == "expressions" and isinstance(column.parent, exp.Select) else value


def _sources(column: exp.Column) -> list[exp.Expr]:
    """A qualified column may be of a table of an enclosing query."""
    select = column.parent_select
    while select is not None:
        clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
        sources = [each for clause in clauses if clause for each in _joined(clause.this)]
        found = [each for each in sources if fold(column.table) in ("", fold(each.alias_or_name))]
        if found or not column.table:
            return found
        select = select.parent_select
    return []


def _joined(source: exp.Expr) -> list[exp.Expr]:
    """Returns the tables of a join in brackets, or else the source itself."""
    inner = isinstance(source, exp.Subquery) and not source.alias and not isinstance(source.this, exp.Select)
    rest = [each for join in source.args.get("joins") or () for each in _joined(join.this)]
    return [*(_joined(source.this) if inner else [source]), *rest]


def _has_system_columns(source: exp.Table, ctes: set[str]) -> bool:
    if not source.db and fold(source.name) in ctes:
        return False
    return (fold(source.db) or "pg_catalog", fold(source.name)) in TABLES_WITH_SYSTEM_COLUMNS


def _names_an_output(column: exp.Column) -> bool:
    """A bare name in ORDER BY means a column of the result, if there is one of that name."""
    order = column.parent.parent if isinstance(column.parent, exp.Ordered) and not column.table else None
    select = order.parent if order else None
    return isinstance(select, exp.Select) and fold(column.name) in (fold(each.alias) for each in select.expressions)
