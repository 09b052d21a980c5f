"""A column's type as the system tables report it, which is the type that its values have on the wire."""

from collections.abc import Mapping
from functools import lru_cache

from server.engine.pg_catalog.schemas import TYPES_BY_OID, BuiltinType
from server.pgtypes.mapping import wire_type

_BITS = {"int2": 16, "int4": 32, "int8": 64, "float4": 24, "float8": 53}
_MAX_TEXT_BYTES = 2**30  # PostgreSQL reports this for text without a limit.


def column_type(duckdb_type: str) -> tuple[BuiltinType, int]:
    """Returns the PostgreSQL type and its modifier."""
    on_wire = wire_type(duckdb_type)
    return TYPES_BY_OID[on_wire.oid], on_wire.modifier


def system_query_type(duckdb_type: str, column_name: str = "") -> str:
    """Returns the type to announce for a parameter or result of a query on system tables, which store stand-in types.

    asyncpg's type lookup recurs without end unless its own arrays are `oid[]`, and psqlODBC crashes on an `indkey`
    that is not an `int2vector`.
    """
    if duckdb_type == "VARCHAR" and column_name in ("indkey", "indoption"):
        return "INT2VECTOR"
    return {"UINTEGER": "OID", "UINTEGER[]": "OID[]"}.get(duckdb_type, duckdb_type)


@lru_cache(maxsize=1024)
def standard_type(duckdb_type: str) -> Mapping[str, object]:
    """Returns the columns by which `information_schema` describes a type."""
    kind, modifier = column_type(duckdb_type)
    row: dict[str, object] = {"data_type": "ARRAY" if kind.name[0] == "_" else kind.sql_name, "udt_name": kind.name}
    if kind.name in _BITS:
        scale = 0 if kind.name.startswith("int") else None
        row.update(numeric_precision=_BITS[kind.name], numeric_precision_radix=2, numeric_scale=scale)
    elif kind.name == "numeric":
        precision, scale = divmod(modifier - 4, 1 << 16) if modifier >= 0 else (None, None)
        row.update(numeric_precision=precision, numeric_precision_radix=10, numeric_scale=scale)
    elif kind.row["typcategory"] in ("D", "T"):
        row.update(datetime_precision=0 if kind.name == "date" else modifier if modifier >= 0 else 6)
    elif kind.name == "text":
        row.update(character_octet_length=_MAX_TEXT_BYTES)
    return row
