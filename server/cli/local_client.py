"""What stands in for the wire when a command runs a statement on a stopped server's folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from catalog.errors import FatalError, Notice
from server.cli.terminal import report


@dataclass(frozen=True)
class LocalClient:
    """A `backend.Client` for statements that return no rows."""

    copy_data: Iterator[bytes]
    address: str = "local"
    process_id: int = 0

    def copy_in(self, column_count: int, binary: bool) -> Iterator[bytes]:
        return self.copy_data

    def notice(self, notice: Notice) -> None:
        report(notice.severity, notice.message, None, notice.hint)

    def complete(self, tag: str) -> None:
        """The caller reports success in its own words."""

    def is_gone(self) -> bool:
        return False

    def end(self, reason: FatalError) -> None:
        raise reason

    def _refuse(self, *reply: object) -> NoReturn:
        raise TypeError("a local client takes no rows")

    row_description = rows = suspended = empty_query = begin_copy_out = end_copy_out = _refuse
