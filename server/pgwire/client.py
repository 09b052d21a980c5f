"""One connection's peer: it receives frames and buffers replies. Sessions know it as `contract.Client`."""

import contextlib
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from catalog.errors import DuckshareError, FatalError, Notice, SqlState, StatementError
from policy.sql.definitions import Column
from server.base.settings import Settings
from server.ipc.requests import Rows
from server.pgwire import replies
from server.pgwire.contract import Field, fields_of
from server.pgwire.framing import Frame, Inbox
from server.pgwire.messages import Code, body_of, read_copy_fail
from server.pgwire.startup import ALPN_PROTOCOL
from server.pgwire.transport import Deadline, Transport

# Below this, copying costs less than another system call and another packet.
_BUFFER_BYTES = 64 * 1024
_CANCEL_SECRET_BYTES = 4  # Protocol 3.0 has room for no more.
# A startup packet that began with this byte would be far too long.
_TLS_HANDSHAKE = b"\x16"


class WireClient:
    def __init__(self, transport: Transport, address: str, process_id: int, settings: Settings) -> None:
        self.address = address
        self.process_id = process_id
        self.cancel_secret = secrets.token_bytes(_CANCEL_SECRET_BYTES)
        self.inbox = Inbox()
        self.reason_to_stop: Callable[[], StatementError | None] = lambda: None
        self.idle_transaction_seconds: Callable[[], float] = lambda: 0
        self._transport = transport
        self._settings = settings
        self._outbox = bytearray()
        self._idle_lock = threading.Lock()
        self._is_idle = False
        self._reason_when_idle: FatalError | None = None

    def receive_bytes(self, count: int, deadline: Deadline) -> bytes:
        while (data := self.inbox.take_bytes(count)) is None:
            self._fill(deadline)
        return data

    def receive_startup_packet(self, deadline: Deadline) -> bytes:
        while (packet := self.inbox.take_startup_packet()) is None:
            self._fill(deadline)
        return packet

    def receive(self, deadline: Deadline | None) -> Frame:
        while (frame := self.inbox.take()) is None:
            self._fill(deadline)
        self._transport.raise_if_ended()
        return frame

    def receive_between_statements(self, deadline: Deadline | None) -> Frame:
        """Receives a frame, at a point where `end_when_idle` may take effect."""
        with self._idle_lock:
            self._is_idle = True
            if self._reason_when_idle is not None:
                self.end(self._reason_when_idle)
        frame = self.receive(deadline)
        with self._idle_lock:
            self._is_idle = False
        self._transport.raise_if_ended()
        return frame

    def transaction_deadline(self) -> Deadline:
        limit = self._settings.max_idle_transaction_seconds
        at = time.monotonic() + min(self.idle_transaction_seconds() or limit, limit)
        message = "terminating connection due to idle-in-transaction timeout"
        return Deadline(at, SqlState.IDLE_IN_TRANSACTION_SESSION_TIMEOUT, message)

    def opens_with_tls(self, deadline: Deadline) -> bool:
        if self.inbox.is_empty():
            self._fill(deadline)
        return self.inbox.starts_with(_TLS_HANDSHAKE)

    def start_direct_tls(self, context: ssl.SSLContext, deadline: Deadline) -> None:
        """Without ALPN, this could be a client of another protocol that an attacker has sent to this port."""
        if self._transport.start_tls(context, deadline, self.inbox.take_all()) != ALPN_PROTOCOL:
            message = f'a direct TLS connection must ask for the protocol "{ALPN_PROTOCOL}" by ALPN'
            raise FatalError(SqlState.PROTOCOL_VIOLATION, message)

    def start_tls(self, context: ssl.SSLContext, deadline: Deadline) -> None:
        # Anyone on the path could have put these bytes here, and they would pass for the client's (CVE-2021-23214).
        if not self.inbox.is_empty():
            raise FatalError(SqlState.PROTOCOL_VIOLATION, "received unencrypted data after SSL request")
        self.write(replies.TLS_ACCEPTED)
        self.flush()
        self._transport.start_tls(context, deadline)

    def copy_in(self, column_count: int, binary: bool) -> Iterator[bytes]:
        self.write(replies.copy_in_response(column_count, binary))
        while True:
            with self._interruptible():
                frame = self.receive(self.transaction_deadline())
            match frame.code:
                case Code.COPY_DATA:
                    if data := body_of(frame, self._settings):
                        yield data
                case Code.COPY_DONE:
                    return
                case Code.COPY_FAIL:
                    cause = read_copy_fail(body_of(frame, self._settings))
                    raise StatementError(SqlState.QUERY_CANCELED, f"COPY from stdin failed: {cause}")
                case Code.FLUSH | Code.SYNC:
                    pass  # libpq sends a Sync with every Execute, before it can know that the statement is a COPY.
                case _:
                    message = f"unexpected message type 0x{frame.code.hex()} during COPY from stdin"
                    raise FatalError(SqlState.PROTOCOL_VIOLATION, message)

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Lets a cancel or a timeout end a statement's wait for the client, which holds memory and a transaction."""
        self._transport.interruption = self.reason_to_stop
        try:
            yield
        finally:
            self._transport.interruption = None

    def _fill(self, deadline: Deadline | None) -> None:
        self.flush()  # The client may be waiting too: after an error, the Flush that asyncpg sent has been skipped.
        self.inbox.feed(self._transport.receive(deadline))

    def write(self, messages: bytes | memoryview) -> None:
        if len(messages) >= _BUFFER_BYTES:
            self.flush()
            self._transport.send(messages)
            return
        self._outbox += messages
        if len(self._outbox) >= _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._outbox:
            pending, self._outbox = self._outbox, bytearray()
            self._transport.send(pending)

    def notice(self, notice: Notice) -> None:
        self.write(replies.notice_response(notice))
        self.flush()  # It may report the progress of a long statement.

    def row_description(self, fields: Sequence[Field] | None) -> None:
        self.write(replies.row_description(fields))

    def row_format(self, binary: tuple[bool, ...]) -> Rows:
        return Rows(binary)

    def begin_result(self, columns: Sequence[Column], binary: Sequence[bool]) -> None:
        self.row_description(fields_of(columns, binary))

    def rows(self, messages: bytes | memoryview) -> None:
        self._transport.raise_if_ended()
        if messages:
            with self._interruptible():
                self.write(memoryview(messages).cast("B"))

    def complete(self, tag: str) -> None:
        self.write(replies.command_complete(tag))

    def suspended(self) -> None:
        self.write(replies.PORTAL_SUSPENDED)

    def empty_query(self) -> None:
        self.write(replies.EMPTY_QUERY)

    def begin_copy_out(self, column_count: int, binary: bool) -> None:
        self.write(replies.copy_out_response(column_count, binary))

    def end_copy_out(self) -> None:
        self.write(replies.COPY_DONE)

    def send_error(self, error: DuckshareError) -> None:
        self._transport.raise_if_ended()  # The statement was stopped because the connection ends: say that instead.
        self.write(replies.error_response(error, fatal=False))

    def is_gone(self) -> bool:
        return self._transport.is_gone()

    def end(self, reason: FatalError) -> None:
        self._transport.end(reason)

    def end_when_idle(self, reason: FatalError) -> None:
        """Ends the connection once the statement under way has finished. Any thread may call it."""
        with self._idle_lock:
            self._reason_when_idle = reason
            if self._is_idle:
                self.end(reason)

    def send_fatal(self, error: DuckshareError) -> None:
        """Sends the last message, if the client can still be reached. A reason given to `end` replaces `error`."""
        self.end(FatalError(error.sqlstate, error.message, error.hint, error.detail))
        with contextlib.suppress(FatalError):
            self.write(replies.error_response(self._transport.end_reason or error, fatal=True))
            self.flush()

    def close(self) -> None:
        self._transport.close()
