"""Framed messages over a socket between the front process and an engine."""

import io
import pickle
import socket
import struct
from datetime import datetime, timedelta, timezone
from typing import Any

from catalog.errors import FatalError, Notice, SqlState, StatementError
from catalog.records import Actor, Policy, Rule, SecureView
from policy.authoring.outlines import Outline, RuleMatch
from policy.authoring.policy_files import Definition
from policy.authoring.reports import Reader, ReportRow
from policy.enforce.identity import Identity
from policy.lint.exposure_rows import ExposedColumn
from policy.lint.finding import Finding
from policy.sql import definitions
from policy.statements.copying import CopyTable
from server.formats.writer import ResultFormat
from server.ipc import (
    audit_requests,
    callbacks,
    commits,
    file_requests,
    load_options,
    mirror_requests,
    policy_requests,
    replies,
    requests,
    values,
)
from server.pgtypes.copy_out import CopyFormat

_HEADER = struct.Struct("!?Q")

# Smaller messages are gathered, so that a short result crosses in one write.
_WRITE_THROUGH_BYTES = 32 * 1024

# Only these classes may cross the channel: the messages, and the values that they carry.
_MESSAGE_MODULES = (
    *(callbacks, commits, file_requests, load_options, mirror_requests, policy_requests),
    *(audit_requests, replies, requests, values, definitions),
)
_CARRIED = (
    *(Actor, CopyFormat, CopyTable, ExposedColumn, FatalError, Finding, Identity, Notice, ResultFormat),
    *(Definition, Outline, Policy, Reader, ReportRow, Rule, RuleMatch, SecureView, SqlState, StatementError),
)
_CLASSES = {
    (each.__module__, each.__name__): each
    for each in (
        *(c for m in _MESSAGE_MODULES for c in vars(m).values() if isinstance(c, type) and c.__module__ == m.__name__),
        *_CARRIED,
        *(datetime, timedelta, timezone),
    )
}


class ChannelClosedError(Exception):
    pass


class _DataUnpickler(pickle.Unpickler):
    """Builds plain values only, so that an engine which hostile SQL took over cannot run code in the front."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _CLASSES:
            raise pickle.UnpicklingError(f"{module}.{name} is not a message")
        return _CLASSES[module, name]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._outgoing = bytearray()
        self._incoming = bytearray()

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def has_buffered_input(self) -> bool:
        return bool(self._incoming)

    def send(self, message: object, flush: bool = True) -> None:
        """Sends bytes without pickling them, and they arrive as a bytearray. Any other message is pickled."""
        is_raw = isinstance(message, bytes | bytearray | memoryview)
        payload: Any = message if is_raw else pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        size = memoryview(payload).nbytes
        self._outgoing += _HEADER.pack(is_raw, size)
        try:
            if size < _WRITE_THROUGH_BYTES:
                self._outgoing += payload
            if flush or len(self._outgoing) >= _WRITE_THROUGH_BYTES or size >= _WRITE_THROUGH_BYTES:
                self._socket.sendall(self._outgoing)
                self._outgoing.clear()
            if size >= _WRITE_THROUGH_BYTES:
                self._socket.sendall(payload)
        except OSError:
            raise ChannelClosedError from None

    def make_room(self, size_bytes: int) -> None:
        """Lets this much wait in the socket, as far as the kernel allows, so that the sender can work on meanwhile."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, size_bytes)

    def receive(self) -> Any:
        try:
            while len(self._incoming) < _HEADER.size:
                if not (data := self._socket.recv(_WRITE_THROUGH_BYTES)):
                    raise ChannelClosedError
                self._incoming += data
            is_raw, size = _HEADER.unpack_from(self._incoming)
            payload = self._read_payload(size)
        except OSError:
            raise ChannelClosedError from None
        return payload if is_raw else _DataUnpickler(io.BytesIO(payload)).load()

    def close(self) -> None:
        self._socket.close()

    def _read_payload(self, size: int) -> bytearray:
        start = self._incoming[_HEADER.size : _HEADER.size + size]
        del self._incoming[: _HEADER.size + size]
        if len(start) == size:
            return start
        payload, filled = bytearray(size), len(start)
        payload[:filled] = start
        while filled < size:
            if not (count := self._socket.recv_into(memoryview(payload)[filled:])):
                raise ChannelClosedError
            filled += count
        return payload
