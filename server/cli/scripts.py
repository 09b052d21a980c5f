"""SQL from a file, an argument or the keyboard, and places within it."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from rich.cells import cell_len

from catalog.errors import SetupError, StatementError
from catalog.records import SHARE_URL_PREFIX
from policy.sql.tokenizer import StatementText, split_statements
from server.cli.terminal import visible

# Of a long line, this much is shown on each side of the fault: both together fit a terminal.
_CONTEXT_CHARACTERS = 60


@dataclass(frozen=True)
class Script:
    text: str = field(repr=False)
    file_name: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Script":
        """`-` is standard input."""
        try:
            data = sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()
        except OSError as error:
            raise SetupError(f"cannot read {path}: {error.strerror}") from None
        return cls.decode(data, None if path == Path("-") else str(path))

    @classmethod
    def decode(cls, data: bytes, file_name: str | None = None) -> "Script":
        if b"\0" in data:  # libpq would send the statement up to it.
            raise SetupError(f"{file_name or 'the SQL'} is not UTF-8 text: it holds a NUL byte")
        try:
            return cls(data.decode("utf-8-sig"), file_name)
        except UnicodeDecodeError as error:
            raise SetupError(f"{file_name or 'the SQL'} is not UTF-8 text: see byte {error.start + 1}") from None

    def statements(self) -> list[StatementText]:
        """Splits the text by the server's own rules, but leaves the limit on nesting to the server."""
        return split_statements(self.text, sys.maxsize)

    def is_complete(self) -> bool:
        """Returns whether the last statement has its semicolon, or no further line could mend it."""
        try:
            return Script(f"{self.text}\nnext").statements()[-1].offset > len(self.text)
        except StatementError as error:
            return error.code not in ("open quote", "open comment", "open dollar quote")

    def place(self, offset: int) -> str:
        number = self.text.count("\n", 0, offset) + 1
        return f"{self.file_name}, line {number}" if self.file_name else f"LINE {number}"

    def point_at(self, offset: int, statement: str) -> str:
        """Returns the line with a caret under it, unless it may hold a secret: this output often ends up in a log."""
        before, after = self.text[:offset].rpartition("\n")[2], self.text[offset:].partition("\n")[0].rstrip()
        if any(mark in f"{before}{after} {statement}".lower() for mark in ("password", SHARE_URL_PREFIX)):
            return f"{self.place(offset)}, column {len(before) + 1}"
        lead = visible(f"{self.place(offset)}: {before[-_CONTEXT_CHARACTERS:]}".replace("\t", " "))
        rest = after[:_CONTEXT_CHARACTERS].replace("\t", " ")
        return f"{lead}{rest}\n{' ' * cell_len(lead)}^"
