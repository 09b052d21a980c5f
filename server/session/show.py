"""DuckDB's `SHOW` listings, as queries of the system tables. They pass the rewriter like any other query."""

from collections.abc import Sequence

from policy.sql.quoting import quote_literal

_RELATIONS = """(
    SELECT database_name, schema_name, table_name AS name, "temporary" FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, "temporary" FROM duckdb_views()
)"""


def show_tables_sql(database: str, schemas: Sequence[str], with_temporary: bool = False) -> str:
    names = ", ".join(f"lower({quote_literal(schema)})" for schema in schemas) or "NULL"
    condition = f"lower(database_name) = lower({quote_literal(database)}) AND lower(schema_name) IN ({names})"
    condition += ' OR "temporary"' * with_temporary
    return f"SELECT name FROM {_RELATIONS} AS relations WHERE {condition} ORDER BY name"


def show_all_tables_sql() -> str:
    return f"""
        SELECT r.database_name AS "database", r.schema_name AS "schema", r.name,
            list(c.column_name ORDER BY c.column_index) FILTER (c.column_index IS NOT NULL) AS column_names,
            list(c.data_type ORDER BY c.column_index) FILTER (c.column_index IS NOT NULL) AS column_types,
            r."temporary"
        FROM {_RELATIONS} AS r
        LEFT JOIN duckdb_columns() AS c
            ON c.database_name = r.database_name AND c.schema_name = r.schema_name AND c.table_name = r.name
        GROUP BY 1, 2, 3, 6 ORDER BY 1, 2, 3"""


def show_schemas_sql() -> str:
    return """
        SELECT database_name, schema_name,
            coalesce(database_name = current_database() AND schema_name = current_schema(), false) AS "current"
        FROM duckdb_schemas() WHERE database_name <> 'temp' ORDER BY 1, 2"""


def show_databases_sql() -> str:
    return "SELECT database_name FROM duckdb_databases() WHERE NOT internal ORDER BY 1"
