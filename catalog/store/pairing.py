"""Opens the catalog that belongs to a data folder, and no other: with a wrong one, every database would look unused."""

from contextlib import ExitStack, suppress
from pathlib import Path

from catalog.errors import SetupError
from catalog.folder.layout import CATALOG_FILE, CATALOG_ID_FILE, REPLICA_FILE, DataFolder, write_durably
from catalog.store.store import Catalog, Store
from catalog.store.transfer import copy_rows

MOVED_FILE = f"{CATALOG_FILE}.moved"
_GENERATION_FILE = "catalog.generation"


def open_primary_catalog(folder: DataFolder, url: str | None) -> Store:
    """Opens a primary's catalog, and creates it or upgrades its format if needed."""
    if (folder.path / REPLICA_FILE).exists():
        raise SetupError(f"{folder.path} is a replica's folder: add --replica, or choose another")
    _require_right_kind(folder.path, url)
    if url is None:
        return Store(folder.catalog_file)
    with ExitStack() as stack:
        store = stack.enter_context(Store(url, admit=lambda catalog: _require_paired(folder.path, catalog)))
        _claim(folder, store)
        _keep_generation(folder.path / _GENERATION_FILE, store)
        stack.pop_all()
        return store


def open_replica_catalog(folder: DataFolder, url: str) -> Store:
    if (folder.path / CATALOG_ID_FILE).exists() or folder.catalog_file.exists():
        raise SetupError(f"{folder.path} is a primary's data folder: give the replica a --data-dir of its own")
    (folder.path / REPLICA_FILE).touch()
    return Store(url, may_upgrade=False, is_replica=True)


def open_beside_server(path: Path, url: str | None) -> Store:
    """Opens the catalog for a command that does not hold the folder's lock, so a server may be running."""
    require_data_folder(path)
    _require_right_kind(path, url)
    with ExitStack() as stack:
        store = stack.enter_context(Store(url or path / CATALOG_FILE, may_upgrade=False))
        if url is not None:
            with store.read() as catalog:
                if catalog.state.get().id != _paired_id(path):
                    raise _mismatch(path)
            _require_not_older(path / _GENERATION_FILE, store)
        stack.pop_all()
        return store


def require_data_folder(path: Path) -> None:
    if not ((path / CATALOG_FILE).is_file() or (path / CATALOG_ID_FILE).is_file()):
        raise SetupError(f"{path} is not a duckshare data folder")


def move_catalog(folder: DataFolder, url: str) -> None:
    """Moves the catalog to PostgreSQL. No server starts on an unfinished copy, and the move can be run again."""
    if not folder.catalog_file.exists():
        raise SetupError(f"{folder.path} has no {CATALOG_FILE} to move")
    with Store(folder.catalog_file) as source, Store(url) as target:
        with source.read() as old, target.write(keeps_generation=True) as new:
            ours, theirs = old.state.get(), new.state.get()
            is_unused_copy = (theirs.id, theirs.generation) == (ours.id, ours.generation)
            if theirs.is_claimed and not is_unused_copy:
                raise SetupError(f"the database {target.location} holds a catalog already: choose an empty one")
            copy_rows(old.connection, new.connection)
            new.state.claim()
        write_durably(folder.path / CATALOG_ID_FILE, ours.id)
    folder.catalog_file.rename(folder.path / MOVED_FILE)


def _require_right_kind(path: Path, url: str | None) -> None:
    if url is None and _paired_id(path):
        raise SetupError(f"the catalog of {path} is in PostgreSQL: give --catalog-url")
    if url is not None and (path / CATALOG_FILE).exists():
        raise SetupError(f"{path} has its catalog in {CATALOG_FILE}: run `duckshare move-catalog` first")


def _claim(folder: DataFolder, store: Store) -> None:
    with store.write(keeps_generation=True) as catalog:
        _require_paired(folder.path, catalog)
        write_durably(folder.path / CATALOG_ID_FILE, catalog.state.get().id)
        catalog.state.claim()


def _require_paired(path: Path, catalog: Catalog) -> None:
    """Raises unless the folder and the catalog belong to each other, or neither is paired yet."""
    state, paired_id = catalog.state.get(), _paired_id(path)
    if paired_id not in (None, state.id) or (paired_id is None and state.is_claimed):
        raise _mismatch(path)


def _require_not_older(file: Path, store: Store) -> None:
    reached = file.read_text() if file.exists() else ""
    if reached.isdecimal() and store.generation() < int(reached):
        raise SetupError(
            f"the catalog {store.location} is older than the data folder. Restore both from one backup. Or remove "
            f"{file} to go on with it: later revokes are then undone, and databases that it does not name are deleted"
        )


def _keep_generation(file: Path, store: Store) -> None:
    _require_not_older(file, store)

    def note(generation: int) -> None:
        with suppress(OSError):  # The change has already committed, so it must not be reported as failed.
            write_durably(file, str(generation))

    store.on_change = note


def _paired_id(path: Path) -> str | None:
    return (path / CATALOG_ID_FILE).read_text().strip() if (path / CATALOG_ID_FILE).exists() else None


def _mismatch(path: Path) -> SetupError:
    return SetupError(f"the catalog at --catalog-url does not belong to the data folder {path}: check both")
