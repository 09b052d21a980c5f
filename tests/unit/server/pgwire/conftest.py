import contextlib

import psycopg
import pytest
import trustme

from server.base.settings import Settings
from server.pgwire.listener import WireListener
from tests.support.raw_client import RawClient
from tests.support.toy_backend import PASSWORD, ToyBackend


class Endpoint:
    def __init__(self, cleanup, **settings):
        self.backend = ToyBackend()
        self.listener = WireListener(Settings(port=0, **settings), self.backend)
        self.listener.start()
        self.port = self.listener.port
        self._cleanup = cleanup
        cleanup.callback(self.listener.stop, 0)

    @property
    def session(self):
        """Returns the newest session."""
        return self.backend.sessions[-1]

    def raw(self, **options):
        client = RawClient(self.port, **options)
        self._cleanup.callback(lambda: client.socket.close())
        return client

    def connect(self, **options):
        defaults = {"host": "127.0.0.1", "user": "alice", "password": PASSWORD, "autocommit": True}
        connection = psycopg.connect(port=self.port, gssencmode="disable", **defaults | options)
        self._cleanup.callback(connection.close)
        return connection


@pytest.fixture
def listen():
    with contextlib.ExitStack() as cleanup:
        yield lambda **settings: Endpoint(cleanup, **settings)


@pytest.fixture
def endpoint(listen):
    return listen()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    issued = authority.issue_cert("127.0.0.1")
    (folder / "cert.pem").write_bytes(issued.cert_chain_pems[0].bytes() + authority.cert_pem.bytes())
    issued.private_key_pem.write_to_path(folder / "key.pem")
    authority.private_key_pem.write_to_path(folder / "other-key.pem")
    return folder


@pytest.fixture
def tls(certificates):
    return {"tls_cert": certificates / "cert.pem", "tls_key": certificates / "key.pem"}
