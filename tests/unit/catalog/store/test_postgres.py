"""The catalog stays consistent where several nodes share it."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from catalog.errors import SetupError, StatementError
from catalog.store import migrations
from catalog.store.store import Store
from tests.support.postgres_server import new_database, running_postgres

pytestmark = pytest.mark.system


@pytest.fixture
def url(postgres):
    return new_database(postgres)


def add_user(store, name):
    with store.write() as catalog:
        return catalog.users.create(name)


def user_count(store):
    return store.cached("count", lambda catalog: len(catalog.users.all()))


def test_one_nodes_change_ends_what_another_remembers_and_history_does_not(url):
    with Store(url) as primary, Store(url, may_upgrade=False, is_replica=True) as replica:
        assert user_count(replica) == 0
        add_user(primary, "ana")
        assert user_count(replica) == 1
        before = primary.generation()
        with replica.write(keeps_generation=True) as catalog:
            catalog.history.record_change(None, "FAILED LOGIN", "")
        with pytest.raises(StatementError, match="a replica cannot change"):
            add_user(replica, "ben")
        assert primary.generation() == before


def test_an_upgrade_may_take_longer_than_a_write(url, monkeypatch):
    def slowly(connection):
        for limit in ("idle_in_transaction_session_timeout", "statement_timeout"):
            assert connection.exec_driver_sql(f"SHOW {limit}").scalar() == "0"
        connection.exec_driver_sql("SELECT pg_sleep(0.3)")
        upgrade(connection)

    upgrade = migrations.upgrade
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET statement_timeout = '1min'")
    monkeypatch.setattr(migrations, "upgrade", slowly)
    monkeypatch.setattr("catalog.store.postgres._WRITE_SECONDS", 0.01)
    with Store(url) as store:
        assert user_count(store) == 0


def test_writers_of_two_processes_take_turns(url):
    with Store(url) as one, Store(url) as other, ThreadPoolExecutor(2) as pool:
        user = add_user(one, "ana")

        def count(store):
            with store.write() as catalog:
                mine = int(catalog.users.get(user.id).settings.get("count", "0")) + 1
                catalog.users.set_settings(user.id, {"count": str(mine)})
            return mine

        assert sorted(pool.map(count, [one, other] * 40)) == list(range(1, 81))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE catalog_state SET generation = generation - 1", "gone back"),
        ("UPDATE alembic_version SET version_num = '9999'", "has been upgraded"),
    ],
)
def test_catalog_that_went_back_or_ahead_is_not_believed(url, change, cause):
    with Store(url) as store, psycopg.connect(url, autocommit=True) as outsider:
        add_user(store, "ana")
        outsider.execute(change)
        with pytest.raises(StatementError, match=cause):
            user_count(store)


def test_no_read_believes_a_catalog_that_went_back(url):
    with Store(url) as store, psycopg.connect(url, autocommit=True) as outsider:
        add_user(store, "ana")
        outsider.execute("UPDATE catalog_state SET generation = generation - 1")
        with pytest.raises(StatementError, match="gone back"), store.read():
            pass


def test_store_refuses_while_postgres_is_down_or_hangs_and_then_goes_on():
    with running_postgres() as postgres, Store(postgres.url) as store:
        add_user(store, "ana")
        assert user_count(store) == 1
        postgres.kill()
        with pytest.raises(StatementError, match="cannot be reached"):
            user_count(store)
        postgres.start()
        add_user(store, "ben")
        assert user_count(store) == 2
        postmaster = psutil.Process(int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]))
        processes = [postmaster, *postmaster.children()]
        try:
            for process in processes:
                os.kill(process.pid, signal.SIGSTOP)
            with pytest.raises(StatementError, match="cannot be reached"):
                user_count(store)
        finally:
            for process in processes:
                os.kill(process.pid, signal.SIGCONT)
        assert user_count(store) == 2


def test_pooled_connections_that_have_gone_silent_are_replaced_within_seconds(url):
    with Store(url) as store, psycopg.connect(url, autocommit=True) as outsider, ThreadPoolExecutor(2) as pool:
        others = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'duckshare'"
        )
        process_ids = [process_id for (process_id,) in outsider.execute(others)]
        try:
            for process_id in process_ids:
                os.kill(process_id, signal.SIGSTOP)
            for attempt in (pool.submit(add_user, store, "ana"), pool.submit(user_count, store)):
                attempt.result(timeout=15)
        finally:
            for process_id in process_ids:
                os.kill(process_id, signal.SIGCONT)


def test_unfit_database_is_refused_by_name(postgres, url):
    with pytest.raises(SetupError, match="start this version's primary"):
        Store(url, may_upgrade=False)
    with psycopg.connect(url, autocommit=True) as outsider:
        outsider.execute("CREATE TABLE recipes (name text)")
    with pytest.raises(SetupError, match="not a duckshare catalog"):
        Store(url)
    with pytest.raises(SetupError, match="encoding is UTF8"):
        Store(new_database(postgres, "ENCODING 'LATIN1' TEMPLATE template0"))


@pytest.mark.parametrize(
    "template",
    ["postgresql://u:hunter2@{}/d", "postgresql://u:hunter2%zz@{}/d", "postgres://u:a@hunter2@{}", "hunter2"],
)
def test_no_error_quotes_the_urls_password(postgres, template):
    with pytest.raises(SetupError) as refusal:
        Store(template.format(postgres.partition("@")[2].partition("/")[0]))
    assert "hunter2" not in str(refusal.value)
