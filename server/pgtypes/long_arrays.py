"""Hands a long array to DuckDB as one text, which it casts to a list. It would convert a Python list item by item."""

import re
import struct
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes.codec import Value

# A shorter array takes about a millisecond either way.
LONG_ARRAY_BYTES = 4096

_ONLY_NUMBERS = re.compile(rb"\{[-0-9,]+\}")
_BINARY_HEADER = struct.Struct("!iiIii")


def integers_as_text(data: bytes, binary: bool, item_bytes: int) -> tuple[str, int, int] | None:
    """Returns a list's text, and its least and greatest item. Returns None for all but plain integers in one row."""
    numbers = _from_binary(data, item_bytes) if binary else _from_text(data)
    if numbers is None:
        return None
    whole = pa.ListArray.from_arrays([0, len(numbers)], numbers.cast(pa.string()))
    extremes = pc.min_max(numbers).as_py()
    return f"[{pc.binary_join(whole, ',')[0].as_py()}]", extremes["min"], extremes["max"]


def strings_as_text(items: Sequence[Value]) -> str | None:
    """Returns a list's text, or None unless each item is a string or NULL."""
    if not all(item is None or isinstance(item, str) for item in items):
        return None
    escaped = (None if item is None else str(item).replace("\\", "\\\\").replace('"', '\\"') for item in items)
    return "[" + ",".join("NULL" if item is None else f'"{item}"' for item in escaped) + "]"


def _from_text(data: bytes) -> pa.Array | None:
    if not _ONLY_NUMBERS.fullmatch(data):
        return None
    try:
        return pc.split_pattern(pa.array([data[1:-1].decode()]), ",").flatten().cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def _from_binary(data: bytes, item_bytes: int) -> pa.Array | None:
    dimensions, has_nulls, _, count, _ = _BINARY_HEADER.unpack_from(data)
    cell = np.dtype([("length", ">i4"), ("value", f">i{item_bytes}")])
    if (dimensions, has_nulls, len(data)) != (1, 0, _BINARY_HEADER.size + count * cell.itemsize):
        return None
    cells = np.frombuffer(data, cell, offset=_BINARY_HEADER.size)
    return pa.array(cells["value"].astype(np.int64)) if (cells["length"] == item_bytes).all() else None
