"""Opening a data folder, for a server or for a command that works on a stopped one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from catalog.errors import SetupError
from catalog.folder.layout import CATALOG_FILE, CATALOG_ID_FILE, DataFolder
from catalog.store.pairing import open_primary_catalog, open_replica_catalog
from catalog.store.sqlite import is_outdated_file
from catalog.store.store import Store
from server.base.settings import Settings
from server.base.upload_format import UPLOAD_PREFIX
from server.commands.accounts.dispatch import create_first_admin
from server.commands.accounts.effects import make_builders_folders
from server.history.backlog import Backlog
from server.history.json_lines import JsonLines
from server.history.recorder import Recorder
from server.storage.files import DatabaseFiles
from server.supervisor.supervisor import Supervisor


@contextmanager
def open_data(
    settings: Settings, lines: JsonLines | None = None
) -> Iterator[tuple[Store, DatabaseFiles, Supervisor, Recorder]]:
    if settings.replica and not (settings.catalog_url and settings.snapshot_url):
        raise SetupError("--replica needs the primary's --catalog-url and --snapshot-url")
    with (
        open_folder(settings) as folder,
        _open_store(folder, settings) as store,
        closing(Supervisor(settings, folder, store)) as supervisor,
        closing(Recorder(store, settings.history_days, Backlog(folder.unwritten_history), lines)) as recorder,
    ):
        yield store, DatabaseFiles(settings, folder, store, supervisor), supervisor, recorder


def open_folder(settings: Settings) -> DataFolder:
    os.umask(0o077)
    catalog_file = settings.data_dir.expanduser() / CATALOG_FILE
    if os.path.isfile(catalog_file):
        is_outdated_file(catalog_file)  # Refuses a newer format before anything is made in the folder.
    return DataFolder(settings.data_dir)


def require_own_folder(folder: Path) -> None:
    """Refuses another system user's folder. Call it before a command writes there."""
    for name in (CATALOG_FILE, CATALOG_ID_FILE):
        file = folder.expanduser() / name
        if os.path.exists(file) and file.stat().st_uid != os.geteuid():
            message = f"{folder} is another system user's, who could not read the new files: run this as that user"
            raise SetupError(message)


def _open_store(folder: DataFolder, settings: Settings) -> Store:
    url = settings.catalog_url
    return open_replica_catalog(folder, url) if url and settings.replica else open_primary_catalog(folder, url)


def prepare_folder(settings: Settings, store: Store, files: DatabaseFiles) -> str | None:
    """Returns the first admin's password if it was generated just now: it cannot be had again."""
    _tidy_up(files, settings.replica)
    if settings.replica:
        return None
    with store.write(keeps_generation=True) as catalog:
        catalog.past.begin()
    secret = settings.admin_password
    given = secret.get_secret_value() if secret else None
    password = given or secrets.token_urlsafe(18)
    is_new = create_first_admin(store, password)
    make_builders_folders(store, files)
    return password if is_new and not given else None


def _tidy_up(files: DatabaseFiles, is_replica: bool) -> None:
    """Removes what a crash left behind."""
    root = files.folder.path
    for scratch in (root / "scratch").iterdir():
        shutil.rmtree(scratch, ignore_errors=True)
    for upload in root.glob(f"files/*/{UPLOAD_PREFIX}*"):
        if upload.is_file():
            upload.unlink()
    if is_replica:  # Its cache sorts out its own files.
        return
    paths = (path for area in ("databases", "snapshots") for path in (root / area).iterdir())
    for owner_id in {path.name for path in paths if path.is_dir()}:
        files.remove_unused(owner_id)
