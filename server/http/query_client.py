"""The client of a session whose last result goes into a streamed reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from catalog.errors import FatalError, Notice, SqlState, StatementError
from policy.sql.definitions import Column
from server.formats.writer import ResultFormat
from server.http.connections import Peer
from server.http.streamed_reply import StreamedReply
from server.query.results import new_process_id

# A script can give a notice for each of its statements, and they are all kept until its end.
_MAX_NOTICES = 1000


@dataclass
class QueryClient:
    reply: StreamedReply
    peer: Peer
    address: str
    process_id: int = field(default_factory=new_process_id)
    statements_left: int = 0
    between_statements: Callable[[], None] = lambda: None
    columns: Sequence[Column] | None = None
    """Those of the last statement's result, if it has one."""
    has_written: bool = False
    end_reason: FatalError | None = None
    notices: list[Notice] = field(default_factory=list)

    def is_gone(self) -> bool:
        return self.end_reason is not None or self.peer.has_left()

    def end(self, reason: FatalError) -> None:
        self.end_reason = self.end_reason or reason

    def notice(self, notice: Notice) -> None:
        if len(self.notices) < _MAX_NOTICES:
            self.notices.append(notice)

    def row_format(self, binary: tuple[bool, ...]) -> ResultFormat | None:
        return self.reply.format if self.statements_left == 1 else None

    def begin_result(self, columns: Sequence[Column], binary: Sequence[bool]) -> None:
        self.columns = columns if self.statements_left == 1 else None

    def rows(self, rows: bytes | bytearray | memoryview) -> None:
        self.has_written = True
        self.reply.write(rows)

    def complete(self, tag: str) -> None:
        self.statements_left -= 1
        self.reply.tag = tag
        if self.statements_left:
            self.between_statements()

    def copy_in(self, column_count: int, binary: bool) -> NoReturn:
        hint = "Send the file to PUT /api/v1/databases/{database}/tables/{table}, or use a Postgres client."
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "a query over HTTP cannot read from STDIN", hint)

    def begin_copy_out(self, column_count: int, binary: bool) -> NoReturn:
        self.end_copy_out()

    def end_copy_out(self) -> NoReturn:
        hint = "Send the query alone, and choose the format with the header Accept."
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "a query over HTTP cannot copy to STDOUT", hint)
