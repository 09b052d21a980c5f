"""Integers that fit PostgreSQL's. The wider ones are in numerics.py."""

import re
import struct

import pyarrow as pa

from server.pgtypes.arrow_buffers import cells_from_records, numbers, printed, with_nulls
from server.pgtypes.codec import Codec, Loader

_INTEGER = re.compile(r"\s*([+-]?)(\d+)\s*", re.ASCII)


class IntegerCodec(Codec):
    def __init__(self, wire_bytes: int, signed: bool = True) -> None:
        self._wire_bytes, self._signed = wire_bytes, signed

    def text(self, value: int) -> bytes:
        return b"%d" % value

    json = text

    def binary(self, value: int) -> bytes:
        return value.to_bytes(self._wire_bytes, signed=self._signed)

    def text_column(self, array: pa.Array) -> pa.Array:
        return printed(array)

    def json_column(self, array: pa.Array) -> pa.Array:
        return self.text_column(array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        kind = "i" if pa.types.is_signed_integer(array.type) else "u"
        values = numbers(array, f"{kind}{array.type.byte_width}")
        return with_nulls(cells_from_records(values.astype(f">i{self._wire_bytes}")), array)


def _loader(duckdb_type: str, layout: str, allowed: range) -> Loader:
    def from_text(text: str) -> int:
        match = _INTEGER.fullmatch(text)
        if not match:
            raise ValueError
        digits = match[2].lstrip("0") or "0"
        if len(digits) > len(str(allowed.stop)) or (value := int(match[1] + digits)) not in allowed:
            raise OverflowError
        return value

    return Loader(duckdb_type, from_text, lambda data: struct.unpack(layout, data)[0])


INT2 = _loader("SMALLINT", "!h", range(-(2**15), 2**15))
INT4 = _loader("INTEGER", "!i", range(-(2**31), 2**31))
INT8 = _loader("BIGINT", "!q", range(-(2**63), 2**63))
OID = _loader("BIGINT", "!I", range(2**32))
