"""Cells into messages. Each `…_columns` function does for whole columns what its namesake does for one row."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.types import columns
from server.types.columns import Numbers

_NULL = struct.pack("!i", -1)


def message(code: bytes, body: bytes) -> bytes:
    return code + (len(body) + 4).to_bytes(4) + body


def message_columns(code: bytes, cells: Sequence[pa.Array], delimiter: bytes, ending: bytes) -> memoryview:
    """A message for each row, whose body is the cells with delimiters between them. No cell is NULL."""
    first, *others = cells
    body = pc.binary_join_element_wise(first, *others, columns.constant(delimiter)) if others else first
    rows = columns.joined(code + bytes(4), body, ending)
    _write_lengths(rows, columns.offsets(rows)[:-1] + 1, columns.lengths(rows) - 1)
    return _whole(rows)


def counted(cells: Iterable[bytes | None]) -> bytes:
    """Each cell after its length, as in a DataRow or a binary array."""
    return b"".join([_NULL if cell is None else len(cell).to_bytes(4) + cell for cell in cells])


def counted_columns(cells: Sequence[pa.Array], prefix: bytes = b"") -> pa.Array:
    # Arrow's join costs by the piece, so it only leaves gaps for the lengths. They are written afterwards.
    pieces = [columns.constant(prefix), *cells, columns.constant(bytes(4))]
    rows = pc.binary_join_element_wise(*pieces, null_handling="replace")
    positions = columns.offsets(rows)[:-1].astype(np.intp) + len(prefix)
    for column in cells:
        sizes = columns.lengths(column)
        if column.null_count:
            sizes = np.where(columns.valid(column), sizes, -1)
        _write_lengths(rows, positions, sizes)
        positions += (np.maximum(sizes, 0) if column.null_count else sizes) + 4
    return rows


def row_message(code: bytes, cells: Sequence[bytes | None]) -> bytes:
    """A DataRow, or a row of a binary COPY, which differs only in its code."""
    return message(code, len(cells).to_bytes(2) + counted(cells))


def row_message_columns(code: bytes, cells: Sequence[pa.Array]) -> memoryview:
    rows = counted_columns(cells, code + bytes(4) + len(cells).to_bytes(2))
    _write_lengths(rows, columns.offsets(rows)[:-1] + 1, columns.lengths(rows) - 1)
    return _whole(rows)


def _write_lengths(rows: pa.Array, positions: Numbers, values: Numbers) -> None:
    content = columns.content(rows)
    at_every_byte: Numbers = np.ndarray(len(content) - 3, np.int32, content, strides=(1,))
    at_every_byte[positions] = values.astype(">i4").view(np.int32)


def _whole(rows: pa.Array) -> memoryview:
    return columns.content(rows)[: columns.offsets(rows)[-1]].data
