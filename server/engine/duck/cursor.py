"""An open result, read a batch at a time."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from server.base.settings import MIB
from server.formats.arrow_columns import without_leftovers
from server.formats.writer import ResultFormat, Sink, Writer, in_chunks
from server.formats.writers import copy_writer_for, writer_for
from server.ipc.replies import Fetched, ValueRows
from server.ipc.requests import ArrowRows, Fetch, Output, Rows, Values
from server.ipc.values import EngineConfig, SessionInfo
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import RowEncoder, formats_for
from server.pgtypes.rows import batch_from_rows, rows_from_batch


@dataclass(frozen=True)
class _BatchWriter:
    """Sends one chunk for each batch."""

    send: Callable[[Any], object]
    encode: Callable[[pa.RecordBatch], bytes | memoryview | ValueRows]
    trailer: Callable[[], bytes] = bytes
    """It is made last, because it carries the signature of a binary COPY that has sent no row."""

    def write(self, batch: pa.RecordBatch) -> None:
        self.send(self.encode(batch))

    def finish(self) -> None:
        self.send(self.trailer())

    def close(self) -> None:
        pass


class Cursor:
    def __init__(self, columns: Sequence[Column], batches: Iterator[pa.RecordBatch], resources: ExitStack) -> None:
        """`resources` are released as soon as the last batch is read."""
        self.columns = tuple(columns)
        self._batches, self._resources = batches, resources
        self._rest: pa.RecordBatch | None = None
        self._total_count = 0
        self.fetched_count = 0
        """How many rows the latest fetch has sent."""
        self.confirm: Callable[[SessionInfo], None] = lambda session: None
        """Raises if the rows may no longer be given out. It is called between batches, and before a file's chunks."""

    @staticmethod
    def batches_of(columns: Sequence[Column], rows: Sequence[Sequence[object]]) -> Iterator[pa.RecordBatch]:
        return iter([batch_from_rows([column.type for column in columns], rows)])

    def fetch(self, request: Fetch, session: SessionInfo, sink: Sink) -> Fetched:
        self.fetched_count = 0
        with closing(self._writer(request.output, session, sink)) as writer:
            while not request.max_rows or self.fetched_count < request.max_rows:
                batch = self._rest if self._rest is not None else next(self._batches, None)
                if batch is None:
                    self.close()
                    writer.finish()
                    return Fetched(self.fetched_count, is_exhausted=True)
                if self.fetched_count:
                    self.confirm(session)
                wanted = request.max_rows - self.fetched_count if request.max_rows else batch.num_rows
                self._count_against_limit(min(wanted, batch.num_rows), request.output, session)
                self._rest = batch.slice(wanted) if wanted < batch.num_rows else None
                taken = batch if self._rest is None else batch.slice(0, wanted)
                for part in in_chunks(taken) if isinstance(writer, Writer) else [taken]:
                    writer.write(part)
                    self.fetched_count += part.num_rows
            writer.finish()
        return Fetched(self.fetched_count, is_exhausted=False)

    def spool(self, config: EngineConfig, raises: bool = False) -> None:
        """Moves the remaining rows to a file, to free the connection. Unless `raises`, an error waits for its fetch."""
        resources = ExitStack()
        file = resources.enter_context(tempfile.SpooledTemporaryFile(MIB, dir=config.scratch))  # noqa: SIM115
        sizes, failure = [], None
        try:
            for batch in self._batches:
                sizes.append(file.write(serialize(batch)))
                if file.tell() > config.spill_mib * MIB:
                    raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, "the open result is too large to keep")
        except StatementError as error:
            failure = error
        except OSError as error:
            failure = StatementError(SqlState.DISK_FULL, f"the open result cannot be kept: {error.strerror}")

        def replay() -> Iterator[pa.RecordBatch]:
            file.seek(0, os.SEEK_SET)
            yield from (deserialize(file.read(size)) for size in sizes)
            if failure:
                raise failure

        self._resources.close()
        self._batches, self._resources = replay(), resources
        if failure and raises:
            self.close()
            raise failure

    def close(self) -> None:
        self._batches, self._rest = iter(()), None
        self._resources.close()

    def _count_against_limit(self, row_count: int, output: Output, session: SessionInfo) -> None:
        """Rows for another engine are no result yet, and a small result can need many of them."""
        self._total_count += 0 if isinstance(output, ArrowRows) else row_count
        if self._total_count > session.max_rows:
            message = f"the result has more than {session.max_rows:.0f} rows, which is your limit"
            raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, "Add a LIMIT, or ask an admin.")

    def _writer(self, output: Output, session: SessionInfo, sink: Sink) -> Writer | _BatchWriter:
        def send_confirmed(chunk: bytes | memoryview) -> None:
            """A workbook or a Parquet file sends its rows long after they were read."""
            if self.fetched_count:
                self.confirm(session)
            sink.send(chunk)

        types, style = [column.type for column in self.columns], session.style
        file_sink = replace(sink, send=send_confirmed)
        if isinstance(output, ResultFormat):
            return writer_for(self.columns, output, style, file_sink)
        if isinstance(output, Rows):
            return _BatchWriter(sink.send, RowEncoder(types, formats_for(output.binary, len(types)), style).encode)
        if isinstance(output, Values):
            return _BatchWriter(sink.send, lambda rows: ValueRows(rows_from_batch(types, rows, output.as_text, style)))
        if isinstance(output, CopyFormat) and output.is_file:
            return copy_writer_for(self.columns, output, style, file_sink)
        if isinstance(output, CopyFormat):
            encoder = CopyEncoder([column.name for column in self.columns], types, output, style)
            sink.send(encoder.header())
            return _BatchWriter(sink.send, encoder.encode, encoder.trailer)
        return _BatchWriter(sink.send, partial(_serialize_checked, output) if output else lambda _: b"")


def _serialize_checked(output: ArrowRows, batch: pa.RecordBatch) -> memoryview:
    for index, name in output.not_null:
        if batch.column(index).null_count:
            message = f'null value in column "{name}" violates not-null constraint'
            raise StatementError(SqlState.NOT_NULL_VIOLATION, message)
    return serialize(without_leftovers(batch))


def serialize(batch: pa.RecordBatch) -> memoryview:
    """Writes a batch as a whole Arrow stream, so that it carries its own enum dictionaries."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue()).cast("B")


def deserialize(data: bytes | bytearray) -> pa.RecordBatch:
    return pa.ipc.open_stream(data).read_next_batch()
