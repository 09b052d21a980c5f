"""A transaction, a copy and a mixed statement each read one state of a share. A revoke still holds at once."""

import threading
from contextlib import closing, contextmanager

import psycopg
import pytest

from tests.support.harness import wait_until

TOTAL = "SELECT sum(n) FROM seen"
REVOKE, EDIT_MACRO = "REVOKE READ ON SHARE shared FROM maria", "CREATE OR REPLACE MACRO policy.is_open(n) AS false"


@pytest.fixture
def olivia(server):
    olivia = server.connect("olivia")
    olivia.execute("""
        CREATE DATABASE bank; USE bank; CREATE SCHEMA policy; CREATE MACRO policy.is_open(n) AS n > 0;
        CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n; CREATE VIEW over_b AS FROM b;
        CREATE MACRO total() AS (SELECT sum(n) FROM b);
        CREATE SHARE shared (INCLUDE_PATTERN 'b, over_b') WITH
            SECURE VIEW seen AS (FROM a WHERE policy.is_open(n)),
            SECURE VIEW listed AS (SELECT unnest([n]) AS n FROM a);
        GRANT READ ON SHARE shared TO maria, omar""")
    return olivia


@pytest.fixture
def maria(server, olivia):
    maria = server.connect("maria", "shared")
    maria.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert maria.value(TOTAL) == 1
    return maria


def add_one(olivia):
    olivia.execute("BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT")


@contextmanager
def committing_all_the_time(olivia):
    is_over = threading.Event()

    def write():
        while not is_over.is_set():
            add_one(olivia)

    (writer := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        is_over.set()
        writer.join()


@pytest.mark.parametrize(("level", "later"), [("REPEATABLE READ", 1), ("SERIALIZABLE", 1), ("READ COMMITTED", 2)])
def test_isolation_level_decides_whether_a_later_commit_is_seen(server, olivia, level, later):
    maria = server.connect("maria", "shared")
    maria.execute(f"BEGIN ISOLATION LEVEL {level}")
    assert maria.value(TOTAL) == 1
    add_one(olivia)
    sums = [f"SELECT sum(n) FROM {name}" for name in ("seen", "listed", "b", "over_b")]
    assert [maria.value(sql) for sql in (*sums, "SELECT total()")] == [later] * 5
    maria.execute("COMMIT")
    assert (maria.value(TOTAL), maria.notices) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE unshared (n INT)",
        "DROP VIEW over_b; CREATE OR REPLACE TABLE b AS SELECT 'other' AS m; ALTER TABLE a ADD COLUMN k INT",
        "CREATE DATABASE other; CREATE OR REPLACE DATABASE bank FROM other KEEP SCHEMA policy FORCE",
    ],
)
def test_snapshot_outlives_a_change_of_definitions(server, olivia, maria, change):
    olivia.execute(change)
    server.connect("maria", "shared").execute("SHOW TABLES")
    assert [maria.value(f"SELECT sum(n) FROM {name}") for name in ("seen", "listed", "over_b")] == [1, 1, 1]
    assert maria.column("SHOW TABLES") == ["b", "listed", "over_b", "seen"]


def test_snapshot_outlives_a_new_publication_of_a_manual_share(server, olivia):
    olivia.execute("CREATE SHARE frozen (UPDATE MANUAL, ACCESS ORGANIZATION)")
    maria = server.connect("maria", "frozen")
    maria.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; FROM a")
    add_one(olivia)
    olivia.execute("UPDATE SHARE frozen")
    assert (server.connect("maria", "frozen").value("SELECT total()"), maria.value("SELECT total()")) == (2, 1)


def test_cursors_share_the_transactions_snapshot(olivia, maria):
    maria.execute("DECLARE one CURSOR FOR SELECT n FROM seen, range(40_000)")
    add_one(olivia)
    maria.execute("DECLARE two CURSOR WITH HOLD FOR FROM listed")
    assert (len(maria.rows("FETCH 5 one")), maria.value(TOTAL), len(maria.rows("FETCH ALL one"))) == (5, 1, 39_995)
    maria.execute("COMMIT")
    assert maria.column("FETCH ALL two") == [1]


def test_snapshot_survives_mistakes_and_two_errors_that_are_rolled_back(olivia, maria):
    add_one(olivia)
    maria.execute("SAVEPOINT safe")
    for sql in [*["SELECT typo FROM seen"] * 5, *["SELECT ('x' || n)::INT FROM seen"] * 2]:
        maria.error(sql)
        maria.execute("ROLLBACK TO safe")
        assert maria.value(TOTAL) == 1
    maria.error("SELECT ('x' || n)::INT FROM seen")
    maria.execute("ROLLBACK TO safe")
    assert maria.error(TOTAL).sqlstate == "40001"


