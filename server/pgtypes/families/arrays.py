"""Lists of plain values, as PostgreSQL arrays."""

import math
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Numbers
from server.pgtypes.codec import Codec, Value
from server.pgtypes.framing import counted, counted_columns

_MAX_DIMENSIONS = 6  # PostgreSQL's limit.

_NEEDS_QUOTES = r'^$|^[Nn][Uu][Ll][Ll]$|[{},"\\ \t\n\r\v\f]'
_NEEDS_QUOTES_PATTERN = re.compile(_NEEDS_QUOTES.encode())
_BOUNDS = re.compile(r"(?:\[[+-]?\d+(?::[+-]?\d+)?\])+\s*=\s*", re.ASCII)
# policy/sql/tokenizer.py explains why `|(?!)` is needed.
_TOKEN = re.compile(
    r'\s*+(?:(?P<mark>[{},])|"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?P<bare>(?:\s*+(?:[^\s{},"\\]|\\.)|(?!))++))\s*+',
    re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def list_parts(array: pa.Array) -> tuple[pa.Array, Numbers]:
    """Returns the items of a list, fixed-size list or map array, and where each row's items start and end."""
    if pa.types.is_fixed_size_list(array.type):
        bounds = (np.arange(len(array) + 1) + array.offset) * array.type.list_size
    else:
        bounds = buffers.offsets(array)
    first = int(bounds[0])
    return buffers.storage(array.values.slice(first, int(bounds[-1]) - first)), (bounds - first).astype(np.int32)


def list_values(array: pa.Array, item: Codec) -> list[list[Any] | None]:
    if not len(array):
        return []
    items, bounds = list_parts(array)
    values = item.values(items)
    rows = zip(bounds[:-1].tolist(), bounds[1:].tolist(), buffers.valid(array).tolist(), strict=True)
    return [values[start:end] if present else None for start, end, present in rows]


class ArrayCodec(Codec):
    def __init__(self, item: Codec, item_oid: int) -> None:
        self._item = item
        self._item_oid = item_oid

    def values(self, array: pa.Array) -> list[list[Any] | None]:
        return list_values(array, self._item)

    def text(self, value: list[Any]) -> bytes:
        return b"{%b}" % b",".join([b"NULL" if item is None else _quote(self._item.text(item)) for item in value])

    def binary(self, value: list[Any]) -> bytes:
        if not value:
            return struct.pack("!iiI", 0, 0, self._item_oid)
        cells = [None if item is None else self._item.binary(item) for item in value]
        return struct.pack("!iiIii", 1, None in cells, self._item_oid, len(cells), 1) + counted(cells)

    def text_column(self, array: pa.Array) -> pa.Array:
        items, bounds = list_parts(array)
        if not len(items):
            return self.text_one_by_one(array)
        cells = self._item.text_column(items)
        cells = buffers.patched(cells, buffers.flags(pc.match_substring_regex(cells, _NEEDS_QUOTES)), cells, _quote_all)
        inside = _join_rows(pc.coalesce(cells, buffers.constant(b"NULL")), bounds, b",")
        return buffers.with_nulls(buffers.joined(b"{", inside, b"}"), array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        items, bounds = list_parts(array)
        if not len(items):
            return self.binary_one_by_one(array)
        cells = self._item.binary_column(items)
        sizes = np.diff(bounds)
        header = np.ones((len(array), 5), ">i4")
        header[:, 0] = sizes > 0
        header[:, 1] = np.diff(buffers.offsets_for(~buffers.valid(cells))[bounds]) > 0
        header[:, 2] = self._item_oid
        header[:, 3] = sizes
        headers = buffers.cells_from_records(header)
        # An empty array has no dimension, so its header ends before the size and the lower bound.
        headers = buffers.patched(headers, sizes == 0, headers, lambda long: pc.binary_slice(long, 0, 12))
        return buffers.with_nulls(buffers.joined(headers, _join_rows(counted_columns([cells]), bounds, b"")), array)


class VectorCodec(Codec):
    """Writes an `int2vector`, which is stored as its text."""

    def __init__(self, item: Codec, item_oid: int) -> None:
        self._array = ArrayCodec(item, item_oid)

    def text(self, value: str) -> bytes:
        return value.encode()

    def binary(self, value: str) -> bytes:
        return self._array.binary([int(item) for item in value.split() if item.isdecimal()])


def _quote(text: bytes) -> bytes:
    if not _NEEDS_QUOTES_PATTERN.search(text):
        return text
    return b'"%b"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def _quote_all(cells: pa.Array) -> pa.Array:
    return buffers.joined(b'"', pc.replace_substring(pc.replace_substring(cells, "\\", "\\\\"), '"', '\\"'), b'"')


def _join_rows(cells: pa.Array, bounds: Numbers, separator: bytes) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(buffers.from_numbers(bounds), cells), buffers.constant(separator))


def array_from_text(text: str, load: Callable[[str], Value]) -> list[Value]:
    """Parses an array. Declared bounds are dropped, since DuckDB's lists all start at 1. Rows may differ in length."""
    text = text.lstrip()
    position = bounds.end() if (bounds := _BOUNDS.match(text)) else 0
    outermost: list[Value] = []
    open_lists, previous = [outermost], ","
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token:
            raise ValueError
        position, mark = token.end(), token["mark"] or "item"
        expects_item = previous in ("{", ",")
        if (mark in ("{", "item")) != expects_item and (previous, mark) != ("{", "}"):
            raise ValueError
        if mark == "{" and len(open_lists) <= _MAX_DIMENSIONS:
            inner: list[Value] = []
            open_lists[-1].append(inner)
            open_lists.append(inner)
        elif mark == "{" or len(open_lists) == 1:
            raise ValueError
        elif mark == "}":
            open_lists.pop()
        elif mark == "item":
            is_null = (token["bare"] or "").upper() == "NULL"
            open_lists[-1].append(None if is_null else load(_ESCAPE.sub(r"\1", token["bare"] or token["quoted"])))
        previous = mark
    if len(open_lists) != 1 or not outermost or not isinstance(outermost[0], list):
        raise ValueError
    return outermost[0]


def array_item_oid(data: bytes) -> int:
    return int(struct.unpack_from("!I", data, 8)[0])


def array_from_binary(data: bytes, load: Callable[[bytes], Value]) -> list[Value]:
    dimensions, has_nulls, _ = struct.unpack_from("!iiI", data)
    if not 0 <= dimensions <= _MAX_DIMENSIONS or has_nulls not in (0, 1):
        raise ValueError
    sizes = struct.unpack_from(f"!{2 * dimensions}i", data, 12)[::2]
    position = 12 + 8 * dimensions
    if any(size < 0 for size in sizes):
        raise ValueError
    items: list[Value] = []
    for _ in range(math.prod(sizes) if sizes else 0):
        (length,) = struct.unpack_from("!i", data, position)
        position += 4
        if not -1 <= length <= len(data) - position:
            raise ValueError
        items.append(None if length < 0 else load(data[position : position + length]))
        position += max(length, 0)
    if position != len(data):
        raise ValueError
    for size in reversed(sizes[1:] if items else ()):
        items = [items[start : start + size] for start in range(0, len(items), size)]
    return items
