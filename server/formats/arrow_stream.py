"""Results as an Arrow stream."""

import pyarrow as pa

from server.formats.arrow_columns import ArrowColumns
from server.formats.writer import Writer


class ArrowWriter(Writer):
    """Writes the schema and the batches, but not the mark that ends a stream."""

    def start(self) -> None:
        self._columns = ArrowColumns(self.columns, self.style)
        self.sink.send(memoryview(self._columns.schema.serialize()))

    def write(self, batch: pa.RecordBatch) -> None:
        self.sink.send(memoryview(self._columns.rebuilt(batch).serialize()))
