"""Variants and geometries, whose stored forms are left to DuckDB to print."""

import re

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from server.pgtypes.families.strings import JsonCodec, TextCodec
from server.pgtypes.scratch_database import scratch_database

_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')


class VariantCodec(JsonCodec):
    def values(self, array: pa.Array) -> list[str | None]:
        documents = _print_in_duckdb(array, "arrow.parquet.variant", "value::JSON")
        return [document and _quote_not_finite(document) for document in documents]

    text_column = binary_column = JsonCodec.text_one_by_one


class GeometryCodec(TextCodec):
    """Prints well-known text, such as `POINT (1 2)`."""

    def values(self, array: pa.Array) -> list[str | None]:
        return _print_in_duckdb(array, "geoarrow.wkb", "value::VARCHAR")

    text_column = binary_column = TextCodec.text_one_by_one


class UnknownCodec(TextCodec):
    """Writes a type that has no codec, but only if it is stored as text. Anything else would be a guess."""

    def __init__(self, name: str) -> None:
        self._name = name

    def values(self, array: pa.Array) -> list[str | None]:
        if not (pa.types.is_string(array.type) or pa.types.is_dictionary(array.type)):
            message = f"values of type {self._name} cannot be sent"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint="Cast the column to VARCHAR.")
        return super().values(array)

    text_column = binary_column = TextCodec.text_one_by_one


def _quote_not_finite(document: str) -> str:
    if "NaN" not in document and "Infinity" not in document:
        return document
    return _STRING_OR_NOT_FINITE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], document)


def _print_in_duckdb(array: pa.Array, extension: str, expression: str) -> list[str | None]:
    if not len(array):
        return []
    metadata = {"ARROW:extension:name": extension, "ARROW:extension:metadata": "{}"}
    table = pa.Table.from_arrays([array], schema=pa.schema([pa.field("value", array.type, metadata=metadata)]))
    with scratch_database().cursor() as cursor:
        # Given the table itself, DuckDB would load pyarrow.dataset, and with it pandas.
        return [row[0] for row in cursor.from_arrow(table.__arrow_c_stream__()).project(expression).fetchall()]
