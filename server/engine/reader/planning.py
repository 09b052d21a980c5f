"""Takes a reader's statement from its text to a CompiledQuery on a pinned snapshot, and readies its connections."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from policy.enforce.redact import explain_rowid, raise_if_stopped, without_engine_details
from policy.lint.column_reads import Shown
from policy.rewrite.references import References
from policy.rewrite.rewriter import rewrite
from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_identifier
from server.engine.duck.connection import Connection, Stream
from server.engine.duck.copied_tables import create_copy
from server.engine.duck.long_intervals import has_intervals, with_interval_check
from server.engine.duck.parameters import Casts, bind_arguments
from server.engine.reader.resolve import ShareResolver
from server.engine.remote_shares import RemoteShares
from server.engine.reporting import Reporter
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.share.compile import CompiledQuery, Compiler, QueryKey
from server.engine.share.share_catalog import BuiltSecureView
from server.engine.share.slices import Slices
from server.engine.share.snapshot import ShareSnapshot
from server.engine.share.stored_slices import Wanted
from server.engine.statement_context import StatementContext
from server.ipc.data_versions import DEFINITIONS, Stamp
from server.ipc.replies import StaleError
from server.ipc.requests import Query
from server.ipc.values import Mount

_UTC_NAMES = ("utc", "etc/utc", "gmt", "etc/gmt")


class Plan:
    """One attempt at a statement, on one snapshot."""

    def __init__(
        self,
        query: Query,
        references: References,
        context: StatementContext,
        share: Mount | None,
        snapshot: ShareSnapshot,
        resources: ExitStack,
        columns_only: bool,
    ) -> None:
        self._query, self._references, self._context, self._snapshot = query, references, context, snapshot
        self._share, session = share, context.session
        self._session = replace(session, identity=share.preview) if share and share.preview else session
        self._reads_rows = not columns_only or bool(references.pivots)
        self._is_owner = share is not None and session.owns(share)
        self._remote = RemoteShares(context, references, self.connection, resources, columns_only)
        self.resolver = ShareResolver(context, self._remote, share, snapshot.catalog)
        self.reporter = Reporter(references, context.current_database, self.resolver.visible_names)
        self.compiled: CompiledQuery | None = None
        self.direct_views: frozenset[BuiltSecureView] = frozenset()
        """The secure views that it reads in place or from stored slices. If there are none, it makes its slices."""
        self.wanted: dict[BuiltSecureView, Wanted] = {}
        self.stored: dict[BuiltSecureView, str] = {}
        self.stamp: Stamp | None = None
        """The result may be used again for as long as this holds."""
        self._installed: set[tuple[Connection, str]] = set()

    @property
    def query(self) -> CompiledQuery:
        assert self.compiled
        return self.compiled

    @property
    def columns_shown(self) -> Shown:
        catalog, named = self._snapshot.catalog, self.query.named_columns
        return catalog.column_tracker.shown(named, self._session.identity) if catalog and named else Shown()

    def prepare(self, will_run: bool, allows_direct: bool, must_pin: bool) -> None:
        """Compiles the statement, and pins the connection that it will run on. It reads none of the share's rows."""
        with self.reporting():
            rewritten = rewrite(self._references, self.resolver)
            catalog, copies = self._snapshot.catalog, self.resolver.temporary_tables.values()
            names = self._remote.names.union(self.resolver.system_names, copies)
            key = QueryKey(self._session.user_id, catalog.version if catalog else None, names)
            self._compiler = Compiler(key, catalog, self._context.engine.compiled_queries, self.connection)

            def compile_with(casts: Casts) -> str:
                self.reporter.rewritten = rewritten.with_casts(self._references.parameters, casts)
                self.compiled = self._compiler.compile(self.reporter.rewritten.sql, dict(rewritten.pivot_queries()))
                return self.compiled.sql

            self._compile_with = compile_with
            if self._references.pivots:  # Their columns are in the rows, which `finish` reads.
                compile_with({})
            else:
                self._bind_arguments()
        if will_run and self.query.columns is None and not self.query.pivots:
            self.describe()
        if allows_direct and not self._session.snapshot_id:
            self._look_for_kept_rows()
        if allows_direct and self._snapshot.has_direct_path:
            self._choose_direct_views()
        with self.reporting():
            if not self.direct_views:
                self._on_empty_slices()
            self._is_pinned = must_pin or not self._reads_only_stored
            if self._is_pinned:
                self._snapshot.pin(self._snapshot.pooled(bool(self.direct_views)))
        if not all(self._context.engine.stored_slices.is_current(self.wanted[view]) for view in self.stored):
            raise StaleError

    @property
    def _reads_only_stored(self) -> bool:
        """Stored slices never change, so such a statement has no data to pin, and saves the time of a transaction."""
        query = self.query
        return (
            bool(self.stored)
            and self.stored.keys() == query.uses.secure_views == query.read_once
            and not (query.uses.tables or query.temporary_names)
        )

    def confirm_catalog(self, has_failed: bool = False) -> None:
        """Call it once DuckDB has started the statement, or failed to.

        With no pin, it may have been bound in a later share catalog, which must not answer it. If it failed because a
        stored slice had gone, planning again is cheaper than making a slice.
        """
        find = self._context.engine.stored_slices.find
        is_evicted = has_failed and any(find(self.wanted[view]) != table for view, table in self.stored.items())
        if is_evicted or not (self._is_pinned or self._snapshot.is_current):
            raise StaleError

    def finish(self) -> None:
        """Takes the rows of temporary tables, and reads the columns of each PIVOT from slices.

        Call it once the snapshot and the access are confirmed.
        """
        for table in self.resolver.temporary_tables if self._reads_rows else ():
            self._context.temporary_chunks(table)
        if not self.query.pivots:
            return
        for enum, sql in self.query.pivots:
            connection = self.on_slices()
            with self.reporting(has_position=False):
                connection.bind(sql)
                connection.run(f"CREATE OR REPLACE TEMP TYPE {quote_identifier(enum)} AS ENUM ({sql}\n)")
        with self.reporting():
            self._bind_arguments()

    def describe(self) -> tuple[Column, ...]:
        """Binds the statement against empty slices, and returns its columns as DuckDB names them."""
        with self.reporting():
            signature = self._on_empty_slices().bind(self.query.sql, self.arguments.values)
        if signature.writes or signature.columns is None:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "this query cannot run on a share")
        if signature.columns != self.query.columns:
            self.compiled = self._compiler.remember(replace(self.query, columns=signature.columns))
        return signature.columns

    def describe_for_reader(self) -> tuple[Column, ...]:
        columns = self.reporter.columns(self.describe())
        if not self._query.with_collations or all(column.type != "VARCHAR" for column in columns):
            return columns
        with self.reporting():  # Without collations, a join in another engine would silently compare text differently.
            found = self.connection().collations(self.query.sql)
        return tuple(replace(column, collation=collation) for column, collation in zip(columns, found, strict=True))

    def on_slices(self) -> Connection:
        """Returns the reader's connection, with the slices made."""
        return self._with_temporary_rows(self._provide(False, self._make_slice))

    def on_direct_path(self) -> Connection:
        """Returns the connection of the direct path, with slices of the secure views that cannot be read in place."""
        return self._with_temporary_rows(self._on_direct_path(self._make_slice))

    def start(self, connection: Connection) -> Stream:
        sql, values, columns = self.query.sql, self.arguments.values, self.query.columns
        if not has_intervals(columns):
            stream = connection.stream(sql, values)
            if not has_intervals(stream.columns):
                return stream
            stream.batches.close()
        checked = with_interval_check(sql, connection.bind(sql, values).columns, self._query.with_collations)
        return connection.stream(self._compiler.compile(checked, dict(self.query.pivots)).sql, values)

    @contextmanager
    def reporting(self, has_position: bool = True) -> Iterator[None]:
        """Surrounds work on slices, where errors come only from the reader's text and what the reader may see."""
        with self.reporter.errors():
            try:
                yield
            except StatementError as error:
                views = self.compiled.uses.secure_views if self.compiled else ()
                is_row_for_row = bool(self._snapshot.catalog) and all(view.compiled.is_row_for_row for view in views)
                is_only_temporary = bool(self.resolver.temporary_tables) and not self.resolver.demands
                error = explain_rowid(without_engine_details(error), is_row_for_row and not is_only_temporary)
                raise error if has_position else replace(error, position=None) from None

    def _bind_arguments(self) -> None:
        def to_infer_from(casts: Casts) -> tuple[Connection, str]:
            sql = self._compile_with(casts)
            return self._on_empty_slices(), sql

        stoppable = self._context.connections.stoppable
        self.arguments = bind_arguments(self._query, self._references, to_infer_from, stoppable)
        self._compile_with(self.arguments.casts)

    def _look_for_kept_rows(self) -> None:
        """Takes the stamps for stored slices and for the result cache, which must come before the pin."""
        catalog, query, store = self._snapshot.catalog, self.query, self._context.engine.stored_slices
        if catalog is None:
            return
        uses = query.uses
        # With another database chosen, that one's definitions would decide what a name in the statement means.
        is_alone = not query.temporary_names and self._context.current in (None, self._share)
        if is_alone and not (uses.reads_clock or uses.is_volatile):
            tables = uses.tables.union(*(view.compiled.tables for view in uses.secure_views))
            self.stamp = catalog.stamp(tables, DEFINITIONS)
        for view in () if query.pivots or uses.describes or uses.reads_statistics else query.read_views:
            if wanted := store.want(view.compiled, self._session.identity, catalog):
                self.wanted[view] = wanted
                if store.is_current(wanted) and (table := store.find(wanted)):
                    self.stored[view] = table

    def _choose_direct_views(self) -> None:
        """It chooses none if the direct path cannot be readied, for example because a stored slice has just gone."""
        self.direct_views = frozenset((*self.stored, *filter(self._may_read_in_place, self.query.read_views)))
        try:
            if self.direct_views:
                self._on_direct_path(lambda slices, view: None)
        except StatementError as error:
            raise_if_stopped(error)
            self.direct_views, self.stored = frozenset(), {}

    def _may_read_in_place(self, view: BuiltSecureView) -> bool:
        if self.query.pivots or self.query.uses.describes or not self._context.config.direct_path:
            return False
        is_in_utc = fold(self._session.time_zone) in _UTC_NAMES
        return view.compiled.allows_direct_path and (is_in_utc or view.compiled.ignores_time_zone)

    def _make_slice(self, slices: Slices, view: BuiltSecureView) -> None:
        if view not in self.query.read_views:
            return slices.make_empty(view)
        demand = self.resolver.demands.get(view.relation) if view in self.query.read_once else None
        return slices.make(view, demand, self._references.sql)

    def _with_temporary_rows(self, connection: Connection) -> Connection:
        """The rows are added in the statement's transaction, so none stays on the connection."""
        for table, name in self.resolver.temporary_tables.items():
            assert connection.in_transaction
            with self.reporting(has_position=False):
                create_copy(connection, name, table.columns, self._context.temporary_chunks(table))
        return connection

    def _on_empty_slices(self) -> Connection:
        return self._provide(False, Slices.make_empty)

    def _on_direct_path(self, otherwise: Callable[[Slices, BuiltSecureView], None]) -> Connection:
        def provide(slices: Slices, view: BuiltSecureView) -> None:
            if table := self.stored.get(view):
                return slices.point_to_stored(view, table, self._references.sql)
            return slices.point_to_body(view) if view in self.direct_views else otherwise(slices, view)

        return self._provide(True, provide)

    def _provide(self, is_direct: bool, provide: Callable[[Slices, BuiltSecureView], None]) -> Connection:
        """Defines on a connection each temporary object that the gate found in the statement."""
        pooled, connection = self._snapshot.pooled(is_direct), self.connection(is_direct)
        for name in sorted(self.query.temporary_names & self.resolver.system_names):
            if (connection, name) not in self._installed:
                with connection.errors():
                    pooled.system.install(name, self._context)
                self._installed.add((connection, name))
        for table, name in self.resolver.temporary_tables.items():
            if (connection, name) not in self._installed:
                create_copy(connection, name, table.columns)
                self._installed.add((connection, name))
        for view in sorted(self.query.uses.secure_views, key=lambda view: (view.depth, view.input_name)):
            provide(Slices(connection, self._session.identity, self._is_owner), view)
        connection.set_time_zone(self._session.time_zone)
        return connection

    def connection(self, is_direct: bool = False) -> Connection:
        pooled, catalog = self._snapshot.pooled(is_direct), self._snapshot.catalog
        self._context.connections.activate(pooled.connection)
        pooled.connection.use(catalog.name if catalog else EMPTY_CATALOG)
        needs_attributes = not (is_direct and self._reads_only_stored) or self.query.uses.reads_attributes
        pooled.prepare(self._session, self._references.sql, needs_attributes)
        return pooled.connection
