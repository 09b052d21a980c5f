"""Encodes Arrow batches as DataRow messages.

The DuckDB connection that makes the batches needs `ARROW_SETTINGS`. Without lossless conversion UHUGEINT and TIMETZ
are corrupted on the way. The other settings are DuckDB's defaults, and name the buffer layouts that are read here.
That connection's time zone does not matter.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from server.pgtypes.arrow_buffers import storage, too_large
from server.pgtypes.codec import Style
from server.pgtypes.codecs import codec_for
from server.pgtypes.framing import row_message, row_message_columns

ARROW_SETTINGS: Mapping[str, str] = MappingProxyType(
    {
        "arrow_lossless_conversion": "true",
        "arrow_large_buffer_size": "false",
        "arrow_output_list_view": "false",
        "arrow_output_version": "1.0",
    }
)

# Up to this many rows, plain Python beats the fixed cost of the calls into Arrow and NumPy.
FEW_ROWS = 64
# A row's column count is a signed 16-bit number.
_MAX_COLUMNS = 2**15 - 1


class CellEncoder:
    """Gives the wire form of each value of a batch."""

    def __init__(self, types: Sequence[str], binary: Sequence[bool], style: Style) -> None:
        if len(types) > _MAX_COLUMNS:
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"a result can have at most {_MAX_COLUMNS} columns")
        self._formats = [(codec_for(name, style), is_binary) for name, is_binary in zip(types, binary, strict=True)]

    def prefers_rows(self, batch: pa.RecordBatch) -> bool:
        return bool(batch.num_rows <= FEW_ROWS or not self._formats)

    def rows(self, batch: pa.RecordBatch) -> Iterable[Sequence[bytes | None]]:
        cells = []
        for (codec, is_binary), array in zip(self._formats, batch.columns, strict=True):
            write = codec.binary if is_binary else codec.text
            cells.append([None if value is None else write(value) for value in codec.values(storage(array))])
        return zip(*cells, strict=True) if cells else [()] * batch.num_rows

    def columns(self, batch: pa.RecordBatch) -> list[pa.Array]:
        return [
            codec.binary_column(storage(array)) if is_binary else codec.text_column(storage(array))
            for (codec, is_binary), array in zip(self._formats, batch.columns, strict=True)
        ]

    def row_messages(self, code: bytes, batch: pa.RecordBatch) -> bytes | memoryview:
        if self.prefers_rows(batch):
            return b"".join([row_message(code, row) for row in self.rows(batch)])
        try:
            return row_message_columns(code, self.columns(batch))
        except pa.ArrowCapacityError:
            raise too_large() from None


class RowEncoder:
    """Encodes batches as DataRow messages, and keeps no state between them. `binary` has an entry for each column."""

    def __init__(self, types: Sequence[str], binary: Sequence[bool], style: Style) -> None:
        self._cells = CellEncoder(types, binary, style)

    def encode(self, batch: pa.RecordBatch) -> bytes | memoryview:
        return self._cells.row_messages(b"D", batch)


def formats_for(binary: Sequence[bool], column_count: int) -> list[bool]:
    if len(binary) <= 1:
        return [any(binary)] * column_count
    if len(binary) != column_count:
        message = f"bind message has {len(binary)} result formats but query has {column_count} columns"
        raise StatementError(SqlState.PROTOCOL_VIOLATION, message)
    return list(binary)
