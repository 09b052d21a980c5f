"""Results as a Parquet file, which is sent a row group at a time."""

import io
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from catalog.errors import SqlState, StatementError
from server.formats.arrow_columns import ArrowColumns
from server.formats.writer import CHUNK_BYTES, Writer, with_distinct_names

# A row group is gathered in the engine's memory. It has DuckDB's own count of rows, unless they are wide.
_GROUP_ROWS = 122_880
_GROUP_BYTES = 32 * 1024 * 1024


class ParquetWriter(Writer):
    def start(self) -> None:
        if not self.columns:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "a Parquet file needs at least one column")
        self._columns = ArrowColumns(with_distinct_names(self.columns), self.style, for_parquet=True)
        self._group: list[pa.RecordBatch] = []
        self._group_rows = self._group_bytes = 0
        self._output = io.BytesIO()
        self._writer = pq.ParquetWriter(self._output, self._columns.schema, store_schema=False)

    def write(self, batch: pa.RecordBatch) -> None:
        self._group.append(rebuilt := self._columns.rebuilt(batch))
        self._group_rows += batch.num_rows
        self._group_bytes += rebuilt.get_total_buffer_size()
        if self._group_rows >= _GROUP_ROWS or self._group_bytes >= _GROUP_BYTES:
            self._write_group()
            self._send_output()

    def finish(self) -> None:
        self._write_group()
        self._writer.close()
        self._send_output()

    def close(self) -> None:
        """pyarrow writes a footer whenever it closes. After a failure, that one is never sent."""
        with suppress(pa.ArrowException):
            self._writer.close()

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(pa.Table.from_batches(self._group))
        self._group, self._group_rows, self._group_bytes = [], 0, 0

    def _send_output(self) -> None:
        """pyarrow counts its own position in the file, so the buffer can be emptied."""
        self._output.seek(0)
        while chunk := self._output.read(CHUNK_BYTES):
            self.sink.send(chunk)
        self._output.seek(0)
        self._output.truncate()
