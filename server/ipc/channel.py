"""Framed messages over a socket between the front process and an engine."""

import dataclasses
import io
import pickle
import socket
import struct
from typing import Any

from catalog.errors import SqlState
from server.ipc.requests import StaleError

_HEADER = struct.Struct("!?Q")

# Smaller messages are gathered, so that a short result crosses in one write.
_WRITE_THROUGH_BYTES = 32 * 1024

_OUR_PACKAGES = ("catalog.", "policy.", "server.")
_TIME_CLASSES = ("datetime", "timedelta", "timezone")


class ChannelClosedError(Exception):
    pass


class _DataUnpickler(pickle.Unpickler):
    """Builds plain values only, so that an engine which hostile SQL took over cannot run code in the front."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "datetime" and name in _TIME_CLASSES:
            return super().find_class(module, name)
        if module.startswith(_OUR_PACKAGES) and "." not in name:
            found = super().find_class(module, name)
            is_value = isinstance(found, type) and dataclasses.is_dataclass(found) and found.__module__ == module
            if found in (SqlState, StaleError) or (is_value and _is_inert(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a message")


def _is_inert(cls: Any) -> bool:
    return issubclass(cls, Exception) or cls.__dataclass_params__.frozen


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
        """Bytes go as they are, and arrive as a bytearray."""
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
