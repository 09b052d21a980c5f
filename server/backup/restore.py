"""Filling an empty data folder from a backup."""

import os
from pathlib import Path

from catalog.errors import SetupError
from catalog.folder.layout import CATALOG_FILE, RESTORING_FILE, DataFolder, sync
from catalog.store.sqlite import is_outdated_file
from server.backup.folders import (
    Stage,
    copy_tree,
    emptied_on_failure,
    explained_failures,
    quietly,
    require_empty,
    sync_tree,
    tree_bytes,
)
from server.backup.manifest import CONTENTS, verify


def restore_backup(backup: Path, data_dir: Path, stage: Stage = quietly) -> None:
    os.umask(0o077)
    backup, target = (Path(os.path.realpath(path.expanduser())) for path in (backup, data_dir))
    with explained_failures("restore the backup"):
        if target.is_relative_to(backup):
            raise SetupError(f"the data folder cannot be inside the backup {backup}")
        require_empty(target)
        verify(backup, stage)
        is_outdated_file(backup / CONTENTS / CATALOG_FILE)  # Refuses a newer format.
        require_empty(target)  # Checking a large backup takes a while.
        with DataFolder(target), emptied_on_failure(target):
            mark = target / RESTORING_FILE
            mark.touch()
            sync(target)
            copy_tree(backup / CONTENTS, target, stage("Copying", tree_bytes(backup / CONTENTS)))
            sync_tree(target)
            mark.unlink()
            sync(target)
