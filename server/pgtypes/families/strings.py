"""Text, enums and JSON, whose text and binary forms are both UTF-8."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes.codec import Codec, Loader


class TextCodec(Codec):
    """Writes text and enums, and also the type of a bare NULL."""

    def text(self, value: str) -> bytes:
        return value.encode()

    binary = text

    def text_column(self, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        return pc.cast(array, pa.binary())

    binary_column = text_column


class JsonCodec(TextCodec):
    def json(self, value: str) -> bytes:
        return value.encode()


def _checked_json(text: str) -> str:
    try:
        json.loads(text, parse_int=str)  # Python refuses to convert a very long integer, which is valid JSON.
    except RecursionError:
        raise ValueError from None
    return text


def _jsonb_from_binary(data: bytes) -> str:
    if not data.startswith(b"\x01"):
        raise ValueError
    return _checked_json(data[1:].decode())


TEXT = Loader("VARCHAR", str, bytes.decode)
UNKNOWN = Loader(None, str, bytes.decode)
JSON = Loader("JSON", _checked_json, lambda data: _checked_json(data.decode()))
JSONB = Loader("JSON", _checked_json, _jsonb_from_binary)
