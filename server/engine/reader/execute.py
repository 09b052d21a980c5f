"""Runs a reader's statement.

A statement means what it gives on slices, where nothing hidden is in its plan. Its errors, its description and its
EXPLAIN come only from there.

The direct path is an optimisation that gives rows or nothing. It reads bodies in place, and stored slices. It has a
connection of its own, and no error from that connection is raised, except that the statement was canceled or ran out of
memory. When it fails, the statement runs on slices that are made for it.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from policy.enforce.explain import Analysis, Outliner, Step, rows_of
from policy.enforce.redact import raise_if_stopped, without_engine_details
from policy.lint.column_reads import Shown
from policy.rewrite.references import References
from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold
from policy.sql.tokenizer import TokenKind, tokens_of
from server.engine.duck.connection import Connection, Stream
from server.engine.duck.cursor import Cursor
from server.engine.pooled_connection import PooledConnection
from server.engine.reader.planning import Plan
from server.engine.reporting import Started, plan_columns
from server.engine.share.share_catalog import source_of
from server.engine.share.snapshot import ShareSnapshot, plan_on_snapshot
from server.engine.statement_context import StatementContext
from server.ipc.replies import Description, Opened, ShareUsed, StaleError, snapshot_lost
from server.ipc.requests import Explanation, Query
from server.ipc.values import Mount, SessionInfo

_Result = tuple[tuple[Column, ...], Iterator[pa.RecordBatch]]


class ShareStatement:
    def __init__(
        self, query: Query, references: References, share: Mount | None, context: StatementContext, resources: ExitStack
    ) -> None:
        """Without a `share`, the statement reads only `pg_catalog`, and rows that other engines send."""
        self._query, self._references, self._share, self._context = query, references, share, context
        self._cursor_resources, self._resources = resources, resources.enter_context(ExitStack())
        self._lease = cache(self._lease_connection)
        self._latest: Plan | None = None
        self._may_read_rows = False

    def share_used(self, mount_name: str) -> ShareUsed:
        """Returns what the access history is told. Of a refused statement, that is the names resolved until then."""
        if (plan := self._latest) is None or plan.compiled is None:
            relations = (f"{relation.schema}.{relation.name}" for relation in (plan.resolver.demands if plan else ()))
            return ShareUsed(mount_name, tuple(sorted(relations)))
        shown = plan.columns_shown if self._may_read_rows else Shown()
        is_catalog_query = not (plan.query.reads_share or plan.resolver.temporary_tables)
        return ShareUsed(mount_name, plan.query.relations, shown.clear, shown.masked, is_catalog_query)

    def describe(self) -> Description:
        plan, explanation = self._plan(will_run=False), self._query.explanation
        columns = plan.describe_for_reader()
        return Description(plan.arguments.inferred, plan_columns(explanation.as_json) if explanation else columns)

    def start(self) -> Started:
        explanation = self._query.explanation
        columns, batches = self._explain(explanation) if explanation else self._run()
        plan = self._latest
        assert plan
        opened = Opened(columns, "EXPLAIN" if explanation else "SELECT", tuple(plan.resolver.shares))
        opened = replace(
            opened, stamp=None if explanation else plan.stamp, stored_slices=(len(plan.stored), len(plan.wanted))
        )
        cursor = Cursor(columns, batches, self._cursor_resources.pop_all())
        cursor.confirm = self._confirm_policy
        return Started(opened, cursor)

    def _confirm_policy(self, session: SessionInfo) -> None:
        """Stops a cursor if a view or macro that its secure views use was edited, which the front cannot see."""
        assert self._latest
        views, name = self._latest.query.uses.secure_views, self._share and self._share.name
        key = next((mount.share for mount in session.mounts if mount.name == name), None)
        if not key or not any(view.compiled.inlined for view in views):
            return
        with suppress(StaleError):  # The database is gone.
            now = source_of(self._context.sources, key).source.definitions
            if not any(view.compiled.is_edited_in(now) for view in views):
                return
        if self._context.session.snapshot_id:
            raise snapshot_lost("the share's policy has changed")
        message = "your access to the share has changed since this statement began"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, "Run the query again.")

    def _run(self) -> _Result:
        plan = self._plan_to_run(must_pin=False)
        with suppress(StaleError):
            return self._run_planned(plan)
        self._resources.close()
        self._lease.cache_clear()
        return self._run_planned(self._plan_to_run())

    def _plan_to_run(self, must_pin: bool = True) -> Plan:
        started, plan = time.monotonic(), self._plan(will_run=True, allows_direct=True, must_pin=must_pin)
        if plan.wanted:
            self._resources.callback(self._context.engine.stored_slices.note_use, plan.wanted.values(), started)
        return plan

    def _run_planned(self, plan: Plan) -> _Result:
        if not plan.direct_views:
            return self._run_on_slices(plan)
        return self._run_directly(plan) or self._run_on_slices(self._plan(will_run=True))

    def _run_on_slices(self, plan: Plan) -> _Result:
        def start() -> tuple[Connection, Stream]:
            connection = plan.on_slices()
            with plan.reporting(has_position=False):
                return connection, self._kept(plan.start(connection))

        def batches(started: tuple[Connection, Stream] | None) -> Iterator[pa.RecordBatch]:
            connection, stream = started or start()
            with plan.reporting(has_position=False):
                yield from self._context.connections.batches(connection, stream)

        if plan.query.uses.secure_views or plan.query.pivots or self._query.with_collations:
            # It starts at the first fetch, so that an error comes at the same point whichever path met it first.
            return plan.describe_for_reader(), batches(None)
        started = start()
        return plan.reporter.columns(started[1].columns or ()), batches(started)

    def _run_directly(self, plan: Plan) -> _Result | None:
        """Returns None if the direct path fails to start, or would not give the columns that slices give."""
        try:
            connection = plan.on_direct_path()
            stream = self._kept(plan.start(connection))
            found = plan.reporter.columns(stream.columns or ())
            columns = plan.reporter.columns(plan.query.columns or ())
            if columns != found or self._query.with_collations:
                columns = plan.describe_for_reader()
        except StatementError as error:
            raise_if_stopped(error)
            plan.confirm_catalog(has_failed=True)
            return None
        plan.confirm_catalog()
        if tuple(replace(column, collation=None) for column in columns) == found:
            return columns, self._direct_batches(plan, connection, stream, columns)
        stream.batches.close()
        return None

    def _direct_batches(
        self, plan: Plan, connection: Connection, stream: Stream, columns: tuple[Column, ...]
    ) -> Iterator[pa.RecordBatch]:
        has_given_rows = False
        try:
            for batch in self._context.connections.batches(connection, stream):
                has_given_rows = True
                yield batch
            return
        except StatementError as error:
            raise_if_stopped(error)
            if has_given_rows and error.sqlstate == SqlState.OUT_OF_MEMORY:  # It may be another statement's doing.
                raise without_engine_details(error) from None
        with suppress(StaleError):
            columns_now, batches = self._run_on_slices(self._plan(will_run=True))
            if has_given_rows:  # It cannot start again, so all that is left to find is the error.
                for _ in batches:
                    pass
            elif columns_now == columns:
                yield from batches
                return
        raise StatementError(SqlState.SERIALIZATION_FAILURE, "the share changed while it was read", "Run it again.")

    def _explain(self, explanation: Explanation) -> _Result:
        def visible_name(path: tuple[str, ...]) -> str:
            return plan.reporter.visible(".".join(path[2:] if path[1:2] == (DEFAULT_SCHEMA,) else path[-2:]))

        plan = self._plan(will_run=False)
        plan.describe()
        outline = Outliner(visible_name).query(plan.connection().parse(plan.query.sql))
        document: dict[str, Any] = {"Plan": outline.as_json()}
        lines = list(outline.lines())
        if explanation.analyze:
            analysis = self._analyze()
            document["Plan"]["Actual Rows"] = analysis.row_count
            document, lines = document | analysis.as_json(), [*lines, *analysis.lines()]
        columns, rows = (
            plan_columns(explanation.as_json),
            [json.dumps([document], indent=2)] if explanation.as_json else lines,
        )
        return columns, Cursor.batches_of(columns, [[row] for row in rows])

    def _analyze(self) -> Analysis:
        """Runs the statement. DuckDB's own steps are shown only if they read nothing but slices."""
        started, plan = time.monotonic(), self._plan_to_run()
        if plan.query.uses.tables or plan.direct_views - plan.stored.keys():
            return Analysis(sum(batch.num_rows for batch in self._run_planned(plan)[1]), time.monotonic() - started)
        if plan.direct_views:
            try:
                return _profiled(plan, plan.on_direct_path(), started)
            except StatementError as error:
                raise_if_stopped(error)
            plan = self._plan(will_run=True)
        connection = plan.on_slices()
        with plan.reporting(has_position=False):
            return _profiled(plan, connection, started)

    def _plan(self, will_run: bool, allows_direct: bool = False, must_pin: bool = True) -> Plan:
        def prepare(snapshot: ShareSnapshot) -> Plan:
            query, references, resources = self._query, self._references, self._resources
            plan = self._latest = Plan(query, references, self._context, self._share, snapshot, resources, not will_run)
            plan.prepare(will_run, allows_direct, must_pin)
            return plan

        self._refuse_all_but_queries()
        _refuse_generated_names(self._query.sql)
        plan = plan_on_snapshot(self._context, self._share, prepare, self._lease, self._resources, self._references)
        self._may_read_rows |= will_run or bool(plan.query.pivots)  # A PIVOT's values are the names of its columns.
        plan.finish()
        return plan

    def _refuse_all_but_queries(self) -> None:
        query = self._query
        if query.is_query and self._references.problem is None:
            return
        # DuckDB's own syntax error comes first, if it has one.
        self._lease(False).connection.check_syntax(query.sql if query.is_query else self._references.sql)
        if query.is_query:
            message = f"this query cannot run on a share: {self._references.problem}"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        command, user = tokens_of(query.sql).tokens[0].value.upper(), self._context.user_name
        message = f'cannot execute {command}: user "{user}" has read-only access'
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)

    def _lease_connection(self, is_direct: bool) -> PooledConnection:
        return self._resources.enter_context(self._context.connections.leasing(self._context.session, is_direct))

    def _kept(self, stream: Stream) -> Stream:
        self._resources.enter_context(closing(stream.batches))
        return stream


def _profiled(plan: Plan, connection: Connection, started: float) -> Analysis:
    ready, profile = time.monotonic(), connection.profile(plan.query.sql, plan.arguments.values)
    slices = {
        view.relation.name: "stored" if view in plan.stored else "made for this statement"
        for view in plan.query.read_views
    }
    row_count = rows_of(profile) if profile else sum(each.num_rows for each in plan.start(connection).batches)
    operators = Step.of_profile(profile) if profile else None
    return Analysis(row_count, time.monotonic() - started, slices, ready - started, operators)


def _refuse_generated_names(sql: str) -> None:
    """Only the rewriter puts such a name in a statement, so a reader reaches an object only by its visible name."""
    for token in tokens_of(sql).tokens if GENERATED_PREFIX in fold(sql) else ():
        if token.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME) and fold(token.value).startswith(GENERATED_PREFIX):
            message = f'names that start with "{GENERATED_PREFIX}" are reserved'
            raise StatementError(SqlState.RESERVED_NAME, message, position=token.start + 1)
