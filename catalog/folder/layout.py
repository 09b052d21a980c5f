"""The data folder: its layout, and the lock that keeps it to one server.

duckshare.lock          held by the running server, and the mark that the folder is ours
catalog.sqlite          the catalog, if it is in SQLite
catalog.id              the catalog's id, if it is in PostgreSQL; catalog.generation then holds its latest generation
replica                 the mark of a replica's folder, which has neither and is only a cache
secret.key              encrypts the secrets of sources, unless the operator keeps a key elsewhere; no backup has it
backup.sock             where a backup reaches the running server
restore-unfinished      there until a restore has copied everything
files/<user name>/      what a builder's SQL reads and writes; files/.<user name> holds that user's id
retired/<user name>/    the files of dropped users whose name was taken again
databases/<owner id>/   snapshots/<owner id>/   scratch/<owner id>/
"""

import fcntl
import os
import threading
from io import FileIO
from pathlib import Path
from typing import Self

from catalog.errors import FolderInUseError, SetupError

LOCK_FILE = "duckshare.lock"
CATALOG_FILE = "catalog.sqlite"
CATALOG_ID_FILE = "catalog.id"
SECRET_KEY_FILE = "secret.key"
REPLICA_FILE = "replica"
RESTORING_FILE = "restore-unfinished"
FOLDER_MODE = 0o700
FILE_MODE = 0o600
_AREAS = ("files", "databases", "snapshots", "scratch")


class DataFolder:
    """An open data folder, locked until it is closed. A user's subfolder is made whenever its path is asked for."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self._claims = threading.Lock()
        self.catalog_file = self.path / CATALOG_FILE
        self.unwritten_history = self.path / "unwritten-history"
        try:
            self.path.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
            self._check_is_ours()
            self._lock = self._take_lock()
            try:
                self._lay_out()
            except OSError:
                self.close()
                raise
        except FileExistsError as error:
            raise SetupError(f"cannot use the data folder {self.path}: {error.filename} is not a folder") from error
        except OSError as error:
            raise SetupError(f"cannot write to the data folder {self.path}: {error.strerror}") from error

    def files(self, user_name: str) -> Path:
        return self._subfolder("files", user_name)

    def claim_files(self, user_name: str, user_id: str) -> Path:
        """Returns the user's files folder, after moving what an earlier user of that name left to `retired/`."""
        folder, claim = self.files(user_name), self.path / "files" / f".{user_name}"
        with self._claims:
            holder = claim.read_text() if claim.exists() else None
            if holder not in (None, user_id) and any(folder.iterdir()):
                folder.rename(self._subfolder("retired", user_name) / str(holder))
            if holder != user_id:
                claim.write_text(user_id)
        return self.files(user_name)

    def databases(self, owner_id: str) -> Path:
        return self._subfolder("databases", owner_id)

    def snapshots(self, owner_id: str) -> Path:
        return self._subfolder("snapshots", owner_id)

    def scratch(self, owner_id: str) -> Path:
        return self._subfolder("scratch", owner_id)

    def fetched(self, owner_id: str) -> Path:
        """Unlike the owner's scratch folder, it stays when their engine stops."""
        return self._subfolder("scratch", f"fetched-{owner_id}")

    def close(self) -> None:
        if not self._lock.closed:
            # Closing alone would leave the lock with a child that is between its fork and its exec.
            fcntl.flock(self._lock, fcntl.LOCK_UN)
            self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_is_ours(self) -> None:
        # A freshly formatted volume comes with lost+found.
        entries = set(os.listdir(self.path)) - {"lost+found"}
        if entries and not entries & {LOCK_FILE, CATALOG_FILE}:
            raise SetupError(f"{self.path} is not empty, and is not a duckshare data folder: choose another one")
        if RESTORING_FILE in entries:
            raise SetupError(f"a restore into {self.path} has not finished: if it was cut short, empty the folder")
        # With a new, empty catalog every database file would look unused, and be removed.
        has_catalog = CATALOG_FILE in entries and self.catalog_file.stat().st_size > 0
        if not (has_catalog or CATALOG_ID_FILE in entries) and any(self.path.glob("databases/*/*")):
            raise SetupError(f"{self.path} holds databases, but its {CATALOG_FILE} is missing: restore it")

    def _take_lock(self) -> FileIO:
        lock = FileIO(os.open(self.path / LOCK_FILE, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, FILE_MODE), "r+")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            lock.close()
            if isinstance(error, BlockingIOError):
                raise FolderInUseError(f"the data folder {self.path} is in use by another duckshare process") from None
            raise SetupError(f"cannot lock the data folder {self.path}: {error.strerror}") from error
        # A forked child shares the lock, and one that outlived a killed server would keep the next from starting.
        os.register_at_fork(after_in_child=lock.close)
        return lock

    def _lay_out(self) -> None:
        for folder in (self.path, *(self.path / area for area in _AREAS)):
            _make_folder(folder)
            # A mounted volume may belong to someone else, who alone can change its mode.
            if folder.stat().st_uid == os.geteuid():
                folder.chmod(FOLDER_MODE)

    def _subfolder(self, area: str, name: str) -> Path:
        if not name or name.startswith(".") or "/" in name:
            raise ValueError(f"{name!r} is not the name of one folder")
        folder = self.path / area / name
        _make_folder(folder)
        return folder


def _make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    folder.mkdir(FOLDER_MODE, exist_ok=True)
    # Otherwise a power cut could lose the folder, with files in it that the catalog already names.
    sync(folder.parent)


def write_durably(file: Path, text: str) -> None:
    draft = file.with_name(f"{file.name}.draft")
    draft.write_text(text)
    sync(draft)
    draft.rename(file)
    sync(file.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
