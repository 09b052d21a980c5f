"""What stands in for the wire when statements come from this process: the HTTP API's, or a command's."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from catalog.errors import FatalError, Notice, SqlState, StatementError
from server.pgwire.contract import Field
from server.pgwire.reader import Reader

# Rows are gathered in the front process, which serves everyone.
_MAX_RESULT_BYTES = 32 * 1024 * 1024


@dataclass
class Result:
    fields: Sequence[Field] = ()
    rows: list[list[bytes | None]] = field(default_factory=list)
    """Each value in the wire's text form."""
    size_bytes: int = 0


@dataclass
class LocalClient:
    """A `backend.Client` that keeps the latest result."""

    on_notice: Callable[[Notice], object]
    address: str = "local"
    process_id: int = field(default_factory=lambda: 1 + secrets.randbelow(2**31 - 1))
    has_left: Callable[[], bool] = lambda: False
    copy_data: Iterator[bytes] = field(default_factory=lambda: iter(()))
    result: Result = field(default_factory=Result)
    _is_ended: bool = False

    def is_gone(self) -> bool:
        return self._is_ended or self.has_left()

    def end(self, reason: FatalError) -> None:
        self._is_ended = True

    def notice(self, notice: Notice) -> None:
        self.on_notice(notice)

    def row_description(self, fields: Sequence[Field] | None) -> None:
        self.result = Result(fields or ())

    def rows(self, messages: bytes | memoryview) -> None:
        data, at = bytes(messages), 0
        self.result.size_bytes += len(data)
        if self.result.size_bytes > _MAX_RESULT_BYTES:
            message = "the result is too large for the HTTP API"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Read it with a Postgres client.")
        while at < len(data):
            end = at + 1 + int.from_bytes(data[at + 1 : at + 5])
            row, at = Reader(data[at + 7 : end]), end  # After the code, the length and the count of columns.
            sizes = (row.read_int32() for _ in self.result.fields)
            self.result.rows.append([None if size < 0 else row.read_bytes(size) for size in sizes])

    def copy_in(self, column_count: int, binary: bool) -> Iterator[bytes]:
        return self.copy_data

    def complete(self, tag: str) -> None:
        """The caller reports success in its own words."""

    def _refuse(self, *reply: object) -> NoReturn:
        raise TypeError("a local client runs whole statements, and no COPY TO")

    suspended = empty_query = begin_copy_out = end_copy_out = _refuse
