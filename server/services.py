"""The parts of a server that all its sessions share."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from catalog.errors import SqlState, StatementError
from catalog.folder.layout import DataFolder
from catalog.store.store import Store
from policy.enforce.identity import Principal
from policy.sql.tokenizer import StatementText, split_statements
from server.base.metrics import Metrics
from server.base.settings import MIB, Settings
from server.history.recorder import Recorder
from server.replication.snapshot_cache import SnapshotCache
from server.supervisor.supervisor import Supervisor

if TYPE_CHECKING:
    from server.replication.publisher import Publisher

# A shorter text is read in under 30 ms.
_LONG_TEXT_CHARS = 8 * 1024


class Services:
    def __init__(
        self, settings: Settings, folder: DataFolder, store: Store, supervisor: Supervisor, recorder: Recorder
    ) -> None:
        self.recorder, self.metrics = recorder, Metrics(supervisor)
        self.publisher: Publisher | None = None
        self.replica: SnapshotCache | None = None
        self.settings, self.folder, self.store, self.supervisor = settings, folder, store, supervisor
        self._lock = threading.Lock()
        self._owner_locks: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
        self._reading_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._running: Counter[str] = Counter()
        self._incoming_bytes: Counter[str] = Counter()

    def owner_lock(self, owner_id: str) -> threading.RLock:
        """Held while an owner's databases, shares or their files change. Readers never take it."""
        with self._lock:
            return self._owner_locks[owner_id]

    def split(self, sql: str, principal: Principal) -> list[StatementText]:
        """One user's long texts are read one at a time, since all connections share this process's interpreter."""
        with self._lock:
            turn = self._reading_turns[principal.user.id] if len(sql) > _LONG_TEXT_CHARS else nullcontext()
        settings = self.settings
        max_tokens = settings.max_builder_statement_tokens if principal.is_builder else settings.max_statement_tokens
        with turn:
            return split_statements(sql, settings.max_nesting_depth, max_tokens)

    @contextmanager
    def receiving(self, user_id: str, size: int) -> Iterator[None]:
        """Around the writing of a file that no engine has measured yet. Many at once could fill the disk."""
        limit = self.settings.max_disk_per_builder_mib
        with self._lock:
            if self._incoming_bytes[user_id] + size > limit * MIB:
                what = "the file takes" if size > limit * MIB else "your uploads and imports under way take"
                raise StatementError(SqlState.DISK_FULL, f"{what} more than the {limit} MiB that one builder may keep")
            self._incoming_bytes[user_id] += size
        try:
            yield
        finally:
            with self._lock:
                self._incoming_bytes[user_id] -= size

    @contextmanager
    def running_statement(self, user_id: str) -> Iterator[None]:
        limit = self.settings.max_running_statements_per_user
        with self._lock:
            if self._running[user_id] >= limit:
                message = f"too many statements at once: one user may run {limit}"
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message)
            self._running[user_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._running[user_id] -= 1
