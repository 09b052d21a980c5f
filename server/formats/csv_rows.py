"""Results as CSV, with the bytes that `COPY … TO STDOUT (FORMAT csv, HEADER)` gives."""

import codecs

import pyarrow as pa
import pyarrow.compute as pc

from server.formats.spreadsheet_values import FORMULA_INSIDE, NOT_TAKEN_AS_TEXT, TOO_MANY_DIGITS, family_of, matching
from server.formats.writer import Writer
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import CellEncoder

_CSV = CopyFormat.from_options({"format": "csv"})
_MINUS_INFINITY = "^-[Ii]"
_TO_MARK = {"exact number": TOO_MANY_DIGITS, "text": NOT_TAKEN_AS_TEXT}


class CsvWriter(Writer):
    """For a spreadsheet, it adds a BOM, and puts an apostrophe before each value that would be run or changed."""

    def start(self) -> None:
        names, types = [column.name for column in self.columns], [column.type for column in self.columns]
        self._cells = CellEncoder(types, [False] * len(types), self.style)
        self._copy = CopyEncoder(names, types, _CSV, self.style)
        self._to_mark = [_TO_MARK.get(family_of(each), _MINUS_INFINITY) for each in types]
        self.sink.send(codecs.BOM_UTF8 * self.format.for_spreadsheet)
        self._send_lines([buffers.cells_from_list([name.encode()]) for name in names], [NOT_TAKEN_AS_TEXT] * len(names))

    def write(self, batch: pa.RecordBatch) -> None:
        self._send_lines(self._cells.columns(batch), self._to_mark, batch.num_rows)

    def _send_lines(self, columns: list[pa.Array], to_mark: list[str], count: int = 1) -> None:
        if not columns:
            self.sink.send(b"\n" * count)
            return
        marked = map(_marked, columns, to_mark) if self.format.for_spreadsheet else columns
        fields = pc.binary_join_element_wise(*map(self._copy.field_column, marked), buffers.constant(b","))
        self.sink.send(buffers.bytes_of(buffers.joined(fields, b"\n")))


def _marked(cells: pa.Array, pattern: str) -> pa.Array:
    if pattern == NOT_TAKEN_AS_TEXT:
        cells = buffers.patched(cells, matching(cells, FORMULA_INSIDE), cells, _marked_inside)
    return buffers.patched(cells, matching(cells, pattern), cells, lambda found: buffers.joined(b"'", found))


def _marked_inside(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells.view(pa.string()), FORMULA_INSIDE, r"\1'\2").view(pa.binary())
