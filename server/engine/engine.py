"""What all the connections of one engine have in common."""

from collections.abc import Hashable

import duckdb

from server.engine.duck.connection import Connection
from server.engine.pg_catalog.cache import SystemTableCache
from server.engine.policy_checks import PolicyChecks
from server.engine.pooled_connection import SpareConnections
from server.engine.share.catalogs import ShareCatalogs
from server.engine.share.compile import CompiledQuery, QueryKey
from server.engine.share.query_cache import QueryCache
from server.engine.share.snapshot import HeldSnapshots
from server.engine.share.stored_slices import StoredSlices
from server.engine.share_watch import ShareWatch
from server.engine.source_watch import SourceWatch
from server.engine.sources.disk_quota import DiskQuota
from server.engine.sources.registry import Sources
from server.ipc.data_versions import DataVersions
from server.ipc.replies import DatabaseUsed
from server.ipc.values import EngineConfig, Holdings


class Engine:
    def __init__(self, config: EngineConfig, instance: duckdb.DuckDBPyConnection, versions: DataVersions) -> None:
        self.config, self.instance = config, instance
        self.sources = Sources(Connection(instance), config.databases, config.snapshots, versions)
        self.stored_slices = StoredSlices(config, instance, versions)
        self.disk = DiskQuota(config, instance, self.sources)
        self.system_table_cache = SystemTableCache()
        self.spare_connections = SpareConnections()
        self.catalogs = ShareCatalogs(self.sources)
        self.policy_checks = PolicyChecks(self.sources, self.catalogs, lambda: Connection(instance))
        self.share_watch = ShareWatch(self.sources, self.policy_checks)
        self.source_watch = SourceWatch(self.sources, lambda: Connection(instance))
        self.translations = QueryCache[tuple[str, bool], tuple[object, ...]]()
        """This is kept by `translation.py`."""
        self.compiled_queries = QueryCache[QueryKey, CompiledQuery]()
        self.own_reads = QueryCache[Hashable, tuple[DatabaseUsed, ...]]()
        """This is kept by `builder/shared_databases.py`."""
        self.held = HeldSnapshots()

    def set_holdings(self, holdings: Holdings) -> None:
        self.sources.set_holdings(holdings)
        self.catalogs.keep_only(holdings)
