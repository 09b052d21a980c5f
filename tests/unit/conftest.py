"""The unit tests run in pytest's own process. A test that needs a server belongs in another folder."""

import shutil
from pathlib import Path

import pytest

from catalog.store.store import Store
from tests.support.harness import Server

_SERVER_FIXTURES = {"shared_server", "start_server", "shared_cluster"}


@pytest.fixture(autouse=True)
def no_server(request, monkeypatch):
    def refuse(*_):
        pytest.fail("a unit test must not start a server: move it to tests/acceptance")

    # A shared server starts before this fixture, perhaps for a test of another folder.
    if not _SERVER_FIXTURES.isdisjoint(request.fixturenames):
        refuse()
    monkeypatch.setattr(Server, "start", refuse)


@pytest.fixture(scope="session")
def empty_catalog(tmp_path_factory):
    """Gives a catalog's file to copy, which is quicker than running the migrations for each test."""
    file = tmp_path_factory.mktemp("catalog") / "catalog.sqlite"
    Store(file).close()
    return file


@pytest.fixture
def store(catalog_location, empty_catalog):
    if isinstance(catalog_location, Path):
        shutil.copy(empty_catalog, catalog_location)
    with Store(catalog_location) as store:
        yield store
