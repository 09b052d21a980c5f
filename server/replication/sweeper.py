"""Compares the snapshot store with the catalog: it removes what is no longer named, and notices what has been lost."""

import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from catalog.errors import StatementError
from catalog.sharing.publications import Publication
from catalog.store.store import Store
from server.base.bug_reports import log_bug
from server.replication.bucket import Bucket, BucketError, MissingError
from server.replication.parts import Part, download_list, list_name

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 10
# A replica may still be downloading what was just replaced. It gets this long, and more where publishing is slow.
_GRACE_SECONDS = 20
_GRACE_FACTOR = 5
_OUR_NAME = re.compile(r"[0-9a-f-]{32,80}\.(duckdb|duckdb\.parts|part)")


class Sweeper:
    def __init__(self, store: Store, bucket: Bucket) -> None:
        self._store, self._bucket = store, bucket
        self._lock = threading.Lock()
        self._sizes: dict[str, int] | None = None
        """What the store is known to have."""
        self._kept: Counter[str] = Counter()
        self._contents: dict[str, dict[str, int]] = {}
        self._unnamed_since: dict[str, float] = {}
        self._slowest_seconds = 0.0
        self._closing = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="sweeper", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def note_duration(self, seconds: float) -> None:
        self._slowest_seconds = max(seconds, self._slowest_seconds * 0.99)

    @contextmanager
    def keeping(self) -> Iterator[Callable[[Part], bool]]:
        """Yields a test of whether a part is stored. No part that it was asked about is removed within the block."""
        asked: list[Part] = []
        if self._sizes is None:
            self._sizes = self._bucket.sizes()

        def is_stored(part: Part) -> bool:
            with self._lock:
                asked.append(part)
                self._kept[part.name] += 1
                return (self._sizes or {}).get(part.name) == part.size

        try:
            yield is_stored
            with self._lock:
                if self._sizes is not None:
                    self._sizes |= {part.name: part.size for part in asked}
        except BucketError:
            self._sizes = None  # A store that has failed may come back without what it had.
            raise
        finally:
            with self._lock:
                self._kept -= Counter(part.name for part in asked)
                for part in asked:
                    self._unnamed_since.pop(part.name, None)

    def sweep(self, moment: float) -> None:
        with self._store.read() as catalog:  # This comes first, so that every file it names was whole when listed.
            published = {publication.file_name: publication for publication in catalog.publications.all().values()}
        sizes = self._bucket.sizes()
        self._contents = {name: self._contents_of(publication, sizes) for name, publication in published.items()}
        named = {name for contents in self._contents.values() for name in contents}
        unnamed = [name for name in sizes if name not in named and _OUR_NAME.fullmatch(name)]
        with self._lock:
            self._sizes = dict(sizes)
            self._unnamed_since = {name: self._unnamed_since.get(name, moment) for name in unnamed}
        if lost := [
            p for name, p in published.items() if p.stamp and not self._contents[name].items() <= sizes.items()
        ]:
            log.warning("%d published snapshots are missing or cut short, and will be published again", len(lost))
            with self._store.write() as catalog:
                for publication in lost:
                    catalog.publications.restamp(publication.stamp, "")
        for name in unnamed:
            with self._lock:
                waited = moment - self._unnamed_since.get(name, moment)
                if name not in self._kept and waited >= _GRACE_SECONDS + _GRACE_FACTOR * self._slowest_seconds:
                    (self._sizes or {}).pop(name, None)
                    self._bucket.remove(name)

    def _contents_of(self, publication: Publication, sizes: dict[str, int]) -> dict[str, int]:
        """Returns the size that each of a publication's objects must have. A list that is lost gets -1."""
        name = list_name(publication.file_name)
        if not publication.is_in_parts:
            return {publication.file_name: publication.size_bytes}
        if (known := self._contents.get(publication.file_name)) and known[name] >= 0:
            return known
        try:
            parts = download_list(self._bucket, publication)
        except MissingError:
            return {name: -1}
        return {name: sizes.get(name, -1)} | {part.name: part.size for each in parts.values() for part in each}

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self.sweep(time.monotonic())
            except (BucketError, StatementError) as error:
                log.warning("old snapshots could not be removed: %s", error)
            except Exception as error:
                log_bug(error)
            self._closing.wait(_SWEEP_SECONDS)
