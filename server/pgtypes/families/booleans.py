"""Booleans."""

import struct

import numpy as np
import pyarrow as pa

from server.pgtypes.arrow_buffers import Flags, chosen, flags, numbers, with_nulls
from server.pgtypes.codec import Codec, Loader


class BooleanCodec(Codec):
    def text(self, value: int) -> bytes:
        return b"t" if value else b"f"

    def binary(self, value: int) -> bytes:
        return b"\x01" if value else b"\x00"

    def json(self, value: int) -> bytes:
        return b"true" if value else b"false"

    def text_column(self, array: pa.Array) -> pa.Array:
        return with_nulls(chosen([b"f", b"t"], truths(array)), array)

    def json_column(self, array: pa.Array) -> pa.Array:
        return with_nulls(chosen([b"false", b"true"], truths(array)), array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        return with_nulls(chosen([b"\x00", b"\x01"], truths(array)), array)


def truths(array: pa.Array) -> Flags:
    """DuckDB's lossless form has a byte for each value, and Arrow's own has a bit."""
    return flags(array) if pa.types.is_boolean(array.type) else numbers(array, np.int8).astype(np.bool_)


def _from_text(text: str) -> bool:
    word = text.strip().lower()
    if word in ("1", "on") or (word and ("true".startswith(word) or "yes".startswith(word))):
        return True
    if word in ("0", "of", "off") or (word and ("false".startswith(word) or "no".startswith(word))):
        return False
    raise ValueError


BOOL = Loader("BOOLEAN", _from_text, lambda data: bool(struct.unpack("B", data)[0]))
