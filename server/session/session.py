"""One login's conversation with the server, whatever the protocol."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from itertools import dropwhile

from catalog.errors import DuckshareError
from catalog.records import now
from policy.sql.definitions import Column
from policy.sql.tokenizer import StatementText
from policy.statements.sql import Sql
from policy.statements.transactions import Commit, TransactionStatement
from server.base.metrics import Metrics
from server.commands.caller import Caller
from server.commands.dispatch import commits_by_itself, is_command
from server.commands.shares.definition_watch import DefinitionWatch
from server.ipc.requests import BoundValue
from server.ipc.values import Activity
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access.share_access import SnapshotHolds
from server.query.engine_links import EngineLinks
from server.query.history_text import without_secrets
from server.query.results import Client
from server.query.timer import StatementTimer
from server.query.variables import Variables, milliseconds
from server.replication.redirects import redirected
from server.session.executor import Executor
from server.session.portals import Portal, Portals, Prepared
from server.session.switches import Switches
from server.session.transaction import Transaction
from server.session.user_limits import UserLimits

log = logging.getLogger(__name__)

_IDLE_STATES = {"I": "idle", "T": "idle in transaction", "E": "idle in transaction (aborted)"}
# pg_stat_activity shows this much of a query, as in PostgreSQL.
_SHOWN_CHARS = 1024
_KEPT_CHARS = 8 * _SHOWN_CHARS


@dataclass(eq=False)
class Session:
    client: Client
    mounts: Mounts
    variables: Variables
    timer: StatementTimer
    holds: SnapshotHolds
    links: EngineLinks
    portals: Portals
    transaction: Transaction
    switches: Switches
    executor: Executor
    caller: Caller
    watch: DefinitionWatch
    user_limits: UserLimits
    metrics: Metrics
    on_close: Callable[["Session"], None]
    _started_at: datetime = field(default_factory=now)
    _is_running: bool = False
    _latest: tuple[StatementText, datetime] | None = None

    def run(self, sql: str) -> int:
        """Runs each statement in a text, gives the results to the client, and returns the count of statements."""
        statements = self.prepare(sql)
        self.run_prepared(statements)
        return len(statements)

    def prepare(self, sql: str) -> list[Prepared]:
        self.portals.close("")
        self.portals.drop_statement("")
        return [Prepared.of(text) for text in self.split(sql)]

    def run_prepared(self, statements: Sequence[Prepared], parameters: Sequence[tuple[int, BoundValue]] = ()) -> None:
        """Runs the statements as one message. Each takes as many of the types and values as it has parameters."""
        self._check_syntax_after_first_commit(statements)
        self.transaction.has_several_statements = len(statements) > 1
        for prepared in statements:
            own = parameters[: len(prepared.parameter_oids)]
            prepared.parameter_oids = tuple(oid for oid, _ in own)
            portal = Portal(prepared, tuple(value for _, value in own), is_simple=True)
            tag = self._run_one(portal, is_last=prepared is statements[-1])
            if prepared is statements[-1]:
                self.transaction.end_implicit()  # It comes first, so that no client sees success for a failed commit.
            self.watch.after()
            self.client.complete(tag or "")

    @property
    def time_limit_seconds(self) -> float:
        limit = self.mounts.principal.limit("max_statement_seconds", self.caller.settings.max_statement_seconds)
        return min(milliseconds(self.variables["statement_timeout"]) / 1000 or limit, limit)

    def split(self, sql: str) -> list[StatementText]:
        return self.user_limits.split(sql, self.mounts.principal)

    @contextmanager
    def statement(self, prepared: Prepared, is_timed: bool = False) -> Iterator[None]:
        """Surrounds all work on a statement. It checks the login and its access again, and applies the limits."""
        start, sqlstate = time.perf_counter(), None
        try:
            self._begin_work()
            if prepared.statement:
                self.transaction.admit(prepared.statement)
            self.switches.follow(prepared.statement)
            if (text := prepared.text) and self.switches.may_show(prepared.statement):
                # An idle connection must not hold on to megabytes.
                self._latest = (text if len(text.text) <= _KEPT_CHARS else text.part(0, 1), now())
            self.timer.start(self.time_limit_seconds)
            self.holds.renew()
            self._is_running = True
            # The end of a transaction frees what others may be waiting for, so it never waits itself.
            is_exempt = isinstance(prepared.statement, TransactionStatement)
            with nullcontext() if is_exempt else self.user_limits.running(self.mounts, self.timer.check):
                self.watch.before(prepared.statement)
                yield
        except DuckshareError as error:
            sqlstate = error.sqlstate
            raise redirected(error, self.mounts.principal, self.caller.store) from None
        finally:
            self._is_running = False
            self.holds.renew()
            if is_timed or sqlstate:
                self.metrics.count_statement(time.perf_counter() - start, sqlstate)

    @contextmanager
    def as_statement(self) -> Iterator[Caller]:
        """Surrounds a step that has no SQL of its own. It counts as a statement, under the same limits."""
        with self.statement(Prepared.of(None)):
            yield self.caller

    def sync(self) -> None:
        if self.caller.dispatcher.own.write_count:  # A right may have been revoked since the write.
            self.mounts.refresh()
        self.transaction.end_implicit()
        self.watch.after()

    def fail(self) -> None:
        try:
            self.transaction.fail()
        except DuckshareError:  # The engine is gone, and the transaction with it.
            log.debug("a rollback found no engine")

    def activity(self) -> Activity:
        """Returns this session's row of `pg_stat_activity`. Any thread may call it."""
        text, query_start = self._latest or (None, None)
        return Activity(
            pid=self.client.process_id,
            usename=self.mounts.principal.login_name,
            client_addr=self.client.address,
            backend_start=self._started_at,
            state="active" if self._is_running else _IDLE_STATES[self.transaction.status],
            query_start=query_start,
            datname=self.mounts.current or NO_DATABASE,
            application_name=self.variables["application_name"],
            query=without_secrets(text, is_malformed=True)[:_SHOWN_CHARS] if text else "",
        )

    def cancel(self) -> None:
        self.timer.is_canceled = True

    def close(self) -> None:
        self.links.close()
        self.on_close(self)

    def _check_syntax_after_first_commit(self, statements: Sequence[Prepared]) -> None:
        """A message with a syntax error commits nothing. Up to its first commit, the rollback sees to that."""
        later = dropwhile(lambda prepared: not _may_commit(prepared.statement), statements)
        if texts := [each.text for each in list(later)[1:] if each.text and isinstance(each.statement, Sql)]:
            self._begin_work()
            if self.switches.catch_up():  # Otherwise the message may be the session's way back.
                with self.as_statement():
                    self.executor.dispatcher.check_syntax(texts)

    def _begin_work(self) -> None:
        if self.variables.acting != self.mounts.acting:  # No other identity may see it in pg_stat_activity.
            self._latest = None
        self.mounts.refresh()

    def _run_one(self, portal: Portal, is_last: bool) -> str | None:
        def announce(columns: Sequence[Column] | None) -> None:
            if columns is not None:
                self.client.begin_result(columns, portal.binary)

        with self.statement(portal.prepared, is_timed=True):
            return self.executor.execute(portal, 0, announce, is_alone=is_last)


def _may_commit(statement: object) -> bool:
    if isinstance(statement, Sql):
        return "checkpoint" in statement.statement.text.lower()
    return isinstance(statement, Commit) or (is_command(statement) and commits_by_itself(statement))
