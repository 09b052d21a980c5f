"""A primary and two replicas behind HAProxy. Each part is killed in turn, while readers and an owner are at work."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest

from tests.support.cluster import Cluster, behind_haproxy
from tests.support.harness import Connection, password_of, wait_until
from tests.support.postgres_server import running_postgres

pytestmark = [pytest.mark.system, pytest.mark.timeout(300)]

READERS = ("maria", "finn") * 2
# Each edit raises the floor, so a reader must never see a row below the last one that was acknowledged.
POLICY = """SECURE VIEW REPLACES t AS (
    SELECT n, reader, right(ssn, 2) AS ssn FROM t WHERE reader = current_user AND n >= {floor})"""
ROWS = "SELECT n, unnest(['maria', 'finn']) AS reader, 'secret-42' AS ssn FROM range({}, {}) r(n)"


class Load:
    def __init__(self, owners_port, readers_port):
        self._ports = {"olivia": owners_port} | dict.fromkeys(READERS, readers_port)
        self.is_over, self.floor = threading.Event(), 0
        self.reads = [0] * len(READERS)

    def read(self, number):
        user = READERS[number]
        while not self.is_over.wait(0.05):
            with suppress(psycopg.Error), closing(self._connect(user, "s")) as reader:
                while not self.is_over.wait(0.02):
                    floor = self.floor
                    [(least, *shown)] = reader.rows("SELECT min(n), list(DISTINCT reader), list(DISTINCT ssn) FROM t")
                    assert (least >= floor, shown) == (True, [[user], ["42"]])
                    self.reads[number] += 1

    def write(self):
        floors = itertools.count(1)
        while not self.is_over.wait(0.05):
            with suppress(psycopg.Error), closing(self._connect("olivia", "d")) as owner:
                while not self.is_over.wait(0.2):
                    floor = next(floors)
                    owner.execute(f"INSERT INTO t {ROWS.format(floor + 10_000, floor + 10_001)}")
                    owner.execute(f"ALTER SHARE s ADD OR REPLACE {POLICY.format(floor=floor)}")
                    self.floor = floor

    def expect_reads(self):
        before = list(self.reads)
        wait_until(lambda: all(now > then + 5 for now, then in zip(self.reads, before, strict=True)))

    def expect_writes(self):
        before = self.floor
        wait_until(lambda: self.floor > before + 1)

    def _connect(self, user, database):
        url = f"postgresql://{user}:{password_of(user)}@127.0.0.1:{self._ports[user]}/{database}"
        return Connection.connect(url, autocommit=True)


def kill_each_in_turn(cluster, postgres, load):
    for node in (*cluster.replicas, cluster.primary):
        load.expect_writes()
        node.stop(signal.SIGKILL)
        load.expect_reads()
        if node is cluster.primary:  # Even a replica that starts with an empty cache keeps serving.
            assert cluster.replicas[0].restart().connect("maria", "s").value("SELECT min(n) FROM t") >= load.floor
        node.start()
    load.expect_writes()
    nodes = (cluster.primary, *cluster.replicas)
    open_connections = [node.connect("maria", "s") for node in nodes]
    assert all(reader.value("SELECT count(*) FROM t") for reader in open_connections)
    postgres.kill()
    assert [reader.error("SELECT count(*) FROM t").sqlstate for reader in open_connections] == ["57P03"] * 3
    for node in nodes:
        assert (node.get("/healthz").status_code, node.get("/readyz").status_code) == (200, 503)
        with pytest.raises(psycopg.OperationalError, match="the catalog cannot be reached"):
            node.connect("maria", "s")
    postgres.start()
    load.expect_reads()
    load.expect_writes()
    assert all(reader.value("SELECT count(*) FROM t") for reader in open_connections)


def test_readers_are_served_while_the_catalog_is_up_and_never_get_a_forbidden_row(tmp_path):
    with running_postgres() as postgres, Cluster(tmp_path, postgres.url) as cluster:
        owner = cluster.start(2).primary.connect("olivia")
        owner.execute(f"CREATE DATABASE d; USE d; CREATE TABLE t AS {ROWS.format(0, 10_000)}")
        owner.execute(f"CREATE SHARE s (ACCESS ORGANIZATION) WITH {POLICY.format(floor=0)}")
        with behind_haproxy(cluster) as ports, ThreadPoolExecutor(len(READERS) + 1) as pool:
            load = Load(*ports)
            work = [pool.submit(load.write), *(pool.submit(load.read, number) for number in range(len(READERS)))]
            try:
                kill_each_in_turn(cluster, postgres, load)
            finally:
                load.is_over.set()
                for each in work:
                    each.result()
        history = "SELECT DISTINCT client_address FROM md_information_schema.access_history"
        assert cluster.primary.connect("olivia").column(history) == ["127.0.0.1"]
        for node in (cluster.primary, *cluster.replicas):
            assert "internal error" not in node.log_file.read_text()
        print(f"\n{sum(load.reads)} reads across {load.floor} edits")
