"""One client's socket, with or without TLS. All the wire's waiting happens here.

The socket never blocks, and every wait is a poll, since select cannot take a descriptor above 1023. TLS runs on
memory buffers, so another thread can shut the socket's reading side to wake this one, and leave the TLS state whole.
"""

import contextlib
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from catalog.errors import FatalError, SqlState, StatementError
from server.base.network import HUNG_UP

# This spreads the cost of a system call. A TLS buffer never shrinks, so an idle connection may keep this much.
_CHUNK_BYTES = 64 * 1024
# Nothing portable wakes a thread that waits to write, so it looks this often for a request to end or a cancel.
_WRITE_CHECK_SECONDS = 0.2
# A client that is reading has this long to get the reason why its connection ends.
_LAST_WRITE_SECONDS = 1.0
# poll takes its milliseconds as a 32-bit number, and a setting may be longer.
_MAX_POLL_SECONDS = 86_400.0


@dataclass(frozen=True)
class Deadline:
    at: float
    """The time, on the clock of `time.monotonic`."""
    sqlstate: SqlState
    message: str


@dataclass(frozen=True)
class _Encryption:
    stream: ssl.SSLObject
    incoming: ssl.MemoryBIO
    outgoing: ssl.MemoryBIO


class Transport:
    """Any thread may call `end` and `is_gone`. The other methods are for the connection's own thread."""

    def __init__(self, connected: socket.socket, max_stalled_write_seconds: float) -> None:
        connected.setblocking(False)
        with contextlib.suppress(OSError):  # macOS refuses if the peer has already left.
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        self.end_reason: FatalError | None = None
        self.interruption: Callable[[], StatementError | None] | None = None
        """While this is set, a wait for the client ends with the error that it gives."""
        self._unsent = bytearray()  # The rest of an interrupted write, which goes ahead of the next.
        self._socket = connected
        self._max_stalled_write_seconds = max_stalled_write_seconds
        self._encryption: _Encryption | None = None
        self._last_write_at = float("inf")
        self._broken = False  # A message may be half written, so nothing can follow it.
        self._lock = threading.Lock()  # Keeps other threads off a descriptor that is closed, and perhaps reused.

    def start_tls(self, context: ssl.SSLContext, deadline: Deadline, received: bytes = b"") -> str | None:
        """Returns the protocol that the client chose by ALPN. `received` is what has been read of its handshake."""
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        incoming.write(received)
        stream = context.wrap_bio(incoming, outgoing, server_side=True)
        try:
            while True:
                try:
                    stream.do_handshake()
                    break
                except ssl.SSLWantReadError:
                    pass
                finally:
                    self._send_raw(outgoing.read())
                incoming.write(self._receive_raw(deadline))
        except (ssl.SSLError, FatalError):
            raise self._break("the TLS handshake failed") from None
        self._encryption = _Encryption(stream, incoming, outgoing)
        return stream.selected_alpn_protocol()

    def receive(self, deadline: Deadline | None) -> bytes:
        """Returns at least one byte, or raises FatalError."""
        if self._encryption is None:
            return self._receive_raw(deadline)
        while True:
            try:
                data = self._encryption.stream.read(_CHUNK_BYTES)
            except ssl.SSLWantReadError:
                self._encryption.incoming.write(self._receive_raw(deadline))
                continue
            except ssl.SSLError:
                raise self._break("invalid TLS data from client") from None
            if not data:
                raise self._break("connection to client lost")
            return data

    def send(self, data: bytes | bytearray | memoryview) -> None:
        """Returns once the kernel has all of it, which holds a fast query back to the pace of a slow client."""
        if self._encryption is None:
            self._send_raw(data)
            return
        view, interrupted = memoryview(data), None
        for start in range(0, len(view), _CHUNK_BYTES):
            try:
                self._encryption.stream.write(view[start : start + _CHUNK_BYTES])
            except ssl.SSLError:
                raise self._break("connection to client lost") from None
            if interrupted:
                self._unsent += self._encryption.outgoing.read()
                continue
            try:
                self._send_raw(self._encryption.outgoing.read())
            except StatementError as error:
                interrupted = error
        if interrupted:
            raise interrupted

    def is_gone(self) -> bool:
        with self._lock:
            return self._broken or self.end_reason is not None or self._wait(HUNG_UP, 0)

    def end(self, reason: FatalError) -> None:
        """Makes a wait for input raise `reason`, and a stalled write give up. The first reason stands."""
        with self._lock:
            if self.end_reason is None:
                self.end_reason = reason
                self._last_write_at = time.monotonic() + _LAST_WRITE_SECONDS
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RD)

    def raise_if_ended(self) -> None:
        if (reason := self.end_reason) is not None:
            # This raises a copy, since one reason may end many connections, and an exception holds on to its stack.
            raise FatalError(reason.sqlstate, reason.message, reason.hint, reason.detail)

    def close(self) -> None:
        if self._encryption is not None and not self._broken:
            with contextlib.suppress(ssl.SSLError):  # It would wait for the client's own close_notify.
                self._encryption.stream.unwrap()
            with contextlib.suppress(OSError):
                self._socket.send(self._encryption.outgoing.read())
        with self._lock:
            self._broken = True
            self._socket.close()

    def _receive_raw(self, deadline: Deadline | None) -> bytes:
        while True:
            self.raise_if_ended()
            self._raise_if_interrupted()
            seconds = _WRITE_CHECK_SECONDS if self.interruption else _MAX_POLL_SECONDS
            if deadline is not None and (seconds := min(seconds, deadline.at - time.monotonic())) <= 0:
                raise FatalError(deadline.sqlstate, deadline.message)
            if not self._wait(select.POLLIN, seconds):
                continue
            try:
                data = self._socket.recv(_CHUNK_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            if data:
                return data
            self.raise_if_ended()
            raise self._break("connection to client lost")

    def _send_raw(self, data: bytes | bytearray | memoryview) -> None:
        if self._broken:
            raise self._break("connection to client lost")
        view = memoryview(self._unsent + data if self._unsent else data)
        self._unsent = bytearray()
        while view:
            try:
                view = view[self._socket.send(view) :]
            except BlockingIOError:
                try:
                    self._wait_until_writable()
                except StatementError:
                    self._unsent += view
                    raise
            except OSError:
                raise self._break("connection to client lost") from None

    def _wait_until_writable(self) -> None:
        stalled_at = time.monotonic() + self._max_stalled_write_seconds
        while (seconds := min(stalled_at, self._last_write_at) - time.monotonic()) > 0:
            self._raise_if_interrupted()
            if self._wait(select.POLLOUT, min(seconds, _WRITE_CHECK_SECONDS)):
                return
        raise self._break("client stopped reading")

    def _raise_if_interrupted(self) -> None:
        if self.interruption and (error := self.interruption()):
            raise error

    def _wait(self, events: int, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self._socket, events)
        return bool(poller.poll(seconds * 1000))

    def _break(self, message: str) -> FatalError:
        self._broken = True
        return FatalError(SqlState.CONNECTION_FAILURE, message)
