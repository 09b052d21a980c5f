"""Bounds how much of the server one login can use at once."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from catalog.errors import SqlState, StatementError
from policy.enforce.identity import Principal
from policy.sql.tokenizer import StatementText, split_statements
from server.base.settings import Settings

# A text shorter than this is tokenized in under 30 ms.
_LONG_TEXT_CHARS = 8 * 1024


class UserLimits:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._reading_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._running: Counter[str] = Counter()

    def split(self, sql: str, principal: Principal) -> list[StatementText]:
        """Splits SQL into statements. A user's long texts take turns, since all connections share one interpreter."""
        with self._lock:
            lock = self._reading_locks[principal.login.user_id] if len(sql) > _LONG_TEXT_CHARS else nullcontext()
        settings = self._settings
        max_tokens = settings.max_builder_statement_tokens if principal.is_builder else settings.max_statement_tokens
        with lock:
            return split_statements(sql, settings.max_nesting_depth, max_tokens)

    @contextmanager
    def running(self, user_id: str) -> Iterator[None]:
        """Counts a statement against its user's limit for as long as the block runs."""
        limit = self._settings.max_running_statements_per_user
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
