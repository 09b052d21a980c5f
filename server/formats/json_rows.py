"""Results as JSON, with one row on each line. Values are as PostgreSQL's `to_json` writes them."""

import json
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from server.formats.writer import Writer, with_distinct_names
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Codec, Style, json_string, json_strings
from server.pgtypes.codecs import codec_for, item_codec
from server.pgtypes.copy_out import COPY_DATA
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.framing import message_columns


class JsonWriter(Writer):
    """Writes the line with the columns, and then each row as an array. A comma precedes each row but the first."""

    def start(self) -> None:
        make = _text_encoder if self.format.as_text else _value_encoder
        self._encoders = [make(column.type, self.style) for column in self.columns]
        self._has_rows = False
        described = [{"name": column.name, "type": column.type} for column in self.columns]
        self.sink.send(b'{"columns": %b, "rows": [\n' % json.dumps(described, ensure_ascii=False).encode())

    def write(self, batch: pa.RecordBatch) -> None:
        lines = memoryview(b",[]\n" * batch.num_rows)
        if cells := list(map(_cells, self._encoders, batch.columns)):
            values = pc.binary_join_element_wise(*cells, buffers.constant(b","))
            lines = buffers.bytes_of(buffers.joined(b",[", values, b"]\n"))
        self.sink.send(lines if self._has_rows else lines[1:])
        self._has_rows = True


class JsonLinesWriter(Writer):
    """Writes each row as an object on a line, in a CopyData message of its own, as drivers expect of a COPY."""

    def start(self) -> None:
        self._encoders = [_value_encoder(column.type, self.style) for column in self.columns]
        names = [json_string(column.name.encode()) for column in with_distinct_names(self.columns)]
        self._keys = [b"%b%b:" % (b"," if index else b"{", name) for index, name in enumerate(names)]

    def write(self, batch: pa.RecordBatch) -> None:
        members = list(map(buffers.joined, self._keys, map(_cells, self._encoders, batch.columns)))
        members = members or [buffers.cells_from_list([b"{"] * batch.num_rows)]
        self.sink.send(message_columns(COPY_DATA, members, b"", b"}\n"))


_Encoder = Callable[[pa.Array], pa.Array]


def _cells(encode: _Encoder, array: pa.Array) -> pa.Array:
    return pc.coalesce(encode(buffers.storage(array)), buffers.constant(b"null"))


def _text_encoder(duckdb_type: str, style: Style) -> _Encoder:
    codec = codec_for(duckdb_type, style)
    return lambda array: json_strings(codec.text_column(array))


def _value_encoder(duckdb_type: str, style: Style) -> _Encoder:
    kind = parse_type(duckdb_type)
    codec = item_codec(kind, style)
    return partial(_documents, codec) if _holds_json(kind) else codec.json_column


def _holds_json(kind: DuckType) -> bool:
    return kind.name in ("JSON", "VARIANT") or any(map(_holds_json, kind.children))


def _documents(codec: Codec, array: pa.Array) -> pa.Array:
    return buffers.cells_from_list([None if v is None else _on_one_line(codec.json(v)) for v in codec.values(array)])


def _on_one_line(document: bytes) -> bytes:
    """DuckDB's JSON admits NaN and a trailing comma. Such a document becomes a string, or it would spoil the reply."""
    try:
        json.loads(document.decode(), parse_int=str, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return json_string(document)
    return document.replace(b"\n", b" ").replace(b"\r", b" ")  # In valid JSON, these stand only between values.


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
