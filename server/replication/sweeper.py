"""Compares the snapshot store with the catalog: it removes what is no longer named, and notices what has been lost."""

import logging
import re
import threading
import time

from catalog.errors import StatementError
from catalog.store.store import Store
from server.base.bug_reports import log_bug
from server.replication.bucket import Bucket, BucketError

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 10
# A replica may still be downloading what was just replaced. It gets this long, and more where publishing is slow.
_GRACE_SECONDS = 20
_GRACE_FACTOR = 5
_OUR_NAME = re.compile(r"[0-9a-f]{32}\.duckdb")


class Sweeper:
    def __init__(self, store: Store, bucket: Bucket) -> None:
        self._store, self._bucket = store, bucket
        self._unnamed_since: dict[str, float] = {}
        self._slowest_seconds = 0.0
        self._closing = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="sweeper", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def note_duration(self, seconds: float) -> None:
        self._slowest_seconds = max(seconds, self._slowest_seconds * 0.99)

    def sweep(self, moment: float) -> None:
        with self._store.read() as catalog:  # This comes first, so that every file it names was whole when listed.
            named = {publication.file_name: publication for publication in catalog.publications.all().values()}
        sizes = self._bucket.sizes()
        if lost := [p for p in named.values() if sizes.get(p.file_name) != p.size_bytes and p.stamp]:
            log.warning("%d published snapshots are missing or cut short, and will be published again", len(lost))
            with self._store.write() as catalog:
                for publication in lost:
                    catalog.publications.restamp(publication.stamp, "")
        unnamed = (name for name in sizes if name not in named and _OUR_NAME.fullmatch(name))
        self._unnamed_since = {name: self._unnamed_since.get(name, moment) for name in unnamed}
        for name, since in self._unnamed_since.items():
            if moment - since >= _GRACE_SECONDS + _GRACE_FACTOR * self._slowest_seconds:
                self._bucket.remove(name)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self.sweep(time.monotonic())
            except (BucketError, StatementError) as error:
                log.warning("old snapshots could not be removed: %s", error)
            except Exception as error:
                log_bug(error)
            self._closing.wait(_SWEEP_SECONDS)
