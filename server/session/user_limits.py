"""Bounds how much of the server one login can use at once."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from policy.enforce.identity import Principal
from policy.sql.tokenizer import StatementText, split_statements
from server.base.settings import Settings
from server.query.access.mounts import Mounts

# A text shorter than this is tokenized in under 30 ms.
_LONG_TEXT_CHARS = 8 * 1024
_POLL_SECONDS = 0.05


class UserLimits:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._reading_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._statements: defaultdict[str, list[threading.Event]] = defaultdict(list)
        """Each user's statements, in the order in which they came. The first few are running."""

    def split(self, sql: str, principal: Principal) -> list[StatementText]:
        """Splits SQL into statements. A user's long texts take turns, since all connections share one interpreter."""
        with self._lock:
            lock = self._reading_locks[principal.login.user_id] if len(sql) > _LONG_TEXT_CHARS else nullcontext()
        settings = self._settings
        max_tokens = settings.max_builder_statement_tokens if principal.is_builder else settings.max_statement_tokens
        with lock:
            return split_statements(sql, settings.max_nesting_depth, max_tokens)

    @contextmanager
    def running(self, mounts: Mounts, check_running: Callable[[], None]) -> Iterator[None]:
        """Counts a statement against its user's limit for as long as the block runs. Over it, the statement waits."""
        user_id, may_run = mounts.login.user_id, threading.Event()
        limit = int(mounts.principal.limit("max_running_statements", self._settings.max_running_statements_per_user))
        with self._lock:
            line = self._statements[user_id]
            line.append(may_run)
            has_to_wait = len(line) > limit
        try:
            if has_to_wait:
                while not may_run.wait(_POLL_SECONDS):
                    check_running()
                mounts.refresh()  # A revoke holds for a statement that was waiting too.
            yield
        finally:
            with self._lock:
                line.remove(may_run)
                for next_in_line in line[:limit]:
                    next_in_line.set()
