"""A primary and replicas as plain processes, with their catalog in PostgreSQL. Tests that use them are `system`."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.harness import ROOT, Server, wait_until
from tests.support.postgres_server import free_port, new_database

HAPROXY_CONFIG = ROOT / "docker" / "haproxy.cfg"
PROXY_ADDRESS = "127.0.0.2"


class Cluster(ExitStack):
    def __init__(self, folder, postgres_url, **settings):
        super().__init__()
        self._folder, self._count = folder, 0
        self.catalog_url, self.bucket = new_database(postgres_url), folder / "bucket"
        self._settings = {"catalog_url": self.catalog_url, "snapshot_url": self.bucket, "publish_seconds": 0.05}
        self._settings |= {"trusted_proxies": PROXY_ADDRESS} | settings

    def start(self, replica_count):
        self.primary = self._start(self._node()).add_cast()
        with ThreadPoolExecutor() as pool:
            nodes = [self._node(replica=True) for _ in range(replica_count)]
            self.replicas = list(pool.map(self._start, nodes))
        return self

    def add_replica(self, **settings):
        return self._start(self._node(replica=True, **settings))

    def published(self):
        """Returns each publication's list of parts, the oldest first."""
        return sorted(self.bucket.glob("*/*.parts"), key=os.path.getmtime)

    def parts(self):
        return set(self.bucket.glob("*/*.part"))

    def _node(self, **settings):
        self._count += 1
        (folder := self._folder / f"node{self._count}").mkdir()
        return Server(folder, **self._settings | settings)

    def _start(self, server):
        self.callback(server.start().stop)
        server.settings |= {"port": server.port, "http_port": server.http_port}  # A restart keeps the ports.
        return server


@contextmanager
def behind_haproxy(cluster):
    """Gives the ports for owners and for readers. The configuration is the one that the containers use."""
    program = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
    assert program, "these tests need HAProxy"
    ports = {"OWNERS": free_port(), "READERS": free_port()}
    variables = {f"{name}_ADDRESS": f"127.0.0.1:{port}" for name, port in ports.items()}
    variables["SOURCE_ADDRESS"] = PROXY_ADDRESS
    for name, node in zip(("PRIMARY", "REPLICA1", "REPLICA2"), (cluster.primary, *cluster.replicas), strict=True):
        variables |= {name: f"127.0.0.1:{node.port}", f"{name}_HTTP_PORT": str(node.http_port)}
    with subprocess.Popen([program, "-db", "-q", "-f", HAPROXY_CONFIG], env=variables) as haproxy:
        try:
            wait_until(lambda: not cluster.primary.connect("maria", port=ports["READERS"]).close())
            yield ports["OWNERS"], ports["READERS"]
        finally:
            haproxy.kill()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory, postgres):
    with Cluster(tmp_path_factory.mktemp("cluster"), postgres) as cluster:
        yield cluster.start(2)


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    for replica in shared_cluster.replicas:
        replica.close_connections()
    shared_cluster.primary.reset()
    for node in (shared_cluster.primary, *shared_cluster.replicas):
        assert "internal error" not in node.log_file.read_text()
