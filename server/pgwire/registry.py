"""The open connections: their limits, their cancel keys, and ending them all."""

import hmac
import secrets
import threading
from collections import Counter
from dataclasses import dataclass

from catalog.errors import FatalError, SqlState
from server.base.bug_reports import log_bug
from server.base.network import network_of
from server.base.settings import Settings
from server.pgwire.client import WireClient
from server.pgwire.contract import Session
from server.pgwire.startup import CancelRequest
from server.pgwire.transport import Transport

_MAX_PROCESS_ID = 2**31 - 1  # Clients read it as a signed 32-bit number.


@dataclass(eq=False)
class Connection:
    client: WireClient
    user_id: str | None = None
    session: Session | None = None

    def cancel(self) -> None:
        if (session := self.session) is not None:
            try:
                session.cancel()
            except Exception as error:
                log_bug(error)


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._changed = threading.Condition()
        self._open: dict[int, Connection] = {}
        self._pending: dict[Connection, str] = {}  # Each has its peer's network. The oldest is first.
        self._logged_in: Counter[str] = Counter()

    def add(self, transport: Transport, address: str) -> Connection:
        """Never refuses, or a flood of silent connections would keep everyone else out."""
        with self._changed:
            # The id is random, so that it adds to the 32 secret bits of a cancel key and tells nothing of other logins.
            while (process_id := 1 + secrets.randbelow(_MAX_PROCESS_ID)) in self._open:
                pass
            connection = self._open[process_id] = Connection(WireClient(transport, address, process_id, self._settings))
            self._pending[connection] = network_of(address)
            if len(self._pending) > self._settings.max_pending_logins:
                self._evict_pending()
            return connection

    def readdress(self, connection: Connection, address: str) -> None:
        with self._changed:
            connection.client.address = address
            if connection in self._pending:
                self._pending[connection] = network_of(address)

    def admit(self, connection: Connection, user_id: str) -> None:
        """Counts a connection as logged in, or raises FatalError."""
        with self._changed:
            if connection not in self._pending:
                raise _evicted()
            if self._logged_in.total() >= self._settings.max_connections:
                raise _too_many("sorry, too many clients already", "max_connections")
            if self._logged_in[user_id] >= self._settings.max_connections_per_user:
                raise _too_many("too many connections for this user", "max_connections_per_user")
            del self._pending[connection]
            self._logged_in[user_id] += 1
            connection.user_id = user_id

    def remove(self, connection: Connection) -> None:
        with self._changed:
            del self._open[connection.client.process_id]
            self._pending.pop(connection, None)
            if connection.user_id is not None:
                self._logged_in -= Counter([connection.user_id])
            self._changed.notify_all()

    def cancel(self, request: CancelRequest) -> None:
        with self._changed:
            connection = self._open.get(request.process_id)
        if connection is not None and hmac.compare_digest(request.secret, connection.client.cancel_secret):
            connection.cancel()

    def drain(self, reason: FatalError) -> None:
        """Ends each connection as soon as it runs no statement."""
        with self._changed:
            for connection in self._open.values():
                if connection.user_id is None:
                    connection.client.end(reason)
                else:
                    connection.client.end_when_idle(reason)

    def abort(self, reason: FatalError) -> None:
        with self._changed:
            connections = list(self._open.values())
        for connection in connections:
            connection.client.end(reason)
            connection.cancel()

    def wait_until_empty(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._open, seconds)

    def _evict_pending(self) -> None:
        """Ends the oldest pending login of the peer that has the most, so that a flood pushes out only its own."""
        counts = Counter(self._pending.values())
        oldest = max(self._pending, key=lambda connection: counts[self._pending[connection]])
        del self._pending[oldest]
        oldest.client.end(_evicted())


def _evicted() -> FatalError:
    return _too_many("too many connections are waiting to log in", "max_pending_logins")


def _too_many(message: str, setting: str) -> FatalError:
    return FatalError(SqlState.TOO_MANY_CONNECTIONS, message, hint=f"The server's setting {setting} limits them.")
