"""The consumer's path: the rewriter, the gate, and then a read-only transaction on the facade."""

import json
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from policy.enforce.explain import Outliner
from policy.enforce.gate import check_sql, free_literals
from policy.rewrite.references import References
from policy.rewrite.rewriter import Rewritten, rewrite
from policy.secure_views.plan_facts import collations
from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.quoting import fold, quote_identifier
from policy.statements.tokenizer import tokens_of
from server.engine.duck.connection import Stream
from server.engine.duck.cursor import Cursor
from server.engine.duck.long_intervals import has_intervals, with_interval_check
from server.engine.duck.parameters import Arguments, Casts, bind_arguments
from server.engine.duck.results import Started, name_columns, open_cursor, plan_columns
from server.engine.routing import Route
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG, SERVER_TIME_ZONE
from server.engine.share.boundary import Boundary
from server.engine.share.resolve import StatementResolver
from server.engine.statement_context import Scope
from server.ipc.requests import Description, Explanation, Fetch, Opened, Query, StaleError

_UTC_NAMES = ("utc", "etc/utc", "gmt", "etc/gmt")

# Resolving the names of a text this long takes a tenth of a second at worst.
_MAX_CHARS_UNDER_LOCK = 16 * 1024


@dataclass(frozen=True)
class _Plan:
    sql: str
    arguments: Arguments


