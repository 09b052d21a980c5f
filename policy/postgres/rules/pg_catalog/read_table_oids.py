"""Makes a constant of `tableoid`, the hidden column by which psql joins a system table's rows to their comments."""

from sqlglot import exp

from policy.postgres.system_tables import PG_CATALOG_RELATIONS
from policy.postgres.trees import cast, replace_all
from policy.sql.quoting import fold


def read_table_oids(tree: exp.Expr) -> None:
    replace_all(tree, exp.Column, _as_constant)


def _as_constant(column: exp.Column) -> exp.Expr | None:
    select = column.parent_select if fold(column.name) == "tableoid" else None
    for table in select.find_all(exp.Table) if select else ():
        is_source = table.parent_select is select and fold(column.table) in ("", fold(table.alias_or_name))
        if is_source and fold(table.name) in PG_CATALOG_RELATIONS:
            oid = cast(cast(exp.Literal.string(fold(table.name)), "regclass"), "oid")
            return oid.as_("tableoid") if column.parent is select else oid
    return None
