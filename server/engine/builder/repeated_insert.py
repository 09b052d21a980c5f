"""Runs one INSERT for many rows of values, with one plan for each run of rows whose values have the same types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from types import NoneType
from typing import Any

from catalog.errors import StatementError
from server.engine.duck.connection import Connection
from server.engine.duck.parameters import Arguments, Casts, decode_arguments
from server.ipc.replies import RowsInserted
from server.ipc.requests import Query


class _Row(Sequence[object]):
    """DuckDB does not say at which row it failed. It reads each just before it runs it, and this notes that."""

    def __init__(self, arguments: Arguments) -> None:
        # DuckDB plans again for a value whose Python type is not exactly its parameter's, which text always is.
        casts, values = arguments.casts, list(enumerate(arguments.values.values(), 1))
        as_text = frozenset(n for n, value in values if n in casts and type(value) in (int, float, str, NoneType))
        self._values = [str(value) if n in as_text and value is not None else value for n, value in values]
        self.types, self.was_read = (casts, as_text), False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return self._values[index]

    def __len__(self) -> int:
        return len(self._values)


def insert_each(
    query: Query,
    inferred: tuple[str | None, ...],
    connection: Connection,
    sql_with: Callable[[Casts, frozenset[int]], str],
    send: Callable[[RowsInserted], None],
) -> None:
    """The rows before one that fails are reported as inserted, as they would be if each had been sent alone."""
    decoded, failure = list[_Row](), None
    try:
        for values in query.rows:
            decoded.append(_Row(decode_arguments(replace(query, values=values), range(1, len(values) + 1), inferred)))
    except StatementError as error:
        failure = error
    for types, run in groupby(decoded, key=lambda row: row.types):
        rows = list(run)
        try:
            send(RowsInserted(len(rows), connection.run_for_each(sql_with(*types), rows) // len(rows)))
        except StatementError:
            send(RowsInserted(max(sum(row.was_read for row in rows) - 1, 0), 1))
            raise
    if failure:
        raise failure
