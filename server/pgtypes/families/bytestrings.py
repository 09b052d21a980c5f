"""Byte strings, bit strings and UUIDs."""

import binascii
import re
import struct
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Codec, Loader

_BYTEA_ESCAPE = re.compile(rb"\\(\\|[0-3][0-7]{2})?")
_UUID = re.compile(r"(?:[0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}")
_BITS = re.compile(r"[bB]?([01]*)|[xX]([0-9a-fA-F]*)")


class BlobCodec(Codec):
    def text(self, value: bytes) -> bytes:
        return b"\\x" + binascii.hexlify(value)

    def binary(self, value: bytes) -> bytes:
        return value

    def text_column(self, array: pa.Array) -> pa.Array:
        array = self.binary_column(array)
        bounds = buffers.offsets(array)
        digits = binascii.hexlify(buffers.content(array)[bounds[0] : bounds[-1]].data)
        cells = buffers.cells_from_content(digits, buffers.lengths(array).astype(np.int64) * 2, buffers.valid(array))
        return buffers.joined(b"\\x", cells)

    def binary_column(self, array: pa.Array) -> pa.Array:
        return pc.cast(array, pa.binary())


class UuidCodec(Codec):
    def text(self, value: bytes) -> bytes:
        digits = binascii.hexlify(value)
        return b"-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))

    def binary(self, value: bytes) -> bytes:
        return value

    def text_column(self, array: pa.Array) -> pa.Array:
        digits = np.frombuffer(binascii.hexlify(buffers.numbers(array, "16u1").data), np.uint8).reshape(-1, 32)
        text = np.full((len(array), 36), ord("-"), np.uint8)
        for dashes, (start, end) in enumerate([(0, 8), (8, 12), (12, 16), (16, 20), (20, 32)]):
            text[:, start + dashes : end + dashes] = digits[:, start:end]
        return buffers.with_nulls(buffers.cells_from_records(text), array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        return buffers.with_nulls(buffers.cells_from_records(buffers.numbers(array, "16u1")), array)


class BitCodec(Codec):
    """DuckDB stores the number of padding bits in a byte, then the padding, then the bits. PostgreSQL pads the end."""

    def text(self, value: bytes) -> bytes:
        return _bit_text(value[1:])[value[0] :].encode()

    def binary(self, value: bytes) -> bytes:
        padding, size = value[0], len(value) - 1
        shifted = (int.from_bytes(value[1:]) << padding) & ((1 << 8 * size) - 1)
        return struct.pack("!i", 8 * size - padding) + shifted.to_bytes(size)


def _bit_text(data: bytes) -> str:
    return bin(int.from_bytes(b"\x01" + data))[3:]


def _bytea_from_text(text: str) -> bytes:
    if text.startswith("\\x"):
        return bytes.fromhex(text[2:])
    return _BYTEA_ESCAPE.sub(_unescape, text.encode())


def _unescape(match: re.Match[bytes]) -> bytes:
    if match[1] is None:
        raise ValueError
    return b"\\" if match[1] == b"\\" else bytes([int(match[1], 8)])


def _uuid_from_text(text: str) -> str:
    if not _UUID.fullmatch(text[1:-1] if text.startswith("{") and text.endswith("}") else text):
        raise ValueError
    return str(uuid.UUID(text))


def _bits_from_text(text: str) -> str:
    match = _BITS.fullmatch(text)
    if not match:
        raise ValueError
    return _not_empty(match[1] if match[2] is None else bin(int("1" + match[2], 16))[3:])


def _bits_from_binary(data: bytes) -> str:
    (count,) = struct.unpack_from("!i", data)
    if count < 0 or len(data) != 4 + (count + 7) // 8:
        raise ValueError
    return _not_empty(_bit_text(data[4:])[:count])


def _not_empty(bits: str) -> str:
    """DuckDB has no empty bit string, and would read one as a single 0."""
    if not bits:
        raise OverflowError
    return bits


BYTEA = Loader("BLOB", _bytea_from_text, bytes)
UUID = Loader("UUID", _uuid_from_text, lambda data: str(uuid.UUID(data.hex())))
BIT = Loader("BIT", _bits_from_text, _bits_from_binary)
