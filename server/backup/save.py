"""Making a backup."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from catalog.errors import FolderInUseError, SetupError
from catalog.folder.layout import CATALOG_FILE, FOLDER_MODE, DataFolder
from catalog.store.pairing import open_beside_server
from catalog.store.sqlite import is_outdated_file
from catalog.store.store import Store
from catalog.store.transfer import OwnerFiles, copy_catalog
from server.backup import folders
from server.backup.control_socket import HeldServer
from server.backup.folders import Advance, Stage, quietly
from server.backup.manifest import CONTENTS, seal
from server.base.upload_format import PART_SUFFIXES

Pause = Callable[[str], AbstractContextManager[None]]


def save_backup(data_dir: Path, backup: Path, catalog_url: str | None = None, stage: Stage = quietly) -> None:
    """Copies the catalog as of one moment, and each owner's databases as of a later one, under the same policies."""
    os.umask(0o077)
    source, backup = (Path(os.path.realpath(path.expanduser())) for path in (data_dir, backup))
    with folders.explained_failures("make the backup"), _catalog_of(source, catalog_url) as catalog:
        if backup.is_relative_to(source):
            raise SetupError(f"a backup cannot be inside the data folder {source}")
        folders.require_empty(backup)
        contents = backup / CONTENTS
        contents.mkdir(FOLDER_MODE, parents=True)  # If two backups go to one place, the second fails here.
        with folders.emptied_on_failure(backup):
            areas = ("databases", "snapshots", "files", "retired")
            advance = stage("Copying", sum(folders.tree_bytes(source / area) for area in areas))
            with _held_still(source) as paused:
                _copy_databases(copy_catalog(catalog, contents / CATALOG_FILE), source, contents, paused, advance)
            for area in ("files", "retired"):
                if (source / area).is_dir():
                    folders.copy_tree(source / area, contents / area, advance)
            seal(backup, stage)


def _catalog_of(source: Path, url: str | None) -> AbstractContextManager[Path | Store]:
    if url is not None or not (source / CATALOG_FILE).is_file():
        return open_beside_server(source, url)
    is_outdated_file(source / CATALOG_FILE)  # This refuses a newer format, which may name files that we would miss.
    return nullcontext(source / CATALOG_FILE)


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


def _copy_databases(owners: list[OwnerFiles], source: Path, contents: Path, paused: Pause, advance: Advance) -> None:
    for owner in owners:
        for name in owner.snapshots:
            _copy_with_wal(source, contents, Path("snapshots", owner.owner_id, name), advance)
        with paused(owner.owner_id):
            for name in owner.databases:
                _copy_with_wal(source, contents, Path("databases", owner.owner_id, name), advance)


def _copy_with_wal(source: Path, contents: Path, file: Path, advance: Advance) -> None:
    if not (source / file).exists():
        raise SetupError(f"cannot make a whole backup: the catalog names {source / file}, which is missing")
    (contents / file).parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    for part in (f"{file}{suffix}" for suffix in PART_SUFFIXES):
        if (source / part).exists():
            folders.copy_file(source / part, contents / part, advance)
