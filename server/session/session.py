"""One logged-in connection, as the wire sees it."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError
from catalog.records import now
from policy.sql.definitions import Column
from policy.sql.tokenizer import StatementText
from policy.statements.sql import Sql
from server.commands.caller import Caller
from server.commands.shares.definition_watch import DefinitionWatch
from server.engine.pg_catalog.visible import Activity
from server.pgtypes.mapping import wire_type
from server.pgwire.contract import BoundValue, Client, Field, ResultChangedError, TransactionStatus
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access_log import without_secrets
from server.query.dispatcher import Engines
from server.query.variables import Variables
from server.replication.redirects import redirected
from server.services import Services
from server.session.executor import Executor, fields_of
from server.session.peers import Peers
from server.session.portals import Portal, Portals, Prepared
from server.session.session_statements import SessionStatements
from server.session.transaction import Transaction
from server.session.unwrap import Unwrapper

log = logging.getLogger(__name__)

_NOT_SETTINGS = ("user", "database", "replication")
_IDLE_STATES = {"I": "idle", "T": "idle in transaction", "E": "idle in transaction (aborted)"}
# As in PostgreSQL.
_SHOWN_CHARS = 1024
_KEPT_CHARS = 8 * _SHOWN_CHARS


class ClientSession:
    def __init__(
        self,
        services: Services,
        mounts: Mounts,
        startup: Mapping[str, str],
        client: Client,
        peers: Peers,
        on_close: Callable[["ClientSession"], None],
    ) -> None:
        user, settings = mounts.principal.user, services.settings
        self.mounts, self.client, self._services, self._on_close = mounts, client, services, on_close
        mounts.connect(startup.get("database") or user.name)
        try:
            initial = {name: value for name, value in startup.items() if name not in _NOT_SETTINGS}
            self._variables = variables = Variables(user.name, {**user.settings, **initial})
        except StatementError as error:
            raise FatalError(error.sqlstate, error.message) from None
        self._engines = engines = Engines(
            services, mounts, variables, client, peers, lambda: self._transaction.is_block
        )
        self._portals = portals = Portals(settings, engines.close_cursor)
        transaction = Transaction(engines, variables, portals)
        self._transaction: Transaction = transaction
        self._caller = caller = Caller(
            services, mounts, engines, client, lambda: transaction.status != "I", peers.end_invalid_logins
        )
        self._watch = DefinitionWatch(caller)
        self._executor = Executor(
            client,
            caller,
            engines,
            variables,
            portals,
            transaction,
            Unwrapper(mounts, variables, portals, settings),
            SessionStatements(mounts, variables, portals, engines, transaction, settings.max_attached_shares),
            peers,
        )
        self._started_at, self._is_running = now(), False
        self._latest: tuple[StatementText, datetime] | None = None

    @property
    def transaction_status(self) -> TransactionStatus:
        return self._transaction.status

    def reported_parameters(self) -> Mapping[str, str]:
        return self._variables.reported()

    def query(self, sql: str) -> None:
        self._portals.close("")
        self._portals.drop_statement("")
        statements = [Prepared.of(text) for text in self._split(sql)]
        self._transaction.has_several_statements = len(statements) > 1
        if not statements:
            self.client.empty_query()
        for prepared in statements:
            prepared.parameter_oids = ()
            tag = self._query_one(Portal(prepared), is_last=prepared is statements[-1])
            if prepared is statements[-1]:
                self._transaction.end_implicit()  # First, so that no client sees success for a commit that fails.
            self._watch.after()
            self.client.complete(tag or "")

    def parse(self, name: str, sql: str, parameter_oids: Sequence[int]) -> None:
        if not name:  # Even if this one fails, or a later Bind would run the statement before it.
            self._portals.drop_statement("")
        texts = self._split(sql)
        if len(texts) > 1:
            raise StatementError(SqlState.SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement")
        prepared = Prepared.of(texts[0] if texts else None, parameter_oids)
        if prepared.statement:
            self._transaction.admit(prepared.statement)
        self._portals.add_statement(name, prepared)

    def bind(self, portal: str, statement: str, values: Sequence[BoundValue], binary_results: Sequence[bool]) -> None:
        prepared = self._portals.statement(statement)
        self._transaction.has_several_statements = False
        if prepared.statement:
            self._transaction.admit(prepared.statement)
        if len(values) != (count := len(prepared.parameter_oids)):
            message = (
                f'bind message supplies {len(values)} parameters, but prepared statement "{statement}" requires {count}'
            )
            raise StatementError(SqlState.PROTOCOL_VIOLATION, message)
        self._portals.add(portal, Portal(prepared, tuple(values), tuple(binary_results)))

    def describe_statement(self, name: str) -> tuple[Sequence[int], Sequence[Field] | None]:
        prepared = self._portals.statement(name)
        with self._statement(prepared):
            description = self._executor.describe(prepared, None)
        prepared.inferred_types, prepared.described = description.parameter_types, description.columns
        types = zip(prepared.parameter_oids, description.parameter_types, strict=True)
        return [oid or wire_type(inferred or "VARCHAR").oid for oid, inferred in types], fields_of(description.columns)

    def describe_portal(self, name: str) -> Sequence[Field] | None:
        portal = self._portals.get(name)
        with self._statement(portal.prepared):
            portal.prepared.described = self._executor.describe_portal(portal)
        return fields_of(portal.prepared.described, portal.binary)

    def execute(self, portal: str, max_rows: int, describe: bool) -> None:
        running = self._portals.get(portal)
        prepared = running.prepared

        def announce(columns: Sequence[Column] | None) -> None:
            if describe:
                prepared.described = columns
                self.client.row_description(fields_of(columns, running.binary))
            elif prepared.described is not None and _shape(prepared.described) != _shape(columns or ()):
                raise ResultChangedError(SqlState.FEATURE_NOT_SUPPORTED, "cached plan must not change result type")

        if prepared.statement is None:
            announce(None)
            return self.client.empty_query()
        with self._statement(prepared, is_timed=True):
            tag = self._executor.execute(running, max_rows, announce, is_alone=False)
        return self.client.suspended() if tag is None else self.client.complete(tag)

    def close_statement(self, name: str) -> None:
        self._portals.drop_statement(name)

    def close_portal(self, name: str) -> None:
        self._portals.close(name)

    def sync(self) -> None:
        self._transaction.end_implicit()
        self._watch.after()

    def fail(self) -> None:
        try:
            self._transaction.fail()
        except DuckshareError:  # The engine is gone, and the transaction with it.
            log.debug("a rollback found no engine")

    @contextmanager
    def commanding(self) -> Iterator[Caller]:
        """For a step that has no SQL of its own. It counts as a statement, under the same limits."""
        with self._statement(Prepared.of(None)):
            yield self._caller

    def activity(self) -> Activity:
        """From any thread."""
        text, query_start = self._latest or (None, None)
        return Activity(
            pid=self.client.process_id,
            usename=self.mounts.principal.user.name,
            client_addr=self.client.address,
            backend_start=self._started_at,
            state="active" if self._is_running else _IDLE_STATES[self._transaction.status],
            query_start=query_start,
            datname=self.mounts.current or NO_DATABASE,
            application_name=self._variables["application_name"],
            query=without_secrets(text, is_malformed=True)[:_SHOWN_CHARS] if text else "",
        )

    def reason_to_stop(self) -> StatementError | None:
        return self._engines.interruption()

    def cancel(self) -> None:
        self._engines.is_canceled = True

    def close(self) -> None:
        self._engines.close()
        self._on_close(self)

    def _split(self, sql: str) -> list[StatementText]:
        return self._services.split(sql, self.mounts.principal)

    def _query_one(self, portal: Portal, is_last: bool) -> str | None:
        def announce(columns: Sequence[Column] | None) -> None:
            if columns is not None:
                self.client.row_description(fields_of(columns, portal.binary))

        with self._statement(portal.prepared, is_timed=True):
            return self._executor.execute(portal, 0, announce, is_alone=is_last)

    @contextmanager
    def _statement(self, prepared: Prepared, is_timed: bool = False) -> Iterator[None]:
        start, sqlstate = time.perf_counter(), None
        if text := prepared.text:  # An idle connection must not hold on to megabytes.
            self._latest = (text if len(text.text) <= _KEPT_CHARS else text.part(0, 1), now())
        try:
            self.mounts.refresh()
            if prepared.statement:
                self._transaction.admit(prepared.statement)
            with self._engines.statement():
                self._is_running = True
                if isinstance(prepared.statement, Sql):
                    self._watch.before(prepared.statement.statement)
                yield
        except DuckshareError as error:
            sqlstate = error.sqlstate
            if self._services.replica:
                raise redirected(error, self.mounts.principal, self._services.store) from None
            raise
        finally:
            self._is_running = False
            if is_timed or sqlstate:
                self._services.metrics.count_statement(time.perf_counter() - start, sqlstate)


def _shape(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """DuckDB names a subquery's column after its expression, in which a parameter's cast varies with its value."""
    return [("" if "$" in column.name else column.name, wire_type(column.type).oid) for column in columns]
