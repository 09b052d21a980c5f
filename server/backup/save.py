"""Making a backup."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from catalog.copying import copy_catalog
from catalog.errors import FolderInUseError, SetupError
from catalog.folder import CATALOG_FILE, FOLDER_MODE, DataFolder
from server.backup.control import HeldServer
from server.backup.manifest import CONTENTS, seal
from server.backup.trees import copy_tree, emptied_on_failure, explained_failures, require_empty
from server.storage import WAL_SUFFIXES

Pause = Callable[[str], AbstractContextManager[None]]


def save_backup(data_dir: Path, backup: Path) -> None:
    """The catalog is of one moment, and each owner's databases are of one moment with no change of policy since."""
    os.umask(0o077)
    source, backup = (Path(os.path.realpath(path.expanduser())) for path in (data_dir, backup))
    with explained_failures("make the backup"):
        if not (source / CATALOG_FILE).is_file():
            raise SetupError(f"{source} is not a duckshare data folder")
        if backup.is_relative_to(source):
            raise SetupError(f"a backup cannot be inside the data folder {source}")
        require_empty(backup)
        contents = backup / CONTENTS
        contents.mkdir(FOLDER_MODE, parents=True)  # Of two backups to one place, this stops the second.
        with emptied_on_failure(backup):
            with _held_still(source) as paused:
                _copy_catalog_and_databases(source, contents, paused)
            for area in ("files", "retired"):
                if (source / area).is_dir():
                    copy_tree(source / area, contents / area)
            seal(backup)


@contextmanager
def _held_still(source: Path) -> Iterator[Pause]:
    try:
        folder = DataFolder(source)
    except FolderInUseError:
        with closing(HeldServer(source)) as server:
            yield server.paused
    else:
        with folder:
            yield lambda owner_id: nullcontext()


def _copy_catalog_and_databases(source: Path, contents: Path, paused: Pause) -> None:
    for owner in copy_catalog(source / CATALOG_FILE, contents / CATALOG_FILE):
        for name in owner.snapshots:
            _copy_with_wal(source, contents, Path("snapshots", owner.owner_id, name))
        with paused(owner.owner_id):
            for name in owner.databases:
                _copy_with_wal(source, contents, Path("databases", owner.owner_id, name))


def _copy_with_wal(source: Path, contents: Path, file: Path) -> None:
    if not (source / file).exists():
        raise SetupError(f"cannot make a whole backup: the catalog names {source / file}, which is missing")
    (contents / file).parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    for part in (f"{file}{suffix}" for suffix in ("", *WAL_SUFFIXES)):
        if (source / part).exists():
            shutil.copyfile(source / part, contents / part)
