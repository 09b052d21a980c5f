"""The unit tests run in pytest's own process. A test that needs a server belongs in another folder."""

import pytest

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
