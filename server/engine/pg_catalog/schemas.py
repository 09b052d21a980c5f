"""The facts that do not depend on who is looking, read from the files in `data/`."""

import csv
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources

_DATA = resources.files("server.engine.pg_catalog") / "data"

PG_CATALOG_OID = 11
INFORMATION_SCHEMA_OID = 13_000  # PostgreSQL gives it whichever OID is next when a cluster is made.
SYSTEM_NAMESPACES: Mapping[str, int] = {"pg_catalog": PG_CATALOG_OID, "information_schema": INFORMATION_SCHEMA_OID}


@dataclass(frozen=True)
class Shape:
    """The name, OID, kind and columns of one of PostgreSQL's system tables."""

    schema: str
    name: str
    oid: int
    kind: str
    columns: Mapping[str, str]
    """Each column's type, by its name in `pg_type`."""


@dataclass(frozen=True)
class BuiltinType:
    oid: int
    name: str
    sql_name: str
    """The name as `format_type` prints it."""
    row: Mapping[str, object]
    """The type's row in `pg_type`."""


def _lines(file_name: str) -> list[list[str]]:
    lines = (_DATA / file_name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def _columns(fields: list[str]) -> dict[str, str]:
    return {name: kind for name, _, kind in (field.partition(":") for field in fields)}


def _shapes(schema: str) -> dict[str, Shape]:
    lines = _lines(f"{schema}.txt")
    return {name: Shape(schema, name, int(oid), kind, _columns(fields)) for name, oid, kind, *fields in lines}


def _records(file_name: str) -> tuple[dict[str, str], ...]:
    return tuple(csv.DictReader((_DATA / file_name).read_text(encoding="utf-8").splitlines()))


def _builtin_type(record: dict[str, str]) -> BuiltinType:
    readers: dict[str, Callable[[str], object]] = {"bool": "t".__eq__, "int2": int, "oid": int, "regproc": int}
    columns = PG_CATALOG["pg_type"].columns
    row = {name: readers.get(columns[name], str)(text) for name, text in record.items() if name in columns}
    return BuiltinType(int(record["oid"]), record["typname"], record["sql_name"], row)


PG_CATALOG: Mapping[str, Shape] = _shapes("pg_catalog")
INFORMATION_SCHEMA: Mapping[str, Shape] = _shapes("information_schema")
SYSTEM_RELATIONS = (*PG_CATALOG.values(), *INFORMATION_SCHEMA.values())
DUCKDB_COLUMNS: Mapping[str, Mapping[str, str]] = {name: _columns(fields) for name, *fields in _lines("duckdb.txt")}

TYPES_BY_OID: Mapping[int, BuiltinType] = {kind.oid: kind for kind in map(_builtin_type, _records("types.csv"))}
TYPES_BY_NAME: Mapping[str, BuiltinType] = {kind.name: kind for kind in TYPES_BY_OID.values()}
TYPE_FUNCTIONS: tuple[Mapping[str, str], ...] = _records("type_functions.csv")
RANGES: tuple[Mapping[str, str], ...] = _records("ranges.csv")
KEYWORDS: tuple[Mapping[str, str], ...] = _records("keywords.csv")
