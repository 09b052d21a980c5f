"""Runs a load in an engine, a block at a time, inside the transaction that its caller has opened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import Notice, SqlState, StatementError
from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_identifier, quote_literal
from policy.statements.copying import CopyTable
from server.engine.duck.connection import Connection
from server.engine.loading.batches import as_relation, evaluate
from server.engine.loading.binary import read_binary, split_tuples
from server.engine.loading.columns import BadValueError, TextColumn, bad_value, cast_sql, doubtful_thousands, first_row
from server.engine.loading.errors import at_line, shown
from server.engine.loading.inputs import find_files, naming_file, read_file
from server.engine.loading.layout import Layout
from server.engine.loading.splitting import Indexes, Records
from server.engine.loading.values import FRACTIONS
from server.engine.statement_context import StatementContext
from server.ipc.callbacks import NeedCopyData
from server.ipc.load_options import Columns, Load
from server.ipc.replies import Loaded
from server.pgtypes.duck_type import parse_type


def target_columns(table: CopyTable, connection: Connection) -> tuple[Column, ...]:
    """Returns the columns that the load names, or else all that are not generated."""
    name = quote_identifier(*table.name)
    columns = connection.bind(f"FROM {name}").columns or ()

    def check(chosen: Sequence[Column]) -> None:
        names = ", ".join(quote_identifier(column.name) for column in chosen)
        connection.bind(f"INSERT INTO {name} ({names}) SELECT {names} FROM {name}")

    def takes_values(chosen: Sequence[Column]) -> bool:
        try:
            check(chosen)
        except StatementError:
            return False
        return True

    if not table.columns:
        return columns if takes_values(columns) else tuple(column for column in columns if takes_values([column]))
    by_name = {fold(column.name): column for column in columns}
    for index, wanted in enumerate(table.columns):
        if fold(wanted) not in by_name:
            message = f'column "{wanted}" of relation "{table.name[-1]}" does not exist'
            raise StatementError(SqlState.UNDEFINED_COLUMN, message)
        if fold(wanted) in map(fold, table.columns[:index]):
            raise StatementError(SqlState.DUPLICATE_COLUMN, f'column "{wanted}" specified more than once')
    chosen = tuple(by_name[fold(wanted)] for wanted in table.columns)
    check(chosen)
    return chosen


class Loader:
    def __init__(self, load: Load, context: StatementContext, connection: Connection) -> None:
        self._load, self._options, self._context, self._connection = load, load.options, context, connection
        self._columns = target_columns(load.table, connection)
        self._never_null = self._named(load.options.force_not_null, "FORCE_NOT_NULL")
        self._null_if_quoted = self._named(load.options.force_null, "FORCE_NULL")
        if load.file is not None:  # Some programs quote every field, and an empty number can only be a missing one.
            text_types = ("VARCHAR", "BLOB", "ENUM")
            self._null_if_quoted |= {c for c in self._columns if parse_type(c.type).name not in text_types}
        self._notices: list[Notice] = []
        self._row_count = 0
        for spelling in filter(None, (load.options.dateformat, load.options.timestampformat)):
            connection.bind(f"SELECT try_strptime('', {quote_literal(spelling)})")

    def run(self) -> Loaded:
        if self._load.file is not None:
            self._load_files(self._load.file)
        elif self._options.format == "binary":
            self._load_binary(self._from_client())
        else:
            self._load_text(self._from_client())
        return Loaded(self._row_count, tuple(self._notices))

    def _named(self, names: Columns, option: str) -> set[Column]:
        by_name = {fold(column.name): column for column in self._columns}
        if names == "*":
            return set(self._columns)
        for name in names:
            if fold(name) not in by_name:
                raise StatementError(SqlState.UNDEFINED_COLUMN, f'{option} column "{name}" not referenced by COPY')
        return {by_name[fold(name)] for name in names}

    def _from_client(self) -> Iterator[bytes]:
        callback = NeedCopyData(len(self._columns), self._options.format == "binary")
        while block := self._context.front.ask(callback):
            self._context.connections.check_interrupt()
            yield block

    def _load_files(self, pattern: str) -> None:
        names = find_files(self._connection, quote_literal(pattern))
        if not names:
            raise StatementError(SqlState.UNDEFINED_FILE, f'no file in your folder matches "{pattern}"')
        for name in names:
            with naming_file(name):
                self._load_text(read_file(name, self._context.config.files))

    def _load_text(self, blocks: Iterator[bytes]) -> None:
        options, notify, run = self._options, self._notices.append, partial(evaluate, self._connection)
        readers = [TextColumn(column, options, self._load.file is not None, run, notify) for column in self._columns]
        for number, records in enumerate(Layout(self._load, self._columns, notify).rows(blocks)):
            written = [self._values_of(records, index, column) for index, column in enumerate(self._columns)]
            if number == 0:
                self._check_thousands(records, written)
            self._insert(written, records.lines, [partial(reader.read, lines=records.lines) for reader in readers])

    def _values_of(self, records: Records, index: int, column: Column) -> pa.Array:
        null = None if column in self._never_null else self._options.null
        return records.column(index, null, self._options.null if column in self._null_if_quoted else None)

    def _check_thousands(self, records: Records, written: Sequence[pa.Array]) -> None:
        if records.dialect.delimiter != b";" or self._options.decimal_separator or self._options.thousands:
            return
        for column, values in zip(self._columns, written, strict=True):
            if parse_type(column.type).name in FRACTIONS and (row := doubtful_thousands(values)) is not None:
                cause = f'the point in {shown(values[row].as_py())} of column "{column.name}" may mark thousands'
                hint = "Give DECIMAL_SEPARATOR '.', or DECIMAL_SEPARATOR ',' and THOUSANDS '.'."
                raise at_line(records.lines[row], cause, hint)

    def _load_binary(self, blocks: Iterator[bytes]) -> None:
        readers = [partial(read_binary, column=column) for column in self._columns]
        for tuples in split_tuples(blocks, len(self._columns)):
            self._insert(tuples.columns, tuples.first_row + np.arange(len(tuples.columns[0])), readers)

    def _insert(
        self, written: Sequence[pa.Array], lines: Indexes, readers: Sequence[Callable[[pa.Array], pa.Array]]
    ) -> None:
        ready = []
        for column, values, read in zip(self._columns, written, readers, strict=True):
            self._context.connections.check_interrupt()
            try:
                ready.append(read(values))
            except BadValueError as bad:
                raise self._bad_value(column, values, lines, bad) from None
        names = ", ".join(quote_identifier(column.name) for column in self._columns)
        casts = ", ".join(cast_sql(column, f"c{index}") for index, column in enumerate(self._columns))
        try:
            with as_relation(self._connection, ready) as relation:
                table = quote_identifier(*self._load.table.name)
                self._connection.run(f"INSERT INTO {table} ({names}) SELECT {casts} FROM {relation}")
        except StatementError as error:
            raise self._located(replace(error, position=None), written, ready, lines) from None
        self._row_count += len(lines)

    def _located(
        self, error: StatementError, written: Sequence[pa.Array], ready: Sequence[pa.Array], lines: Indexes
    ) -> StatementError:
        """Adds the row to DuckDB's error. The transaction has failed, so the search takes another connection."""
        columns = zip(self._columns, written, ready, strict=True)
        if error.sqlstate.startswith("22"):
            with closing(Connection(self._context.engine.instance)) as spare:
                for column, source, values in columns:
                    fails = f"CAST(c0 IS NOT NULL AND {cast_sql(column, 'c0', 'TRY_CAST')} IS NULL AS INTEGER)"
                    if (row := first_row(pc.equal(evaluate(spare, fails, values), 1))) is not None:
                        is_range = error.sqlstate == SqlState.NUMERIC_VALUE_OUT_OF_RANGE
                        return self._bad_value(column, source, lines, BadValueError(row, is_range))
        elif error.sqlstate == SqlState.NOT_NULL_VIOLATION:
            for column, _, values in columns:
                if error.message.endswith(f".{column.name}") and (row := first_row(values.is_null())) is not None:
                    return replace(error, message=f"{self._place(lines[row])}: {error.message}", code="at a line")
        if error.sqlstate.startswith(("22", "23")):
            return replace(error, detail=f"The row is between {self._place(lines[0])} and {self._place(lines[-1])}.")
        return error

    def _bad_value(self, column: Column, written: pa.Array, lines: Indexes, bad: BadValueError) -> StatementError:
        place, value = self._place(lines[bad.row]), written[bad.row].as_py()
        if isinstance(value, str):
            return bad_value(place, column, value, bad.is_out_of_range, self._options)
        if bad.is_out_of_range:
            message = f'{place}, column "{column.name}": the value is out of range for type {column.type}'
            return StatementError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)
        message = f'{place}, column "{column.name}": incorrect binary data format for type {column.type}'
        return StatementError(SqlState.INVALID_BINARY_REPRESENTATION, message)

    def _place(self, line: int) -> str:
        return f"{'row' if self._options.format == 'binary' else 'line'} {line}"
