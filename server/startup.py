"""Opening a data folder, for a server or for a command that works on a stopped one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from catalog.folder import DataFolder
from catalog.store import Store
from server.commands.account_effects import make_builders_folders
from server.commands.accounts import create_first_admin
from server.engine.supervisor import Supervisor
from server.history.recorder import Recorder
from server.services import Services
from server.settings import Settings
from server.storage import UPLOAD_PREFIX, remove_unused_files


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    os.umask(0o077)
    with (
        DataFolder(settings.data_dir) as folder,
        Store(folder.catalog_file) as store,
        closing(Supervisor(settings, folder, store)) as supervisor,
        closing(Recorder(store, settings.history_days)) as recorder,
    ):
        yield Services(settings, folder, store, supervisor, recorder)


def prepare_folder(services: Services) -> str | None:
    """Returns the first admin's password if it was generated just now: it cannot be had again."""
    _tidy_up(services)
    secret = services.settings.admin_password
    given = secret.get_secret_value() if secret else None
    password = given or secrets.token_urlsafe(18)
    is_new = create_first_admin(services.store, password)
    make_builders_folders(services)
    return password if is_new and not given else None


def _tidy_up(services: Services) -> None:
    """Remove what a crash left behind."""
    root = services.folder.path
    for scratch in (root / "scratch").iterdir():
        shutil.rmtree(scratch, ignore_errors=True)
    for upload in root.glob(f"files/*/{UPLOAD_PREFIX}*"):
        if upload.is_file():
            upload.unlink()
    for owner_id in {
        path.name for area in ("databases", "snapshots") for path in (root / area).iterdir() if path.is_dir()
    }:
        remove_unused_files(services, owner_id)
