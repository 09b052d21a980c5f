"""A copy of the catalog, for a backup."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from catalog import sqlite
from catalog.errors import SetupError
from catalog.tables import databases, shares


@dataclass(frozen=True)
class OwnerFiles:
    owner_id: str
    databases: tuple[str, ...]
    snapshots: tuple[str, ...]


def copy_catalog(source: Path, target: Path) -> list[OwnerFiles]:
    """Copies it as of one moment, while a server may be writing to it. Returns the files that the copy names."""
    try:
        with sqlite.open_untouched(source).connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        with sqlite.open_untouched(target).connect() as connection:
            database_files, snapshot_files = defaultdict(list), defaultdict(list)
            for row in connection.execute(select(databases.c.owner_id, databases.c.file_name)):
                database_files[row.owner_id].append(row.file_name)
            for share in connection.execute(select(shares.c.owner_id, shares.c.snapshot_file)):
                if share.snapshot_file:
                    snapshot_files[share.owner_id].append(share.snapshot_file)
    except DBAPIError as error:
        raise SetupError(f"cannot copy the catalog {source}: {error.orig}") from None
    return [OwnerFiles(owner, tuple(names), tuple(snapshot_files[owner])) for owner, names in database_files.items()]
