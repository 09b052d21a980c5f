"""Says when the running statement must stop: at its time limit, on a cancel, or because its client has gone."""

import time

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError, canceled
from server.query.results import Client


class StatementTimer:
    def __init__(self, client: Client) -> None:
        self._client, self._seconds, self._deadline = client, float("inf"), float("inf")
        self.is_canceled = self.has_committed = False

    def start(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._deadline, self.is_canceled, self.has_committed = time.monotonic() + self._seconds, False, False

    def interruption(self) -> StatementError | None:
        """Returns None once the statement has committed, since an error would tell the client that it had not."""
        if self.has_committed:
            return None
        if time.monotonic() > self._deadline:
            return StatementError(SqlState.QUERY_CANCELED, "canceling statement due to statement timeout")
        return canceled() if self.is_canceled else None

    def reason_to_stop(self) -> DuckshareError | None:
        if self._client.is_gone():
            return FatalError(SqlState.CONNECTION_FAILURE, "the client has disconnected")
        return self.interruption()

    def check(self) -> None:
        """A statement calls this while it waits for anything but an engine."""
        if reason := self.reason_to_stop():
            raise reason
