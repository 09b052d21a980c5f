"""An owner's database and snapshot files. Callers hold the owner's turn.

A file is written whole, under a name that is never used again, before the store names it. So whatever the store does
not name is a leftover, and a crash at any point leaves either the old state or the new one.
"""

import errno
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from catalog.errors import SqlState, StatementError
from catalog.folder.layout import sync
from catalog.records import Database, User
from server.engine.transfer.dispatch import PauseCommits, SettleFile
from server.services import Services

Ask = Callable[..., Any]
"""Sends a request to the owner's engine; `answer=` takes what answers its questions."""

UPLOAD_PREFIX = ".duckshare-upload-"
"""Of a file in a builder's folder that is there only until it is loaded."""

_SUFFIX = ".duckdb"
WAL_SUFFIXES = (".wal", ".wal.checkpoint", ".wal.recovery")


def new_file(folder: Path) -> Path:
    return folder / f"{uuid.uuid4().hex}{_SUFFIX}"


def files_of(services: Services, user: User) -> Path:
    return services.folder.claim_files(user.name, user.id)


def take_snapshot(services: Services, ask: Ask, database: Database) -> str:
    """The name of a new file in the owner's snapshots, with all that was committed up to one moment."""
    snapshot = new_file(services.folder.snapshots(database.owner_id))
    copy_live_database(services, ask, database, snapshot)
    settle(ask, snapshot, database.name)
    return snapshot.name


def copy_live_database(services: Services, ask: Ask, database: Database, target: Path) -> None:
    """Copied from this process: in the engine's, closing the file again would drop DuckDB's lock on it."""
    source = services.folder.databases(database.owner_id) / database.file_name
    ask(PauseCommits(), answer=lambda question, send: copy_with_wal(source, target))


def copy_with_wal(source: Path, target: Path) -> None:
    with file_errors():
        for original, copy in with_wal(source, target):
            shutil.copyfile(original, copy)


def with_wal(source: Path, target: Path) -> list[tuple[Path, Path]]:
    """The file and each WAL that it has, with their paths beside `target`."""
    wals = ((Path(f"{source}{suffix}"), Path(f"{target}{suffix}")) for suffix in WAL_SUFFIXES)
    return [(source, target), *(pair for pair in wals if pair[0].exists())]


def link_files(services: Services, database: Database, snapshots: Sequence[str], owner_id: str) -> None:
    """Gives each file a second name, in another owner's folders. No engine may have them open."""
    folder = services.folder
    with file_errors():
        for area, name in ((folder.databases, database.file_name), *((folder.snapshots, name) for name in snapshots)):
            for suffix in ("", *WAL_SUFFIXES):  # A failed move may have left a WAL that the file has taken in since.
                (area(owner_id) / f"{name}{suffix}").unlink(missing_ok=True)
            for source, target in with_wal(area(database.owner_id) / name, area(owner_id) / name):
                target.hardlink_to(source)
                flush(target)


def settle(ask: Ask, file: Path, database_name: str) -> None:
    """Leave one file that stands by itself, on disk. If there is none yet, it is an empty database."""
    ask(SettleFile(str(file), database_name))
    flush(file)


def flush(file: Path) -> None:
    with file_errors():
        sync(file)
        sync(file.parent)


@contextmanager
def changing_holdings(services: Services, owner_id: str) -> Iterator[None]:
    """Takes the owner's turn. Whatever the outcome, the engine and the files then match the store."""
    with services.owner_lock(owner_id):
        try:
            yield
        finally:
            services.supervisor.refresh(owner_id)
            remove_unused_files(services, owner_id)


def remove_unused_files(services: Services, owner_id: str) -> None:
    """A statement that is still reading one keeps it open, and so keeps its content."""
    with services.store.read() as catalog:
        in_use = {database.file_name for database in catalog.databases.owned_by(owner_id)}
        in_use |= {share.snapshot_file for share in catalog.shares.owned_by(owner_id) if share.snapshot_file}
    for folder in (services.folder.databases(owner_id), services.folder.snapshots(owner_id)):
        for path in folder.iterdir():
            if path.name.partition(_SUFFIX)[0] + _SUFFIX not in in_use:
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        sqlstate = SqlState.DISK_FULL if is_full else SqlState.IO_ERROR
        raise StatementError(sqlstate, f"a file could not be written: {error.strerror}") from None
