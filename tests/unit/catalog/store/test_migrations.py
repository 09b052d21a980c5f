import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, inspect

from catalog.errors import SetupError
from catalog.schema import metadata
from catalog.store import migrations
from catalog.store.store import Store


def keys_of(engine):
    found = inspect(engine)
    return {
        table: (found.get_pk_constraint(table), sorted(found.get_foreign_keys(table), key=lambda key: key["name"]))
        for table in metadata.tables
    }


def contents(folder):
    # The shared-memory file is an index of the WAL, which any reader rebuilds.
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}


def test_migrations_make_the_declared_tables(store):
    with store.read() as catalog:
        assert compare_metadata(MigrationContext.configure(catalog.connection), metadata) == []


def test_migrations_make_the_declared_keys(sqlite_store, catalog_file, tmp_path):
    """Alembic does not compare primary keys."""
    migrated = create_engine(f"sqlite:///{catalog_file}", poolclass=NullPool)
    declared = create_engine(f"sqlite:///{tmp_path}/declared.sqlite", poolclass=NullPool)
    metadata.create_all(declared)
    assert keys_of(migrated) == keys_of(declared)


@pytest.mark.parametrize("crashed", [False, True])
def test_newer_format_is_refused_untouched(catalog_file, tmp_path_factory, crashed):
    folder = tmp_path_factory.mktemp("newer")
    Store(catalog_file).close()
    with closing(sqlite3.connect(catalog_file, isolation_level=None)) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
        if not crashed:
            connection.close()
        shutil.copytree(catalog_file.parent, folder, dirs_exist_ok=True)
    before = contents(folder)
    assert ("catalog.sqlite-wal" in before) == crashed
    with pytest.raises(SetupError, match="format 9999, which is newer"):
        Store(folder / "catalog.sqlite")
    assert contents(folder) == before


def test_another_programs_database_is_refused(catalog_file):
    with closing(sqlite3.connect(catalog_file)) as connection:
        connection.execute("CREATE TABLE recipes (name)")
    with pytest.raises(SetupError, match="not a duckshare catalog"):
        Store(catalog_file)


def test_damaged_file_is_one_clear_error(catalog_file):
    catalog_file.write_bytes(b"garbage " * 1000)
    with pytest.raises(SetupError, match="file is not a database"):
        Store(catalog_file)


def test_interrupted_first_start_can_be_repeated(catalog_file, monkeypatch):
    upgrade = migrations.upgrade

    def interrupted(connection):
        upgrade(connection)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrations, "upgrade", interrupted)
        Store(catalog_file)
    with closing(sqlite3.connect(catalog_file)) as connection:
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []
    with Store(catalog_file) as store, store.read() as catalog:
        assert [role.name for role in catalog.roles.all()] == ["admin", "builder", "explorer"]


def test_path_may_hold_characters_that_urls_escape(tmp_path):
    path = tmp_path / "100% a?b#c é.sqlite"
    with Store(path) as store, store.write() as catalog:
        user = catalog.users.create("ana")
    with Store(path) as store, store.read() as catalog:
        assert catalog.users.all() == [user]
    assert list(tmp_path.iterdir()) == [path]
