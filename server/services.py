"""The parts of a server that all its sessions share."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from catalog.errors import SqlState, StatementError
from catalog.folder import DataFolder
from catalog.store import Store
from server.engine.supervisor import Supervisor
from server.settings import Settings


class Services:
    def __init__(self, settings: Settings, folder: DataFolder, store: Store, supervisor: Supervisor) -> None:
        self.settings, self.folder, self.store, self.supervisor = settings, folder, store, supervisor
        self._lock = threading.Lock()
        self._owner_turns: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
        self._running: Counter[str] = Counter()

    def owner_turn(self, owner_id: str) -> threading.RLock:
        """Held while an owner's databases, shares or their files change. Readers never take it."""
        with self._lock:
            return self._owner_turns[owner_id]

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
