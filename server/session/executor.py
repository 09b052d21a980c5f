"""Runs a portal, and writes what it gives to the client."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from policy.statements.copying import CopyToStdout
from policy.statements.cursors import Declare, Fetch, Move, Prepare
from policy.statements.databases import RefreshDatabase, UploadDatabase
from policy.statements.settings import Show
from policy.statements.sources import RefreshMirror
from policy.statements.sql import Sql
from policy.statements.temporary import into_temporary
from policy.statements.transactions import TransactionStatement
from server.commands.caller import Caller
from server.commands.databases.copy_in import find_load, run_load
from server.commands.dispatch import columns_of, commits_by_itself, run_command
from server.commands.reply import Reply
from server.commands.sources.mirrors import is_mirror
from server.formats.writer import ResultFormat, Sink
from server.formats.writers import write_rows
from server.ipc import requests
from server.ipc.replies import Description, Fetched, Opened, ValueRows
from server.ipc.requests import BoundValue, Query, Values
from server.pgtypes.copy_out import CopyFormat
from server.pgtypes.encoder import formats_for
from server.pgtypes.mapping import wire_type
from server.pgtypes.rows import encode_rows
from server.query.cursors import RemoteCursor
from server.query.dispatcher import Dispatcher
from server.query.results import Client
from server.query.variables import Variables, unrecognized
from server.session.listing_tables import listing_tables
from server.session.peers import Peers
from server.session.portals import Portal, Portals, Prepared, with_offset
from server.session.session_commands import SessionCommand, SessionCommands
from server.session.set_config import SetConfig
from server.session.signals import Signal, send_signals
from server.session.transaction import Transaction
from server.session.unwrap import EngineSql, Unwrapper

Announce = Callable[[Sequence[Column] | None], None]
"""Is called with a result's columns, or None if there are none, before any row is sent."""


