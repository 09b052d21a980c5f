"""PostgreSQL's binary COPY format."""

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.calendar import DAY, PG_EPOCH_DAYS
from policy.sql.definitions import Column
from server.engine.loading.columns import BadValueError, read_distinct
from server.engine.loading.inputs import MAX_ROW_BYTES
from server.engine.loading.values import from_binary
from server.pgtypes.duck_type import parse_type
from server.pgtypes.mapping import pg_type

_SIGNATURE = b"PGCOPY\n\xff\r\n\x00"
_HEADER = struct.Struct("!11sII")
_TRAILER = b"\xff\xff"
# This is some 27,000 years. The infinities lie beyond it, as do days that would overflow in DuckDB's epoch.
_PLAIN_DAYS = 10**7


@dataclass(frozen=True)
class Tuples:
    """Consecutive rows of a binary COPY, as one array of raw fields for each column."""

    first_row: int
    columns: list[pa.Array]


def split_tuples(blocks: Iterator[bytes], width: int) -> Iterator[Tuples]:
    pending, row = _after_header(blocks), 1
    while True:
        starts, used = _find_fields(pending, width, row)
        if starts:
            yield Tuples(row, _columns(pending, np.frombuffer(starts, np.int32), width))
        pending, row = pending[used:], row + len(starts) // width
        if len(pending) > MAX_ROW_BYTES:
            message = f"row {row}: the row is longer than {MAX_ROW_BYTES // 2**20} MiB"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        if pending.startswith(_TRAILER) and pending != _TRAILER:
            raise _malformed("received copy data after EOF marker")
        if not (block := next(blocks, b"")):
            break
        pending += block
    if pending not in (b"", _TRAILER):  # PostgreSQL does without the trailer too, and pgx sends none.
        raise _malformed(f"row {row}: unexpected EOF in COPY data")


def read_binary(cells: pa.Array, column: Column) -> pa.Array:
    kind = parse_type(column.type)
    sent = pg_type(kind)
    if sent.typname == "bytea":
        return cells
    if sent.typname in ("text", "json") and not kind.is_nested:
        try:
            return cells.cast(pa.string())
        except pa.ArrowInvalid:
            pass  # `read_distinct` below finds the row that is at fault.
    if sent.typname in ("int2", "int4", "int8", "float4", "float8", "date", "timestamp", "timestamptz"):
        is_null, offsets = cells.is_null().to_numpy(zero_copy_only=False), np.frombuffer(cells.buffers()[1], np.int32)
        is_wrong = (np.diff(offsets[: len(cells) + 1]) != sent.length) & ~is_null
        if is_wrong.any():
            raise BadValueError(int(is_wrong.argmax()))
        layout = f"{'f' if sent.typname.startswith('float') else 'i'}{sent.length}"
        numbers = np.zeros(len(cells), layout)
        numbers[~is_null] = np.frombuffer(cells.buffers()[2] or b"", f">{layout}", int((~is_null).sum()))
        if sent.category == "N":
            return pa.array(numbers, mask=is_null)
        unit, zone = 1 if sent.typname == "date" else DAY, "UTC" if sent.typname == "timestamptz" else None
        if ((numbers > -_PLAIN_DAYS * unit) & (numbers < _PLAIN_DAYS * unit)).all():
            moments = pa.array(numbers + PG_EPOCH_DAYS * unit, mask=is_null)
            return moments.view(pa.date32() if sent.typname == "date" else pa.timestamp("us", zone))
    return read_distinct(cells, partial(from_binary, kind=kind))


def _after_header(blocks: Iterator[bytes]) -> bytes:
    data = next(blocks, b"")
    if len(data) < _HEADER.size or not data.startswith(_SIGNATURE):
        raise _malformed("COPY file signature not recognized")
    _, flags, extension = _HEADER.unpack_from(data)
    if flags >> 16:
        raise _malformed("unrecognized critical flags in COPY file header")
    if len(data) < _HEADER.size + extension:
        raise _malformed("invalid COPY file header (wrong length)")
    return data[_HEADER.size + extension :]


def _find_fields(data: bytes, width: int, row: int) -> tuple["array[int]", int]:
    """Returns the offset of each field's length word in the complete rows, and where those rows end."""
    starts, used, count = array("i"), 0, width.to_bytes(2)
    note, length_at, fields = starts.append, struct.Struct("!i").unpack_from, range(width)
    try:
        while data.startswith(count, used):
            at = used + 2
            for _ in fields:
                (length,) = length_at(data, at)
                note(at)
                if length >= 0:
                    at += length + 4
                elif length == -1:
                    at += 4
                else:
                    raise _malformed(f"row {row + (len(starts) - 1) // width}: invalid field size")
            if at > len(data):
                del starts[-width:]
                return starts, used
            used = at
    except struct.error:
        del starts[len(starts) - len(starts) % width :]
        return starts, used
    if len(found := data[used : used + 2]) == 2 and found != _TRAILER:
        count_found = int.from_bytes(found, signed=True)
        raise _malformed(f"row {row + len(starts) // width}: row field count is {count_found}, expected {width}")
    return starts, used


def _columns(data: bytes, starts: np.ndarray, width: int) -> list[pa.Array]:
    lengths = np.ndarray((len(data) - 3,), ">i4", data, strides=(1,))[starts]
    bounds = np.empty(2 * len(starts), np.int32)
    bounds[0::2] = starts + 4
    bounds[1::2] = starts + 4 + np.maximum(lengths, 0)
    fields = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)])
    numbers = np.arange(0, len(bounds), 2)
    return [fields.take(pa.array(numbers[i::width], mask=lengths[i::width] < 0)) for i in range(width)]


def _malformed(message: str) -> StatementError:
    return StatementError(SqlState.BAD_COPY_FILE_FORMAT, message)
