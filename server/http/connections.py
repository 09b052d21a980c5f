"""Limits on HTTP connections, which take descriptors from the same process as the wire's."""

import asyncio
import fcntl
import select
import socket
import struct
from collections import Counter

from uvicorn.protocols.http.h11_impl import H11Protocol

from server.base.network import HUNG_UP, network_of
from server.base.settings import Settings

# This is less than the listener's drain, after which uvicorn cancels a request's task and logs a traceback.
_SECONDS_TO_FINISH = 0.5
_FLUSH_POLL_SECONDS = 0.1
# This asks Linux how many bytes of a socket are not sent yet.
_SIOCOUTQNSD = 0x894B


def limited_protocol(settings: Settings) -> type[asyncio.Protocol]:
    """uvicorn by itself takes any number of connections, and waits for ever for a request to be finished."""

    class LimitedProtocol(H11Protocol):
        _deadline: asyncio.TimerHandle
        network: str

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self.app_state = {"peer": Peer(transport)}
            self.network = network_of(self.client[0] if self.client else "")
            self._await_request()
            if len(self.connections) > settings.max_pending_logins:
                self._make_room()

        def on_response_complete(self) -> None:
            self._deadline.cancel()
            self._await_request()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._deadline.cancel()
            super().connection_lost(exc)

        def shutdown(self) -> None:
            """A request that is still under way ends as if its caller had hung up."""
            super().shutdown()
            self.loop.call_later(_SECONDS_TO_FINISH, self.transport.abort)

        @property
        def serves_a_user(self) -> bool:
            return self.cycle is not None and not self.cycle.response_complete and "requester" in self.scope["state"]

        def _make_room(self) -> None:
            """Closes the oldest connection of the peer that has the most, so that a flood pushes out only its own."""
            others = [c for c in self.connections if isinstance(c, LimitedProtocol) and not c.transport.is_closing()]
            waiting = [connection for connection in others if not connection.serves_a_user]
            if len(waiting) > settings.max_pending_logins:
                counts = Counter(connection.network for connection in waiting)
                max(waiting, key=lambda c: (counts[c.network], -c._deadline.when())).transport.abort()

        def _await_request(self) -> None:
            self._deadline = self.loop.call_later(settings.login_timeout_seconds, self._close_unless_serving)

        def _close_unless_serving(self) -> None:
            if not self.serves_a_user:
                self.transport.abort()

    return LimitedProtocol


class Peer:
    """What a request may do with its connection, which ASGI has no word for. Only `has_left` is for any thread."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._socket = transport, transport.get_extra_info("socket")
        self._descriptor: int = self._socket.fileno()
        self.abort = transport.abort

    def has_left(self) -> bool:
        """uvicorn reads no more, and so misses a hang-up, once a body ends in a large piece or a request follows.

        The descriptor can become another connection's only after the transport has begun to close.
        """
        poller = select.poll()
        poller.register(self._descriptor, HUNG_UP)
        return bool(poller.poll(0)) or self._transport.is_closing()

    def reset_on_close(self, resets: bool) -> None:
        """Has the kernel end the connection with a reset, even if this process is killed."""
        if not self._transport.is_closing():
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))

    async def flush(self) -> None:
        """Waits until the kernel has sent all that was written, or the connection has ended."""
        seconds = 0.001
        while not self._transport.is_closing() and (self._transport.get_write_buffer_size() or self._has_unsent()):
            await asyncio.sleep(seconds := min(2 * seconds, _FLUSH_POLL_SECONDS))

    def _has_unsent(self) -> bool:
        return any(fcntl.ioctl(self._descriptor, _SIOCOUTQNSD, bytes(4))) and not self.has_left()