@dataclass(frozen=True)
class Executor:
    client: Client
    caller: Caller
    dispatcher: Dispatcher
    variables: Variables
    portals: Portals
    transaction: Transaction
    unwrapper: Unwrapper
    session_commands: SessionCommands
    peers: Peers

    def describe(self, prepared: Prepared, values: tuple[BoundValue, ...] | None) -> Description:
        statement = self.unwrapper.meant_by(prepared)
        if isinstance(statement, SetConfig):
            return Description(statement.parameter_types(len(prepared.parameter_oids)), statement.columns)
        if find_load(statement):
            return Description((None,) * len(prepared.parameter_oids), None)
        if sql := self.unwrapper.find(statement):
            returns_rows = not isinstance(statement, Declare | CopyToStdout)
            if not (returns_rows or prepared.parameter_oids):
                return Description((), None)
            with listing_tables(self.caller, sql.listings, with_rows=False), _positions_in(sql, prepared):
                description = self.dispatcher.describe(_query(sql, prepared, values), sql.text)
            if isinstance(statement, Signal):
                return replace(description, columns=statement.columns)
            return description if returns_rows else replace(description, columns=None)
        if isinstance(statement, Fetch):
            columns = self.describe_portal(self.portals.get(statement.name))
        elif isinstance(statement, SessionCommand):
            columns = self.session_commands.columns(statement)
        else:
            columns = columns_of(self.caller, statement)
        return Description((None,) * len(prepared.parameter_oids), None if columns is None else tuple(columns))

    def describe_portal(self, portal: Portal) -> Sequence[Column] | None:
        if portal.cursor:
            return portal.cursor.opened.columns
        return portal.reply.columns if portal.reply else self.describe(portal.prepared, portal.values).columns

    def execute(self, portal: Portal, max_rows: int, announce: Announce, is_alone: bool) -> str | None:
        """Returns the command's tag, or None if rows are left. A statement that `is_alone` may commit by itself."""
        statement = self.unwrapper.meant_by(portal.prepared)
        if portal.cursor:
            announce(portal.cursor.opened.columns)
            fetched = portal.cursor.fetch(max_rows, self.client.row_format(portal.binary), self.client.rows)
            return _tag(portal.cursor.opened, fetched)
        if portal.reply is None and (load := find_load(statement)):
            announce(None)
            portal.reply = run_load(self.caller, load, self._mode(is_alone))
            return portal.reply.tag
        if portal.reply is None and isinstance(statement, Signal):
            portal.reply = self._signal(statement, portal, self._mode(is_alone))
        if portal.reply is None:
            if sql := self.unwrapper.find(statement):
                with listing_tables(self.caller, sql.listings), _positions_in(sql, portal.prepared):
                    return self._start(portal, sql, max_rows, announce, self._mode(is_alone))
            if isinstance(statement, Fetch | Move):
                return self._fetch(statement, portal, max_rows, announce)
            if isinstance(statement, UploadDatabase):
                announce(None)
            portal.reply = self._run_here(statement, portal)
            for notice in portal.reply.notices:
                self.client.notice(notice)
        if portal.reply.columns or not isinstance(statement, UploadDatabase):
            announce(portal.reply.columns)
        return self._send_reply(portal, portal.reply, max_rows)

    def _mode(self, is_alone: bool) -> requests.Transaction:
        if self.transaction.status != "I":
            return "explicit"
        return "single" if is_alone and not self.dispatcher.own.may_be_open else "implicit"

    def _start(
        self, portal: Portal, sql: EngineSql, max_rows: int, announce: Announce, mode: requests.Transaction
    ) -> str | None:
        statement, query = portal.prepared.statement, _query(sql, portal.prepared, portal.values)
        if isinstance(statement, Declare):
            announce(None)
            return self._declare(statement, portal.prepared, query, sql, mode)
        copy_format = CopyFormat.from_options(statement.options) if isinstance(statement, CopyToStdout) else None

        def deliver(message: Opened | bytes) -> None:
            if not isinstance(message, Opened):
                self.client.rows(message)
            elif copy_format:
                announce(None)
                column_count = 1 if copy_format.is_file else len(message.columns or ())
                self.client.begin_copy_out(column_count, copy_format.format in ("binary", "parquet"))
            else:
                announce(message.columns)

        fetch = (0, copy_format) if copy_format else (max_rows, self.client.row_format(portal.binary))
        cursor, fetched = self.dispatcher.open(query, sql.text, mode, deliver, fetch)
        if copy_format:
            self.client.end_copy_out()
            portal.reply = Reply(f"COPY {fetched.row_count}")
            return portal.reply.tag
        portal.cursor = cursor
        return _tag(cursor.opened, fetched)

    def _signal(self, statement: Signal, portal: Portal, mode: requests.Transaction) -> Reply:
        sql, process_ids = self.unwrapper.find(statement), list[int | None]()
        assert sql

        def collect(message: Opened | ValueRows) -> None:
            process_ids.extend(() if isinstance(message, Opened) else (row[0] for row in message.rows))

        with _positions_in(sql, portal.prepared):
            query = _query(sql, portal.prepared, portal.values)
            self.dispatcher.open(query, sql.text, mode, collect, (0, Values(as_text=False)))
        return send_signals(statement, process_ids, self.peers, self.caller.principal, self.client.notice)

    def _declare(
        self, statement: Declare, holder: Prepared, query: Query, sql: EngineSql, mode: requests.Transaction
    ) -> str:
        if not (self.transaction.is_block or statement.hold):
            message = "DECLARE CURSOR can only be used in transaction blocks"
            raise StatementError(SqlState.NO_ACTIVE_SQL_TRANSACTION, message)
        prepared = replace(Prepared.of(sql.text), made_by=holder.text)
        portal = Portal(prepared, is_binary_cursor=statement.binary, is_held=statement.hold)
        self.portals.add(statement.name, portal)
        try:
            portal.cursor, _ = self.dispatcher.open(query, sql.text, mode, lambda _: None, None)
        except StatementError:
            self.portals.close(statement.name)
            raise
        return "DECLARE CURSOR"

    def _fetch(self, statement: Fetch | Move, portal: Portal, max_rows: int, announce: Announce) -> str | None:
        source = self.portals.get(statement.name)
        cursor = source.cursor or self._open_bound(statement.name, source)
        if isinstance(statement, Move):
            announce(None)
            skipped = statement.count != 0 and cursor.fetch(statement.count or 0, None, lambda _: None)
            portal.reply = Reply(f"MOVE {skipped.row_count if skipped else 0}")
            return portal.reply.tag
        if portal.is_simple:
            portal.binary = (source.is_binary_cursor,)
        announce(cursor.opened.columns)
        left = statement.count - portal.fetched_rows if statement.count else 0
        limit = min(left, max_rows) or left or max_rows
        fetched = cursor.fetch(limit, self.client.row_format(portal.binary), self.client.rows)
        portal.fetched_rows += fetched.row_count
        if not fetched.is_exhausted and portal.fetched_rows != statement.count:
            return None
        portal.reply = Reply("FETCH 0", cursor.opened.columns)
        return f"FETCH {fetched.row_count}"

    def only_reads(self, prepared: Prepared) -> bool:
        """Whether it is a query for an engine, and so may start before its Execute."""
        statement = self.unwrapper.meant_by(prepared)
        return isinstance(statement, Sql) and statement.is_query and into_temporary(statement.statement) is None

    def open_early(self, name: str) -> None:
        """Starts the query of a portal that will be read later, so that it sees the data as of its Bind."""
        portal = self.portals.get(name)
        try:
            self._open_bound(name, portal)
        except StatementError:
            self.portals.close(name)
            raise

    def _open_bound(self, name: str, portal: Portal) -> RemoteCursor:
        """A portal that Bind made is a cursor too, though no Execute has started it."""
        prepared = portal.prepared
        sql = self.unwrapper.find(prepared.statement) if isinstance(prepared.statement, Sql) else None
        if sql is None or not sql.is_query:
            raise StatementError(SqlState.INVALID_CURSOR_NAME, f'"{name}" is not an open cursor')
        with listing_tables(self.caller, sql.listings), _positions_in(replace(sql, offset=None), prepared):
            query, mode = _query(sql, prepared, portal.values), self._mode(is_alone=False)
            portal.cursor, _ = self.dispatcher.open(query, sql.text, mode, lambda _: None, None)
        return portal.cursor

    def _prepare(self, statement: Prepare, holder: Prepared) -> Reply:
        oids: list[int] = []
        if statement.types:
            nulls = self.unwrapper.nulls_of(statement.types)
            with _positions_in(nulls, holder):
                columns = self.dispatcher.describe(Query(nulls.text.text, is_query=True), nulls.text).columns
            oids = [wire_type(column.type).oid for column in columns or ()]
        try:
            prepared = Prepared.of(statement.statement, oids)
            prepared.inferred_types = self.describe(prepared, None).parameter_types
        except StatementError as error:
            raise with_offset(error, holder.text.offset if holder.text else 0) from None
        prepared.parameter_types, prepared.made_by = statement.types, holder.text
        self.portals.add_statement(statement.name, prepared)
        return Reply("PREPARE")

    def _run_here(self, statement: object, portal: Portal) -> Reply:
        if isinstance(statement, SetConfig):
            return self.session_commands.set_config(statement, portal)
        if isinstance(statement, Prepare):
            return self._prepare(statement, portal.prepared)
        if isinstance(statement, TransactionStatement):
            return self.transaction.run(statement)
        if isinstance(statement, RefreshDatabase) and statement.alias and is_mirror(self.caller, statement.alias):
            statement = RefreshMirror(statement.alias)
        if isinstance(statement, SessionCommand):
            return self.session_commands.run(statement)
        notices = []
        if commits_by_itself(statement):
            if self.variables["transaction_read_only"] == "on":
                message = "cannot execute this in a read-only transaction"
                raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
            notices = self.transaction.end_before_own_commit()
        reply = run_command(self.caller, statement)
        return replace(reply, notices=[*notices, *reply.notices])

    def _send_reply(self, portal: Portal, reply: Reply, max_rows: int) -> str | None:
        rows, rest = (reply.rows[:max_rows], reply.rows[max_rows:]) if max_rows else (reply.rows, ())
        output = self.client.row_format(portal.binary)
        if isinstance(output, ResultFormat):
            if reply.columns is not None:
                write_rows(reply.columns, rows, output, self.variables.style, Sink(self.client.rows))
        elif rows and isinstance(output, Values):
            self.client.rows(ValueRows(rows))
        elif rows and output and reply.columns:
            types = [column.type for column in reply.columns]
            binary = formats_for(portal.binary, len(types))
            self.client.rows(encode_rows(types, rows, binary, self.variables.style))
        portal.reply = replace(reply, rows=rest)
        return None if rest else reply.tag


def _query(sql: EngineSql, prepared: Prepared, values: tuple[BoundValue, ...] | None) -> Query:
    inferred = None if values is None else prepared.inferred_types
    return Query(sql.text.text, sql.is_query, prepared.parameter_oids, values, inferred, sql.explanation)


def _tag(opened: Opened, fetched: Fetched) -> str | None:
    if not fetched.is_exhausted:
        return None
    is_counted = opened.columns is not None and opened.command != "EXPLAIN"
    return f"{opened.command} {fetched.row_count}" if is_counted else opened.command


@contextmanager
def _positions_in(sql: EngineSql, prepared: Prepared) -> Iterator[None]:
    try:
        yield
    except StatementError as error:
        if isinstance(prepared.statement, Show) and error.sqlstate == SqlState.UNDEFINED_TABLE:
            raise unrecognized(prepared.statement.name or "") from None  # Tools probe for settings by this code.
        if sql.offset is None or prepared.text is None:
            raise replace(error, position=None) from None
        raise with_offset(error, prepared.text.offset + sql.offset) from None
