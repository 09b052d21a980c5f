"""Structs, maps, unions and nested lists, as JSON.

The shapes are those of DuckDB's `to_json`. The values inside are as PostgreSQL's `to_json` writes them, since DuckDB's
prints a bare NaN, which is not JSON.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Codec, json_string
from server.pgtypes.families.arrays import list_values


class DocumentCodec(Codec):
    def json(self, value: Any) -> bytes:
        return self.text(value)

    def json_column(self, array: pa.Array) -> pa.Array:
        return self.text_column(array)


class ListCodec(DocumentCodec):
    def __init__(self, item: Codec) -> None:
        self._item = item

    def values(self, array: pa.Array) -> list[Any]:
        return list_values(array, self._item)

    def text(self, value: list[Any]) -> bytes:
        return b"[%b]" % b",".join([_json(self._item, item) for item in value])


class TupleCodec(DocumentCodec):
    def __init__(self, members: Sequence[Codec]) -> None:
        self._members = members

    def values(self, array: pa.Array) -> list[Any]:
        if not len(array):
            return []
        fields = [member.values(buffers.storage(array.field(index))) for index, member in enumerate(self._members)]
        return [row if present else None for present, *row in zip(buffers.valid(array).tolist(), *fields, strict=True)]

    def text(self, value: list[Any]) -> bytes:
        return b"[%b]" % b",".join(map(_json, self._members, value))


class StructCodec(TupleCodec):
    def __init__(self, names: Sequence[str], members: Sequence[Codec]) -> None:
        super().__init__(members)
        self._keys = [json_string(name.encode()) + b":" for name in names]

    def text(self, value: list[Any]) -> bytes:
        return b"{%b}" % b",".join(map(bytes.__add__, self._keys, map(_json, self._members, value)))


class MapCodec(DocumentCodec):
    def __init__(self, key: Codec, item: Codec) -> None:
        self._key = key
        self._item = item

    def values(self, array: pa.Array) -> list[Any]:
        return list_values(array, TupleCodec([self._key, self._item]))

    def text(self, value: list[Any]) -> bytes:
        pairs = [json_string(self._key.text(key)) + b":" + _json(self._item, item) for key, item in value]
        return b"{%b}" % b",".join(pairs)


class UnionCodec(DocumentCodec):
    """Arrow cannot tell a NULL union from one that holds a NULL, so both are NULL."""

    def __init__(self, names: Sequence[str], members: Sequence[Codec]) -> None:
        self._keys = [json_string(name.encode()) for name in names]
        self._members = members

    def values(self, array: pa.Array) -> list[Any]:
        if not len(array):
            return []
        tags = np.frombuffer(array.buffers()[1], np.int8, len(array), array.offset).tolist()
        fields = [member.values(buffers.storage(array.field(index))) for index, member in enumerate(self._members)]
        return [None if fields[tag][row] is None else (tag, fields[tag][row]) for row, tag in enumerate(tags)]

    def text(self, value: tuple[int, Any]) -> bytes:
        tag, member = value
        return b"{%b:%b}" % (self._keys[tag], self._members[tag].json(member))


def _json(codec: Codec, value: Any) -> bytes:
    return b"null" if value is None else codec.json(value)
