"""Gives a node its part in replication, if it has one."""

import ipaddress
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from server.base.settings import MIB
from server.base.tls import resolve
from server.replication.bucket import Bucket
from server.replication.publisher import Publisher
from server.replication.snapshot_cache import SnapshotCache
from server.services import Services


@contextmanager
def replication(services: Services, end_invalid_logins: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Gives what starts the work in the background."""
    settings, store = services.settings, services.store
    if settings.snapshot_url is None:
        yield lambda: None
        return
    with store.read() as catalog:
        catalog_id = catalog.state.get().id
    bucket = Bucket(settings.snapshot_url, catalog_id, may_write=not settings.replica)
    if settings.replica:
        cache = SnapshotCache(store, services.folder, services.supervisor, bucket, settings.replica_cache_mib * MIB)
        services.replica = cache
        lag = "The longest that a share in use has been served from a snapshot that is no longer the latest."
        services.metrics.gauge("replica_lag_seconds", lag, cache.lag_seconds)
        services.metrics.gauge("replica_cache_bytes", "Snapshots on this replica's disk.", cache.size_bytes)
        with closing(cache):
            yield lambda: cache.start(end_invalid_logins)
    else:
        with closing(Publisher(services, bucket)) as services.publisher:
            yield services.publisher.start


def record_primary(services: Services, port: int) -> None:
    """Tells the replicas where to send writers. One that does not publish withdraws what would only grow stale."""
    settings = services.settings
    if settings.replica:
        return
    is_everywhere = ipaddress.ip_address(resolve(settings.host)[0]).is_unspecified
    host = socket.gethostname() if is_everywhere else f"[{settings.host}]" if ":" in settings.host else settings.host
    with services.store.write() as catalog:
        catalog.state.set_primary_address(settings.primary_address or f"{host}:{port}")
        if settings.snapshot_url is None:
            catalog.publications.clear()
