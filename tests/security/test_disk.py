"""A builder's limit on disk space, the budget of stored slices, and a disk that is full."""

import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.security.caches.comparison import is_stored
from tests.security.caches.edits import EAGER
from tests.security.twin.sabotage.sitecustomize import edit_sources
from tests.support.harness import Server, wait_until
from tests.support.workloads import UNCACHED, share_notes, share_sales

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
    maria = server.connect("maria", "eu_share", options=UNCACHED)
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


def test_database_whose_file_cannot_be_written_leaves_nothing_and_harms_no_other(server, owner):
    engine, files = server.engines()["olivia"], set(server.data_dir.glob("databases/*/*"))
    resource.prlimit(engine.pid, resource.RLIMIT_FSIZE, (5000, resource.RLIM_INFINITY))
    try:
        assert owner.error("CREATE DATABASE lost").sqlstate == "53100"
    finally:
        resource.prlimit(engine.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert set(server.data_dir.glob("databases/*/*")) <= files
    owner.execute("CREATE TABLE kept (n INT)")
    owner.execute("CREATE DATABASE lost; CREATE TABLE lost.t (n INT)")
    assert server.engines()["olivia"] == engine


def share_texts(server, **row_counts):
    """Each view has that many texts of 128 bytes, which is far more than the server expects of a value."""
    olivia, text = server.connect("olivia"), " || ".join(f"sha256((n + 0.{digit})::TEXT)" for digit in (1, 2))
    views = (f"SECURE VIEW {name} AS (SELECT {text} AS text FROM t WHERE n < {n})" for name, n in row_counts.items())
    olivia.execute("CREATE DATABASE d; USE d; CREATE TABLE t AS FROM range(100000) r(n); CREATE TABLE log (n INTEGER)")
    olivia.execute(f"CREATE SHARE s (ACCESS ORGANIZATION) WITH {', '.join(views)}")
    return olivia, server.connect("maria", "s", options=UNCACHED)


def slice_sizes(server):
    sizes = {}
    for file in server.data_dir.glob("scratch/*/slices/*"):
        with suppress(FileNotFoundError):
            sizes[file.name] = file.stat().st_size
    return sizes


def read_through_an_attempt_to_store(server, maria, view, row_count):
    """Reads the view until a file for its slice has come and gone."""
    folder = next(server.data_dir.glob("scratch/*/slices"))
    names, changed_at = slice_sizes(server).keys(), folder.stat().st_mtime_ns

    def has_begun():
        assert maria.value(f"SELECT count(*) FROM {view}") == row_count
        return folder.stat().st_mtime_ns != changed_at

    wait_until(has_begun, ignoring=())
    wait_until(lambda: slice_sizes(server).keys() <= names)
    assert maria.value(f"SELECT count(*) FROM {view}") == row_count


def test_slices_stay_within_their_budget(start_server, monkeypatch):
    edit_sources(EAGER, monkeypatch)
    server, views = start_server(engine_slices_mib=1), {f"v{n}": 2000 + n for n in range(6)}
    _, maria = share_texts(server, huge=30_000, **views)
    for view in views:
        wait_until(lambda view=view: is_stored(maria, view))
        wait_until(lambda: server.metric("stored_slice_bytes") == sum(slice_sizes(server).values()))
        assert sum(slice_sizes(server).values()) <= 2**20
    assert 1 < len(slice_sizes(server)) < len(views)
    read_through_an_attempt_to_store(server, maria, "huge", 30_000)
    assert sum(slice_sizes(server).values()) <= 2**20


def test_slice_whose_file_cannot_grow_is_done_without(start_server, monkeypatch):
    edit_sources(EAGER, monkeypatch)
    server = start_server()
    olivia, maria = share_texts(server, small=10, large=5000, huge=100_000)
    olivia.execute("CHECKPOINT")
    engine = server.engines()["olivia"]
    resource.prlimit(engine.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
    read_through_an_attempt_to_store(server, maria, "large", 5000)
    read_through_an_attempt_to_store(server, maria, "huge", 100_000)
    olivia.execute("INSERT INTO log VALUES (1)")
    wait_until(lambda: is_stored(maria, "small"), ignoring=())
    assert server.engines()["olivia"] == engine


@contextmanager
def on_small_disk(folder):
    server = Server(folder)
    server.data_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", server.data_dir], check=True)
    try:
        yield server.start().add_cast()
    finally:
        server.stop()
        subprocess.run(["umount", "--lazy", server.data_dir], check=True)


if os.environ.get("DUCKSHARE_TEST_MOUNT"):  # Mounting needs root: `make faults` asks for it.

    def test_a_full_disk_only_turns_slices_off(tmp_path, monkeypatch):
        edit_sources(EAGER, monkeypatch)
        with on_small_disk(tmp_path) as server:
            olivia, maria = share_texts(server, small=10, large=30_000, huge=100_000)
            engine, filler = server.engines()["olivia"], server.data_dir / "filler"
            filler.write_bytes(bytes(shutil.disk_usage(server.data_dir).free - 3 * 2**20))
            wait_until(lambda: is_stored(maria, "small"))
            for view, row_count in (("large", 30_000), ("huge", 100_000)):  # These fill the disk while they are made.
                read_through_an_attempt_to_store(server, maria, view, row_count)
                olivia.execute("INSERT INTO log VALUES (1)")

            with pytest.raises(OSError, match="No space left"):
                filler.write_bytes(bytes(32 * 2**20))
            wait_until(lambda: not slice_sizes(server))
            assert [is_stored(maria, "small") for _ in range(50)] == [False] * 50
            assert maria.value("SELECT count(*) FROM small") == 10
            filler.unlink()
            wait_until(lambda: is_stored(maria, "small"))
            assert server.engines()["olivia"] == engine

    def test_a_full_disk_fails_the_statement_alone(tmp_path):
        filler = tmp_path / "data" / "filler"

        def fill():
            with pytest.raises(OSError, match="No space left"):
                filler.write_bytes(bytes(32 * 2**20))
            creations = (f"CREATE ROLE role_{n}" for n in range(1000))
            with pytest.raises(Exception, match="disk") as caught:
                list(map(server.connect("admin").execute, creations))
            assert caught.value.sqlstate == "53100"

        with on_small_disk(tmp_path) as server:
            check_that_statements_fail_alone(server, share_sales(server), fill, filler.unlink)
