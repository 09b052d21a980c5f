"""Where a statement's results go: to the wire, or to a caller in this process such as the HTTP API."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from catalog.errors import FatalError, Notice, SqlState, StatementError
from policy.sql.definitions import Column
from server.ipc.replies import ValueRows
from server.ipc.requests import Output, Values

# The rows are gathered in the front process, which serves everyone.
_MAX_RESULT_CHARS = 32 * 1024 * 1024


class Client(Protocol):
    """Whoever sent the statement. A write that cannot be delivered raises FatalError."""

    @property
    def address(self) -> str: ...

    @property
    def process_id(self) -> int:
        """It names the connection in `pg_stat_activity`, and is the first half of the cancel key."""

    def is_gone(self) -> bool:
        """Returns whether the peer has hung up. It never blocks, and consumes no input."""

    def end(self, reason: FatalError) -> None:
        """Has the connection's own thread send `reason` and close, even while it waits. Any thread may call it."""

    def notice(self, notice: Notice) -> None: ...

    def row_format(self, binary: tuple[bool, ...]) -> Output:
        """Returns the form in which this client takes rows. `binary` is what the statement asked for."""

    def begin_result(self, columns: Sequence[Column], binary: Sequence[bool]) -> None: ...

    def rows(self, rows: Any) -> None:
        """Takes rows in the form that `row_format` named, or the framed CopyData messages of a COPY."""

    def complete(self, tag: str) -> None: ...

    def begin_copy_out(self, column_count: int, binary: bool) -> None: ...

    def end_copy_out(self) -> None: ...

    def copy_in(self, column_count: int, binary: bool) -> Iterator[bytes]:
        """Asks for the data of a COPY, and yields it until its end."""


def new_process_id() -> int:
    return 1 + secrets.randbelow(2**31 - 1)


@dataclass
class Result:
    columns: Sequence[Column] = ()
    rows: list[Sequence[Any]] = field(default_factory=list)
    text_chars: int = 0


@dataclass
class ResultCollector:
    """A Client that keeps the latest result as Python values."""

    on_notice: Callable[[Notice], object]
    address: str = "local"
    process_id: int = field(default_factory=new_process_id)
    has_left: Callable[[], bool] = lambda: False
    copy_data: Iterator[bytes] = field(default_factory=lambda: iter(()))
    as_text: bool = False
    result: Result = field(default_factory=Result)
    last_tag: str = ""
    _is_ended: bool = False

    def is_gone(self) -> bool:
        return self._is_ended or self.has_left()

    def end(self, reason: FatalError) -> None:
        self._is_ended = True

    def notice(self, notice: Notice) -> None:
        self.on_notice(notice)

    def row_format(self, binary: tuple[bool, ...]) -> Values:
        return Values(self.as_text)

    def begin_result(self, columns: Sequence[Column], binary: Sequence[bool]) -> None:
        self.result = Result(columns)

    def rows(self, rows: ValueRows) -> None:
        self.result.text_chars += sum(len(value) for row in rows.rows for value in row if isinstance(value, str))
        if self.result.text_chars > _MAX_RESULT_CHARS:
            message = "the result is too large for the HTTP API"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Read it with a Postgres client.")
        self.result.rows += rows.rows

    def complete(self, tag: str) -> None:
        self.last_tag = tag

    def copy_in(self, column_count: int, binary: bool) -> Iterator[bytes]:
        return self.copy_data

    def _refuse(self, *reply: object) -> NoReturn:
        raise TypeError("a result collector takes no COPY TO")

    begin_copy_out = end_copy_out = _refuse
