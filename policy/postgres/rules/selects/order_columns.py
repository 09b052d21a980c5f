"""Lists a table's columns in their own order when a query of the system tables asks for none.

PostgreSQL's indexes happen to give that order, and ADBC relies on it. DuckDB's joins would shuffle the rows.
"""

from collections.abc import Mapping

from sqlglot import exp

from policy.enforce.functions import AGGREGATE
from policy.postgres.trees import SUFFIX
from policy.sql.quoting import fold, quote_identifier

_ORDERS: Mapping[tuple[str, str], tuple[str, ...]] = {
    ("", "pg_attribute"): ("attrelid", "attnum"),
    ("pg_catalog", "pg_attribute"): ("attrelid", "attnum"),
    ("information_schema", "columns"): ("table_catalog", "table_schema", "table_name", "ordinal_position"),
}


def order_columns(tree: exp.Expr) -> None:
    if not isinstance(tree, exp.Select) or not _gives_plain_rows(tree):
        return
    sources = [clause.this for clause in (tree.args.get("from_"), *(tree.args.get("joins") or ())) if clause]
    keys = [
        quote_identifier(source.alias_or_name, name)
        for source in sources
        if isinstance(source, exp.Table) and not source.alias_column_names
        for name in _ORDERS.get((fold(source.db), fold(source.name)), ())
    ]
    if keys:
        tree.meta[SUFFIX] = f"\nORDER BY {', '.join(keys)}{tree.meta.get(SUFFIX, '')}"


def _gives_plain_rows(select: exp.Select) -> bool:
    if any(select.args.get(clause) for clause in ("order", "group", "having", "distinct", "with_", "limit", "offset")):
        return False
    if any(join.kind in ("SEMI", "ANTI") for join in select.args.get("joins") or ()):
        return False
    return not any(
        fold(call.name) in AGGREGATE or call.name.lower().endswith(("_agg", "every"))
        for call in select.find_all(exp.Anonymous)
    )
