"""`CREATE DATABASE … FROM STDIN`: a DuckDB file that the client sends as COPY data."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from catalog.errors import SqlState, StatementError
from policy.statements.databases import UploadDatabase
from server.base.upload_format import HEADER, PART_SUFFIXES
from server.commands.caller import Caller
from server.commands.databases.lifecycle import install_database
from server.commands.reply import Reply
from server.storage.intake import Reserve

_HINT = "`duckshare import` sends a file in the form that this statement takes."


def upload_database(caller: Caller, statement: UploadDatabase) -> Reply:
    """The client is asked for its data only once the statement is admitted."""

    def fill(file: Path, reserve: Reserve) -> None:
        _receive(_Incoming(caller.client.copy_in(1, binary=True)), file, reserve)

    return install_database(caller, statement.creation, fill)


class _Incoming:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""

    def take(self, size: int) -> Iterator[bytes]:
        while size:
            chunk = self._rest or next(self._chunks, b"")
            if not chunk:
                raise _malformed("the upload ended early")
            piece, self._rest = chunk[:size], chunk[size:]
            size -= len(piece)
            yield piece

    def finish(self) -> None:
        if self._rest or next(self._chunks, b""):
            raise _malformed("the upload is longer than its header says")


def _receive(incoming: _Incoming, file: Path, reserve: Reserve) -> None:
    sizes = HEADER.unpack(b"".join(incoming.take(HEADER.size)))
    try:
        reserve(sum(sizes))
    except StatementError as error:  # A bare DuckDB file has a checksum where the sizes belong.
        raise replace(error, hint=_HINT) from None
    for suffix, size in zip(PART_SUFFIXES, sizes, strict=True):
        if size or not suffix:
            with open(f"{file}{suffix}", "wb") as part:
                part.writelines(incoming.take(size))
    incoming.finish()


def _malformed(message: str) -> StatementError:
    return StatementError(SqlState.BAD_COPY_FILE_FORMAT, message, _HINT)
