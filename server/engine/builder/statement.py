"""Describes and runs one statement of a builder's, on their own databases, in their own engine."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace

import pyarrow as pa

from catalog.errors import Notice, SqlState, StatementError
from policy.rewrite.analyze import without_literals
from policy.rewrite.references import References
from policy.rewrite.rewriter import Rewritten, rewrite
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import fold, quote_identifier, quote_literal
from server.engine.builder.allowed_statements import classify
from server.engine.builder.mirrored_tables import refuse_mirrored_targets
from server.engine.builder.repeated_insert import insert_each
from server.engine.builder.shared_databases import SharedDatabases
from server.engine.builder.transactions import begin, commit, note_write
from server.engine.duck.connection import Connection, Signature, Stream, no_batches
from server.engine.duck.cursor import Cursor
from server.engine.duck.long_intervals import with_interval_check
from server.engine.duck.parameters import Arguments, Casts, bind_arguments
from server.engine.duck.renames import recording_renames
from server.engine.loading.client_loader import ClientLoader
from server.engine.loading.duckdb_reads.storing import check_reads
from server.engine.loading.files.loader import load_files
from server.engine.remote_shares import RemoteShares
from server.engine.reporting import Reporter, Started, plan_columns
from server.engine.resolve import Resolver
from server.engine.routing import is_private
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.statement_context import StatementContext
from server.ipc.commits import CommitSettled
from server.ipc.load_options import Load
from server.ipc.replies import Description, Done, Fetched, Loaded, Opened
from server.ipc.requests import Explanation, Query, Transaction

_COUNTED = ("INSERT 0", "UPDATE", "DELETE", "MERGE", "COPY")


class BuilderStatement:
    _rewritten: Rewritten

    def __init__(self, query: Query, references: References, context: StatementContext, resources: ExitStack) -> None:
        self._query, self._references, self._context = query, references, context
        self._resources = resources
        self._pooled = context.connections.own()
        self._connection = self._pooled.connection
        self._statement = classify(references.sql, query.is_query, self._connection, context.config.files)

    def describe(self) -> Description:
        sql, arguments, signature = self._plan(columns_only=True)
        if self._query.explanation:
            return Description(arguments.inferred, plan_columns(self._query.explanation.as_json))
        columns = signature.columns
        is_harmless = self._query.is_query and not (signature.writes or self._statement.writes_file)
        if columns is None and signature.returns_rows and is_harmless:  # A PIVOT's columns are in its data.
            with self._reporter.errors():
                stream = self._connection.stream(sql, arguments.values)
            stream.batches.close()
            columns = stream.columns
        if columns is None or self._statement.command == "CHECKPOINT":
            return Description(arguments.inferred, None)
        return Description(arguments.inferred, self._reporter.columns(columns))

    def start(self, transaction: Transaction) -> Started:
        context, connections = self._context, self._context.connections
        statement, explanation = self._statement, self._query.explanation
        sql, arguments, signature = self._plan(columns_only=False)
        is_run = explanation is None or explanation.analyze
        changes_no_database = statement.only_reads or statement.command in ("SET", "RESET", "COPY")
        writes = is_run and (signature.writes or not changes_no_database)
        may_write = writes or statement.checkpoints or statement.writes_file or statement.runs_text
        for used in SharedDatabases(self._query, self._references, statement, context).used(writes) if is_run else ():
            context.front.send(used)
        if context.session.read_only and is_run and may_write:
            is_copy = self._query.load and not self._query.load.new_table
            command = "COPY FROM" if is_copy else statement.command.removesuffix(" 0")
            message = f"cannot execute {command} in a read-only transaction"
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
        if writes:
            refuse_mirrored_targets(sql, context, self._connection)
        sql, notices = self._without_loss(sql, arguments) if writes else (sql, ())
        if explanation:
            options = f"FORMAT {'json' if explanation.as_json else 'text'}{', ANALYZE' * explanation.analyze}"
            sql = f"EXPLAIN ({options}) {sql}"
            self._reporter.rewritten = None
        elif self._query.is_query and not writes:
            sql = with_interval_check(sql, signature.columns, self._query.with_collations)
        if statement.checkpoints:
            return self._checkpoint(sql, transaction)
        takes_room = is_run and (statement.writes_file or (writes and not self._references.is_temporary))
        if takes_room and not statement.only_removes:
            context.engine.disk.require_room()  # This may checkpoint, which an open transaction would prevent.
        if not connections.in_transaction and (writes or transaction == "explicit"):
            begin(context)
        if writes:
            note_write(context, sql, statement.changes_definitions)
        connections.has_temporary_objects |= statement.is_temporary
        if statement.changes_definitions:
            connections.forget_temporary_definitions()
        try:
            disk = context.engine.disk
            with disk.watching(self._connection, statement.only_removes) if takes_room else nullcontext():
                with self._reporter.errors(), self._no_database_hint():
                    stream = self._run(sql, arguments)
                cursor = self._cursor(stream, explanation)
                if cursor and (writes or statement.writes_file):
                    cursor.spool(context.config, raises=True)  # The statement must run to its end before the commit.
            connections.own_cursor = None if writes or explanation else cursor
            self._resources.close()
            columns, shares = cursor.columns if cursor else None, tuple(self._resolver.shares)
            opened = Opened(
                columns, self._tag(stream), shares, False, writes, notices, connections.has_temporary_objects
            )
            # A write's rows can still fail on their way out. So the front commits it, once they have been sent.
            if transaction == "single" and cursor is None:
                commit(context, (opened, Done(Fetched(0, is_exhausted=True))))
        except BaseException:
            if transaction == "single" and connections.in_transaction:
                connections.roll_back_own()
            raise
        return Started(replace(opened, holds_transaction=connections.in_transaction), cursor)

    def _without_loss(self, sql: str, arguments: Arguments) -> tuple[str, tuple[Notice, ...]]:
        if self._query.load or self._references.is_definition:
            return sql, ()
        with self._reporter.errors():
            calls, notices = check_reads(self._references, arguments.values, self._context, self._connection)
        if calls:
            self._rewritten = self._rewritten.with_replaced(calls)
            sql = self._sql_with(arguments.casts)
        return sql, notices

    def _load(self, load: Load, sql: str) -> Loaded:
        context, connection = self._context, self._connection
        if load.new_table:
            if not load.new_table.is_temporary and is_private(load.table.name, context):
                message = f'"{load.table.name[-1]}" is also the name of a temporary table or of a file'
                raise StatementError(SqlState.DUPLICATE_TABLE, message, "Write it as database.schema.table.")
            connection.run(sql)  # If the table exists, this fails before the client sends anything.
        elif load.file is None:
            return ClientLoader(load, context, connection).run()
        return load_files(load, context, connection)

    def _run(self, sql: str, arguments: Arguments) -> Stream:
        if self._query.load:
            self._context.front.send(self._load(self._query.load, sql))
            return Stream(None, no_batches())
        if self._query.rows:
            insert_each(self._query, arguments.inferred, self._connection, self._sql_with, self._context.front.send)
            return Stream(None, no_batches())
        for step in () if self._query.explanation else self._references.prelude:
            self._connection.run(step)
        may_rename = self._statement.changes_definitions and self._connection.in_transaction
        with recording_renames(self._connection, sql) if may_rename else nullcontext():
            return self._connection.stream(sql, arguments.values)

    def _plan(self, columns_only: bool) -> tuple[str, Arguments, Signature]:
        context, connection = self._context, self._connection
        self._use_current_database()
        self._pooled.prepare(context.session, self._references.sql)
        remote = RemoteShares(context, self._references, lambda: connection, self._resources, columns_only)
        self._resolver = resolver = Resolver(context, remote, self._references.is_definition)
        self._reporter = reporter = Reporter(self._references, context.current_database, resolver.visible_names)
        with reporter.errors():
            self._rewritten = rewrite(self._references, resolver)
            with connection.errors():
                for name in sorted(resolver.system_names):
                    self._pooled.system.install(name, context)

            with self._no_database_hint():
                query, bind = self._query, (self._references, self._to_infer_from, context.connections.stoppable)
                if query.rows:  # The types must suit all the rows, so they are inferred from none, as for a Describe.
                    query = replace(query, inferred_types=bind_arguments(replace(query, values=None), *bind).inferred)
                arguments = bind_arguments(query, *bind)
                sql = self._sql_with(arguments.casts)
                # DuckDB takes as long to bind a bulk INSERT as to run it, and a few of its rows tell as much as all.
                enough = without_literals(sql)[0] if self._statement.command == "INSERT 0" else sql
                # A statement with a prelude cannot be bound until that has run.
                return sql, arguments, connection.bind((*self._references.prelude, enough)[0], arguments.values)

    def _sql_with(self, casts: Casts, given_as_text: frozenset[int] = frozenset()) -> str:
        self._reporter.rewritten = self._rewritten.with_casts(self._references.parameters, casts, given_as_text)
        return self._reporter.rewritten.sql

    def _to_infer_from(self, casts: Casts) -> tuple[Connection, str]:
        return self._connection, self._sql_with(casts)

    @contextmanager
    def _no_database_hint(self) -> Iterator[None]:
        try:
            yield
        except StatementError as error:
            hint = "This connection has no database chosen: run USE, or write database.table."
            if self._context.current is None and EMPTY_CATALOG in error.message:
                raise StatementError(SqlState.INVALID_CATALOG_NAME, "there is no database to write to", hint) from None
            if self._context.current is None and error.sqlstate == SqlState.UNDEFINED_TABLE:
                error.hint = hint
            raise

    def _use_current_database(self) -> None:
        context, current = self._context, self._context.current
        if current is None or current.share:
            return self._connection.use(EMPTY_CATALOG)
        context.sources.database(current.database_id)
        schemas = [schema for schema in context.session.search_path if fold(schema) != DEFAULT_SCHEMA]
        if schemas:
            existing = context.read_definitions(current)[1].schemas_by_name
            schemas = [schema for schema in context.session.search_path if fold(schema) in existing]
        path = ",".join(quote_identifier(current.name, schema) for schema in schemas or [DEFAULT_SCHEMA])
        return self._connection.apply("search path", path, f"SET search_path = {quote_literal(path)}")

    def _checkpoint(self, sql: str, transaction: Transaction) -> Started:
        if transaction != "explicit":
            commit(self._context, ())
            self._context.front.send(CommitSettled())  # The statements before it are committed, as by a COMMIT.
        sources, check_interrupt = self._context.sources, self._context.connections.check_interrupt
        with sources.committing(check_interrupt=check_interrupt, table_slots=()), self._reporter.errors():
            self._connection.run(sql)
        connections = self._context.connections
        return Started(Opened(None, "CHECKPOINT", (), connections.in_transaction), None)

    def _cursor(self, stream: Stream, explanation: Explanation | None) -> Cursor | None:
        if stream.columns is None:
            return None
        if explanation is None:
            self._resources.enter_context(closing(stream.batches))
            return Cursor(self._reporter.columns(stream.columns), self._batches(stream), self._resources.pop_all())
        with self._reporter.errors():
            texts = [text for batch in stream.batches for text in batch.column(1).to_pylist()]
            plan = self._reporter.visible("\n".join(texts))
        rows = [plan] if explanation.as_json else plan.splitlines()
        columns = plan_columns(explanation.as_json)
        return Cursor(columns, Cursor.batches_of(columns, [[row] for row in rows]), ExitStack())

    def _batches(self, stream: Stream) -> Iterator[pa.RecordBatch]:
        with self._reporter.errors():
            yield from self._context.connections.batches(self._connection, stream)

    def _tag(self, stream: Stream) -> str:
        command = "EXPLAIN" if self._query.explanation else self._statement.command
        if stream.changed_rows is None:
            return command
        if command == "CREATE TABLE":
            return f"SELECT {stream.changed_rows}"
        return f"{command} {stream.changed_rows}" if command in _COUNTED else command
