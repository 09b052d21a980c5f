"""Writes accesses and failed logins to the catalog in batches, so that no statement waits for the disk."""

import logging
import threading
import time
from collections import Counter
from datetime import timedelta

from catalog.errors import StatementError
from catalog.records import Actor, now
from catalog.sharing.accesses import Access
from catalog.store.store import Store
from server.base.bug_reports import log_bug
from server.history.pruning import prune_in_steps

log = logging.getLogger(__name__)

_BATCH_SECONDS = 1
_PRUNE_SECONDS = 3600
# Between two steps of pruning, the changes that were waiting get their turn.
_PRUNE_PAUSE_SECONDS = 0.02

# While the catalog cannot be written, this many records wait in memory: a minute's worth at a server's top speed.
_MAX_WAITING = 50_000


class Recorder:
    def __init__(self, store: Store, retention_days: float) -> None:
        self._store, self._retention = store, timedelta(days=retention_days)
        self._lock, self._flush_lock = threading.Lock(), threading.Lock()
        self._accesses: dict[str, Access] = {}
        self._failed_logins: Counter[tuple[str, str]] = Counter()
        self._lost = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def record_access(self, access: Access) -> None:
        """Queues an access to be written. Call it again whenever the access changes."""
        with self._lock:
            if len(self._accesses) < _MAX_WAITING:
                self._accesses[access.id] = access
            else:
                self._lost += 1

    def record_failed_login(self, user_name: str, address: str) -> None:
        with self._lock:
            if len(self._failed_logins) < _MAX_WAITING:
                self._failed_logins[user_name[:256], address] += 1

    def flush(self) -> None:
        with self._flush_lock:
            with self._lock:
                accesses, logins, lost = self._accesses, self._failed_logins, self._lost
                self._accesses, self._failed_logins, self._lost = {}, Counter(), 0
            if lost:
                log.error("%d statements are missing from the access history", lost)
            try:
                if accesses or logins:
                    self._write(list(accesses.values()), logins)
            except StatementError as error:
                log.warning("the history could not be written: %s", error.message)
                with self._lock:
                    self._accesses = accesses | self._accesses
                    self._failed_logins += logins
            except Exception as error:  # The batch is dropped, since it could make every later one fail.
                log_bug(error)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self.flush()

    def _write(self, accesses: list[Access], logins: Counter[tuple[str, str]]) -> None:
        with self._store.write(keeps_generation=True) as catalog:
            catalog.accesses.record(accesses)
            known: Counter[tuple[str | None, str]] = Counter()
            for (name, address), count in logins.items():
                user = catalog.users.find(name)  # Any other name may be a password in the wrong field.
                known[user.name if user else None, address] += count
            for (user_name, address), count in known.items():
                actor = Actor(user_name, user_name) if user_name else None
                catalog.history.record_change(actor, "FAILED LOGIN", f"{count} from {address}")

    def _run(self) -> None:
        prune_at = 0.0
        while not self._closing.wait(_BATCH_SECONDS):
            self.flush()
            if time.monotonic() >= prune_at and not self._store.is_replica:  # The primary's setting decides.
                prune_at = time.monotonic() + min(_PRUNE_SECONDS, self._retention.total_seconds())
                try:
                    for _ in prune_in_steps(self._store, now() - self._retention):
                        self.flush()
                        if self._closing.wait(_PRUNE_PAUSE_SECONDS):
                            return
                except StatementError as error:
                    log.warning("old history could not be removed: %s", error.message)
                except Exception as error:
                    log_bug(error)
