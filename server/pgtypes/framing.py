"""Frames cells as messages. Each `…_columns` function does for whole columns what its namesake does for one row."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Numbers

_NULL = struct.pack("!i", -1)
# Merging copies a cell once more, which pays only while that costs less than a piece of the join.
_MAX_MERGED_BYTES = 64


def message(code: bytes, body: bytes) -> bytes:
    return code + (len(body) + 4).to_bytes(4) + body


def message_columns(code: bytes, cells: Sequence[pa.Array], delimiter: bytes, ending: bytes) -> memoryview:
    """Returns a message for each row, whose body is the cells with delimiters between them. No cell may be NULL."""
    first, *others = cells
    body = pc.binary_join_element_wise(first, *others, buffers.constant(delimiter)) if others else first
    return _finish_messages(buffers.joined(code + bytes(4), body, ending))


def counted(cells: Iterable[bytes | None]) -> bytes:
    """Returns each cell after its length, as in a DataRow or a binary array."""
    return b"".join([_NULL if cell is None else len(cell).to_bytes(4) + cell for cell in cells])


def counted_columns(cells: Sequence[pa.Array], prefix: bytes = b"") -> pa.Array:
    # Arrow's join costs by the piece, so it only leaves gaps for the lengths. They are written afterwards.
    pieces = list(_pieces(cells))
    arguments = [buffers.constant(prefix), *(piece.cells for piece in pieces), buffers.constant(bytes(4))]
    rows = pc.binary_join_element_wise(*arguments, null_handling="replace")
    positions = buffers.offsets(rows)[:-1].astype(np.intp) + len(prefix)
    for piece in pieces:
        _write_lengths(rows, positions, piece.first_lengths)
        positions += piece.sizes + 4
    return rows


class _Piece(NamedTuple):
    """One column, or several neighbours with the lengths of all but the first already in place."""

    cells: pa.Array
    first_lengths: Numbers
    sizes: Numbers


def _pieces(cells: Sequence[pa.Array]) -> Iterator[_Piece]:
    for is_even, run in groupby(map(_piece, cells), key=_is_even):
        neighbours = list(run)
        yield from [_merge(neighbours)] if is_even and len(neighbours) > 1 else neighbours


def _piece(cells: pa.Array) -> _Piece:
    sizes = buffers.lengths(cells)
    if not cells.null_count:
        return _Piece(cells, sizes, sizes)
    present = buffers.valid(cells)
    return _Piece(cells, np.where(present, sizes, -1), sizes * present)


def _is_even(piece: _Piece) -> bool:
    """Whether all its cells have one small length, as dates, flags and binary numbers do."""
    lengths = piece.first_lengths
    return bool(0 < lengths[0] == lengths[-1] <= _MAX_MERGED_BYTES and (lengths == lengths[0]).all())


def _merge(pieces: Sequence[_Piece]) -> _Piece:
    count, widths = len(pieces[0].cells), [int(piece.sizes[0]) for piece in pieces]
    template = counted(bytes(width) for width in widths)[4:]
    records = np.frombuffer(bytearray(template) * count, np.uint8).reshape(count, -1)
    start = 0
    for piece, width in zip(pieces, widths, strict=True):
        source = buffers.content(piece.cells)[buffers.offsets(piece.cells)[0] :][: count * width]
        records[:, start : start + width].view(f"V{width}")[:, 0] = source.view(f"V{width}")
        start += width + 4
    return _Piece(buffers.cells_from_records(records), pieces[0].first_lengths, np.full(count, len(template)))


def row_message(code: bytes, cells: Sequence[bytes | None]) -> bytes:
    """Returns a DataRow, or a row of a binary COPY, which differs only in its code."""
    return message(code, len(cells).to_bytes(2) + counted(cells))


def row_message_columns(code: bytes, cells: Sequence[pa.Array]) -> memoryview:
    return _finish_messages(counted_columns(cells, code + bytes(4) + len(cells).to_bytes(2)))


def _write_lengths(rows: pa.Array, positions: Numbers, values: Numbers) -> None:
    content = buffers.content(rows)
    at_every_byte: Numbers = np.ndarray(len(content) - 3, np.int32, content, strides=(1,))
    at_every_byte[positions] = values.astype(">i4").view(np.int32)


def _finish_messages(rows: pa.Array) -> memoryview:
    """Writes each message's length after its code, and returns the bytes of them all."""
    _write_lengths(rows, buffers.offsets(rows)[:-1] + 1, buffers.lengths(rows) - 1)
    return buffers.bytes_of(rows)
