"""Limits on HTTP connections, which take descriptors from the same process as the wire's."""

import asyncio
import select
from collections import Counter
from functools import partial

from uvicorn.protocols.http.h11_impl import H11Protocol

from server.base.network import HUNG_UP, network_of
from server.base.settings import Settings

# This is less than the listener's drain, after which uvicorn cancels a request's task and logs a traceback.
_SECONDS_TO_FINISH = 0.5


def limited_protocol(settings: Settings) -> type[asyncio.Protocol]:
    """uvicorn by itself takes any number of connections, and waits for ever for a request to be finished."""

    class LimitedProtocol(H11Protocol):
        _deadline: asyncio.TimerHandle
        network: str

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self.app_state = {"has_left": partial(_has_left, transport, transport.get_extra_info("socket").fileno())}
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


def _has_left(transport: asyncio.Transport, descriptor: int) -> bool:
    """uvicorn reads no more, and so misses a hang-up, once a body ends in a large piece or a second request follows.

    Any thread may call it. The descriptor can become another connection's only after the transport has begun to close.
    """
    poller = select.poll()
    poller.register(descriptor, HUNG_UP)
    return bool(poller.poll(0)) or transport.is_closing()