@pytest.mark.parametrize(
    "change",
    [
        "REVOKE READ ON SHARE shared FROM maria",
        "ALTER SHARE shared SET INCLUDE_PATTERN ''",
        "DROP SHARE shared",
        "CREATE OR REPLACE MACRO policy.is_open(n) AS false",
    ],
)
def test_revoke_or_policy_change_fails_the_transaction(olivia, maria, change):
    olivia.execute(change)
    assert maria.error(TOTAL).sqlstate == "40001"


def test_transaction_does_not_go_on_in_a_restarted_engine(server, maria):
    deaths = server.metric("engine_deaths")
    server.engines()["olivia"].kill()
    # A statement that is sent before the server has seen the death fails as if it had been running, with 58000.
    wait_until(lambda: server.metric("engine_deaths") > deaths)
    assert maria.error(TOTAL).sqlstate == "40001"
    maria.execute("ROLLBACK")
    assert maria.value(TOTAL) == 1


def test_mixed_statements_read_the_transactions_snapshot(server, olivia):
    omar = server.connect("omar", "shared")
    omar.execute("CREATE TEMP TABLE mine AS SELECT 1 AS k")
    omar.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert omar.value(TOTAL) == 1
    add_one(olivia)
    assert omar.value("SELECT sum(n) FROM b, mine") == 1


@pytest.mark.slow
def test_copies_and_mixed_statements_are_consistent_across_tables(server, olivia):
    omar = server.connect("omar", "shared")
    omar.execute("CREATE TEMP TABLE mine AS SELECT 1 AS k; CREATE DATABASE imported")
    difference = "SELECT (SELECT count(*) FROM {0}.seen) - (SELECT count(*) FROM {0}.b) FROM mine"
    with committing_all_the_time(olivia):
        for number in range(3):
            assert omar.value(difference.format("shared")) == 0
            omar.execute(f"CREATE DATABASE copy{number}")
            omar.execute(f"COPY FROM DATABASE shared TO copy{number}")
            assert omar.value(difference.format(f"copy{number}")) == 0
        omar.execute("EXPORT DATABASE shared TO 'exported'")
    omar.execute("USE imported")
    omar.execute("IMPORT DATABASE 'exported'")
    assert omar.value(difference.format("imported")) == 0


@pytest.mark.parametrize(
    ("before", "sql", "change", "sqlstate"),
    [
        ("", "{}", REVOKE, "42501"),
        ("", "COPY ({}) TO STDOUT", REVOKE, "42501"),
        ("", "COPY ({}) TO STDOUT", EDIT_MACRO, "42501"),
        ("", "COPY ({}) TO STDOUT (FORMAT parquet)", EDIT_MACRO, "42501"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "{}", REVOKE, "40001"),
    ],
)
def test_revoke_or_policy_change_stops_a_result_that_is_streaming(server, olivia, before, sql, change, sqlstate):
    maria, count = server.connect("maria", "shared"), 0
    maria.execute(before)
    sql = sql.format("SELECT md5(range::TEXT) FROM seen, range(3_000_000)")
    reading = maria.cursor().copy(sql) if "COPY" in sql else closing(maria.cursor().stream(sql))
    with pytest.raises(psycopg.Error) as raised, reading as rows:
        for count, _ in enumerate(rows):
            if count == 0:
                olivia.execute(change)
    assert raised.value.sqlstate == sqlstate
    assert count < 1_000_000


@pytest.mark.parametrize(("level", "sqlstate"), [("READ COMMITTED", "42501"), ("REPEATABLE READ", "40001")])
def test_edit_of_a_policys_macro_stops_a_cursor_and_other_changes_do_not(server, olivia, level, sqlstate):
    maria = server.connect("maria", "shared")
    maria.execute(f"BEGIN ISOLATION LEVEL {level}; DECLARE c CURSOR FOR FROM seen, range(9)")
    olivia.execute("CREATE MACRO policy.other() AS 1")
    assert len(maria.rows("FETCH 1 c")) == 1
    olivia.execute(EDIT_MACRO)
    assert maria.error("FETCH 1 c").sqlstate == sqlstate


@pytest.mark.slow
@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_publishing_an_edited_macro_ends_what_is_open_on_a_manual_share(server, olivia, level):
    olivia.execute("""
        CREATE SHARE frozen (ACCESS ORGANIZATION, UPDATE MANUAL) WITH
            SECURE VIEW seen AS (FROM a WHERE policy.is_open(n))""")
    maria = server.connect("maria", "frozen")
    maria.execute(f"BEGIN ISOLATION LEVEL {level}; DECLARE c CURSOR FOR FROM seen, range(9)")
    olivia.execute("CREATE OR REPLACE MACRO policy.is_open(n) AS n > 0, (n INTEGER) AS false")
    assert len(maria.rows("FETCH 1 c")) == 1
    olivia.execute("UPDATE SHARE frozen")
    assert maria.error("FETCH 1 c" if level == "READ COMMITTED" else TOTAL).sqlstate in ("42501", "40001")
