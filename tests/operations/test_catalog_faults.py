"""The catalog in PostgreSQL fails at a bad moment."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.harness import Server, wait_until
from tests.support.postgres_server import running_postgres

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_postgres() as postgres:
        server = Server(tmp_path_factory.mktemp("server"), catalog_url=postgres.url).start().add_cast()
        yield server
        server.stop()


@pytest.fixture
def outsider(node):
    with psycopg.connect(node.settings["catalog_url"], autocommit=True) as connection:
        yield connection
    node.reset()


def await_standby(outsider, name):
    """No standby exists, so each commit lands and is then not answered."""
    outsider.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    outsider.execute("SELECT pg_reload_conf()")
    time.sleep(0.5)


def test_no_commit_goes_to_the_old_file_after_a_swap_whose_outcome_is_unknown(node, outsider):
    owner, writer = node.connect("olivia"), node.connect("olivia")
    owner.execute("CREATE DATABASE d; CREATE SCHEMA d.kept; CREATE TABLE d.kept.t (n INT); CREATE DATABASE next")
    writer.execute("BEGIN; INSERT INTO d.kept.t VALUES (1)")
    unanswered = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with ThreadPoolExecutor() as pool:
        await_standby(outsider, "absent")
        try:
            swap = pool.submit(owner.error, "CREATE OR REPLACE DATABASE d FROM next KEEP SCHEMA kept")
            wait_until(lambda: outsider.execute(f"SELECT 1 {unanswered}").fetchone())
            commit = pool.submit(writer.execute, "COMMIT")
            time.sleep(0.5)
            outsider.execute(f"SELECT pg_terminate_backend(pid) {unanswered}")
        finally:
            await_standby(outsider, "")
    assert swap.result().sqlstate == "08007"
    assert owner.column("FROM d.kept.t") == ([] if commit.exception() else [1])


def test_ddl_that_has_committed_is_not_reported_as_failed(node, outsider):
    owner = node.connect("olivia")
    owner.execute("CREATE DATABASE d; USE d; CREATE TABLE t (n INT); CREATE SHARE s")
    owner.execute("ALTER SHARE s ADD SECURE VIEW v AS (FROM t)")
    owner.execute("BEGIN; CREATE TABLE u (n INT)")
    node.connect("admin").execute("CREATE ROLE changed")  # After a change, the server reads the secure views again.
    blocked = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor() as pool, outsider.transaction():
        outsider.execute("LOCK TABLE secure_views")
        commit = pool.submit(owner.execute, "COMMIT")
        wait_until(lambda: outsider.execute(blocked).fetchone())
    assert commit.exception() is None
    assert "could not be checked" in owner.notices[-1]


def test_history_goes_on_after_a_write_that_the_catalog_rejects(node, outsider):
    owner = node.connect("olivia")
    owner.execute("CREATE DATABASE d; CREATE TABLE d.t (n INT); CREATE SHARE s FROM d (ACCESS ORGANIZATION)")
    outsider.execute("ALTER TABLE access_history ADD CONSTRAINT rejects CHECK (false) NOT VALID")
    logged = len(node.log_file.read_text())
    maria = node.connect("maria", "s")
    maria.execute("FROM t")
    wait_until(lambda: "IntegrityError" in node.log_file.read_text()[logged:])
    outsider.execute("ALTER TABLE access_history DROP CONSTRAINT rejects")
    maria.execute("SELECT n AS later FROM t")
    wait_until(lambda: outsider.execute("SELECT FROM access_history WHERE query_text ~ 'later'").rowcount, 10)


def test_wal_left_by_a_failed_move_does_not_join_the_next(node, outsider):
    owner = node.connect("olivia")
    owner.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT 1 AS n")
    (wal,) = node.data_dir.glob("databases/*/*.wal")
    (heir_id,) = outsider.execute("SELECT id FROM users WHERE name = 'omar'").fetchone()
    (heirs_folder := node.data_dir / "databases" / heir_id).mkdir(exist_ok=True)
    shutil.copy(wal, heirs_folder)
    owner.execute("ALTER DATABASE d OWNER TO omar")
    assert not (heirs_folder / wal.name).exists()
    assert node.connect("omar").column("FROM d.t") == [1]
