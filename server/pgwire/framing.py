"""Cuts the client's bytes into frames. No I/O.

However the bytes are split, the same frames come out. Nothing is allocated on the word of a length field, and the
body of a frame over the limit is thrown away as it arrives.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

from catalog.errors import FatalError, SqlState

# PostgreSQL's limit on a startup packet. SCRAM messages are far smaller, so it serves for everything before login.
MAX_LOGIN_MESSAGE_BYTES = 10_000

_LENGTH = struct.Struct("!i")
_HEADER = struct.Struct("!ci")


@dataclass(frozen=True, slots=True)
class Frame:
    code: bytes
    body: bytes | None = field(repr=False)
    """The body is None if it is over the limit."""


class Inbox:
    def __init__(self) -> None:
        self.max_message_bytes = MAX_LOGIN_MESSAGE_BYTES
        self._buffer = bytearray()
        self._bytes_to_discard = 0

    def is_empty(self) -> bool:
        return not self._buffer

    def feed(self, data: bytes) -> None:
        self._buffer += data
        self._discard()

    def take_bytes(self, count: int) -> bytes | None:
        if len(self._buffer) < count:
            return None
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken

    def take_all(self) -> bytes:
        return self.take_bytes(len(self._buffer)) or b""

    def take_startup_packet(self) -> bytes | None:
        """The packets that open a connection have a length but no code."""
        if len(self._buffer) < _LENGTH.size:
            return None
        (length,) = _LENGTH.unpack_from(self._buffer)
        if not 2 * _LENGTH.size <= length <= MAX_LOGIN_MESSAGE_BYTES:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, "invalid length of startup packet")
        packet = self.take_bytes(length)
        return None if packet is None else packet[_LENGTH.size :]

    def take(self) -> Frame | None:
        """Returns the next frame, or None until more bytes are fed."""
        if len(self._buffer) < _HEADER.size:
            return None
        code, length = _HEADER.unpack_from(self._buffer)
        if length < _LENGTH.size:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, "invalid message length")
        if length > self.max_message_bytes:
            body = None
        elif len(self._buffer) > length:
            with memoryview(self._buffer) as view:
                body = bytes(view[_HEADER.size : 1 + length])
        else:
            return None
        self._bytes_to_discard = 1 + length
        self._discard()
        return Frame(code, body)

    def take_if(self, code: bytes, prefix: bytes, body_bytes: int) -> Frame | None:
        """Returns the next frame only if it has arrived whole and has this code, start and size."""
        start = _HEADER.pack(code, _LENGTH.size + body_bytes) + prefix
        return self.take() if self._buffer.startswith(start) else None

    def starts_with(self, data: bytes) -> bool:
        return self._buffer.startswith(data)

    def peek(self, count: int) -> list[Frame]:
        """Returns up to `count` of the frames that have arrived whole and are within the limit, and leaves them."""
        frames, at, buffer = list[Frame](), 0, self._buffer
        while len(frames) < count and len(buffer) >= at + _HEADER.size:
            code, length = _HEADER.unpack_from(buffer, at)
            if not _LENGTH.size <= length <= min(self.max_message_bytes, len(buffer) - at - 1):
                break
            frames.append(Frame(code, bytes(buffer[at + _HEADER.size : at + 1 + length])))
            at += 1 + length
        return frames

    def skip(self, frames: Iterable[Frame]) -> None:
        """Takes frames that `peek` has just returned."""
        del self._buffer[: sum(_HEADER.size + len(frame.body or b"") for frame in frames)]

    def _discard(self) -> None:
        count = min(self._bytes_to_discard, len(self._buffer))
        del self._buffer[:count]
        self._bytes_to_discard -= count
