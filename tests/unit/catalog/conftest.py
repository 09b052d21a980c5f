import pytest

from catalog.store.store import Store


@pytest.fixture
def catalog_file(tmp_path):
    return tmp_path / "catalog.sqlite"


@pytest.fixture
def sqlite_store(catalog_file):
    with Store(catalog_file) as store:
        yield store


@pytest.fixture
def catalog(store):
    with store.write() as catalog:
        yield catalog