class GatedStatement:
    def __init__(self, query: Query, references: References, route: Route, scope: Scope, resources: ExitStack) -> None:
        self._query, self._references, self._route, self._scope = query, references, route, scope
        self._resources = resources
        self._desk, release = scope.workspace.lease(scope.context.user_id)
        resources.callback(release)
        self._connection = self._desk.connection
        self.relations: set[str] = set()

    def describe(self) -> Description:
        plan, explanation = self._plan(columns_only=True), self._query.explanation
        columns = self._columns(plan)
        return Description(plan.arguments.inferred, plan_columns(explanation.as_json) if explanation else columns)

    def start(self) -> Started:
        explanation = self._query.explanation
        plan = self._plan(columns_only=explanation is not None and not explanation.analyze)
        collated = self._collated(plan) if self._query.with_collations else None
        cursor = self._explain(plan, explanation) if explanation else self._run(plan)
        command = "EXPLAIN" if explanation else "SELECT"
        return Started(Opened(collated or cursor.columns, command, tuple(self._resolver.shares)), cursor)

    def _collated(self, plan: _Plan) -> tuple[Column, ...]:
        """Without them, a join in another engine would silently compare text differently."""
        columns = self._columns(plan)
        if all(column.type != "VARCHAR" for column in columns):
            return columns
        with self._boundary.planning():
            found = collations(self._connection.plan(plan.sql))
        return tuple(replace(column, collation=collation) for column, collation in zip(columns, found, strict=True))

    def _run(self, plan: _Plan) -> Cursor:
        boundary = self._boundary
        try:
            stream = self._stream(plan)
        except StatementError as error:
            if error.sqlstate not in (SqlState.QUERY_CANCELED, SqlState.INTERNAL_ERROR):
                # Binding by itself tells a mistake in the query from a failure on a row. Only errors pay for that.
                self._connection.rollback()
                self.describe()
            with boundary.running():
                raise
        return open_cursor(stream, self._references, boundary, self._resources)

    def _stream(self, plan: _Plan) -> Stream:
        connection, values, known = self._connection, plan.arguments.values, self._scope.state.interval_queries
        if self._references.sql in known:
            columns = connection.bind(plan.sql, values).columns
        else:
            stream = connection.stream(plan.sql, values)
            if not has_intervals(columns := stream.columns):
                return stream
            stream.batches.close()
            known.add(self._references.sql)
        return connection.stream(with_interval_check(plan.sql, columns, self._query.with_collations), values)

    def _plan(self, columns_only: bool) -> _Plan:
        """Leaves a transaction open, in which the definitions are the ones that the facade was compiled from."""
        self._refuse_all_but_queries()
        sources = self._scope.state.sources
        # The second attempt keeps definitions from changing, so that a busy owner cannot starve a reader.
        for lock in (nullcontext(), sources.lock if self._may_hold_definitions() else nullcontext()):
            with lock:
                epoch = sources.epoch
                try:
                    rewritten = self._resolve(columns_only)
                    self._pin()
                    if self._is_current(epoch):
                        break
                except (StatementError, StaleError) as error:
                    is_canceled = isinstance(error, StatementError) and error.sqlstate == SqlState.QUERY_CANCELED
                    if is_canceled:
                        raise
                    if isinstance(error, StatementError) and self._is_current(epoch):
                        self._confirm_access()  # Its hint may name what is new.
                        raise
                self._connection.rollback()
        else:
            raise StaleError
        self._confirm_access()
        self._stage_zoned_views(columns_only)
        return self._check(rewritten)

    def _confirm_access(self) -> None:
        if self._route.share:
            self._scope.confirm_access(self._route.share)

    def _may_hold_definitions(self) -> bool:
        """The owner's DDL and other consumers would wait, so not for another engine's rows or for a huge statement."""
        return self._route.share is not None and len(self._references.sql) <= _MAX_CHARS_UNDER_LOCK

    def _refuse_all_but_queries(self) -> None:
        query = self._query
        if query.is_query and self._references.problem is None:
            return
        sql = query.sql if query.is_query else self._references.sql
        with self._connection.errors(sql):
            self._connection.raw.extract_statements(sql)  # For DuckDB's own syntax error, if it has one.
        if query.is_query:
            message = f"this query cannot run on a share: {self._references.problem}"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        command, user = tokens_of(query.sql).tokens[0].value.upper(), self._scope.user_name
        message = f'cannot execute {command}: user "{user}" has read-only access'
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)

    def _resolve(self, columns_only: bool) -> Rewritten:
        self._facade = None
        resolver = StatementResolver(
            self._scope, self._route, self._references, self._desk, self._resources, columns_only
        )
        self._resolver, self._facade = resolver, resolver.facade
        self._boundary = Boundary(self._scope, resolver, self._connection)
        self._connection.use(resolver.facade.catalog if resolver.facade else EMPTY_CATALOG)
        context, share, self.relations = self._scope.context, self._route.share, resolver.relations
        self._desk.prepare(
            replace(context, identity=share.preview) if share and share.preview else context, self._references.sql
        )
        with self._boundary.planning():
            return rewrite(self._references, resolver)

    def _pin(self) -> None:
        self._boundary.commits_at_start = self._scope.state.sources.commits
        self._connection.begin(read_only=True)
        if self._facade:
            try:
                self._connection.bind(self._facade.pin_sql)
            except StatementError:  # Its text names one of the source's tables, hidden or not.
                raise StaleError from None

    def _is_current(self, epoch: int) -> bool:
        if self._route.share is None:
            return True
        return epoch == self._scope.state.sources.epoch and not (self._facade and self._facade.is_closed)

    def _stage_zoned_views(self, columns_only: bool) -> None:
        """A secure view must not follow the consumer's time zone, which would slide its filter over hidden rows."""
        zone = self._scope.context.time_zone
        can_inline = columns_only or fold(zone) in _UTC_NAMES
        for view in self._resolver.secured:
            if view.placeholder:
                self._connection.set_time_zone(SERVER_TIME_ZONE)
                kind = "VIEW" if can_inline else "TABLE"
                with self._boundary.running():
                    self._connection.run(f"CREATE TEMP {kind} {quote_identifier(view.placeholder)} AS {view.sql}")
        self._connection.set_time_zone(zone)

    def _check(self, rewritten: Rewritten) -> _Plan:
        connection, boundary, pivots = self._connection, self._boundary, dict(rewritten.pivot_queries())
        admitted = self._resolver.admitted(frozenset(pivots))
        for enum, sql in pivots.items():
            with boundary.planning():
                try:
                    check_sql(sql, connection, admitted)
                    connection.bind(sql)
                except StatementError as error:
                    error.position = None
                    raise
            with boundary.running():
                connection.run(f"CREATE TEMP TYPE {quote_identifier(enum)} AS ENUM ({sql}\n)")

        def checked(casts: Casts) -> str:
            boundary.rewritten = rewritten.with_casts(self._references.parameters, casts)
            sql, asker = boundary.rewritten.sql, (self._scope.context.user_id, self._resolver.admitted_names)
            self._scope.state.admitted.get(
                asker, sql, lambda: (None, free_literals(check_sql(sql, connection, admitted)))
            )
            return sql

        with boundary.planning():
            arguments = bind_arguments(self._query, self._references, connection, checked)
            return _Plan(checked(arguments.casts), arguments)

    def _columns(self, plan: _Plan) -> tuple[Column, ...]:
        with self._boundary.planning():
            signature = self._connection.bind(plan.sql, plan.arguments.values)
        if signature.writes or signature.columns is None:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "this query cannot run on a share")
        return name_columns(signature.columns, self._references, self._boundary)

    def _explain(self, plan: _Plan, explanation: Explanation) -> Cursor:
        def visible_name(path: tuple[str, ...]) -> str:
            return self._boundary.visible(".".join(path[2:] if path[1:2] == (DEFAULT_SCHEMA,) else path[-2:]))

        self._columns(plan)
        outline = Outliner(visible_name).query(self._connection.parse(plan.sql))
        document, lines = {"Plan": outline.as_json()}, list(outline.lines())
        if explanation.analyze:
            cursor = self._run(plan)
            try:
                row_count = cursor.fetch(Fetch(0, 0, None), SERVER_TIME_ZONE, lambda _: None).row_count
            finally:
                cursor.close()
            document["Plan"]["Actual Rows"] = row_count
            lines.append(f"Rows returned: {row_count}")
        rows = [json.dumps([document], indent=2)] if explanation.as_json else lines
        return Cursor.of_rows(plan_columns(explanation.as_json), [[row] for row in rows])
