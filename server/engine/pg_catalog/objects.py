"""Every temporary object that can be installed on a connection, under its generated name.

The macros are written in `server/engine/pg_functions/*.sql`. There `@name(` calls another macro, a lookup or a
constant, and `@name` is a table. Both are spelled out as `temp.main."…"`, which no CTE of the user's can capture. The
macros in `pg_functions/internal/` are parts of the others, and a statement cannot call them.

A macro's argument is pasted in wherever its parameter stands. So `list_transform([x], lambda v$: …)[1]` recurs there:
it computes x once, and keeps a subquery in x out of a lambda, where DuckDB takes none. The `$` keeps a lambda's
parameter from being mistaken for one of the caller's columns.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import resources
from importlib.resources.abc import Traversable

from policy.sql.quoting import quote_identifier
from server.engine.pg_catalog.constants import CONSTANTS, Constant
from server.engine.pg_catalog.inputs import Content, Row
from server.engine.pg_catalog.lookups import LOOKUPS, Lookup
from server.engine.pg_catalog.relations import (
    duckdb_listings,
    information_schema,
    pg_depend,
    pg_server,
    pg_tables,
    pg_types,
)
from server.engine.pg_catalog.schemas import DUCKDB_COLUMNS, INFORMATION_SCHEMA, PG_CATALOG, Shape

PREFIX = "duckshare$"

_STORED_TYPES = {
    "bool": "BOOLEAN",
    "bytea": "BLOB",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "numeric": "HUGEINT",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "interval": "INTERVAL",
    "timestamptz": "TIMESTAMPTZ",
    **dict.fromkeys(("oid", "xid", "regproc", "regtype"), "UINTEGER"),
}
# In the tables of `pg_catalog`, as opposed to its views, a column of a fixed width is never NULL.
_ZEROS = {"bool": False, "char": "", **dict.fromkeys(("int2", "int4", "int8", "float4", "oid", "xid", "regproc"), 0)}
_KEYWORD_COLUMNS = {"word": "VARCHAR", "catcode": "VARCHAR", "barelabel": "BOOLEAN"}
_KEYWORD_COLUMNS |= {"catdesc": "VARCHAR", "baredesc": "VARCHAR"}

_STATEMENT = re.compile(r"^CREATE (MACRO|VIEW) (\w+)(.*?);$", re.DOTALL | re.MULTILINE)
_REFERENCE = re.compile(r"@(\w+)(\(?)")
_LAMBDA_FIELD = re.compile(r"(\w\$)\.(\w+)")
_MACROS = resources.files("server.engine") / "pg_functions"


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, str]
    """Each column's type in DuckDB."""
    content: Content


@dataclass(frozen=True)
class Definition:
    """A macro or a view, whose text never changes."""

    kind: str
    sql: str
    """The text that follows the name in the CREATE statement."""
    uses: tuple[str, ...]
    is_public: bool = True


def table_name(name: str) -> str:
    return f"{PREFIX}{name}"


def standard_table_name(name: str) -> str:
    return f"{PREFIX}information_schema${name}"


def macro_name(name: str) -> str:
    return f"{PREFIX}call${name}"


def table_macro_name(name: str) -> str:
    return f"{PREFIX}rows${name}"


def in_temp(name: str) -> str:
    return f"temp.main.{quote_identifier(name)}"


def _stored_type(kind: str) -> str:
    if kind.startswith("_") or kind == "anyarray":
        return _stored_type(kind.removeprefix("_").removesuffix("array")) + "[]"
    return _STORED_TYPES.get(kind, "VARCHAR")


def _shaped(shape: Shape, contents: Mapping[str, Content]) -> Table:
    content = contents.get(shape.name, Content((), lambda _: ()))
    zeros: Row = {name: _ZEROS[kind] for name, kind in shape.columns.items() if shape.kind == "r" and kind in _ZEROS}
    columns = {name: _stored_type(kind) for name, kind in shape.columns.items()}
    return Table(columns, Content(content.needs, content.build, {**zeros, **content.constants}))


def _define(kind: str, sql: str, is_public: bool = True) -> Definition:
    def named(reference: re.Match[str]) -> str:
        return macro_name(reference[1]) if reference[2] else table_name(reference[1])

    # In HAVING, DuckDB takes a field of a lambda's parameter for a column, unless it is written as a subscript.
    sql = _LAMBDA_FIELD.sub(r"\1['\2']", sql)
    spelled_out = _REFERENCE.sub(lambda reference: in_temp(named(reference)) + reference[2], sql)
    return Definition(kind, spelled_out, tuple(dict.fromkeys(map(named, _REFERENCE.finditer(sql)))), is_public)


def _looked_up(name: str, lookup: Lookup) -> Iterator[tuple[str, Table | Definition]]:
    # An argument is pasted into the subquery, where a column with an ordinary name would capture the caller's.
    key, value = f"{PREFIX}key", f"{PREFIX}value"
    content = Content(
        lookup.needs, lambda inputs: ({key: k, value: v} for k, v in dict(reversed(list(lookup.build(inputs)))).items())
    )
    yield table_name(name), Table({key: lookup.key_type, value: lookup.value_type}, content)
    query = f'SELECT "{value}" FROM @{name} WHERE "{key}" = wanted::{lookup.key_type}'
    yield macro_name(name), _define("MACRO", f"(wanted) AS ({query})", is_public=False)


def _written(folder: Traversable, is_public: bool) -> Iterator[tuple[str, Definition]]:
    for file in (entry for entry in folder.iterdir() if entry.name.endswith(".sql")):
        for kind, name, sql in _STATEMENT.findall(file.read_text(encoding="utf-8")):
            naming = table_name if kind == "VIEW" else table_macro_name if " AS TABLE" in sql else macro_name
            yield naming(name), _define(kind, sql, is_public)


def _objects() -> Iterator[tuple[str, Table | Definition | Constant]]:
    contents = {**pg_tables.CONTENTS, **pg_types.CONTENTS, **pg_server.CONTENTS, **pg_depend.CONTENTS}
    yield from ((table_name(name), _shaped(shape, contents)) for name, shape in PG_CATALOG.items())
    for name, shape in INFORMATION_SCHEMA.items():
        yield standard_table_name(name), _shaped(shape, information_schema.CONTENTS)
    for name, columns in DUCKDB_COLUMNS.items():
        yield table_name(name), Table(columns, duckdb_listings.CONTENTS[name])
        if name.startswith("duckdb_"):
            yield table_macro_name(name), _define("MACRO", f"() AS TABLE FROM @{name}")
    yield table_name("keywords"), Table(_KEYWORD_COLUMNS, Content((), pg_server.keywords))
    for name, lookup in LOOKUPS.items():
        yield from _looked_up(name, lookup)
    yield from ((macro_name(name), constant) for name, constant in CONSTANTS.items())
    yield from _written(_MACROS / "internal", is_public=False)
    yield from _written(_MACROS, is_public=True)  # These come last, so a view replaces the empty table of its name.


OBJECTS: Mapping[str, Table | Definition | Constant] = dict(_objects())
