"""The HTTP endpoint: uvicorn on a thread of the front process."""

import asyncio
import socket
import ssl
import threading
from functools import partial

import uvicorn
from anyio import to_thread
from fastapi import FastAPI

from catalog.errors import SetupError
from server.base.settings import Settings
from server.base.tls import Certificates, resolve
from server.http.connections import limited_protocol
from server.http.middleware import MAX_REQUESTS_PER_USER

# A shutdown waits this long. Then a request's connection is closed, which stops its statement.
_DRAIN_SECONDS = 2


class HttpListener:
    def __init__(self, settings: Settings, api: FastAPI) -> None:
        """Binds the port, or raises SetupError. With a certificate it speaks HTTPS alone."""
        certificates = Certificates(settings)
        if tls := certificates.current():
            tls.context.sni_callback = partial(_use_current_certificate, certificates)
        address = resolve(settings.host)[0]
        self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            # Each connection inherits this. Without it, a reply's body can wait 40 ms for the headers' acknowledgement.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket.bind((address, settings.http_port))
            self._socket.listen()
        except OSError as error:
            self._socket.close()
            place = f"{settings.host} port {settings.http_port}"
            raise SetupError(f"cannot listen for HTTP on {place}: {error.strerror}") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"{'https' if tls else 'http'}://{host}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            api,
            loop="asyncio",
            http=limited_protocol(settings),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,  # A careless client puts its token in the URL.
            proxy_headers=False,  # X-Forwarded-For would let a client pick the address that it is throttled under.
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            ssl_context_factory=(lambda config, default: tls.context) if tls else None,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(settings)), name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    async def _serve(self, settings: Settings) -> None:
        # Each request's statements run on a thread. With the default of 40, two users' long ones would hold up all.
        # However few connections the wire may have, one user's unread results must not take all the threads.
        to_thread.current_default_thread_limiter().total_tokens = max(
            settings.max_connections, 4 * MAX_REQUESTS_PER_USER
        )
        await self._server.serve([self._socket])
        for connection in list(self._server.server_state.connections):
            connection.transport.abort()

    def stop(self) -> None:
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()


def _use_current_certificate(certificates: Certificates, connection: ssl.SSLObject, *unused: object) -> None:
    """OpenSSL calls this early in each handshake, whether or not the client names a host."""
    if tls := certificates.current():
        connection.context = tls.context
