"""A result that is open in an engine, as the front process holds it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from server.ipc.replies import Fetched, Opened
from server.ipc.requests import Close, Fetch, Output
from server.query.access.share_access import ShareAccess
from server.query.access_log import AccessLog, LoggedStatement
from server.supervisor.engine_client import EngineClient, OnMessage


@dataclass
class RemoteCursor:
    link: EngineClient | None
    """It is None for a result from the cache, which has been read to its end."""
    id: int
    opened: Opened
    is_exhausted: bool
    log: AccessLog
    logged: LoggedStatement
    confirm_access: Callable[[], None]
    """Raises if the access under which the cursor was opened no longer holds."""
    send: Callable[[Fetch, OnMessage], Fetched]
    accesses: Sequence[ShareAccess] = ()
    has_failed: bool = False

    def fetch(self, max_rows: int, output: Output, on_message: OnMessage) -> Fetched:
        with self.log.noting(self.logged):
            try:
                self.confirm_access()
            except StatementError:
                self.close()
                self.has_failed = True
                raise
            if self.has_failed:  # Without this, a failed cursor's early end would pass for the end of the result.
                message = "the cursor cannot be read after an error"
                raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, "Run the query again.")
            if self.is_exhausted:
                return Fetched(0, is_exhausted=True)
            self.is_exhausted = self.has_failed = True
            try:
                fetched = self.send(Fetch(self.id, max_rows, output), self.logged.listening(on_message))
            except StatementError:  # If it failed while it waited for its turn, the engine still has it open.
                self.is_exhausted = False
                self.close()
                raise
            self.is_exhausted, self.has_failed = fetched.is_exhausted, False
            self.logged.row_count += fetched.row_count
            return fetched

    def close(self) -> None:
        if not self.is_exhausted and self.link and self.link.is_usable:
            self.is_exhausted = True
            with suppress(StatementError):  # The engine is gone, and the cursor with it.
                self.link.call(Close(self.id))
