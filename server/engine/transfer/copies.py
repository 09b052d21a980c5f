"""Copies a database or a share object by object: into another database, into a new file, or into a folder."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from catalog.errors import Notice, SqlState, StatementError
from policy.lint.mentions import ANYTHING
from policy.sql.definitions import Relation
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import quote_identifier, quote_literal
from policy.statements.databases import Part
from policy.statements.options import Options, OptionValue
from server.engine.connections import Connections
from server.engine.duck.cursor import deserialize
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.sources.commit import Writes, commit_writes
from server.engine.transfer.apply_ddl import (
    cannot_copy,
    column_list,
    copy_rows,
    define,
    define_all,
    left_out,
    private_catalog,
    working_connection,
)
from server.engine.transfer.catalog_names import Path
from server.engine.transfer.ddl import DatabaseDdl, ObjectDdl, qualified
from server.engine.transfer.ddl_of_database import read_ddl
from server.engine.transfer.ddl_of_share import ddl_of_share
from server.ipc.callbacks import NeedRows
from server.ipc.file_requests import CopyToDatabase, CopyToFile, CopyToFolder, OwnSource, ShareSource
from server.ipc.replies import Done, Opened

_RECEIVED = quote_identifier("temp", "main", f"{GENERATED_PREFIX}received")


CopyRequest = CopyToDatabase | CopyToFile | CopyToFolder


def run_copy(request: CopyRequest, engine: Engine, connections: Connections, front: FrontClient) -> list[Notice]:
    engine.disk.require_room()
    with ExitStack() as resources:
        copy = _Copy(request, engine, connections, front, resources)
        match request:
            case CopyToDatabase(_, database_id, only):
                copy.to_database(database_id, only)
            case CopyToFile(_, path):
                copy.to_file(path)
            case CopyToFolder(_, folder, options):
                copy.to_folder(folder, options)
        return copy.notices


class _Copy:
    def __init__(
        self, request: CopyRequest, engine: Engine, connections: Connections, front: FrontClient, resources: ExitStack
    ) -> None:
        self._source, self._engine, self._connections, self._front = request.source, engine, connections, front
        self._resources, self._detachments = resources, engine.sources.detachments
        self._connection = resources.enter_context(working_connection(engine.instance, connections))
        self.notices: list[Notice] = []
        self._ddl = self._read_source(keeps_self_references=not isinstance(request, CopyToFolder))

    def to_database(self, database_id: str, only: Part | None) -> None:
        connection, sources = self._connection, self._engine.sources
        target = sources.database(database_id).name
        entries = self._creatable_entries(target)
        if not connection.in_transaction:
            connection.begin(read_only=False)
        for entry in entries:
            if only != "DATA" and entry.kind != "TRIGGER":
                define(connection, target, entry)
        if only != "SCHEMA":
            self._fill(entries, target)
        for entry in entries:
            if only != "DATA" and entry.kind == "TRIGGER":  # Triggers come last, or the copied rows would fire them.
                define(connection, target, entry)
        if only == "DATA":
            self.notices.clear()
        self._connections.deactivate()
        writes, reply = (
            Writes(self._detachments, {database_id}, set() if only == "DATA" else {ANYTHING}),
            (Done(self.notices),),
        )
        commit_writes(connection, writes, sources, self._front, reply, self._connections.check_interrupt)

    def to_file(self, path: str) -> None:
        catalog = self._build_apart(self._creatable_entries(None), path)
        self._connection.run(f"CHECKPOINT {quote_identifier(catalog)}")

    def to_folder(self, folder: str, options: Options) -> None:
        connection, catalog, entries = self._connection, self._ddl.catalog, self._creatable_entries(None)
        if isinstance(self._source, ShareSource):
            catalog = self._build_apart(entries, ":memory:")
        listed = ", ".join(f"{quote_identifier(name)} {_option(value)}" for name, value in options.items())
        connection.use(EMPTY_CATALOG)
        export = f"EXPORT DATABASE {quote_identifier(catalog)} TO {quote_literal(folder)}"
        with self._engine.disk.watching(connection):
            connection.run(f"{export} ({listed})" if listed else export)
        # DuckDB's own script has no comments or triggers, and may put a view before one that it reads.
        for name, mode, is_last in (("schema.sql", "w", False), ("load.sql", "a", True)):
            chosen = (entry for entry in entries if (entry.kind == "TRIGGER") == is_last)
            statements = (sql for entry in chosen for sql in (entry.create(None), *entry.comments(None)))
            with connection.errors(), open(os.path.join(folder, name), mode, encoding="utf-8") as script:
                script.writelines(f"{sql};\n" for sql in statements)

    def _read_source(self, keeps_self_references: bool) -> DatabaseDdl:
        source = self._source
        if isinstance(source, OwnSource):
            self._connection.begin(read_only=False)  # Definitions and rows then come from one snapshot.
            return read_ddl(self._connection, self._engine.sources.database(source.database_id).name)
        visible = replace(source.visible, relations=tuple(self._as_read(source, r) for r in source.visible.relations))
        ddl, self.notices = ddl_of_share(self._connection, visible, source.database_name, keeps_self_references)
        return ddl

    def _as_read(self, source: ShareSource, relation: Relation) -> Relation:
        """Adds a table's collations, which only a query shows. A broken secure view fails here, before any copying."""
        if relation.kind == "view":
            return relation
        path = _in_share(source, (relation.schema, relation.name))
        answer = self._front.ask_in_parts(NeedRows(source.mount_name, path, True))
        [found] = [message.columns or () for message in answer if isinstance(message, Opened)]
        if [column.name for column in found] != [column.name for column in relation.columns]:
            raise _share_changed()
        pairs = zip(relation.columns, found, strict=True)
        return replace(relation, columns=tuple(replace(column, collation=read.collation) for column, read in pairs))

    def _creatable_entries(self, new_name: str | None) -> list[ObjectDdl]:
        """Returns the entries that can be made, in order. It tries them in memory, since errors end a transaction."""
        with (
            private_catalog(self._engine.sources) as catalog,
            working_connection(self._engine.instance, self._connections) as connection,
        ):
            done, failures = define_all(connection, catalog, self._ddl.moved(new_name and catalog))
        if any(entry.kind in ("SCHEMA", "TABLE") for entry, _ in failures):
            raise cannot_copy(failures)
        self.notices += [left_out(entry.label, error) for entry, error in failures]
        moved = {(entry.key, entry.table): entry for entry in self._ddl.moved(new_name)}
        return [moved[entry.key, entry.table] for entry in done]

    def _build_apart(self, entries: Sequence[ObjectDdl], path: str) -> str:
        catalog = self._resources.enter_context(private_catalog(self._engine.sources, path))
        self._resources.callback(self._connection.close)  # Its transaction must end before the DETACH.
        self._connection.begin(read_only=False)
        for entry in entries:
            define(self._connection, catalog, entry)
        self._fill(entries, catalog)
        self._connection.commit()
        return catalog

    def _fill(self, entries: Sequence[ObjectDdl], catalog: str) -> None:
        self._connection.use(catalog)
        with self._engine.disk.watching(self._connection):
            for table in (entry for entry in entries if entry.kind == "TABLE"):
                self._connections.check_interrupt()
                self._fill_table(table, catalog)

    def _fill_table(self, table: ObjectDdl, catalog: str) -> None:
        connection, source = self._connection, self._source
        if isinstance(source, OwnSource):
            copy_rows(connection, table, qualified(self._ddl.catalog, table.path), catalog)
        elif table.self_references:
            shape = f"SELECT {column_list(table.columns)} FROM {qualified(catalog, table.path)} LIMIT 0"
            connection.run(f"CREATE OR REPLACE TEMP TABLE {_RECEIVED} AS {shape}")
            self._receive(source, table, _RECEIVED)
            copy_rows(connection, table, _RECEIVED, catalog)
        else:
            self._receive(source, table, qualified(catalog, table.path))

    def _receive(self, source: ShareSource, table: ObjectDdl, target: str) -> None:
        """Inserts a table's rows. The front runs `SELECT *` on the share, as for any statement of this user's."""
        with closing(
            self._front.ask_in_parts(NeedRows(source.mount_name, _in_share(source, table.path), False))
        ) as answer:
            for message in answer:
                if isinstance(message, Opened) and tuple(c.name for c in message.columns or ()) != table.columns:
                    raise _share_changed()
                if isinstance(message, bytearray):
                    self._connection.insert(f"{target} ({column_list(table.columns)})", deserialize(message))


def _in_share(source: ShareSource, path: Path) -> Path:
    return source.mount_name, *path


def _share_changed() -> StatementError:
    return StatementError(SqlState.SERIALIZATION_FAILURE, "the share changed during the copy", "Run it again.")


def _option(value: OptionValue) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(quote_literal, value))})"
    return str(value) if isinstance(value, bool) else "*" if value == "*" else quote_literal(value)
