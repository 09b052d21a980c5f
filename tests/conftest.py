import gc
import time

import pytest
import trustme

from tests.support.harness import Server, create_acme_sales

pytest_plugins = [
    "tests.support.histories",
    "tests.support.postgres_server",
    "tests.support.cluster",
    "tests.support.shop",
]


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
def tls_server(start_server, tmp_path):
    """Gives a server that speaks TLS, and the file with the root certificate that verifies it."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    return start_server(tls_cert=tmp_path / "cert.pem", tls_key=tmp_path / "key.pem"), tmp_path / "ca.pem"


@pytest.fixture
def one_quarter_hour():
    """Cached results end at each quarter of an hour, so a test that counts hits waits if one is about to begin."""
    if (seconds_left := -time.time() % 900) < 10:
        time.sleep(seconds_left)


@pytest.fixture
def owner(server):
    """Gives Olivia's connection to her database `acme_sales`."""
    return create_acme_sales(server)
