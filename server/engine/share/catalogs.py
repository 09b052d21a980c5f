"""Keeps one share catalog for each share, and replaces it when the policy or the source's definitions change."""

from collections.abc import Callable

from policy.enforce.exposure import Policy
from server.engine.share.share_catalog import ShareCatalog
from server.engine.sources.registry import Sources, VersionedSource
from server.ipc.values import Holdings, ShareKey


class ShareCatalogs:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._catalogs: dict[str, tuple[ShareKey, ShareCatalog]] = {}

    def get(self, key: ShareKey, load_policy: Callable[[], Policy]) -> ShareCatalog:
        if catalog := self._current(key):
            return catalog
        policy = load_policy()
        with self._sources.lock:
            if catalog := self._current(key):
                return catalog
            if outdated := self._catalogs.pop(key.share_id, None):
                outdated[1].close()
            versioned = self._source(key)
            catalog = ShareCatalog(
                key.share_id, policy, versioned, self._sources, lambda: self._source(key).version == versioned.version
            )
            self._catalogs[key.share_id] = key, catalog
            return catalog

    def keep_only(self, holdings: Holdings) -> None:
        with self._sources.lock:
            for share_id, (key, catalog) in list(self._catalogs.items()):
                if share_id not in holdings.share_ids or key.snapshot_file not in (None, *holdings.snapshot_files):
                    del self._catalogs[share_id]
                    catalog.close()

    def _current(self, key: ShareKey) -> ShareCatalog | None:
        known_key, catalog = self._catalogs.get(key.share_id, (None, None))
        return catalog if catalog and known_key == key and catalog.source_version == self._source(key).version else None

    def _source(self, key: ShareKey) -> VersionedSource:
        if key.snapshot_file:
            return self._sources.snapshot(
                key.snapshot_file, lambda: key.database_name or self._sources.database(key.database_id).name
            )
        return self._sources.live(key.database_id)
