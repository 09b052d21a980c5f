"""The result cache answers exact repeats, and never with anything but what an engine would answer now."""

import pytest

from tests.support.harness import wait_until

COUNT = "SELECT count(*) FROM orders"


@pytest.fixture(autouse=True)
def share(owner):
    owner.execute("""CREATE MACRO mine(r) AS r IN (SELECT region FROM region_access WHERE member = current_email());
        CREATE SHARE s (ACCESS ORGANIZATION) WITH SECURE VIEW REPLACES orders AS (FROM orders WHERE mine(region))""")


@pytest.fixture
def is_hit(server, one_quarter_hour):
    def run(connection, sql, parameters=None, **options):
        before = server.metric("result_cache_lookups_total", outcome="hit")
        connection.execute(sql, parameters, **options).fetchall()
        return server.metric("result_cache_lookups_total", outcome="hit") > before

    return run


def test_repeat_is_answered_for_the_same_login_only_and_is_in_the_history(server, owner, is_hit):
    maria, finn, began = server.connect("maria", "s"), server.connect("finn", "s"), owner.value("SELECT now()")
    token = server.connect("maria", "s", password=maria.value("CREATE TOKEN t"))
    assert [is_hit(each, COUNT) for each in (maria, maria, server.connect("maria", "s"), finn, token)] == [
        0,
        1,
        1,
        0,
        0,
    ]
    maria.execute("DROP TOKEN t")
    assert server.metric("result_cache_bytes") > 0
    history = "SELECT relations, row_count FROM md_information_schema.access_history WHERE user_name = 'maria'"
    assert owner.rows(f"{history} AND ts >= %s", [began]) == [(["main.orders"], 1)] * 4


def test_parameters_formats_and_settings_are_part_of_the_key(server, is_hit):
    maria, sql = (
        server.connect("maria", "s"),
        "SELECT TIMESTAMPTZ '2026-01-01 00:00Z'::TEXT, id FROM orders WHERE id = %s",
    )
    assert [is_hit(maria, sql, [key]) for key in (10, 11, 10)] == [0, 0, 1]
    assert not is_hit(maria, sql, [10], binary=True)
    maria.execute("SET TimeZone = 'Asia/Tokyo'")
    assert maria.rows(sql, [10]) == [("2026-01-01 09:00:00+09", 10)]
    maria.execute("SET duckshare.result_cache = off")
    assert [is_hit(maria, sql, [10]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM orders WHERE id = 10",
        "DELETE FROM 'orders' WHERE id = 10",
        "BEGIN; INSERT INTO main.\"ORDERS\" (id, region) VALUES (99, 'EU'); COMMIT",
        "TRUNCATE region_access",
        "CREATE OR REPLACE MACRO mine(r) AS false",
        "CREATE OR REPLACE TABLE orders AS FROM orders WHERE id = 10",
        "ALTER SHARE s ADD OR REPLACE SECURE VIEW REPLACES orders AS (FROM orders WHERE id = 10)",
        "CREATE DATABASE b FROM acme_sales; DELETE FROM b.orders; CREATE OR REPLACE DATABASE acme_sales FROM b",
    ],
)
def test_no_statement_after_a_change_sees_what_came_before(server, owner, is_hit, change):
    maria = server.connect("maria", "s")
    before = maria.value(COUNT)
    assert is_hit(maria, COUNT)
    owner.execute(change)
    assert maria.value(COUNT) == maria.value("SELECT count(id) FROM orders") != before


def test_commit_to_another_table_keeps_a_result_unless_a_trigger_could_carry_it_over(server, owner, is_hit):
    maria = server.connect("maria", "s")
    server.engines()["olivia"].kill()  # An engine that has seen a trigger takes each commit for one to every table.
    wait_until(lambda: owner.execute("CREATE TABLE log (n INTEGER)"))
    maria.execute(COUNT)
    owner.execute("INSERT INTO log VALUES (1)")
    assert is_hit(maria, COUNT)
    owner.execute("CREATE TRIGGER wipe AFTER INSERT ON log FOR EACH STATEMENT DELETE FROM region_access")
    assert maria.value(COUNT) > 0
    owner.execute("INSERT INTO log VALUES (2)")
    assert maria.value(COUNT) == 0


def test_commit_in_a_later_engine_is_seen(server, owner):
    maria = server.connect("maria", "s")
    assert maria.value(COUNT) > 0
    server.engines()["olivia"].kill()
    wait_until(lambda: owner.execute("DELETE FROM orders"))
    assert maria.value(COUNT) == 0


def test_revoke_holds_against_a_cached_result(server, owner):
    maria = server.connect("maria", "s")
    maria.execute(COUNT)
    owner.execute("CREATE OR ALTER SHARE s WITH KEEP SECURE VIEW orders")
    assert maria.error(COUNT).sqlstate == "42501"


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT now() FROM orders",
        "SELECT current_date FROM orders",
        "SELECT random() FROM orders",
        "FROM orders USING SAMPLE 1",
        "FROM dated",
        "SELECT pg_backend_pid() FROM orders",
        "SELECT count(*) FROM pg_stat_activity",
        "EXPLAIN ANALYZE FROM orders",
        "SELECT repeat('x', 600000) FROM orders",
    ],
)
def test_what_can_differ_between_runs_or_is_large_is_not_kept(server, owner, is_hit, sql):
    owner.execute("CREATE VIEW dated AS SELECT id, today() AS day FROM orders")
    maria = server.connect("maria", "s")
    assert [is_hit(maria, sql) for _ in range(2)] == [0, 0]


@pytest.mark.slow
def test_snapshot_and_temporary_table_come_before_the_cache(server, owner):
    omar = server.connect("omar", "s")
    count = omar.value("SELECT count(*) FROM accounts")
    omar.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; FROM accounts")
    owner.execute("DELETE FROM accounts")
    assert server.connect("omar", "s").value("SELECT count(*) FROM accounts") == 0
    assert omar.value("SELECT count(*) FROM accounts") == count > 0
    omar.execute("COMMIT; CREATE TEMP TABLE accounts AS FROM range(7)")
    assert omar.value("SELECT count(*) FROM accounts") == 7


@pytest.mark.slow
def test_cache_stays_within_its_budget(start_server):
    server = start_server(result_cache_mib=1)
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE d; CREATE SHARE s FROM d (ACCESS ORGANIZATION)")
    maria = server.connect("maria", "s")
    for number in range(30):
        assert maria.value(f"SELECT repeat('x', 100000) || {number}").endswith(f"x{number}")
    assert 2**19 < server.metric("result_cache_bytes") <= 2**20
