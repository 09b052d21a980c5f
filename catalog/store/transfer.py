"""Copies of the catalog: for a backup, and for a move to PostgreSQL."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, inspect, select, update
from sqlalchemy.exc import DBAPIError

from catalog.errors import SetupError
from catalog.records import new_id
from catalog.schema import catalog_state, databases, metadata, publications, shares
from catalog.store import sqlite
from catalog.store.store import Store

_BATCH_ROWS = 5000


@dataclass(frozen=True)
class OwnerFiles:
    """The names of the database files and snapshot files that the catalog lists for one owner."""

    owner_id: str
    databases: tuple[str, ...]
    snapshots: tuple[str, ...]


def copy_catalog(source: Path | Store, target: Path) -> list[OwnerFiles]:
    """Copies the catalog to a SQLite file as of one moment, even during writes. Returns the files that it names."""
    try:
        if isinstance(source, Path):  # The format is left as it is, since a backup comes before an upgrade.
            with sqlite.open_untouched(source).connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        else:
            with Store(target) as copy, copy.write() as new, source.read() as old:
                copy_rows(old.connection, new.connection)
        engine = sqlite.open_engine(target, writing=True, pool_size=1)
        try:
            with engine.begin() as connection:
                _make_independent(connection)
                return _named_files(connection)
        finally:
            engine.dispose()
    except DBAPIError as error:
        raise SetupError(f"cannot copy the catalog: {error.orig}") from None


def copy_rows(source: Connection, target: Connection) -> None:
    for table in reversed(metadata.sorted_tables):
        target.execute(delete(table))
    for table in metadata.sorted_tables:
        for rows in source.execute(select(table).execution_options(yield_per=_BATCH_ROWS)).partitions():
            target.execute(insert(table), [row._asdict() for row in rows])


def _make_independent(connection: Connection) -> None:
    """Gives the copy a new id. Otherwise a restored server would remove files that the original published since."""
    if inspect(connection).has_table(catalog_state.name):
        connection.execute(delete(publications))
        connection.execute(update(catalog_state).values(id=new_id(), is_claimed=False))


def _named_files(connection: Connection) -> list[OwnerFiles]:
    database_files, snapshot_files = defaultdict(list), defaultdict(list)
    for row in connection.execute(select(databases.c.owner_id, databases.c.file_name)):
        database_files[row.owner_id].append(row.file_name)
    for share in connection.execute(select(shares.c.owner_id, shares.c.snapshot_file)):
        if share.snapshot_file:
            snapshot_files[share.owner_id].append(share.snapshot_file)
    return [OwnerFiles(owner, tuple(names), tuple(snapshot_files[owner])) for owner, names in database_files.items()]
