"""Filling an empty data folder from a backup."""

import os
from pathlib import Path

from catalog.errors import SetupError
from catalog.folder.layout import CATALOG_FILE, RESTORING_FILE, DataFolder, sync
from catalog.store.sqlite import is_outdated_file
from server.backup import folders
from server.backup.manifest import CONTENTS, verify


def restore_backup(backup: Path, data_dir: Path, stage: folders.Stage = folders.quietly) -> None:
    os.umask(0o077)
    backup, target = (Path(os.path.realpath(path.expanduser())) for path in (backup, data_dir))
    with folders.explained_failures("restore the backup"):
        if target.is_relative_to(backup):
            raise SetupError(f"the data folder cannot be inside the backup {backup}")
        folders.require_empty(target)
        verify(backup, stage)
        is_outdated_file(backup / CONTENTS / CATALOG_FILE)  # Refuses a newer format.
        folders.require_empty(target)  # Checking a large backup takes a while.
        with DataFolder(target), folders.emptied_on_failure(target):
            mark = target / RESTORING_FILE
            mark.touch()
            sync(target)
            folders.copy_tree(backup / CONTENTS, target, stage("Copying", folders.tree_bytes(backup / CONTENTS)))
            folders.sync_tree(target)
            mark.unlink()
            sync(target)
