"""Limits on HTTP connections, which take descriptors from the same process as the wire's."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from server.settings import Settings


def limited_protocol(settings: Settings) -> type[asyncio.Protocol]:
    """uvicorn by itself takes any number of connections, and waits for ever for a request to be finished."""

    class LimitedProtocol(H11Protocol):
        _deadline: asyncio.TimerHandle

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._await_request()
            if len(self.connections) > settings.max_pending_logins:
                transport.abort()

        def on_response_complete(self) -> None:
            self._deadline.cancel()
            self._await_request()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._deadline.cancel()
            super().connection_lost(exc)

        def _await_request(self) -> None:
            self._deadline = self.loop.call_later(settings.login_timeout_seconds, self._close_unless_answering)

        def _close_unless_answering(self) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.abort()

    return LimitedProtocol
