"""Reads the fields of one message. No I/O."""

import io
import struct

from buenavista.postgres import BVBuffer

from catalog.errors import SqlState, StatementError


def malformed(message: str) -> StatementError:
    return StatementError(SqlState.PROTOCOL_VIOLATION, message)


def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        shown = " ".join(f"0x{byte:02x}" for byte in data[error.start : error.end])
        message = f'invalid byte sequence for encoding "UTF8": {shown}'
        raise StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message) from None


class FieldReader(BVBuffer):  # type: ignore[misc]
    """buenavista's buffer, made to refuse a short read. Its integer readers all go through `read_bytes`."""

    def __init__(self, body: bytes) -> None:
        super().__init__(io.BytesIO(body))
        self._body = body

    def read_bytes(self, count: int) -> bytes:
        data: bytes = self.stream.read(max(count, 0))
        if len(data) != count:
            raise malformed("insufficient data left in message")
        return data

    def read_count(self) -> int:
        """Reads an unsigned count, since a statement may have 65,535 parameters."""
        count: int = struct.unpack("!H", self.read_bytes(2))[0]
        return count

    def read_terminated(self) -> bytes:
        start = self.stream.tell()
        end = self._body.find(b"\0", start)
        if end < 0:
            raise malformed("invalid string in message")
        self.stream.seek(end + 1)
        return self._body[start:end]

    def read_string(self) -> str:
        return decode_text(self.read_terminated())

    def finish(self) -> None:
        if self.stream.read(1):
            raise malformed("invalid message format")
