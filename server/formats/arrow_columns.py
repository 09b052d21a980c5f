"""Rebuilds the columns of a result as plain Arrow arrays that hold the result's values and nothing else.

Arrow's formats carry whole buffers. DuckDB leaves old values in them: under a NULL there can be the value that a mask
replaced, or one of a filtered row. So each array is made anew, with zeros under its NULLs, with buffers that end at its
last value. For a client, its type comes from the column's SQL type. For another engine, it keeps DuckDB's type.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Flags, Numbers
from server.pgtypes.codec import Codec, Style
from server.pgtypes.codecs import item_codec
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.families.arrays import list_parts
from server.pgtypes.families.booleans import truths
from server.pgtypes.families.intervals import interval_parts

_FIXED_WIDTH = {
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(),
    "USMALLINT": pa.uint16(),
    "UINTEGER": pa.uint32(),
    "OID": pa.uint32(),
    "UBIGINT": pa.uint64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "UUID": pa.uuid(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIME_NS": pa.time64("ns"),
    "TIMESTAMP_S": pa.timestamp("s"),
    "TIMESTAMP_MS": pa.timestamp("ms"),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMP_NS": pa.timestamp("ns"),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
    "TIMESTAMPTZ_NS": pa.timestamp("ns", "UTC"),
}
_MAX_DIGITS = 38
_INTERVAL_LAYOUT = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])

_Parts = tuple[Sequence[Numbers], Sequence[pa.Array]]
"""An array's buffers after the one for NULLs, and its children."""


@dataclass(frozen=True)
class _Builder:
    type: pa.DataType
    parts: Callable[[pa.Array, Flags | None], _Parts]
    """Takes DuckDB's array, and flags for the values that are there, or None if all are."""

    def build(self, array: pa.Array, within: Flags | None = None) -> pa.Array:
        """`within` flags the rows whose parent is not NULL."""
        array, present = buffers.storage(array), within
        if not len(array) or pa.types.is_null(self.type):
            return pa.nulls(len(array), self.type)
        if pa.types.is_union(array.type) or array.null_count:
            own = buffers.flags(array.is_valid())
            present = own if within is None else own & within
        data, children = self.parts(array, present)
        is_extension = isinstance(self.type, pa.BaseExtensionType)
        plain_type = self.type.storage_type if is_extension else self.type
        bitmap = None if present is None or pa.types.is_union(plain_type) else buffers.bitmap(present)
        parts = [bitmap, *map(pa.py_buffer, data)]
        if pa.types.is_dictionary(plain_type):  # An enum's labels are part of its SQL type.
            return pa.DictionaryArray.from_buffers(plain_type, len(array), parts, array.dictionary)
        built = pa.Array.from_buffers(plain_type, len(array), parts, children=children or None)
        return pa.ExtensionArray.from_storage(self.type, built) if is_extension else built


class ArrowColumns:
    def __init__(self, columns: Sequence[Column], style: Style, for_parquet: bool = False) -> None:
        self._builders = [_builder(parse_type(column.type), style, for_parquet) for column in columns]
        self.schema = pa.schema([(c.name, builder.type) for c, builder in zip(columns, self._builders, strict=True)])

    def rebuilt(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [builder.build(array) for builder, array in zip(self._builders, batch.columns, strict=True)]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema) if arrays else batch.replace_schema_metadata()


