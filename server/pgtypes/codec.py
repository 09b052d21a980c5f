"""What each type family provides: a Codec for results, and a Loader for parameters."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import cells_from_list

Value = None | bool | int | float | str | bytes | list["Value"]


@dataclass(frozen=True)
class Style:
    """The settings of a session that change how a value is written."""

    time_zone: str = "UTC"
    interval_style: str = "postgres"
    extra_float_digits: int = 1
    allows_nul: bool = False
    """True for the HTTP API, whose JSON can hold a NUL. A Postgres client would cut the text there."""


class Codec(ABC):
    """Writes values of one type, in two ways that must agree.

    The value methods serve small results and values inside documents: `values` reads an array into whatever form suits
    the family, and `text`, `binary` and `json` each take one such value. The column methods serve large results, and
    are never given an empty array. Arrays arrive without their extension type.
    """

    def values(self, array: pa.Array) -> list[Any]:
        return array.to_pylist()  # type: ignore[no-any-return]

    @abstractmethod
    def text(self, value: Any) -> bytes: ...

    def binary(self, value: Any) -> bytes:
        return self.text(value)

    def json(self, value: Any) -> bytes:
        """Returns the value as PostgreSQL's `to_json` writes it."""
        return json_string(self.text(value))

    def text_column(self, array: pa.Array) -> pa.Array:
        return self.text_one_by_one(array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        return self.binary_one_by_one(array)

    def json_column(self, array: pa.Array) -> pa.Array:
        return json_strings(self.text_column(array))

    def text_one_by_one(self, array: pa.Array) -> pa.Array:
        return cells_from_list([None if value is None else self.text(value) for value in self.values(array)])

    def binary_one_by_one(self, array: pa.Array) -> pa.Array:
        return cells_from_list([None if value is None else self.binary(value) for value in self.values(array)])


@dataclass(frozen=True)
class Loader:
    """Reads parameters of one PostgreSQL type into values that DuckDB casts to `duckdb_type` without loss.

    Both functions raise ValueError or struct.error for malformed input, and OverflowError for a value out of range.
    """

    duckdb_type: str | None
    from_text: Callable[[str], Value]
    from_binary: Callable[[bytes], Value]


def json_string(text: bytes) -> bytes:
    return json.encoder.encode_basestring(text.decode()).encode()


def json_strings(cells: pa.Array) -> pa.Array:
    """Does for each cell what `json_string` does for one."""
    bounds = buffers.offsets(cells)
    content = buffers.content(cells)[bounds[0] : bounds[-1]]
    hits = np.flatnonzero((content < 0x20) | (content == ord('"')) | (content == ord("\\")))
    needs_escapes = np.zeros(len(cells), np.bool_)
    needs_escapes[np.searchsorted(bounds[1:], hits + bounds[0], side="right")] = True
    return buffers.patched(buffers.joined(b'"', cells, b'"'), needs_escapes & buffers.valid(cells), cells, _escaped)


def _escaped(cells: pa.Array) -> pa.Array:
    return cells_from_list([json_string(cell) for cell in cells.to_pylist()])
