"""Keeps the snapshot files on a replica's disk, and chooses the one that serves each share.

A share is downloaded when it is first read, and then follows its publications in the background. Meanwhile readers get
the previous file, as long as that is of the same series and has not been out of date for too long.
"""

import itertools
import logging
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from catalog.errors import SqlState, StatementError
from catalog.folder.layout import DataFolder
from catalog.records import ShareSummary
from catalog.sharing.publications import Publication
from catalog.store.store import Catalog, Store
from server.base.bug_reports import log_bug
from server.ipc.replies import StaleError
from server.ipc.values import Mount
from server.replication.bucket import Bucket, BucketError
from server.replication.downloads import Downloads, kept_name
from server.replication.snapshot_files import SnapshotFiles
from server.supervisor.supervisor import Supervisor

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2
_MAX_DOWNLOADS = 4
# A row taken out of a mapping table must not stay readable for ever because a download keeps failing.
_MAX_LAG_SECONDS = 300
# A share that nobody has read for this long is not downloaded again until someone does.
_UNUSED_SECONDS = 600
_UNPUBLISHED = "unpublished"


@dataclass(frozen=True)
class _Wanted:
    share_id: str
    owner_id: str
    publication: Publication

    @property
    def file(self) -> tuple[str, str]:
        """The owner is part of a file's key, since an engine reaches only its owner's folder."""
        return self.owner_id, self.publication.file_name


@dataclass
class _Served:
    snapshot: _Wanted
    number: int
    """The sequence number of the fetch that brought the file."""
    used_at: float
    behind_since: float | None = None
    retry_at: float = 0


