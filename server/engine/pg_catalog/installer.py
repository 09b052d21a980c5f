"""Installs system tables and PostgreSQL's functions on one connection, as its statements name them.

Each is a temporary object, which no other connection can see, under a name that no built-in has: a temporary macro
with a built-in's name would replace it inside secure views.
"""

from collections.abc import Hashable, Mapping, Sequence

import duckdb
import pyarrow as pa

from policy.sql.quoting import quote_identifier, quote_literal
from server.engine.pg_catalog import objects
from server.engine.pg_catalog.cache import SystemTableCache
from server.engine.pg_catalog.constants import Constant
from server.engine.pg_catalog.inputs import Facts, Row, TableInputs
from server.engine.pg_catalog.objects import OBJECTS, Definition, Table, in_temp
from server.engine.pg_catalog.schemas import DUCKDB_COLUMNS, INFORMATION_SCHEMA, PG_CATALOG
from server.engine.pg_catalog.visible import SessionView
from server.ipc.listings import HISTORIES, LISTINGS
from server.pgtypes.rows import batch_from_rows

__all__ = ["SystemTableCache", "SystemTables", "find_function", "find_relation", "is_history", "is_system_name"]

_INCOMING = objects.table_name("incoming")
_OTHER_NAMES = {"sqlite_schema": "sqlite_master"}
_LISTINGS = {objects.table_name(f"md_information_schema${name}"): name for name in LISTINGS}


def is_system_name(schema: str | None, name: str) -> bool:
    """Whether a name is that of a system table or of one of our table functions."""
    return bool(is_history(schema, name) or find_relation(schema, name) or find_function(schema, name, table=True))


def is_history(schema: str | None, name: str) -> bool:
    """A history is not installed like the other system tables, but copied for one statement."""
    return schema == "md_information_schema" and name in HISTORIES


def find_relation(schema: str | None, name: str) -> str | None:
    """Takes folded names, and returns the name that `SystemTables.install` takes."""
    if schema == "md_information_schema" and name in LISTINGS:
        return objects.table_name(f"{schema}${name}")
    if schema == "information_schema":
        return objects.standard_table_name(name) if name in INFORMATION_SCHEMA else None
    name = _OTHER_NAMES.get(name, name)
    if (schema in (None, "pg_catalog") and name in PG_CATALOG) or (schema is None and name in DUCKDB_COLUMNS):
        return objects.table_name(name)
    return None


def find_function(schema: str | None, name: str, table: bool) -> str | None:
    if schema not in (None, "information_schema" if name.startswith("_pg_") else "pg_catalog"):
        return None
    generated = objects.table_macro_name(name) if table else objects.macro_name(name)
    macro = OBJECTS.get(generated)
    return generated if isinstance(macro, Definition) and macro.is_public else None


class SystemTables:
    """Keeps the system tables and functions in one connection's `temp.main` up to date."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, cache: SystemTableCache) -> None:
        self._connection = connection
        self._cache = cache
        self._installed: dict[str, Hashable] = {}

    def install(self, name: str, session_view: SessionView) -> None:
        if listing := _LISTINGS.get(name):  # Its rows have no version, so they are read again each time.
            columns = {column.name: column.type for column in LISTINGS[listing]}
            self._create_table(name, columns, _batch(columns, session_view.listing(listing)), {})
        else:
            self._install(name, Facts(session_view))

    def forget(self) -> None:
        """Call this after a rollback, which may have undone what was installed."""
        self._installed.clear()

    def _install(self, name: str, facts: Facts) -> None:
        wanted = OBJECTS[name]
        if isinstance(wanted, Definition):
            for used in wanted.uses:
                self._install(used, facts)
            if name not in self._installed:
                self._create(wanted.kind, name, wanted.sql)
                self._installed[name] = None
            return
        inputs = TableInputs(facts, wanted.needs if isinstance(wanted, Constant) else wanted.content.needs, self._cache)
        if self._installed.get(name) == inputs.key:
            return
        if isinstance(wanted, Constant):
            self._create("MACRO", name, f"() AS {wanted.build(inputs)}")
        else:
            rows = self._cache.get((name, inputs.key), lambda: _build(wanted, inputs), lambda built: int(built.nbytes))
            self._create_table(name, wanted.columns, rows, wanted.content.constants)
        self._installed[name] = inputs.key

    def _create_table(self, name: str, columns: Mapping[str, str], rows: pa.RecordBatch, constants: Row) -> None:
        present = set(rows.schema.names)
        values = ", ".join(
            f"CAST({quote_identifier(column) if column in present else _literal(constants.get(column))} AS {kind})"
            f" AS {quote_identifier(column)}"
            for column, kind in columns.items()
        )
        if not rows.num_rows:
            declared = ", ".join(f"{quote_identifier(column)} {kind}" for column, kind in columns.items())
            self._create("TABLE", name, f"({declared})")
            return
        self._connection.register(_INCOMING, pa.Table.from_batches([rows]))
        try:
            self._create("TABLE", name, f"AS SELECT {values} FROM {in_temp(_INCOMING)}")
        finally:
            self._connection.unregister(_INCOMING)

    def _create(self, kind: str, name: str, rest: str) -> None:
        self._connection.execute(f"CREATE OR REPLACE TEMP {kind} {quote_identifier(name)} {rest}")


def _literal(value: object) -> str:
    return quote_literal(None if value is None else str(value))


def _build(table: Table, inputs: TableInputs) -> pa.RecordBatch:
    """Builds only the columns that some row has. DuckDB fills in the others faster than Python could."""
    rows = list(table.content.build(inputs))
    columns = {name: table.columns[name] for name in sorted(set().union(*rows))}
    defaults = [(name, table.content.constants.get(name)) for name in columns]
    return _batch(columns, [[row.get(name, default) for name, default in defaults] for row in rows])


def _batch(columns: Mapping[str, str], rows: Sequence[Sequence[object]]) -> pa.RecordBatch:
    return batch_from_rows(list(columns.values()), rows).rename_columns(list(columns))