def without_leftovers(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Returns the same rows with the same types, for an engine that belongs to someone else."""
    arrays = [_builder_of_same(array.type).build(array) for array in batch.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema) if arrays else batch


def _builder(kind: DuckType, style: Style, for_parquet: bool) -> _Builder:
    """A type that the format lacks becomes PostgreSQL's text."""
    children = [_builder(child, style, for_parquet) for child in kind.children]
    match kind.name:
        case "NULL":
            return _Builder(pa.null(), _fixed_width)
        case "BOOLEAN":
            return _Builder(pa.bool_(), _booleans)
        case "DECIMAL":
            return _Builder(pa.decimal128(*kind.numbers), _fixed_width)
        case "HUGEINT" | "UHUGEINT":
            return _Builder(pa.decimal128(_MAX_DIGITS, 0), partial(_huge_integers, kind.name))
        case "TIMESTAMP_S" if for_parquet:
            return _Builder(pa.timestamp("ms"), _milliseconds)
        case name if name in _FIXED_WIDTH:
            return _Builder(_FIXED_WIDTH[name], _fixed_width)
        case "INTERVAL" if not for_parquet:
            return _Builder(pa.month_day_nano_interval(), _intervals)
        case "BLOB":
            return _Builder(pa.binary(), _bytes)
        case "LIST":
            return _Builder(pa.list_(children[0].type), partial(_lists, children[0]))
        case "STRUCT" | "TUPLE" if children:
            names = kind.fields or [f"element{number}" for number in range(1, len(children) + 1)]
            fields = [(name, child.type) for name, child in zip(names, children, strict=True)]
            return _Builder(pa.struct(fields), partial(_structs, children))
        case "MAP" if not pa.types.is_null(children[0].type):
            map_type = pa.map_(children[0].type, children[1].type)
            pairs = _Builder(pa.struct([map_type.key_field, map_type.item_field]), partial(_structs, children))
            return _Builder(map_type, partial(_lists, pairs))
    is_json = kind.is_nested or kind.name == "JSON"
    return _Builder(pa.json_() if is_json else pa.string(), partial(_texts, item_codec(kind, style)))


def _builder_of_same(arrow_type: pa.DataType) -> _Builder:
    """A layout that is not known here has no `byte_width`, and so fails as a fixed one."""
    plain = arrow_type.storage_type if isinstance(arrow_type, pa.BaseExtensionType) else arrow_type
    children = [_builder_of_same(plain.field(index).type) for index in range(plain.num_fields)]
    if pa.types.is_boolean(plain):
        return _Builder(arrow_type, _booleans)
    if pa.types.is_string(plain) or pa.types.is_binary(plain):
        return _Builder(arrow_type, _bytes)
    if pa.types.is_list(plain) or pa.types.is_map(plain):
        return _Builder(arrow_type, partial(_lists, children[0]))
    if pa.types.is_fixed_size_list(plain):
        return _Builder(arrow_type, partial(_fixed_size_lists, children[0]))
    if pa.types.is_struct(plain):
        return _Builder(arrow_type, partial(_structs, children))
    if isinstance(plain, pa.SparseUnionType):
        return _Builder(arrow_type, partial(_unions, children))
    return _Builder(arrow_type, _fixed_width)


def _zeroed(values: Numbers, present: Flags | None) -> Numbers:
    return values if present is None else np.where(present, values, np.zeros((), values.dtype))


def _stored(array: pa.Array, present: Flags | None) -> Numbers:
    width = array.type.byte_width
    values = np.frombuffer(array.buffers()[1], f"V{width}", len(array), array.offset * width)
    return _zeroed(values.view(f"i{width}") if width <= 8 else values, present)


def _fixed_width(array: pa.Array, present: Flags | None) -> _Parts:
    return [_stored(array, present)], ()


def _booleans(array: pa.Array, present: Flags | None) -> _Parts:
    return [np.packbits(_zeroed(truths(array), present), bitorder="little")], ()


def _huge_integers(name: str, array: pa.Array, present: Flags | None) -> _Parts:
    values, is_signed = _stored(array, present), name == "HUGEINT"
    upper_halves = values.view("i8" if is_signed else "u8")[1::2].astype(np.float64)
    for value in values[np.abs(upper_halves) > 10**_MAX_DIGITS / 2**65].tolist():
        if abs(int.from_bytes(value, "little", signed=is_signed)) >= 10**_MAX_DIGITS:
            raise _out_of_range(f"a {name} has more than {_MAX_DIGITS} digits")
    return [values], ()


def _milliseconds(array: pa.Array, present: Flags | None) -> _Parts:
    """Parquet has no seconds. DuckDB's infinity is the greatest number in any unit."""
    seconds = _stored(array, present)
    return [np.where(np.abs(seconds) == np.iinfo(np.int64).max, seconds, seconds * 1000)], ()


def _intervals(array: pa.Array, present: Flags | None) -> _Parts:
    months, days, microseconds = (_zeroed(part, present) for part in interval_parts(array))
    if np.abs(microseconds).max() > np.iinfo(np.int64).max // 1000:
        raise _out_of_range("an interval has more than 292 years in its clock part")
    records = np.empty(len(array), _INTERVAL_LAYOUT)
    records["months"], records["days"], records["nanoseconds"] = months, days, microseconds * 1000
    return [records.view(np.uint8)], ()


def _texts(codec: Codec, array: pa.Array, present: Flags | None) -> _Parts:
    return _bytes(codec.text_column(array), present)


def _bytes(array: pa.Array, present: Flags | None) -> _Parts:
    bounds = buffers.offsets(array)
    content = buffers.content(array)[bounds[0] : bounds[-1]]
    bounds, kept = _without_null_rows(bounds - bounds[0], present)
    return [bounds, content if kept is None else content[kept]], ()


def _lists(item: _Builder, array: pa.Array, present: Flags | None) -> _Parts:
    items, bounds = list_parts(array)
    bounds, kept = _without_null_rows(bounds, present)
    return [bounds], [item.build(items if kept is None else items.filter(buffers.from_numbers(kept)))]


def _without_null_rows(bounds: Numbers, present: Flags | None) -> tuple[Numbers, Flags | None]:
    """Returns offsets in which each NULL is empty, and flags for the items that stay, or None if all do."""
    if present is None or not (sizes := np.diff(bounds))[~present].any():
        return bounds, None
    return buffers.offsets_for(sizes * present), np.repeat(present, sizes)


def _structs(members: Sequence[_Builder], array: pa.Array, present: Flags | None) -> _Parts:
    return (), [member.build(array.field(index), present) for index, member in enumerate(members)]


def _fixed_size_lists(item: _Builder, array: pa.Array, present: Flags | None) -> _Parts:
    return (), [item.build(list_parts(array)[0], None if present is None else present.repeat(array.type.list_size))]


def _unions(members: Sequence[_Builder], array: pa.Array, present: Flags | None) -> _Parts:
    """Each member has a slot in every row. A union is NULL where the member that its tag names is."""
    assert present is not None
    tags = _zeroed(np.frombuffer(array.buffers()[1], np.int8, len(array), array.offset), present)
    return [tags], [member.build(array.field(tag), present & (tags == tag)) for tag, member in enumerate(members)]


def _out_of_range(fault: str) -> StatementError:
    message = f"{fault}, which this format cannot hold"
    return StatementError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message, "Cast the column to VARCHAR.")
