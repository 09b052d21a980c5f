"""pg_stat_activity, pg_cancel_backend and pg_terminate_backend."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import wait_until

ENDLESS = "SELECT count(*) FROM orders, range(10000000000000) r(n) WHERE hash(n) = id"
COLUMNS = "usename, state, datname, application_name, query"


@pytest.fixture
def maria(server, owner):
    owner.execute("CREATE SHARE s (ACCESS ORGANIZATION)")
    return server.connect("maria", "s", application_name="report")


def seen(viewer, connection, columns=COLUMNS):
    return viewer.rows(f"SELECT {columns} FROM pg_stat_activity WHERE pid = %s", [connection.info.backend_pid])


def test_user_sees_their_own_connections_and_an_admin_only_that_they_exist(server, owner, maria):
    maria.execute("BEGIN; FROM orders")
    assert seen(server.connect("maria", "s"), maria) == [("maria", "idle in transaction", "s", "report", "FROM orders")]
    hidden = (None, None, "<insufficient privilege>")
    assert seen(server.connect("admin"), maria) == [("maria", "idle in transaction", *hidden)]
    assert seen(server.connect("admin"), maria, "datid, backend_start < query_start") == [(None, True)]
    assert seen(owner, maria) == seen(server.connect("finn", "s"), maria) == []
    assert seen(maria, maria, "state") == [("active",)]


def test_no_password_shows_in_a_query(server):
    admin = server.connect("admin")
    admin.execute("CREATE USER lee PASSWORD 'hunter2'")
    assert seen(server.connect("admin"), admin, "query") == [("CREATE USER lee PASSWORD '…'",)]


def test_user_cancels_their_own_statement_and_nobody_elses(server, owner, maria):
    other, pid = server.connect("maria", "s"), maria.info.backend_pid
    with ThreadPoolExecutor() as pool:
        running = pool.submit(maria.error, ENDLESS)
        wait_until(lambda: seen(other, maria, "state, query") == [("active", ENDLESS)])
        for stranger in (owner, server.connect("finn", "s")):
            assert stranger.value(f"SELECT pg_terminate_backend({pid})") is False
        assert not running.done()
        assert other.value("SELECT pg_catalog.pg_cancel_backend(%s) AS done", [pid]) is True
        assert running.result().sqlstate == "57014"
    assert maria.value("SELECT 1") == 1


@pytest.mark.parametrize("user", ["admin", "maria"])
def test_connection_is_ended_as_superset_does_it(server, maria, user):
    sql = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid='{maria.info.backend_pid}'"
    assert server.connect(user).rows(sql) == [(True,)]
    assert maria.error("SELECT 1").sqlstate == "57P01"


def test_read_only_token_reaches_only_its_own_connections(server, maria):
    admin = server.connect("admin")
    admin.execute("CREATE USER ada PASSWORD 'ada-secret'; CREATE USER root PASSWORD 'root-secret'")
    admin.execute("GRANT ROLE admin TO USER root")
    ada = server.connect("ada")
    token = ada.value("CREATE TOKEN t READ ONLY")
    one, other = server.connect("ada", password=token), server.connect("ada", password=token)
    ending = "SELECT pg_terminate_backend(%s)"
    assert seen(one, ada) == []
    assert [one.value(ending, [pid]) for pid in (ada.info.backend_pid, other.info.backend_pid, None)] == [
        False,
        True,
        None,
    ]
    watcher = server.connect("root", password=server.connect("root").value("CREATE TOKEN t READ ONLY"))
    assert watcher.error(ending, [maria.info.backend_pid]).sqlstate == "25006"
    assert maria.value("SELECT 1") == 1
