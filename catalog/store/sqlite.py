"""The backend for a catalog in SQLite. The other modules use only SQL that PostgreSQL runs too."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from catalog.errors import SetupError, SqlState, StatementError
from catalog.folder.layout import FILE_MODE
from catalog.store import migrations

# This process queues its own writers, so only an outside one, such as an operator's shell, is ever waited for.
_BUSY_SECONDS = 10


class SqliteBackend:
    # After a write, every session reads again. Each read holds two descriptors, so a thousand at once would run out
    # of them, and each is so quick that a short queue costs nothing.
    max_readers = 16

    def __init__(self, path: Path) -> None:
        self._path, self.location = path.absolute(), str(path.absolute())
        self.writer = open_engine(self._path, writing=True, pool_size=1)
        self.readers = open_engine(self._path, writing=False, pool_size=self.max_readers)
        self._generation = 0

    def needs_upgrade(self) -> bool:
        is_outdated = is_outdated_file(self._path)
        make_private(self._path)
        with self.writer.connect():  # Connecting as the writer turns on the WAL.
            return is_outdated

    def begin_upgrade(self, connection: Connection) -> None:
        """Lifts nothing, because SQLite limits no transaction's time."""

    def generation(self) -> int:
        return self._generation

    def begin_read(self, connection: Connection) -> None:
        """Checks nothing, because no other server uses the file."""

    def begin_change(self, connection: Connection) -> int:
        return self._generation + 1

    def end_change(self, generation: int | None) -> None:
        self._generation += 1  # A commit that reports an I/O error may have landed all the same.

    def settle(self, connection: Connection) -> None:
        """Waits for nothing, because a SQLite commit is over once it has returned."""

    def explain_failure(self, error: SQLAlchemyError) -> StatementError | None:
        cause = getattr(error, "orig", None)
        code = getattr(cause, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            return StatementError(SqlState.DISK_FULL, "could not write to the catalog: the server's disk is full")
        # The low byte of an extended result code is its family.
        match code & 0xFF:
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN:
                return StatementError(SqlState.IO_ERROR, f"could not use the catalog: {cause}")
            case sqlite3.SQLITE_BUSY:
                return StatementError(SqlState.OBJECT_IN_USE, "the catalog is locked by another program")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return StatementError(SqlState.DATA_CORRUPTED, f"the catalog is damaged: {cause}")
        return None

    def close(self) -> None:
        self.readers.dispose()
        self.writer.dispose()


def is_outdated_file(path: Path) -> bool:
    """Checks the format without writing. Raises SetupError for a newer format, or for a file that is no catalog."""
    try:
        if not path.exists():
            return True
        with open_untouched(path.absolute()).connect() as connection:
            return migrations.needs_upgrade(connection, str(path))
    except (DBAPIError, OSError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error.strerror
        raise SetupError(f"cannot open the catalog {path}: {cause}") from None


def open_untouched(path: Path) -> Engine:
    """Opens the file without changing it. A usual connection would fold the WAL into it, or leave a new WAL behind."""
    options = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(f"{path.as_uri()}?{options}", uri=True), poolclass=NullPool
    )


def make_private(path: Path) -> None:
    """Creates the file if needed, and makes it private. SQLite gives its WAL and its shared memory the same mode."""
    # Closing any descriptor of a file drops the process's locks on it, so one that exists is not opened.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, FILE_MODE))
    path.chmod(FILE_MODE)


def open_engine(path: Path, *, writing: bool, pool_size: int) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # Left to itself, Python's driver starts no transaction for a SELECT or for DDL.
        connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS},
        pool_size=pool_size,
        max_overflow=-1,
        # Errors reach the log, and parameters hold verifiers and the tokens of shares.
        hide_parameters=True,
    )
    pragmas = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON") if writing else ("query_only = ON",)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}").close()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine
