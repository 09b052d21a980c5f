"""Text, enums and JSON, whose text and binary forms are both UTF-8."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import SqlState, StatementError
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Codec, Loader, json_string


class TextCodec(Codec):
    """Writes text and enums, and also the type of a bare NULL."""

    def __init__(self, allows_nul: bool = False) -> None:
        self._refuses_nul = not allows_nul

    def text(self, value: str) -> bytes:
        if "\0" in value and self._refuses_nul:
            raise _has_nul()
        return value.encode()

    binary = text

    def json(self, value: str) -> bytes:
        return json_string(value.encode())

    def text_column(self, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        cells = pc.cast(array, pa.binary())
        bounds = buffers.offsets(cells)
        if self._refuses_nul and bounds[0] < bounds[-1] and not buffers.content(cells)[bounds[0] : bounds[-1]].min():
            raise _has_nul()
        return cells

    binary_column = text_column


class JsonCodec(TextCodec):
    def json(self, value: str) -> bytes:
        return value.encode()


def _has_nul() -> StatementError:
    message = "a text value holds a NUL character, which PostgreSQL's text cannot"
    return StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message, "Remove it with replace(…, chr(0), '').")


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
