"""The Postgres endpoint: a listening socket, and a thread for each connection."""

import contextlib
import errno
import logging
import resource
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from buenavista.postgres import BuenaVistaServer

from catalog.errors import FatalError, SetupError, SqlState
from server.base.bug_reports import log_bug, presentable
from server.base.logs import connection_id, fields
from server.base.settings import Settings
from server.base.throttle import LoginThrottle
from server.base.tls import Certificates, plaintext_allowed, resolve
from server.pgwire.contract import Backend
from server.pgwire.conversation import Conversation
from server.pgwire.login import LoginExchange, LoginRules
from server.pgwire.proxy_protocol import TrustedProxies, read_client_address
from server.pgwire.registry import Connection, Registry
from server.pgwire.startup import ALPN_PROTOCOL, CancelRequest
from server.pgwire.transport import Deadline, Transport

logger = logging.getLogger(__name__)

# The longest that the accepting thread takes to notice `stop`, and its pause when it is out of descriptors.
_ACCEPT_POLL_SECONDS = 0.05
# A cancel is lost if it lands just before its statement starts, so `stop` repeats it: for ten seconds in all, which
# is time enough for an engine that ignores it to be killed.
_ABORT_ROUNDS = 40
_ABORT_ROUND_SECONDS = 0.25
# A connection needs its client's socket, and its session's channels to engines and files.
_DESCRIPTORS_PER_CONNECTION = 4


class WireListener:
    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        throttle: LoginThrottle | None = None,
        on_refusal: Callable[[SqlState], None] = lambda sqlstate: None,
    ) -> None:
        """Binds the port, or raises SetupError. Pass `throttle` to share it with another way of logging in."""
        self._settings = settings
        self._backend, self._on_refusal = backend, on_refusal
        throttle = throttle or LoginThrottle(settings.max_failed_logins)
        self._rules = LoginRules(Certificates(settings, [ALPN_PROTOCOL]), plaintext_allowed(settings), throttle)
        self._registry = Registry(settings)
        self._proxies = TrustedProxies(settings.trusted_proxies)
        try:
            self._acceptor = _Acceptor(resolve(settings.host)[0], settings.port, self._accept)
        except OSError as error:
            raise SetupError(f"cannot listen on {settings.host} port {settings.port}: {error.strerror}") from None
        self.port: int = self._acceptor.server_address[1]
        self._thread = threading.Thread(
            target=self._acceptor.serve_forever, args=(_ACCEPT_POLL_SECONDS,), name="wire-listener", daemon=True
        )
        _allow_descriptors(settings.max_connections * _DESCRIPTORS_PER_CONNECTION + settings.max_pending_logins)

    def start(self) -> None:
        self._thread.start()

    def stop(self, grace_seconds: float) -> None:
        """Lets running statements finish within the grace, cancels the rest, and waits for every session to close."""
        if self._thread.is_alive():
            self._acceptor.shutdown()
            self._thread.join()
        self._acceptor.server_close()
        reason = FatalError(SqlState.ADMIN_SHUTDOWN, "terminating connection due to administrator command")
        self._registry.drain(reason)
        if self._registry.wait_until_empty(grace_seconds):
            return
        for _ in range(_ABORT_ROUNDS):
            self._registry.abort(reason)
            if self._registry.wait_until_empty(_ABORT_ROUND_SECONDS):
                return
        logger.warning("stopping without waiting longer for sessions that ignore their cancel")

    def _accept(self, connected: socket.socket, address: str) -> None:
        """Registers on the accepting thread, so that `stop` knows every connection once that thread has ended."""
        ends_at = time.monotonic() + self._settings.login_timeout_seconds
        deadline = Deadline(ends_at, SqlState.QUERY_CANCELED, "canceling authentication due to timeout")
        connection = self._registry.add(Transport(connected, self._settings.max_stalled_write_seconds), address)
        try:
            threading.Thread(target=self._serve, args=(connection, deadline), name="wire-client", daemon=True).start()
        except RuntimeError:
            logger.warning("refused a connection from %s: the system allows no more threads", address)
            connection.client.send_fatal(FatalError(SqlState.INSUFFICIENT_RESOURCES, "the server is out of threads"))
            self._release(connection)

    def _serve(self, connection: Connection, deadline: Deadline) -> None:
        connection_id.set(connection.client.process_id)
        sqlstate = None
        try:
            self._converse(connection, deadline)
        except Exception as error:
            shown = presentable(error)
            connection.client.send_fatal(shown)
            sqlstate = shown.sqlstate
        finally:
            # The error's message is not logged: it can quote a database's name, which may be a share's URL.
            if connection.session:
                logger.info("disconnected", extra=fields(sqlstate=sqlstate))
            elif sqlstate not in (None, SqlState.CONNECTION_FAILURE):  # A load balancer's probe is no refusal.
                logger.info("refused", extra=fields(address=connection.client.address, sqlstate=sqlstate))
                self._on_refusal(sqlstate)
            self._release(connection)

    def _converse(self, connection: Connection, deadline: Deadline) -> None:
        client = connection.client
        if client.address in self._proxies:
            told = read_client_address(lambda count: client.receive_bytes(count, deadline))
            self._registry.readdress(connection, told or client.address)
        exchange = LoginExchange(client, self._rules, deadline)
        opening = exchange.negotiate()
        if isinstance(opening, CancelRequest):
            self._registry.cancel(opening)
            return
        credential = exchange.authenticate(opening, self._backend)
        self._registry.admit(connection, credential.user_id)
        connection.session = self._backend.open_session(credential, opening.parameters, client)
        logger.info("connected", extra=fields(user=opening.user_name, address=client.address))
        Conversation(client, connection.session, self._settings).run()

    def _release(self, connection: Connection) -> None:
        session, connection.session = connection.session, None
        try:
            if session is not None:
                session.close()
        except Exception as error:
            log_bug(error)
        finally:
            # In this order, a client that has seen its connection close finds its place free.
            self._registry.remove(connection)
            connection.client.close()


class _Acceptor(BuenaVistaServer):  # type: ignore[misc]
    """buenavista's listener. Connections go to `accept`, so its own handler, login and backend are never reached."""

    request_queue_size = socket.SOMAXCONN  # The default of 5 drops connections when a pool opens.

    def __init__(self, host: str, port: int, accept: Callable[[socket.socket, str], None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._accept = accept
        super().__init__((host, port), conn=None)

    def get_request(self) -> tuple[socket.socket, Any]:
        try:
            accepted: tuple[socket.socket, Any] = super().get_request()
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                time.sleep(_ACCEPT_POLL_SECONDS)  # The connection stays queued, so the loop would spin.
            raise
        return accepted

    def verify_request(self, request: socket.socket, client_address: Any) -> bool:
        """Accepts every address. buenavista takes only 127.0.0.1, because it has no login."""
        return True

    def process_request(self, request: socket.socket, client_address: Any) -> None:
        try:
            self._accept(request, client_address[0])
        except Exception as error:
            log_bug(error)
            request.close()


def _allow_descriptors(count: int) -> None:
    """Raises the soft limit on descriptors. The usual 1,024 would be reached before the limit on connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
