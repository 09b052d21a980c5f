"""What all the connections of one engine have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import duckdb

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.enforce.patterns import IncludePattern
from policy.rewrite.analyze import read_references
from policy.rewrite.references import References
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Macro, Relation, key_of
from policy.sql.quoting import fold
from server.engine.duck.connection import Connection
from server.engine.pg_catalog.cache import SharedCache
from server.engine.pooled_connection import SpareConnections
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.compile import CompiledQuery, QueryKey
from server.engine.share.query_cache import QueryCache
from server.engine.share.share_catalog import ShareCatalog
from server.engine.share.snapshot import HeldSnapshots
from server.engine.sources.disk_quota import DiskQuota
from server.engine.sources.registry import Sources, VersionedSource
from server.engine.stoppable import Stoppable
from server.ipc.requests import CheckPolicy, EngineConfig, Holdings, SessionInfo, ShareKey


@dataclass(frozen=True)
class Health:
    """What a secure view depended on when it was last looked at, and why it failed."""

    relations: frozenset[Relation]
    macros: frozenset[tuple[Macro, ...]]
    macro_count: int
    fault: str | None


class Engine:
    def __init__(self, config: EngineConfig, instance: duckdb.DuckDBPyConnection) -> None:
        self.config, self.instance = config, instance
        self.sources = Sources(Connection(instance), config.snapshots)
        self.disk = DiskQuota(config, instance, self.sources)
        self.browse_cache = SharedCache()
        self.spare_connections = SpareConnections()
        self.health: dict[tuple[str, SecureView], Health] = {}
        self._catalogs: dict[str, tuple[ShareKey, ShareCatalog]] = {}
        self._references = QueryCache[tuple[str, bool, frozenset[str]], References]()
        self.compiled_queries = QueryCache[QueryKey, CompiledQuery]()
        self.held = HeldSnapshots()

    def references(
        self, sql: str, session: SessionInfo, stoppable: Stoppable, own_names: frozenset[str] = frozenset()
    ) -> References:
        """Returns what sqlglot finds in a text. Builders' statements are read this way too, and so is the route."""
        key, max_tokens = (session.user_id, session.postgres_dialect, own_names), self.config.max_tokens
        if known := self._references.get(key, sql):
            return replace(known, sql=sql) if known.literals and known.sql != sql else known
        found = stoppable.run(lambda: read_references(sql, session.postgres_dialect, max_tokens, own_names))
        if found.sql != sql or session.postgres_dialect:  # A translation may depend on a literal.
            found = replace(found, literals=frozenset())
        self._references.put(key, sql, found, found.literals)
        return found

    def hold(self, holdings: Holdings) -> None:
        self.sources.hold(holdings)
        with self.sources.lock:
            for share_id, (key, catalog) in list(self._catalogs.items()):
                if share_id not in holdings.share_ids or key.snapshot_file not in (None, *holdings.snapshot_files):
                    del self._catalogs[share_id]
                    catalog.close()

    def share_catalog(self, key: ShareKey, load_policy: Callable[[], Policy]) -> ShareCatalog:
        if catalog := self._current_catalog(key):
            return catalog
        policy = load_policy()
        with self.sources.lock:
            if catalog := self._current_catalog(key):
                return catalog
            if outdated := self._catalogs.pop(key.share_id, None):
                outdated[1].close()
            versioned = self._source(key)
            catalog = ShareCatalog(
                key.share_id, policy, versioned, self.sources, lambda: self._source(key).version == versioned.version
            )
            self._catalogs[key.share_id] = key, catalog
            return catalog

    def check_policy(self, request: CheckPolicy) -> tuple[SecureView, ...]:
        with self.sources.lock:
            source = self.sources.live(request.database_id).source
            IncludePattern(request.include_pattern).validate(source.definitions)
            builder = CatalogBuilder(self.sources)
            try:
                return tuple(_checked_view(view, source, builder) for view in request.secure_views)
            finally:
                builder.close()

    def _current_catalog(self, key: ShareKey) -> ShareCatalog | None:
        known_key, catalog = self._catalogs.get(key.share_id, (None, None))
        return catalog if catalog and known_key == key and catalog.source_version == self._source(key).version else None

    def _source(self, key: ShareKey) -> VersionedSource:
        if key.snapshot_file:
            return self.sources.snapshot(
                key.snapshot_file, lambda: key.database_name or self.sources.database(key.database_id).name
            )
        return self.sources.live(key.database_id)


def _checked_view(view: SecureView, source: Source, builder: CatalogBuilder) -> SecureView:
    """The view as it is stored: with its columns, and spelled as the source spells it."""
    label, database = f'"{view.schema}.{view.name}"', source.database_name
    existing = source.definitions.relations_by_key.get(key_of(view.schema, view.name))
    schema = source.definitions.schemas_by_name.get(fold(view.schema))
    if view.replaces and existing is None:
        message = (
            f'Secure view {label} is declared with REPLACES, but no table or view of that name exists in "{database}"'
        )
        raise StatementError(SqlState.UNDEFINED_TABLE, message, "Check the name, or leave out REPLACES.")
    if existing and not view.replaces:
        message = f'{label} already exists in "{database}"; add REPLACES to state that the secure view shadows it'
        raise StatementError(SqlState.DUPLICATE_TABLE, message)
    if schema is None:
        message = f'Secure view {label} needs the schema "{view.schema}", which does not exist in "{database}"'
        raise StatementError(SqlState.INVALID_SCHEMA_NAME, message)
    columns = compile_secure_view(view, source, builder).saved_columns
    return replace(view, schema=schema.name, name=existing.name if existing else view.name, columns=columns)
