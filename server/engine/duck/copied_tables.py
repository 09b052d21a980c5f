"""Makes a temporary table of rows that come from another process."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import pyarrow as pa

from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import TEMP, Connection
from server.engine.duck.cursor import deserialize


def create_table(connection: Connection, name: str, columns: Sequence[Column], chunks: Iterable[bytes] = ()) -> None:
    table = quote_identifier(TEMP, DEFAULT_SCHEMA, name)
    connection.run(f"CREATE OR REPLACE TEMP TABLE {table} ({', '.join(map(_declared, columns))})")
    for _, batches in groupby(map(deserialize, chunks), key=lambda batch: batch.schema):
        # A table that was filled a row at a time has a chunk for each, and DuckDB is slow on small batches.
        for batch in pa.Table.from_batches(batches).combine_chunks().to_batches():
            connection.insert(table, batch)


def create_copy(connection: Connection, name: str, columns: Sequence[Column], chunks: Iterable[bytes] = ()) -> None:
    """Makes `name` a view of the table `rows_name(name)`. The view hides `rowid`, which differs in each copy."""
    create_table(connection, rows_name(name), columns, chunks)
    rows = quote_identifier(TEMP, DEFAULT_SCHEMA, rows_name(name))
    connection.run(f"CREATE OR REPLACE TEMP VIEW {quote_identifier(name)} AS FROM {rows}")


def rows_name(name: str) -> str:
    return f"{name}_rows"


def _declared(column: Column) -> str:
    column_type = "INTEGER" if column.type == '"NULL"' else column.type
    collation = f" COLLATE {quote_identifier(*column.collation.split('.'))}" if column.collation else ""
    return f"{quote_identifier(column.name)} {column_type}{collation}{' NOT NULL' * (not column.nullable)}"
