"""Writes accesses, refusals and failed logins to the catalog in batches, so that no statement waits for the disk."""

import logging
import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

from catalog.errors import StatementError
from catalog.records import Actor, now
from catalog.sharing.accesses import Access
from catalog.store.store import Store
from server.base.bug_reports import log_bug
from server.history.backlog import Backlog, Batch
from server.history.json_lines import JsonLines
from server.history.pruning import prune_in_steps
from server.history.refusals import MAX_NAME_CHARS, Refusal, Refusals

log = logging.getLogger(__name__)

_BATCH_SECONDS = 1
_PRUNE_SECONDS = 3600
# Between two steps of pruning, the changes that were waiting get their turn.
_PRUNE_PAUSE_SECONDS = 0.02

# This many rows wait in memory: a minute's worth at a server's top speed. Then statements wait until they are written.
_MAX_WAITING = 50_000
# Between two batches, this many refusals of one login are looked at.
_MAX_REFUSALS = 100
# Halving a batch finds a few rows that the catalog rejects within this many failures.
_MAX_REJECTIONS = 64
# A statement that runs for longer has its row before it ends, so that a crash cannot hide a long export.
_LONG_SECONDS = 2
# A stop waits this long for the statements that it has canceled.
_CLOSE_SECONDS = 2


class Running(Protocol):
    started: float
    """By `time.perf_counter`."""

    def record_unfinished(self, is_stopping: bool) -> None:
        """Records what is known so far. Another thread than the statement's calls it."""


class Recorder:
    def __init__(self, store: Store, retention_days: float, backlog: Backlog, lines: JsonLines | None = None) -> None:
        self._store, self._retention = store, timedelta(days=retention_days)
        self._backlog, self._lines = backlog, lines
        if lines:
            store.on_history = lines.add_changes
        self.running: set[Running] = set()
        self._lock, self._flush_lock = threading.Lock(), threading.Lock()
        self._accesses: dict[str, Access] = {}
        self._failed_logins: Counter[tuple[str | None, str]] = Counter()
        self._refusals: dict[str, list[Refusal]] = {}
        self._refusal_rows = Refusals()
        self._unwritten = Batch()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def record_access(self, access: Access) -> None:
        """Queues an access to be written. Call it again whenever the access changes."""
        with self._lock:
            self._accesses[access.id] = access
        if len(self._accesses) >= _MAX_WAITING:
            self.flush()

    def record_refusal(self, refusal: Refusal) -> None:
        with self._lock:
            waiting = self._refusals.setdefault(refusal.login_id, [])
            if len(waiting) < _MAX_REFUSALS:
                waiting.append(replace(refusal, name=refusal.name[:MAX_NAME_CHARS]))

    def record_failed_login(self, user_name: str, address: str) -> None:
        with self._lock:
            if len(self._failed_logins) < _MAX_WAITING:
                self._failed_logins[user_name[:256], address] += 1

    def flush(self) -> None:
        with self._flush_lock:
            batch = self._next_batch()
            try:
                while self._backlog.files:  # They come first, since a later batch can hold a cursor's newer row.
                    self._write_or_set_aside(kept := self._backlog.oldest())
                    self._backlog.remove_oldest(was_read=bool(kept))
                self._write_or_set_aside(batch)
            except StatementError as error:
                log.warning("the history could not be written: %s", error.message)
                if len(batch) >= _MAX_WAITING or self._closing.is_set():
                    self._keep(batch)
                else:
                    self._unwritten = batch

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        while self.running and time.monotonic() < deadline:
            time.sleep(0.02)
        self._closing.set()
        self._thread.join()
        self._record_unfinished(is_stopping=True)
        self.flush()

    def _record_unfinished(self, is_stopping: bool) -> None:
        for statement in self.running.copy():
            try:
                if is_stopping or time.perf_counter() - statement.started > _LONG_SECONDS:
                    statement.record_unfinished(is_stopping)
            except Exception as error:
                log_bug(error)

    def _next_batch(self) -> Batch:
        with self._lock:
            accesses, logins, refusals = self._accesses, self._failed_logins, self._refusals
            self._accesses, self._failed_logins, self._refusals = {}, Counter(), {}
        accesses |= {row.id: row for row in self._rows_of([each for own in refusals.values() for each in own])}
        if self._lines:
            self._lines.add_accesses(accesses.values())
        earlier, self._unwritten = self._unwritten, Batch()
        latest = {access.id: access for access in earlier.accesses} | accesses
        return Batch(list(latest.values()), earlier.failed_logins + logins)

    def _rows_of(self, refusals: list[Refusal]) -> list[Access]:
        try:
            if refusals:
                with self._store.read() as catalog:
                    return list(self._refusal_rows.rows(catalog, refusals))
        except StatementError:
            for refusal in refusals:
                self.record_refusal(refusal)
        except Exception as error:
            log_bug(error)
        return []

    def _write_or_set_aside(self, batch: Batch) -> None:
        """Rows that the catalog rejects would make every later batch fail, so they wait for the next start."""
        parts, rejected, failures = [batch] if batch else [], Batch(), 0
        while parts:
            part = parts.pop()
            try:
                self._write(part)
            except StatementError:
                raise
            except Exception as error:
                if (failures := failures + 1) == 1:
                    log_bug(error)
                if len(part) > 1 and part.accesses and failures < _MAX_REJECTIONS:
                    half = len(part.accesses) // 2
                    parts += (Batch(part.accesses[:half], part.failed_logins), Batch(part.accesses[half:]))
                else:
                    rejected = Batch(rejected.accesses + part.accesses, rejected.failed_logins + part.failed_logins)
        if rejected:
            self._keep(rejected, until_restart=True)

    def _keep(self, batch: Batch, until_restart: bool = False) -> None:
        try:
            self._backlog.keep(batch, until_restart)
            log.warning("%d rows of history wait in the data folder", len(batch))
        except OSError as error:
            log.error("%d rows are missing from the history: %s", len(batch), error.strerror)

    def _write(self, batch: Batch) -> None:
        with self._store.write(keeps_generation=True) as catalog:
            catalog.accesses.record(batch.accesses)
            known: Counter[tuple[str | None, str]] = Counter()
            for (name, address), count in batch.failed_logins.items():
                user = catalog.users.find(name) if name else None  # Any other name may be a mistyped password.
                known[user.name if user else None, address] += count
            for (user_name, address), count in known.items():
                actor = Actor(user_name, user_name) if user_name else None
                catalog.history.record_change(actor, "FAILED LOGIN", f"{count} from {address}")

    def _run(self) -> None:
        prune_at = 0.0
        while not self._closing.wait(_BATCH_SECONDS):
            self._record_unfinished(is_stopping=False)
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
