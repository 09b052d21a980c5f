"""Brings a share's tables and macros, and the histories, into the user's own engine for one statement.

The front reads each table with an ordinary SELECT in the share's engine, so nothing hidden ever arrives here.
"""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.enforce.gate import Admitted, check_sql
from policy.rewrite.pushdown import Demand
from policy.rewrite.references import Path, References
from policy.secure_views.qualify import Binder, render_macro
from policy.sql.definitions import DEFAULT_SCHEMA, Column, Macro, Relation
from policy.sql.duckdb_trees import GENERATED_PREFIX, Node, set_path, table
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath
from server.engine.duck.connection import TEMP, Connection, only_columns
from server.engine.duck.copied_tables import create_copy, create_table, rows_name
from server.engine.duck.cursor import deserialize
from server.engine.history_request import history_request
from server.engine.statement_context import StatementContext
from server.ipc.callbacks import NeedRows
from server.ipc.listings import HISTORIES
from server.ipc.replies import Opened
from server.ipc.values import Mount, TemporaryObject
from server.pgtypes.rows import batch_from_rows


@dataclass
class RemoteShares:
    context: StatementContext
    references: References
    connection: Callable[[], Connection]
    resources: ExitStack
    """Closing this drops every temporary object that was made here."""
    columns_only: bool

    def __post_init__(self) -> None:
        self._made: dict[tuple[Mount | None, object], str | None] = {}
        self.columns_only &= not self.references.pivots  # A PIVOT's columns are in the rows.
        # A macro may read other tables, and columns that the statement does not name.
        builtins = functions.ALLOWED | functions.TABLE
        self._may_call_macro = any(fold(call.path[-1]) not in builtins for call in self.references.calls)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(filter(None, self._made.values()))

    def table(self, mount: Mount, path: Path, demand: Demand | None) -> str:
        """Returns the name of a temporary view with the relation's rows."""
        key = (mount, tuple(map(fold, path)))
        name = self._made[key] = self._made.get(key) or self._receive(mount, path, demand)
        return name

    def history(self, history: str, demand: Demand | None) -> str:
        """Returns the name of a temporary view with a history's rows. The table under it can spill to disk."""
        if made := self._made.get((None, history)):
            return made
        connection, name = self.connection(), _new_name()
        request = history_request(history, None if self._may_call_macro else demand, self.references.sql, connection)
        columns = [column for column in HISTORIES[history] if column.name in request.columns]
        rows = quote_identifier(TEMP, DEFAULT_SCHEMA, rows_name(name))
        self._drop_later("TABLE", rows_name(name))
        self._drop_later("VIEW", name)
        create_table(connection, rows_name(name), columns)
        items = only_columns(HISTORIES[history], request.columns)
        connection.run(f"CREATE TEMP VIEW {quote_identifier(name)} AS SELECT {items} FROM {rows}")
        is_described = fold(self.references.sql.lstrip()[:4]) == "desc" and not self.references.pivots
        if not (self.columns_only or is_described):
            with closing(self.context.front.ask_in_parts(request)) as answer:
                for batch in filter(lambda message: isinstance(message, list), answer):
                    connection.insert(rows, batch_from_rows([column.type for column in columns], batch))
        self._made[None, history] = name
        return name

    def temporary(self, table: TemporaryObject) -> str:
        """Returns the name of a copy of a temporary table that the front holds."""
        name, chunks = _new_name(), () if self.columns_only else self.context.temporary_chunks(table)
        self._drop_later("TABLE", rows_name(name))
        self._drop_later("VIEW", name)
        create_copy(self.connection(), name, table.columns, chunks)
        return name

    def macro(self, mount: Mount, overloads: tuple[Macro, ...]) -> str:
        """Returns the name of a temporary copy of a macro. Its text is another user's, so it must pass the gate."""
        if (key := (mount, overloads)) not in self._made:
            self._made[key] = None
            connection, name = self.connection(), _new_name()
            definitions = ", ".join(self._overload(mount, macro) for macro in overloads)
            connection.run(f"CREATE TEMP MACRO {quote_identifier(name)} {definitions}")
            self._drop_later("MACRO TABLE" if overloads[0].kind == "table" else "MACRO", name)
            self._made[key] = name
        if made := self._made[key]:
            return made
        raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{overloads[0].name}" refers to itself')

    def _overload(self, mount: Mount, macro: Macro) -> str:
        connection, visible = self.connection(), self.context.read_definitions(mount)[1]
        search_path = SearchPath({fold(mount.share.database_name)} if mount.share else ())
        query = Binder(connection, visible, search_path, _Copies(self, mount), hides_schemas=True).bind_macro(macro)
        admitted = Admitted(lambda path: path[0] == TEMP and path[2] in self.names, self.names.__contains__)
        signature = (f"CAST({p.default or 'NULL'} AS {p.type or 'TEXT'})" for p in macro.parameters)
        for sql in (connection.render(query), f"SELECT {', '.join((*signature, 'NULL'))}"):
            check_sql(sql, connection, admitted)
        return render_macro(connection, macro, query)

    def _receive(self, mount: Mount, path: Path, demand: Demand | None) -> str:
        """Copies the rows to a table, since an Arrow stream can be read only once, and loses enums unless declared."""
        connection, name = self.connection(), _new_name()
        rows = quote_identifier(TEMP, DEFAULT_SCHEMA, rows_name(name))
        mounts = filter(None, (self.context.locate(table.path) for table in self.references.tables))
        named = sum(each.share == mount.share for each in mounts)  # A view has a mount of its own for the same share.
        is_one_of_several = not self.columns_only and (named > 1 or self._may_call_macro)
        request = NeedRows(mount.name, path, self.columns_only, is_one_of_several=is_one_of_several)
        request, all_columns = self._narrowed(request, demand)
        with closing(self.context.front.ask_in_parts(request)) as answer:
            for message in answer:
                if isinstance(message, Opened):
                    create_table(connection, rows_name(name), message.columns or ())
                    self._drop_later("TABLE", rows_name(name))
                    items = only_columns(all_columns, request.columns) or "*"
                    # Unlike the table, a view has no rowid.
                    connection.run(f"CREATE TEMP VIEW {quote_identifier(name)} AS SELECT {items} FROM {rows}")
                    self._drop_later("VIEW", name)
                elif isinstance(message, bytearray):
                    connection.insert(rows, deserialize(message))
        return name

    def _narrowed(self, request: NeedRows, demand: Demand | None) -> tuple[NeedRows, Sequence[Column]]:
        """Narrows a request to the needed rows and columns. If it drops columns, it also returns the full list."""
        if demand is None or request.columns_only or self._may_call_macro:
            return request, ()
        answer = list(self.context.front.ask_in_parts(replace(request, columns_only=True)))
        columns = next(message.columns for message in answer if isinstance(message, Opened)) or ()
        request = replace(request, condition=demand.filter_on(columns, self.references.sql))
        needed = demand.columns_among(columns)
        return (replace(request, columns=needed), columns) if len(needed) < len(columns) else (request, ())

    def _drop_later(self, kind: str, name: str) -> None:
        connection = self.connection()

        def drop() -> None:
            with suppress(StatementError):  # This fails in an aborted transaction, whose rollback removes the object.
                if connection.is_read_only:  # Otherwise the rollback that ends the statement would undo the DROP.
                    connection.rollback()
                connection.run(f"DROP {kind} IF EXISTS {quote_identifier(TEMP, DEFAULT_SCHEMA, name)}")

        self.resources.callback(drop)


@dataclass(frozen=True)
class _Copies:
    """Binds the names in a share's macro to temporary copies."""

    remote: RemoteShares
    mount: Mount

    def relation(self, relation: Relation) -> Node:
        name = self.remote.table(self.mount, (self.mount.name, relation.schema, relation.name), None)
        return table(self.remote.connection(), TEMP, DEFAULT_SCHEMA, name) | {"alias": relation.name}

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        return set_path(call, self.remote.macro(self.mount, overloads))


def _new_name() -> str:
    return f"{GENERATED_PREFIX}{uuid.uuid4().hex}"
