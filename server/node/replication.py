"""Gives a node its part in replication, if it has one."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

from catalog.store.store import Store
from server.base.metrics import Metrics
from server.base.settings import MIB, Settings
from server.base.tls import resolve
from server.replication.bucket import Bucket
from server.replication.publisher import Publisher
from server.replication.snapshot_cache import SnapshotCache
from server.replication.snapshot_files import SnapshotFiles
from server.storage.files import DatabaseFiles
from server.supervisor.supervisor import Supervisor


@contextmanager
def replication(
    settings: Settings, store: Store, files: DatabaseFiles, supervisor: Supervisor, metrics: Metrics
) -> Iterator[tuple[SnapshotFiles, Publisher | None]]:
    """Gives the source of the node's shares, and the primary's publisher if it has replicas. Neither is started."""
    if settings.snapshot_url is None:
        yield SnapshotFiles(), None
        return
    with store.read() as catalog:
        catalog_id = catalog.state.get().id
    bucket = Bucket(settings.snapshot_url, catalog_id, may_write=not settings.replica)
    if settings.replica:
        with closing(SnapshotCache(store, files.folder, supervisor, bucket, settings.replica_cache_mib * MIB)) as cache:
            lag = "The longest that a share in use has been served from a snapshot that is no longer the latest."
            metrics.gauge("replica_lag_seconds", lag, cache.lag_seconds)
            metrics.gauge("replica_cache_bytes", "Snapshots on this replica's disk.", cache.size_bytes)
            yield cache, None
    else:
        with closing(Publisher(store, files, supervisor, bucket, metrics, settings.publish_seconds)) as publisher:
            yield SnapshotFiles(), publisher


def record_primary(settings: Settings, store: Store, port: int) -> None:
    """Tells replicas where to send writers. A primary that does not publish withdraws its old publications."""
    if settings.replica:
        return
    is_everywhere = ipaddress.ip_address(resolve(settings.host)[0]).is_unspecified
    host = socket.gethostname() if is_everywhere else f"[{settings.host}]" if ":" in settings.host else settings.host
    with store.write() as catalog:
        catalog.state.set_primary_address(settings.primary_address or f"{host}:{port}")
        if settings.snapshot_url is None:
            catalog.publications.clear()
