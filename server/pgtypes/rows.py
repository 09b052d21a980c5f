"""Converts between Python rows and Arrow batches, for the small results that the server makes or reads itself."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Style
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.encoder import CellEncoder, RowEncoder
from server.pgtypes.framing import row_message

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER_TYPES = (
    ("BOOLEAN", "?"),
    ("TINYINT", "i1"),
    ("SMALLINT", "i2"),
    ("INTEGER", "i4"),
    ("BIGINT", "i8"),
    ("UTINYINT", "u1"),
    ("USMALLINT", "u2"),
    ("UINTEGER", "u4"),
    ("UBIGINT", "u8"),
    ("FLOAT", "f4"),
    ("DOUBLE", "f8"),
)


def batch_from_rows(types: Sequence[str], rows: Sequence[Sequence[object]]) -> pa.RecordBatch:
    """Columns are named `column0`, `column1` and so on. A UUID can be a str, and a struct or a map is a dict."""
    if any(len(row) != len(types) for row in rows):
        raise ValueError(f"each row must have {len(types)} values")
    if not types:
        return batch_from_rows(["BOOLEAN"], [[None]] * len(rows)).select([])
    arrays = [_array(parse_type(name), [row[index] for row in rows]) for index, name in enumerate(types)]
    return pa.RecordBatch.from_arrays(arrays, names=[f"column{index}" for index in range(len(types))])


def encode_rows(
    types: Sequence[str], rows: Sequence[Sequence[Any]], binary: Sequence[bool], style: Style
) -> bytes | memoryview:
    """Returns DataRow messages. A row of text, as `set_config` gives, is alike in both formats and skips Arrow."""
    if len(rows) == 1 and list(types) == ["VARCHAR"] * len(rows[0]):
        return row_message(b"D", [None if value is None else value.encode() for value in rows[0]])
    return RowEncoder(types, binary, style).encode(batch_from_rows(types, rows))


def rows_from_batch(types: Sequence[str], batch: pa.RecordBatch, as_text: bool, style: Style) -> list[list[object]]:
    """Returns each value as PostgreSQL's text, or else as Arrow gives it to Python, with times in UTC."""
    if as_text:
        cells = CellEncoder(types, [False] * len(types), replace(style, allows_nul=True)).rows(batch)
        return [[None if cell is None else cell.decode() for cell in row] for row in cells]
    rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
    return [[value.astimezone(UTC) if isinstance(value, datetime) else value for value in row] for row in rows]


def _array(duck_type: DuckType, values: Sequence[Any]) -> pa.Array:
    present = np.array([value is not None for value in values], np.bool_)
    if dtype := dict(_NUMBER_TYPES).get(duck_type.name):
        return buffers.from_numbers(np.array([value or 0 for value in values], dtype), present=present)
    match duck_type.name:
        case "VARCHAR" | "JSON":
            text = buffers.cells_from_list([None if value is None else value.encode() for value in values])
            text = text.view(pa.string())
            return pa.ExtensionArray.from_storage(pa.json_(), text) if duck_type.name == "JSON" else text
        case "UUID":
            raw = np.array([bytes(16) if value is None else uuid.UUID(str(value)).bytes for value in values], "V16")
            return pa.ExtensionArray.from_storage(pa.uuid(), buffers.from_numbers(raw, pa.binary(16), present))
        case "DATE":
            days = [((value or date.min) - _EPOCH.date()).days for value in values]
            return buffers.from_numbers(np.array(days, np.int32), pa.date32(), present)
        case "TIMESTAMP WITH TIME ZONE":
            microseconds = [((value or _EPOCH) - _EPOCH) // timedelta(microseconds=1) for value in values]
            return buffers.from_numbers(np.array(microseconds, np.int64), pa.timestamp("us", "UTC"), present)
        case "LIST":
            items = _array(duck_type.children[0], [item for value in values for item in value or ()])
            bounds = buffers.offsets_for(np.array([len(value or ()) for value in values], np.int64))
            parts = [buffers.bitmap(present), pa.py_buffer(bounds)]
            return pa.Array.from_buffers(pa.list_(items.type), len(values), parts, children=[items])
        case "MAP":
            keys = _array(duck_type.children[0], [key for value in values for key in value or ()])
            items = _array(duck_type.children[1], [item for value in values for item in (value or {}).values()])
            bounds = buffers.offsets_for(np.array([len(value or ()) for value in values], np.int64))
            kind = pa.map_(keys.type, items.type)
            pairs = pa.StructArray.from_arrays([keys, items], fields=[kind.key_field, kind.item_field])
            parts = [buffers.bitmap(present), pa.py_buffer(bounds)]
            return pa.Array.from_buffers(kind, len(values), parts, children=[pairs])
        case "STRUCT":
            fields = [
                _array(child, [None if value is None else value[name] for value in values])
                for name, child in zip(duck_type.fields, duck_type.children, strict=True)
            ]
            return pa.StructArray.from_arrays(fields, duck_type.fields, mask=buffers.from_numbers(~present))
    raise ValueError(f"cannot build a column of type {duck_type.name}")
