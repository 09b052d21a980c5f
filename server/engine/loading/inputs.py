"""Finds and reads the files of a load, and converts its bytes to UTF-8."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from server.engine.duck.connection import Connection, Values
from server.engine.loading.errors import at_line
from server.ipc.load_options import BLOCK_BYTES

# One protocol message holds this much by default. Without a limit, one stray quote would gather the whole input.
MAX_ROW_BYTES = 64 * 1024 * 1024

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PGCOPY\n\xff", b"PAR1\x15")


def find_files(connection: Connection, pattern_sql: str, values: Values | None = None) -> list[str]:
    return [name for (name,) in connection.run(f"SELECT file FROM system.main.glob({pattern_sql})", values)]


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except StatementError as error:
        if error.code == "at a line":
            raise replace(error, message=in_file(name, error.message), code=None) from None
        raise


def in_file(name: str, message: str) -> str:
    return f'"{os.path.basename(name)}", {message}'


def read_file(name: str, folder: str) -> Iterator[bytes]:
    """Yields a file's blocks. It does not go through DuckDB's sandbox, so it checks the owner's folder itself."""
    path = os.path.realpath(os.path.join(folder, name))
    if not path.startswith(os.path.join(os.path.realpath(folder), "")):
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, "permission denied: the file is outside your folder")
    try:
        with pa.input_stream(path) as stream:
            while block := stream.read(BLOCK_BYTES):
                yield block
    except (OSError, pa.ArrowException):  # Their messages have the server's path in them.
        message = f'could not read "{os.path.basename(name)}": it is unreadable, or its compression is damaged'
        raise StatementError(SqlState.IO_ERROR, message) from None


def as_utf8(blocks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """Converts the blocks to UTF-8. A byte-order mark overrides `encoding`, and is kept in the output."""
    block = next(blocks, b"")
    if block.startswith(_NOT_TEXT):
        hint = "Save a spreadsheet as CSV, and unpack an archive. PostgreSQL's binary format needs FORMAT binary."
        raise at_line(1, "the data is not text", hint)
    mark, name = next(((mark, name) for mark, name in _MARKS if block.startswith(mark)), (b"", encoding or "utf-8"))
    if name == "utf-8" and len(block) >= 4 and b"\0\0" in (block[0:4:2], block[1:4:2]):
        raise at_line(1, "the data looks like UTF-16", "Give ENCODING 'utf-16le' or 'utf-16be'.")
    if name == "utf-16" and not mark:
        name = "utf-16-le"
    decoder, line = codecs.getincrementaldecoder(name)(), 1
    prefix = codecs.BOM_UTF8 if mark and name != "utf-8" else b""
    while True:
        try:
            text = decoder.decode(block, final=not block).encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].decode(error.encoding.replace("charmap", name), "ignore")
                line += before.count("\n")
            hint = "Name the encoding. Excel on Windows saves with ENCODING 'windows-1252'."
            cause = f'invalid byte sequence for encoding "{name.upper()}"'
            raise at_line(line, cause, hint, SqlState.CHARACTER_NOT_IN_REPERTOIRE) from None
        if not block:
            return
        yield prefix + text
        prefix, line, block = b"", line + text.count(b"\n"), next(blocks, b"")
