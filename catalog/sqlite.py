"""All that the store knows of SQLite. The other modules use only SQL that PostgreSQL runs too."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from catalog.errors import SqlState, StatementError
from catalog.folder import FILE_MODE

# This process queues its own writers, so only an outside one, such as an operator's shell, is ever waited for.
_BUSY_SECONDS = 10


def open_untouched(path: Path) -> Engine:
    """For a look at the format. A usual connection would fold the WAL into the file, or leave a new one behind."""
    options = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(f"{path.as_uri()}?{options}", uri=True), poolclass=NullPool
    )


def make_private(path: Path) -> None:
    """SQLite gives its WAL and its shared memory the mode of the main file."""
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


def explain_failure(error: DBAPIError) -> StatementError | None:
    """The error for a fault of the machine. None means that the fault is ours."""
    code = getattr(error.orig, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
        return StatementError(SqlState.DISK_FULL, "could not write to the catalog: the server's disk is full")
    # The low byte of an extended result code is its family.
    match code & 0xFF:
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN:
            return StatementError(SqlState.IO_ERROR, f"could not use the catalog: {error.orig}")
        case sqlite3.SQLITE_BUSY:
            return StatementError(SqlState.OBJECT_IN_USE, "the catalog is locked by another program")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return StatementError(SqlState.DATA_CORRUPTED, f"the catalog is damaged: {error.orig}")
    return None