class SnapshotCache(SnapshotFiles):
    def __init__(
        self, store: Store, folder: DataFolder, supervisor: Supervisor, bucket: Bucket, max_bytes: int
    ) -> None:
        self._store, self._folder, self._supervisor = store, folder, supervisor
        self._downloads = Downloads(folder, bucket)
        self._max_bytes = max_bytes
        self._lock = threading.RLock()
        self._served: dict[str, _Served] = {}
        self._sizes: OrderedDict[tuple[str, str], int] = OrderedDict()
        """The sizes of the files that are here or on their way, the least recently read first."""
        self._pins: Counter[tuple[str, str]] = Counter()
        self._locks: dict[tuple[str, str], threading.Lock] = {}
        self._fetches: dict[_Wanted, Future[None]] = {}
        self._numbers = itertools.count()
        self._owners_with_removals: set[str] = set()
        self._queue: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._closing = threading.Event()

    def start(self, on_catalog_change: Callable[[], None]) -> None:
        self._sizes |= {
            (file.parent.name, file.name): file.stat().st_size for file in self._downloads.keep_earlier_files()
        }
        threading.Thread(target=self._follow, args=(on_catalog_change,), name="follower", daemon=True).start()
        for _ in range(_MAX_DOWNLOADS):  # At exit, Python would wait for a ThreadPoolExecutor's hung threads.
            threading.Thread(target=self._work, name="download", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def choose(self, catalog: Catalog, share: ShareSummary) -> str:
        """Returns the name of the snapshot file that serves the share, which may not be downloaded yet."""
        publication, served = catalog.publications.get(share.id), self._served.get(share.id)
        if publication is None:
            return _UNPUBLISHED
        is_servable = served is not None and served.snapshot.publication.series == publication.series
        return (served.snapshot.publication if served and is_servable else publication).file_name

    def require(self, mount: Mount, check_running: Callable[[], None]) -> None:
        assert mount.share
        share_id, file = mount.share.share_id, (mount.owner_id, mount.share.snapshot_file or "")
        with self._lock:
            if (served := self._served.get(share_id)) and served.snapshot.file == file:
                served.used_at = time.monotonic()
                return self._sizes.move_to_end(file)
        if file[1] == _UNPUBLISHED:
            message = f'"{mount.name}" has not been published to this replica yet'
            raise StatementError(SqlState.CANNOT_CONNECT_NOW, message, "Try again shortly.")
        wanted = self._current().get(share_id)
        if wanted is None or wanted.file != file:
            raise StaleError
        fetch = self._start_fetch(wanted)
        while not wait([fetch], _POLL_SECONDS).done:
            check_running()
        if failure := fetch.exception():
            sqlstate = failure.sqlstate if isinstance(failure, StatementError) else SqlState.IO_ERROR
            message = f'this replica could not load "{mount.name}"'
            raise StatementError(sqlstate, message, "Its log has the cause.", code="not downloaded")
        return None

    def lag_seconds(self) -> float:
        moment = time.monotonic()
        with self._lock:
            return moment - min((s.behind_since for s in self._served.values() if s.behind_since), default=moment)

    def size_bytes(self) -> int:
        with self._lock:
            return sum(self._sizes.values())

    def _current(self) -> dict[str, _Wanted]:
        def read(catalog: Catalog) -> dict[str, _Wanted]:
            published = catalog.publications.all()
            return {s.id: _Wanted(s.id, s.owner_id, published[s.id]) for s in catalog.shares.all() if s.id in published}

        return self._store.cached("published", read)

    def _follow(self, on_catalog_change: Callable[[], None]) -> None:
        seen = None
        while not self._closing.wait(_POLL_SECONDS):
            try:
                self._catch_up(self._current())
                while self._owners_with_removals:  # A removed file takes up space until its engine closes it.
                    self._supervisor.refresh(self._owners_with_removals.pop())
                if seen != (generation := self._store.generation()):
                    on_catalog_change()
                    seen = generation
            except StatementError:  # The catalog is down, and every statement is refused meanwhile.
                continue
            except Exception as error:
                if not self._closing.is_set():
                    log_bug(error)
                    self._closing.wait(_RETRY_SECONDS)

    def _catch_up(self, current: dict[str, _Wanted]) -> None:
        moment = time.monotonic()
        with self._lock:
            for share_id, served in list(self._served.items()):
                wanted = current.get(share_id)
                if wanted == served.snapshot:
                    served.behind_since = None
                    continue
                served.behind_since = served.behind_since or moment
                is_too_late = moment - served.behind_since > _MAX_LAG_SECONDS
                is_unused = moment - served.used_at > _UNUSED_SECONDS
                if wanted is None or is_too_late or (is_unused and wanted.file != served.snapshot.file):
                    del self._served[share_id]
                    self.version += 1
                elif moment >= served.retry_at and all(fetch.share_id != share_id for fetch in self._fetches):
                    self._start_fetch(wanted)
            in_use = {served.snapshot.file for served in self._served.values()}
            unread = {(w.owner_id, kept_name(w.publication.file_name)) for w in current.values()}
            in_use |= unread - {(owner_id, kept_name(name)) for owner_id, name in in_use}
            for file in [file for file in self._sizes if file not in in_use and not self._pins[file]]:
                self._remove(file)

    def _start_fetch(self, wanted: _Wanted) -> Future[None]:
        with self._lock:
            if wanted not in self._fetches:
                file_lock = self._locks.setdefault(wanted.file, threading.Lock())
                self._fetches[wanted] = Future()
                self._queue.put((self._fetches[wanted], partial(self._fetch, wanted, file_lock, next(self._numbers))))
                self._pins[wanted.file] += 1
            return self._fetches[wanted]

    def _work(self) -> None:
        while True:
            outcome, fetch = self._queue.get()
            try:
                fetch()
            except Exception as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(None)

    def _fetch(self, wanted: _Wanted, file_lock: threading.Lock, number: int) -> None:
        try:
            with file_lock:  # A database's automatic shares all use the same file.
                if wanted.file not in self._sizes:
                    self._download(wanted)
            with self._lock:
                before = self._served.get(wanted.share_id)
                if before is None or before.number < number:  # A slow download must not take the share back in time.
                    used_at = before.used_at if before else time.monotonic()
                    self._served[wanted.share_id] = _Served(wanted, number, used_at)
                    self.version += 1
        except (BucketError, StatementError, OSError) as error:
            log.error("a snapshot could not be loaded: %s", error)
            if served := self._served.get(wanted.share_id):
                served.retry_at = time.monotonic() + _RETRY_SECONDS
            raise
        finally:
            with self._lock:
                del self._fetches[wanted]
                self._pins -= Counter([wanted.file])
                if not self._pins[wanted.file]:
                    del self._locks[wanted.file]

    def _download(self, wanted: _Wanted) -> None:
        def check_running() -> None:
            if self._closing.is_set():
                raise BucketError("the server is stopping")

        with self._lock:
            if (kept := (wanted.owner_id, kept_name(wanted.publication.file_name))) in self._sizes:
                self._sizes[kept] = 0  # The download turns this file into the new one.
                self._sizes.move_to_end(kept)
            self._reserve(wanted.file, wanted.publication.size_bytes)
        try:
            self._downloads.fetch(wanted.publication, self._path(wanted.file), check_running)
        except BaseException:
            self._downloads.remove(self._path(wanted.file))
            with self._lock:
                del self._sizes[wanted.file]
            raise

    def _reserve(self, file: tuple[str, str], size: int) -> None:
        with self._lock:
            if size + sum(taken for other, taken in self._sizes.items() if self._pins[other]) > self._max_bytes:
                raise StatementError(SqlState.DISK_FULL, f"its {size} bytes do not fit in replica_cache_mib")
            for other in [other for other in self._sizes if not self._pins[other]]:
                if self.size_bytes() + size > self._max_bytes:
                    self._remove(other)
            self._sizes[file] = size

    def _remove(self, file: tuple[str, str]) -> None:
        """Removes a file from the cache. A statement that has it open can go on reading it."""
        del self._sizes[file]
        self._served = {share_id: s for share_id, s in self._served.items() if s.snapshot.file != file}
        self.version += 1
        self._downloads.remove(self._path(file))
        self._owners_with_removals.add(file[0])

    def _path(self, file: tuple[str, str]) -> Path:
        return self._folder.snapshots(file[0]) / file[1]
