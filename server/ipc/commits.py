"""Finds out from the files whether a commit took place, when DuckDB could not say: it failed, or its process died.

An engine commits one transaction at a time. DuckDB does so by appending to the database's WAL, and ends with a marker,
up to which it replays the WAL at the next start. A large commit writes a checkpoint instead.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import Actor
from server.ipc.requests import Callback

FileStates = Mapping[str, tuple[int, int, bool] | None]
"""For each file's name: its size, its time, and whether it is a WAL that ends with the marker. None if it is absent."""

# This is the last entry of each commit: its length, its checksum, and the kind WAL_FLUSH.
_MARKER = bytes.fromhex("0500000000000000e7fe7d722fed3d5e640064ffff")


@dataclass(frozen=True)
class NeedAuthor(Callback[Actor | None]):
    """Asks on whose behalf a commit is about to be made."""


@dataclass(frozen=True)
class Committing:
    """Is sent just before a commit. From here on, the death of the engine does not show that nothing was committed."""

    files: FileStates
    reply: tuple[object, ...]
    """The rest of the reply if the commit succeeds, for the front to use if the engine dies before it sends that."""


@dataclass(frozen=True)
class CommitSettled:
    """Says that an error which follows is true as it stands. After a failure, it comes before any other commit."""


def file_states(folder: str, names: Iterable[str], syncs: bool = False) -> FileStates:
    """With `syncs`, what a WAL holds is first written to the disk, as the commit would have done."""
    states: dict[str, tuple[int, int, bool] | None] = dict.fromkeys(names)
    for name in states:
        path = os.path.join(folder, name)
        with suppress(FileNotFoundError):
            status = os.stat(path)
            is_whole = syncs and name.endswith(".wal") and _sync_and_read_end(path) == _MARKER
            states[name] = status.st_size, status.st_mtime_ns, is_whole
    return states


def has_committed(before: FileStates, after: FileStates) -> bool:
    """Compares the files around one commit, and raises if they do not tell. `after` must be read with `syncs`."""
    changed = [name for name, old in before.items() if (old or ())[:2] != (after.get(name) or ())[:2]]
    if not changed:
        return False
    old, new = before[changed[0]], after.get(changed[0])
    if len(changed) == 1 and new and new[2] and new[0] > (old[0] if old else 0):
        return True
    raise outcome_unknown()


def outcome_unknown() -> StatementError:
    message = "the engine failed in the middle of a commit, and it is not known whether the commit took place"
    return StatementError(SqlState.TRANSACTION_RESOLUTION_UNKNOWN, message, "Look at the data before you write again.")


def _sync_and_read_end(path: str) -> bytes:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        return os.pread(file.fileno(), len(_MARKER), max(file.seek(0, os.SEEK_END) - len(_MARKER), 0))
