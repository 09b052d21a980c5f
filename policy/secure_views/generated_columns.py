"""Computes a table's generated columns in SQL of our own.

DuckDB would look up a generated column's macros when it is read, past the binder and the gate. In a snapshot, one
could then reach the live database.
"""

from policy.secure_views.qualify import Binder
from policy.sql.definitions import Column, Relation
from policy.sql.duckdb_trees import Node, expression, is_a, select_all, subquery, table, walk
from policy.sql.quoting import fold, quote_identifier


def read_table(binder: Binder, catalog: str, relation: Relation) -> Node:
    """Returns what stands for the table in a FROM clause: itself, or a subquery that reads only its stored columns."""
    parser = binder.parser
    source = table(parser, catalog, relation.schema, relation.name)
    pending = {column: _bound(binder, relation, column) for column in relation.columns if column.is_generated}
    if not pending:
        return source

    def select(items: list[Node]) -> Node:
        return subquery(parser, select_all(parser, source) | {"select_list": items}, relation.name)

    def named(columns: list[Column]) -> list[Node]:
        return [expression(parser, quote_identifier(column.name)) for column in columns]

    source = select(named([column for column in relation.columns if not column.is_generated]))
    while pending:  # One may read another, so each gets a level of its own. DuckDB allows no cycle among them.
        missing = {fold(column.name) for column in pending}
        column = min(pending, key=lambda each: len(_names_in(pending[each]) & (missing - {fold(each.name)})))
        source = select([expression(parser, "*"), pending.pop(column) | {"alias": column.name}])
    return select(named(list(relation.columns)))


def _bound(binder: Binder, relation: Relation, column: Column) -> Node:
    # DuckDB prints a cast around the expression, whose type it cannot parse again if that has a collation.
    head, _, cast_type = (column.default or "").rpartition(" AS ")
    sql = f"{head} AS {column.type})" if " COLLATE " in cast_type else column.default
    query = binder.parser.parse(f"SELECT {sql} AS value")
    computed: Node = query["select_list"][0]
    if is_a(computed, "CAST"):  # As declared, the column's type may be named in a schema that readers cannot see.
        computed["type_expr"] = expression(binder.parser, f"CAST(NULL AS {column.type})")["type_expr"]
    bound: Node = binder.in_schemas(relation.schema).bind(query)["select_list"][0]
    return bound


def _names_in(node: Node) -> set[str]:
    return {fold(name) for part in walk(node) if is_a(part, "COLUMN_REF") for name in part["column_names"]}
