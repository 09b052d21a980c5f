"""Hands Arrow columns to DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import duckdb
import pyarrow as pa

from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import Connection

_VIEW = f"{GENERATED_PREFIX}load"


@contextmanager
def as_relation(connection: Connection, columns: Sequence[pa.Array]) -> Iterator[str]:
    """Registers the columns, and yields SQL for a relation in which they are `c0`, `c1` and so on."""
    table = pa.table(columns, names=[f"c{index}" for index in range(len(columns))])
    with connection.errors():
        connection.raw.register(_VIEW, table)
    try:
        yield quote_identifier("temp", "main", _VIEW)
    finally:
        with suppress(duckdb.Error):  # This fails in an aborted transaction, whose rollback removes the view.
            connection.raw.unregister(_VIEW)


def evaluate(connection: Connection, expression: str, values: pa.Array) -> pa.Array:
    with as_relation(connection, [values]) as relation:
        batches = connection.stream(f"SELECT {expression} FROM {relation}").batches
        return pa.concat_arrays([batch.column(0) for batch in batches])
