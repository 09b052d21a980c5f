"""Converts Arrow arrays to and from NumPy, through their buffers.

`pyarrow.array`, `pyarrow.scalar`, `to_numpy`, and a Python value given to a compute function all import pandas where
it is installed. That would cost each engine process its start-up time and memory, so this package uses none of them.

*Cells* are a binary array that holds the wire form of each value of a column.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from catalog.errors import SqlState, StatementError

Numbers = NDArray[Any]
Flags = NDArray[np.bool_]

# Arrow's offsets and the wire's lengths are signed 32-bit numbers.
MAX_CELLS_BYTES = 2**31 - 1


def storage(array: pa.Array) -> pa.Array:
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def numbers(array: pa.Array, dtype: DTypeLike) -> Numbers:
    """Returns the values of a fixed-width array. The slot of a NULL can hold anything, so it is read as zero."""
    item = np.dtype(dtype)
    values = np.frombuffer(array.buffers()[1], item, len(array), array.offset * item.itemsize)
    if array.null_count:
        values = values.copy()
        values[~valid(array)] = np.zeros((), values.dtype)
    return values


def flags(array: pa.Array) -> Flags:
    """Returns the values of a boolean array, with NULL as false."""
    values = _bits(array, 1)
    return values & valid(array) if array.null_count else values


def valid(array: pa.Array) -> Flags:
    return _bits(array, 0) if array.null_count else np.ones(len(array), np.bool_)


def _bits(array: pa.Array, buffer: int) -> Flags:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(np.bool_)


def bitmap(mask: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def from_numbers(values: Numbers, arrow_type: pa.DataType | None = None, present: Flags | None = None) -> pa.Array:
    data = bitmap(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None else bitmap(present)
    return pa.Array.from_buffers(arrow_type or pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def offsets(cells: pa.Array) -> Numbers:
    """Returns where each item of a binary or list array starts, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)


def lengths(cells: pa.Array) -> Numbers:
    bounds = offsets(cells)
    return bounds[1:] - bounds[:-1]


def content(cells: pa.Array) -> Numbers:
    """Returns the bytes that `offsets` points into, without copying them."""
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)


def bytes_of(cells: pa.Array) -> memoryview:
    """Returns the cells' bytes, one after another, without copying them. No cell may be NULL."""
    bounds = offsets(cells)
    return content(cells)[bounds[0] : bounds[-1]].data


def offsets_for(sizes: Numbers) -> Numbers:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    if bounds[-1] > MAX_CELLS_BYTES:
        raise too_large()
    return bounds.astype(np.int32)


def too_large() -> StatementError:
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, "a batch of rows is too large to send: it exceeds 2 GB")


def cells_from_content(data: bytes | Numbers, sizes: Numbers, present: Flags | None = None) -> pa.Array:
    validity = None if present is None else bitmap(present)
    buffers = [validity, pa.py_buffer(offsets_for(sizes)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(sizes), buffers)


def cells_from_list(items: Sequence[bytes | None]) -> pa.Array:
    sizes = np.array([-1 if item is None else len(item) for item in items], np.int64)
    return cells_from_content(b"".join(filter(None, items)), np.maximum(sizes, 0), sizes >= 0)


def cells_from_records(records: Numbers) -> pa.Array:
    """Returns one cell for each item or row, holding its bytes as they lie in memory."""
    width = records[:1].nbytes
    if len(records) * width > MAX_CELLS_BYTES:
        raise too_large()
    bounds = np.arange(len(records) + 1, dtype=np.int32) * width
    data = np.ascontiguousarray(records).reshape(-1).view(np.uint8)
    return pa.Array.from_buffers(pa.binary(), len(records), [None, pa.py_buffer(bounds), pa.py_buffer(data)])


def printed(array: pa.Array) -> pa.Array:
    """Returns cells with Arrow's own text for each value."""
    return pc.cast(array, pa.string()).view(pa.binary())


def trim_end(cells: pa.Array, characters: str) -> pa.Array:
    return pc.ascii_rtrim(cells.view(pa.string()), characters).view(pa.binary())


def pad_start(cells: pa.Array, width: int) -> pa.Array:
    return pc.ascii_lpad(cells.view(pa.string()), width, "0").view(pa.binary())


@lru_cache(maxsize=256)
def constant(value: bytes) -> pa.Scalar:
    return cells_from_list([value])[0]


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Concatenates the parts row by row. A row with a NULL part is NULL."""
    arguments = [constant(part) if isinstance(part, bytes) else part for part in parts]
    return pc.binary_join_element_wise(*arguments, constant(b""))


def chosen(choices: Sequence[bytes], picks: Numbers) -> pa.Array:
    return cells_from_list(choices).take(from_numbers(picks.view(np.int8) if picks.dtype == np.bool_ else picks))


def with_nulls(cells: pa.Array, source: pa.Array) -> pa.Array:
    """Returns `cells` with a NULL wherever `source` has one. The bytes of those cells stay in the buffer."""
    if not source.null_count:
        return cells
    buffers = [bitmap(valid(source)), pa.py_buffer(offsets(cells)), cells.buffers()[2]]
    return pa.Array.from_buffers(pa.binary(), len(cells), buffers)


def patched(cells: pa.Array, where: Flags, source: pa.Array, render: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Replaces the cells flagged in `where` with what `render` makes of the same rows of `source`."""
    if not where.any():
        return cells
    mask = from_numbers(where)
    return pc.replace_with_mask(cells, mask, render(source.filter(mask)))


def through_table(values: Numbers, render: Callable[[Numbers], pa.Array]) -> pa.Array:
    """Renders integers, each only once if their range is narrow, since copying a cell is cheaper than making it."""
    low, high = int(values.min()), int(values.max())
    if high - low >= len(values) // 2:
        return render(values)
    table = render(np.arange(high - low + 1, dtype=values.dtype) + low)
    return pc.take(table, from_numbers(values - low), boundscheck=False)
