"""`pg_catalog.pg_class.oid` becomes `pg_class.oid`, since the relation that replaces it is not in that schema."""

from sqlglot import exp

from policy.postgres.system_tables import SYSTEM_SCHEMAS
from policy.sql.quoting import fold


def unqualify_columns(tree: exp.Expr) -> None:
    for column in tree.find_all(exp.Column):
        if fold(column.db) in SYSTEM_SCHEMAS:
            column.set("catalog", None)
            column.set("db", None)
