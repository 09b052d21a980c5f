import gc

import pytest

from tests.support.harness import Server, create_acme_sales

pytest_plugins = ["tests.support.postgres_server", "tests.support.cluster", "tests.support.shop"]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection imports lives on. Searching it for garbage would take a quarter of collection's time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server")).start().add_cast()
    yield server
    server.stop()


@pytest.fixture
def server(shared_server):
    """Gives the server that most tests share, with the cast and nothing else in it."""
    logged = shared_server.log_file.stat().st_size
    yield shared_server
    shared_server.reset()
    assert "internal error" not in shared_server.log_file.read_bytes()[logged:].decode()


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server for one test, which needs other settings or stops it. That takes seconds."""
    started = []

    def start(**settings):
        started.append(Server(tmp_path_factory.mktemp("server"), **settings).start())
        return started[-1].add_cast()

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def owner(server):
    """Gives Olivia's connection to her database `acme_sales`."""
    return create_acme_sales(server)
