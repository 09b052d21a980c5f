"""A builder's limit on disk space, and a disk that is full."""

import os
import resource
import subprocess

import pytest

from tests.support.harness import Server
from tests.support.workloads import share_notes, share_sales

pytestmark = pytest.mark.slow

NOISE = "SELECT hash(range) AS a, hash(range + 0.5) AS b FROM range({})"
"""Each row has 16 bytes, which do not compress."""
BOUNDLESS = NOISE.format(10**12)


def test_a_builder_is_stopped_at_their_limit_and_can_make_room(start_server):
    server = start_server(max_disk_per_builder_mib=16)
    olivia, omar = share_sales(server), share_notes(server)
    for sql in (f"CREATE TABLE huge AS {BOUNDLESS}", f"COPY ({BOUNDLESS}) TO 'huge.csv'"):
        assert "may take 16 MiB" in str(olivia.error(sql))
        olivia.execute("INSERT INTO invoices (id) VALUES (1)")

    olivia.execute(f"CREATE TABLE half AS {NOISE.format(600_000)}")
    assert olivia.error("CREATE SHARE frozen (UPDATE MANUAL)").sqlstate == "53100"
    assert not list(server.data_dir.glob("snapshots/*/*"))

    (server.files("olivia") / "dropped_in.bin").write_bytes(bytes(9 * 2**20))
    for sql in ("INSERT INTO invoices (id) VALUES (1)", "CREATE DATABASE more", "COPY orders TO 'orders.csv'"):
        assert olivia.error(sql).sqlstate == "53100"
    assert server.connect("maria", "eu_share").value("SELECT count(*) FROM customers") == 2
    omar.execute("INSERT INTO notes VALUES ('more')")
    olivia.execute("DELETE FROM invoices")
    olivia.execute("DROP TABLE half")
    olivia.execute("INSERT INTO invoices (id) VALUES (1)")


def check_that_statements_fail_alone(server, olivia, fill, free):
    maria = server.connect("maria", "eu_share")
    olivia.execute("CREATE TABLE kept AS SELECT 1 AS n")
    fill()
    for sql in (
        f"CREATE TABLE lost AS {BOUNDLESS}",
        f"CREATE TABLE lost AS {NOISE.format(100_000)}",
        f"COPY ({BOUNDLESS}) TO 'lost.csv'",
        "CREATE SHARE lost (UPDATE MANUAL)",
    ):
        assert olivia.error(sql).sqlstate == "53100", sql
        assert maria.value("SELECT count(*) FROM customers") == 2
    free()
    olivia.execute("INSERT INTO kept VALUES (2)")
    olivia = server.restart().connect("olivia", "acme_sales")
    assert olivia.column("FROM kept") == [1, 2]
    assert "lost" not in olivia.column("SHOW TABLES") + [row[0] for row in olivia.rows("LIST SHARES")]


def test_files_that_cannot_grow_fail_the_statement_alone(start_server):
    server = start_server()
    olivia = share_sales(server)
    processes = (server.process.pid, server.engines()["olivia"].pid)
    olivia.execute(f"CREATE TABLE ballast AS {NOISE.format(30_000)}")

    def limit(size):
        for pid in processes:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    check_that_statements_fail_alone(server, olivia, lambda: limit(300_000), lambda: limit(resource.RLIM_INFINITY))


if os.environ.get("DUCKSHARE_TEST_MOUNT"):  # Mounting needs root: `make faults` asks for it.

    def test_a_full_disk_fails_the_statement_alone(tmp_path):
        server = Server(tmp_path)
        server.data_dir.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", server.data_dir], check=True)
        filler = server.data_dir / "filler"

        def fill():
            with pytest.raises(OSError, match="No space left"):
                filler.write_bytes(bytes(32 * 2**20))
            creations = (f"CREATE ROLE role_{n}" for n in range(1000))
            with pytest.raises(Exception, match="disk") as caught:
                list(map(server.connect("admin").execute, creations))
            assert caught.value.sqlstate == "53100"

        try:
            check_that_statements_fail_alone(server, share_sales(server.start().add_cast()), fill, filler.unlink)
        finally:
            server.stop()
            subprocess.run(["umount", "--lazy", server.data_dir], check=True)
