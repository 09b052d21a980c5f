"""Which PostgreSQL type stands for each DuckDB type."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType

from server.pgtypes.duck_type import DuckType, parse_type


@dataclass(frozen=True)
class PgType:
    """A row of `pg_type`. An OID of 0 means that there is none."""

    oid: int
    typname: str
    sql_name: str
    """The name as `format_type` prints it."""
    length: int
    category: str
    array_oid: int
    element_oid: int = 0


@dataclass(frozen=True)
class WireType:
    """A column's type as a RowDescription message gives it."""

    oid: int
    size: int
    modifier: int = -1


# Some have no DuckDB type. They are here because columns of the system tables have them, or clients declare them.
_BASE_TYPES = (
    PgType(16, "bool", "boolean", 1, "B", 1000),
    PgType(17, "bytea", "bytea", -1, "U", 1001),
    PgType(18, "char", '"char"', 1, "Z", 1002),
    PgType(19, "name", "name", 64, "S", 1003, 18),
    PgType(20, "int8", "bigint", 8, "N", 1016),
    PgType(21, "int2", "smallint", 2, "N", 1005),
    PgType(22, "int2vector", "int2vector", -1, "A", 1006, 21),
    PgType(23, "int4", "integer", 4, "N", 1007),
    PgType(24, "regproc", "regproc", 4, "N", 1008),
    PgType(25, "text", "text", -1, "S", 1009),
    PgType(26, "oid", "oid", 4, "N", 1028),
    PgType(30, "oidvector", "oidvector", -1, "A", 1013, 26),
    PgType(114, "json", "json", -1, "U", 199),
    PgType(700, "float4", "real", 4, "N", 1021),
    PgType(701, "float8", "double precision", 8, "N", 1022),
    PgType(705, "unknown", "unknown", -2, "X", 0),
    PgType(1042, "bpchar", "character", -1, "S", 1014),
    PgType(1043, "varchar", "character varying", -1, "S", 1015),
    PgType(1082, "date", "date", 4, "D", 1182),
    PgType(1083, "time", "time without time zone", 8, "D", 1183),
    PgType(1114, "timestamp", "timestamp without time zone", 8, "D", 1115),
    PgType(1184, "timestamptz", "timestamp with time zone", 8, "D", 1185),
    PgType(1186, "interval", "interval", 16, "T", 1187),
    PgType(1266, "timetz", "time with time zone", 12, "D", 1270),
    PgType(1560, "bit", "bit", -1, "V", 1561),
    PgType(1562, "varbit", "bit varying", -1, "V", 1563),
    PgType(1700, "numeric", "numeric", -1, "N", 1231),
    PgType(2205, "regclass", "regclass", 4, "N", 2210),
    PgType(2206, "regtype", "regtype", 4, "N", 2211),
    PgType(2950, "uuid", "uuid", 16, "U", 2951),
    PgType(3802, "jsonb", "jsonb", -1, "U", 3807),
    PgType(4089, "regnamespace", "regnamespace", 4, "N", 4090),
    PgType(4096, "regrole", "regrole", 4, "N", 4097),
)


def _with_array_types() -> Iterator[PgType]:
    for base in _BASE_TYPES:
        yield base
        if base.array_oid:
            yield PgType(base.array_oid, f"_{base.typname}", f"{base.sql_name}[]", -1, "A", 0, base.oid)


PG_TYPES: tuple[PgType, ...] = tuple(_with_array_types())
PG_TYPES_BY_OID: Mapping[int, PgType] = MappingProxyType({row.oid: row for row in PG_TYPES})
PG_TYPES_BY_NAME: Mapping[str, PgType] = MappingProxyType({row.typname: row for row in PG_TYPES})

# PostgreSQL has no unsigned integers, so each takes the narrowest type that holds all its values.
TYPNAMES: Mapping[str, str] = MappingProxyType(
    {
        "BOOLEAN": "bool",
        "TINYINT": "int2",
        "UTINYINT": "int2",
        "SMALLINT": "int2",
        "USMALLINT": "int4",
        "INTEGER": "int4",
        "UINTEGER": "int8",
        "BIGINT": "int8",
        "UBIGINT": "numeric",
        "HUGEINT": "numeric",
        "UHUGEINT": "numeric",
        "BIGNUM": "numeric",
        "DECIMAL": "numeric",
        "FLOAT": "float4",
        "DOUBLE": "float8",
        "VARCHAR": "text",
        "JSON": "json",
        "BLOB": "bytea",
        "BIT": "varbit",
        "UUID": "uuid",
        "DATE": "date",
        "TIME": "time",
        "TIME_NS": "time",
        "TIME WITH TIME ZONE": "timetz",
        "TIMESTAMP": "timestamp",
        "TIMESTAMP_S": "timestamp",
        "TIMESTAMP_MS": "timestamp",
        "TIMESTAMP_NS": "timestamp",
        "TIMESTAMP WITH TIME ZONE": "timestamptz",
        "TIMESTAMPTZ_NS": "timestamptz",
        "INTERVAL": "interval",
        # DuckDB has neither of these. `system_query_type` gives these names to columns of the system tables.
        "OID": "oid",
        "INT2VECTOR": "int2vector",
    }
)


@lru_cache(maxsize=1024)
def wire_type(duckdb_type: str) -> WireType:
    parsed = parse_type(duckdb_type)
    row = pg_type(parsed)
    return WireType(row.oid, row.length, _modifier(parsed.children[0] if is_pg_array(parsed) else parsed))


def pg_type(duck_type: DuckType) -> PgType:
    if is_pg_array(duck_type):
        return PG_TYPES_BY_OID[pg_type(duck_type.children[0]).array_oid]
    return PG_TYPES_BY_NAME["json" if duck_type.is_nested else TYPNAMES.get(duck_type.name, "text")]


def is_pg_array(duck_type: DuckType) -> bool:
    """Whether a type is sent as an array. Those are rectangular, and even `INTEGER[2][2]` can have a NULL row."""
    return duck_type.name == "LIST" and not duck_type.children[0].is_nested


def _modifier(duck_type: DuckType) -> int:
    if duck_type.name in ("DECIMAL", "UBIGINT"):
        width, scale = duck_type.numbers or (20, 0)
        return (width << 16 | scale) + 4
    return {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3}.get(duck_type.name, -1)
