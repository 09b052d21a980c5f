"""Resolves a statement's names, and makes each object that it needs."""

import uuid
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.enforce.gate import Admitted
from policy.enforce.not_found import missing_catalog, missing_table
from policy.rewrite.pushdown import Demand
from policy.rewrite.references import Path, References, TableName
from policy.rewrite.rewriter import Substitute
from policy.sql.definitions import DEFAULT_SCHEMA, Column, Definitions
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold, quote_identifier
from server.engine.connections import TEMP
from server.engine.duck.cursor import deserialize
from server.engine.pooled_connection import Desk
from server.engine.routing import Route, is_private, split_system_path, system_name
from server.engine.share.share_catalog import Facade, Secured, macro_name
from server.engine.statement_context import Scope
from server.ipc.requests import Mount, NeedRows, Opened


class StatementResolver:
    def __init__(
        self, scope: Scope, route: Route, references: References, desk: Desk, resources: ExitStack, columns_only: bool
    ) -> None:
        self.is_gated = route.is_gated
        self.facade: Facade | None = scope.facade(route.share) if route.share else None
        self.secured: set[Secured] = set()
        self.relations: set[str] = set()
        """Those of the share that the statement names."""
        self.shares: set[str] = {route.share.name} if route.share else set()
        self.visible_names: dict[str, str] = {}
        """What the user calls each generated name that the statement was given."""
        self._scope, self._share, self._desk, self._resources = scope, route.share, desk, resources
        self._columns_only, self._is_definition = columns_only, references.is_definition
        self._references = references
        self._streams: dict[tuple[Mount, Path], Substitute] = {}
        self._temporary: set[str] = set()
        if self.facade and route.share:
            self.visible_names[self.facade.catalog] = route.share.name

    def admitted(self, pivots: frozenset[str] = frozenset()) -> Admitted:
        def has_relation(path: tuple[str, ...]) -> bool:
            is_ours = path[:2] == (TEMP, DEFAULT_SCHEMA) and path[2] in self._temporary
            return is_ours or (self.facade is not None and self.facade.admits_relation(path))

        macros = self.facade.macro_names if self.facade else {}
        return Admitted(has_relation, lambda n: n in macros or n in self._temporary or n in pivots, macros.values())

    @property
    def admitted_names(self) -> Hashable:
        """Equal for two statements if `admitted` is."""
        return self.facade and self.facade.catalog, frozenset(self._temporary)

    def table(self, name: TableName) -> Substitute | None:
        path, scope = name.path, self._scope
        if (name.is_written and not self.is_gated) or (not self.is_gated and is_private(path, scope)):
            return None
        mount = scope.locate(path)
        system = None if self._is_definition else system_name(path, scope)
        if system and not (system[0] is None and mount and self._defines(mount, path, is_relation=True)):
            with self._desk.connection.errors():
                generated = self._desk.system.relation(*system, scope)
            if generated:
                self._note_listing()
                return self._temporary_table(generated, (scope.current_database, system[0] or "pg_catalog", path[-1]))
        if mount and mount == self._share:
            return self._in_facade(mount, path)
        if mount and mount.share:
            key = (mount, tuple(map(fold, path)))
            self._streams[key] = self._streams.get(key) or self._stream(mount, path, name.demand)
            return self._streams[key]
        if self.is_gated:
            raise missing_catalog(path[0]) if len(path) > 2 else missing_table(path)
        return None

    def function(self, path: Path, is_table: bool) -> str | None:
        scope, mount = self._scope, self._scope.locate(path)
        if len(path) <= 2 and fold(path[-1]) in functions.IDENTITY:
            return None
        if self.facade and mount and mount == self._share:
            found = scope.search_path_in(mount).find(self.facade.visible.macros_by_key, path) or ()
            if overloads := tuple(macro for macro in found if (macro.kind == "table") == is_table):
                self.secured |= self.facade.build_macro(overloads).secured
                self.visible_names[macro_name(overloads[0])] = overloads[0].name
                return macro_name(overloads[0])
        elif mount and mount.share and fold(path[-1]) not in functions.ALLOWED and self._defines(mount, path, False):
            message = f'the macro "{path[-1]}" can be called only in a query that reads nothing but "{mount.name}"'
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        if self._is_definition:
            return None
        provide = self._desk.system.table_function if is_table else self._desk.system.function
        with self._desk.connection.errors():
            generated = provide(*split_system_path(path, scope), scope)
        if generated is None or (mount and not mount.share and len(path) == 1 and self._defines(mount, path, False)):
            return None
        if is_table:
            self._note_listing()
        self._temporary.add(fold(generated))
        self.visible_names[generated] = path[-1]
        return generated

    def type(self, path: Path) -> str | None:
        mount = self._scope.locate(path)
        if mount is None or mount.share is None or (len(path) == 1 and fold(path[0]) in functions.TYPES):
            return None
        found = self._scope.search_path_in(mount).find(self._definitions(mount).types_by_key, path)
        return found.definition if found else None

    def _note_listing(self) -> None:
        """A listing may tell of any attached share, so a cursor over it depends on them all."""
        self.shares.update(mount.name for mount in self._scope.context.mounts if mount.share)

    def _definitions(self, mount: Mount) -> Definitions:
        return self.facade.visible if self.facade and mount == self._share else self._scope.read_definitions(mount)[1]

    def _defines(self, mount: Mount, path: Path, is_relation: bool) -> bool:
        search_path, definitions = self._scope.search_path_in(mount), self._definitions(mount)
        if is_relation:
            return search_path.find(definitions.relations_by_key, path) is not None
        return search_path.find(definitions.macros_by_key, path) is not None

    def _in_facade(self, mount: Mount, path: Path) -> Substitute:
        assert self.facade
        visible = self.facade.visible
        relation = self._scope.search_path_in(mount).find(visible.relations_by_key, path)
        if relation is None:
            raise missing_table(path, ((relation.schema, relation.name) for relation in visible.relations))
        self.relations.add(f"{relation.schema}.{relation.name}")
        is_owner = mount.owner_id == self._scope.context.user_id
        self.secured |= self.facade.build_relation(relation, for_owner=is_owner).secured
        return Substitute(
            (self.facade.catalog, relation.schema, relation.name), (mount.name, relation.schema, relation.name)
        )

    def _temporary_table(self, generated: str, visible_path: Path) -> Substitute:
        self._temporary.add(fold(generated))
        self.visible_names[generated] = visible_path[-1]
        return Substitute((TEMP, DEFAULT_SCHEMA, generated), visible_path)

    def _stream(self, mount: Mount, path: Path, demand: Demand | None) -> Substitute:
        """Kept in a table, since an Arrow stream can be read only once, and loses enums unless they are declared."""
        if self._is_definition:
            message = (
                f'a view, macro or default cannot refer to "{mount.name}", which is attached to this connection only'
            )
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Copy the rows with CREATE TABLE … AS.")
        connection, name = self._desk.connection, f"{GENERATED_PREFIX}{uuid.uuid4().hex}"
        table, incoming = quote_identifier(TEMP, DEFAULT_SCHEMA, f"{name}_rows"), f"{name}_batch"
        view = quote_identifier(TEMP, DEFAULT_SCHEMA, name)
        self.shares.add(mount.name)
        request, all_columns = self._narrowed(NeedRows(mount.name, path, self._columns_only), demand)
        with closing(self._scope.front.converse(request)) as answer:
            for message in answer:
                if isinstance(message, Opened):
                    connection.run(f"CREATE TEMP TABLE {table} ({', '.join(map(_declared, message.columns or ()))})")
                    self._resources.callback(self._drop, f"TABLE IF EXISTS {table}")
                    items = ", ".join(_sent_or_trap(column, request.columns) for column in all_columns) or "*"
                    connection.run(f"CREATE TEMP VIEW {view} AS SELECT {items} FROM {table}")  # It has no rowid.
                    self._resources.callback(self._drop, f"VIEW IF EXISTS {view}")
                elif isinstance(message, bytearray):
                    batch = deserialize(message)
                    numbered = batch.rename_columns([f"c{index}" for index in range(batch.num_columns)])
                    with connection.errors():
                        connection.raw.register(incoming, pa.Table.from_batches([numbered]))
                        connection.run(f"INSERT INTO {table} FROM temp.main.{quote_identifier(incoming)}")
                        connection.raw.unregister(incoming)
        schema = path[-2] if len(path) > 2 or (len(path) == 2 and not self._scope.mount(path[0])) else DEFAULT_SCHEMA
        return self._temporary_table(name, (mount.name, schema, path[-1]))

    def _narrowed(self, request: NeedRows, demand: Demand | None) -> tuple[NeedRows, Sequence[Column]]:
        """With all the relation's columns, if it asks for fewer."""
        # A macro's subquery can read a column that the statement does not name.
        may_call_macro = any(
            not c.is_table and fold(c.path[-1]) not in functions.ALLOWED for c in self._references.calls
        )
        if demand is None or request.columns_only or may_call_macro:
            return request, ()
        answer = list(self._scope.front.converse(replace(request, columns_only=True)))
        columns = next(message.columns for message in answer if isinstance(message, Opened)) or ()
        request = replace(request, condition=demand.filter_on(columns, self._references.sql))
        needed = demand.columns_among(columns)
        return (replace(request, columns=needed), columns) if len(needed) < len(columns) else (request, ())

    def _drop(self, what: str) -> None:
        with suppress(StatementError):  # In a failed transaction, whose rollback removes it.
            if self.is_gated:  # Or the rollback that ends the statement would bring it back.
                self._desk.connection.rollback()
            self._desk.connection.run(f"DROP {what}")


def _sent_or_trap(column: Column, sent: Sequence[str]) -> str:
    """One that was not sent is still there for "Did you mean". Reading it would be our bug, and must not give NULL."""
    name = quote_identifier(column.name)
    return name if column.name in sent else f"system.main.error('internal error: a column was not fetched') AS {name}"


def _declared(column: Column) -> str:
    column_type = "INTEGER" if column.type == '"NULL"' else column.type
    collation = f" COLLATE {quote_identifier(*column.collation.split('.'))}" if column.collation else ""
    return f"{quote_identifier(column.name)} {column_type}{collation}"
