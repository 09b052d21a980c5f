"""Runs one INSERT for many rows of values, with one plan for each run of rows whose values have the same types."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from catalog.errors import StatementError
from server.engine.duck.connection import Connection
from server.engine.duck.parameters import Arguments, Casts, decode_arguments
from server.ipc.replies import RowsInserted
from server.ipc.requests import Query


class _Row(Sequence[object]):
    """DuckDB does not say at which row it failed. It reads each just before it runs it, and this notes that."""

    def __init__(self, arguments: Arguments) -> None:
        self._values, self.was_read = list(arguments.values.values()), False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return self._values[index]

    def __len__(self) -> int:
        return len(self._values)


def insert_each(
    query: Query,
    inferred: tuple[str | None, ...],
    connection: Connection,
    sql_with: Callable[[Casts], str],
    send: Callable[[RowsInserted], None],
) -> None:
    """The rows before one that fails are reported as inserted, as they would be if each had been sent alone."""
    for casts, rows in _runs(query, inferred):
        try:
            send(RowsInserted(len(rows), connection.run_for_each(sql_with(casts), rows) // len(rows)))
        except StatementError:
            send(RowsInserted(max(sum(row.was_read for row in rows) - 1, 0), 1))
            raise


def _runs(query: Query, inferred: tuple[str | None, ...]) -> Iterator[tuple[Casts, list[_Row]]]:
    numbers, rows = range(1, len(inferred) + 1), list[_Row]()
    casts: Casts = {}
    for values in query.rows:
        try:
            arguments = decode_arguments(replace(query, values=values), numbers, inferred)
        except StatementError:
            yield from [(casts, rows)] * bool(rows)
            raise
        if rows and arguments.casts != casts:
            yield casts, rows
            rows = []
        casts = arguments.casts
        rows.append(_Row(arguments))
    yield casts, rows
