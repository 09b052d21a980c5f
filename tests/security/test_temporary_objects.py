"""What a reader's temporary objects must never do. `tests/cases/specification/temporary.sql` has what they do."""

import weakref
from contextlib import suppress
from types import SimpleNamespace

import psutil
import psycopg
import pytest

from catalog.errors import StatementError
from server.base.settings import MIB
from server.ipc.values import TemporaryObject
from server.query.access.temporary_objects import Held, TemporaryBudget, TemporaryObjects
from tests.support.harness import wait_until

SHARE = """
    CREATE SHARE eu (INCLUDE_PATTERN 'orders') WITH SECURE VIEW REPLACES orders AS (
        FROM orders WHERE region IN (SELECT region FROM region_access WHERE member = current_email()));
    GRANT READ ON SHARE eu TO maria, finn, omar"""
HISTORY = """
    SELECT query_text, relations FROM md_information_schema.access_history
    WHERE ts >= (SELECT max(ts) FROM md_information_schema.policy_history WHERE action = 'CREATE SHARE') ORDER BY ts"""


@pytest.fixture
def maria(server, owner):
    owner.execute(SHARE)
    return server.connect("maria", "eu")


def test_revoke_ends_a_table_and_a_cursor_over_it_wherever_they_are_read(owner, maria):
    maria.execute("CREATE TEMP TABLE t AS FROM orders; USE postgres; CREATE TEMP TABLE u AS FROM t")
    maria.execute("DECLARE c CURSOR WITH HOLD FOR FROM u")
    assert maria.value("SELECT count(*) FROM u") == 3
    owner.execute("REVOKE READ ON SHARE eu FROM maria")
    assert [maria.error(sql).sqlstate for sql in ("FROM t", "FROM u", "FETCH ALL c")] == ["42501"] * 3


def test_no_rollback_brings_back_the_table_of_another_identity(server, maria):
    server.connect("admin").execute("CREATE USER pool PASSWORD 'pool-secret'; GRANT IMPERSONATE ON USER finn TO pool")
    pool = server.connect("pool", "eu", options="-c role=finn")
    pool.execute("CREATE TEMP TABLE t AS FROM orders; CREATE TEMP VIEW v AS SELECT 'a secret of Finn''s'")
    pool.execute("BEGIN; SAVEPOINT a; SET ROLE NONE; USE postgres")
    assert pool.rows("SELECT relname FROM pg_class WHERE relpersistence = 't'") == []
    pool.execute("SET ROLE finn; SELECT 1; ROLLBACK TO a")
    assert pool.error("FROM v").sqlstate == "42P01"
    pool.execute("ROLLBACK")
    assert [pool.error(sql).sqlstate for sql in ("FROM t", "FROM v")] == ["42P01"] * 2


def test_table_ends_when_an_admin_changes_the_reader(server):
    admin = server.connect("admin")
    admin.execute("CREATE USER ann PASSWORD 'ann-secret'")
    ann = server.connect("ann")
    ann.execute("CREATE TEMP TABLE t AS SELECT 1 AS n")
    admin.execute("ALTER USER ann SET ATTRIBUTE tenant = '2'")
    assert ann.error("FROM t").sqlstate == "42501"


def test_cache_answers_no_statement_from_before_a_change(maria):
    count = "SELECT count(*) FROM orders"
    for change, expected in [
        ("SELECT 1", 3),
        ("CREATE TEMP VIEW orders AS FROM main.orders WHERE id > 10", 2),
        ("CREATE OR REPLACE TEMP VIEW orders AS FROM main.orders WHERE id > 11", 1),
        ("DROP VIEW orders; CREATE TEMP TABLE orders (n INT)", 0),
        ("INSERT INTO orders VALUES (1)", 1),
        ("INSERT INTO orders VALUES (1)", 2),
        ("DISCARD ALL", 3),
    ]:
        maria.execute(change)
        assert [maria.value(count), maria.value(count)] == [expected] * 2, change


def test_rows_enter_no_engine_of_another_owner(server, owner, maria):
    omar = server.connect("omar")
    omar.execute("CREATE DATABASE d; USE d; CREATE TABLE ids AS SELECT 10 AS id; CREATE SHARE omars")
    omar.execute("GRANT READ ON SHARE omars TO maria")
    maria.execute(f"ATTACH '{omar.value('SELECT url FROM md_information_schema.owned_shares')}'")
    maria.execute("USE omars; CREATE TEMP TABLE t AS FROM ids; USE eu; CREATE TEMP VIEW v AS FROM orders")
    assert maria.column("SELECT id FROM v JOIN t USING (id)") == [10]
    assert maria.value("SELECT count(*) FROM v") == 3
    assert owner.rows(HISTORY) == [
        ("CREATE TEMP VIEW v AS FROM orders", ["main.orders"]),
        ('SELECT * FROM "eu"."main"."orders"', ["main.orders"]),
        ("SELECT count(*) FROM v", ["main.orders"]),
    ]


def test_history_has_each_definition_that_is_about_the_share_alone(server, owner, maria):
    made = ["CREATE TEMP VIEW v AS FROM orders WHERE id = 10", "CREATE TEMP MACRO m(n) AS (SELECT max(id) + n FROM v)"]
    maria.execute("; ".join(made))
    omar = server.connect("omar", "eu")
    omar.execute("CREATE DATABASE d; CREATE TABLE d.secret (n INT); CREATE TEMP VIEW v AS FROM eu.orders, d.secret")
    assert [row for row in owner.rows(HISTORY) if "TEMP" in row[0]] == [(sql, ["main.orders"]) for sql in made]


def test_savepoint_keeps_nothing_that_is_no_longer_charged():
    objects = TemporaryObjects(SimpleNamespace(login=SimpleNamespace(user_id="maria")), TemporaryBudget(1, 1))
    objects.put(Held(TemporaryObject("id", "table", "t", (), False), (b"rows",)))
    held, savepoint = weakref.ref(objects.find(["t"])), objects.save()
    objects.clear()
    assert held() is None
    objects.restore(savepoint)
    assert objects.find(["t"]) is None


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_update_and_copy_take_parameters_defaults_and_keys(maria, dialect):
    maria.execute(f"SET dialect = {dialect}")
    maria.execute("CREATE TEMP TABLE t (a REAL NOT NULL DEFAULT 0.5, id INT PRIMARY KEY, b NUMERIC(4, 1) DEFAULT 1)")
    for rows in ("1\n2\n", "3\n"):
        with maria.cursor().copy("COPY t (id) FROM STDIN") as copy:
            copy.write(rows)
    with pytest.raises(psycopg.errors.UniqueViolation), maria.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("1\t1\t1\n")
    assert maria.execute("UPDATE t SET a = %s, b = b + %s WHERE id > %s", ["2", 1, 1]).rowcount == 2
    maria.cursor().executemany("UPDATE t SET b = %s WHERE id = %s", [(7, 1), (8, 2)])
    assert maria.rows("FROM t ORDER BY id") == [(0.5, 1, 7), (2, 2, 8), (2, 3, 2)]


def test_no_user_can_take_all_the_room():
    budget = TemporaryBudget(64, 1024)

    def fill(user):
        """Opens connections until one is refused, and returns how many got their 64 MiB."""
        count = 0
        with suppress(StatementError):
            while True:
                budget.change(user, 0, 64 * MIB)
                count += 1
        return count

    assert list(map(fill, "abcdef")) == [8, 4, 2, 1, 1, 0]
    budget.change("a", 64 * MIB, 0)
    assert (fill("a"), fill("f")) == (0, 1)


def test_read_only_token_of_a_builder_has_temporary_tables(server, owner, maria):
    token = owner.value("CREATE TOKEN bi READ ONLY")
    olivia = server.connect("olivia", "acme_sales", token)
    olivia.execute("CREATE TEMP TABLE t AS SELECT id FROM orders WHERE id > 12; INSERT INTO t VALUES (10)")
    assert olivia.column("SELECT id FROM orders JOIN t USING (id) ORDER BY id") == [10, 13, 14]
    for sql in ("DELETE FROM orders", "CREATE TABLE kept AS FROM t", "COPY t FROM 'x.csv'", "COPY t TO 'x.csv'"):
        assert olivia.error(sql).sqlstate == "25006", sql


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_values_of_each_type_arrive_by_insert_and_by_copy(server, maria, dialect):
    columns = """1::TINYINT AS a, 2::HUGEINT AS b, 0.1::FLOAT AS c, 1.50::DECIMAL(20, 2) AS d, 'x'::ENUM('x', 'y') AS e,
        unhex('00ff') AS f, [1, NULL] AS g, TIMESTAMPTZ '2026-01-01 00:00+02' AS h, INTERVAL '1 day 2 hours' AS i,
        '{"n": 1}'::JSON AS j, '00000000-0000-0000-0000-000000000001'::UUID AS k, 'é,"' AS l, TIME '10:30' AS m"""
    maria.execute(f"CREATE TEMP TABLE t AS SELECT {columns}; SET dialect = '{dialect}'")
    [row] = maria.rows("FROM t")
    maria.execute("INSERT INTO t SELECT * FROM t")
    values = [psycopg.types.json.Json(value) if isinstance(value, dict) else value for value in row]
    maria.cursor().executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(row))})", [values] * 50)
    for options in ("", "(FORMAT csv)", "(FORMAT binary)"):
        with maria.cursor().copy(f"COPY (SELECT * FROM t LIMIT 1) TO STDOUT {options}") as copy:
            data = b"".join(copy)
        with maria.cursor().copy(f"COPY t FROM STDIN {options}") as copy:
            copy.write(data)
    assert maria.rows("SELECT * FROM t") == [row] * 55


def test_parameters_get_their_columns_types_and_keep_their_rows(maria):
    maria.execute("CREATE TEMP TABLE t (n INT NOT NULL, day DATE, other INT)")
    maria.pgconn.prepare(b"", b"INSERT INTO t (day, n) VALUES ($1, $2)")
    described = maria.pgconn.describe_prepared(b"")
    assert ([described.param_type(index) for index in range(2)], described.nfields) == ([1082, 23], 0)
    with maria.cursor() as cursor:
        cursor.executemany("INSERT INTO t (n, other) VALUES (%s, -%s)", [(n, n) for n in range(700)])
        assert cursor.rowcount == 700
        assert cursor.execute("DELETE FROM t WHERE n >= %s", [600]).rowcount == 100
        assert cursor.execute("CREATE TEMP TABLE u AS FROM t WHERE n < %s", [5]).statusmessage == "SELECT 5"
    with pytest.raises(psycopg.errors.NotNullViolation), maria.cursor().copy("COPY t (other) FROM STDIN") as copy:
        copy.write("1\n")
    assert maria.rows("SELECT count(DISTINCT n), count(*), max(abs(n + other)) FROM t") == [(600, 600, 0)]


def test_values_of_a_long_insert_mean_what_those_of_a_short_one_do(maria):
    maria.execute("SET dialect = postgres; CREATE TEMP TABLE t (n INT, data BYTEA, padding TEXT)")
    maria.execute("INSERT INTO t VALUES " + ", ".join([f"(1, '\\x00ff', '{'x' * 10_000}')"] * 10))
    assert maria.rows("SELECT sum(n), data FROM t GROUP BY data") == [(10, b"\0\xff")]


def test_statement_that_its_views_would_make_huge_is_refused(maria):
    maria.execute(f"CREATE TEMP VIEW a AS SELECT '{'x' * 100_000}' AS n")
    assert maria.error(" UNION ALL ".join(["SELECT n FROM a"] * 100)).sqlstate == "54000"


@pytest.mark.slow
def test_quota_holds_and_an_engines_death_loses_nothing(start_server):
    server = start_server(max_temporary_mib=2, total_temporary_mib=3)
    maria, finn = server.connect("maria"), server.connect("finn")
    most = "CREATE TEMP TABLE t AS FROM range(200_000)"
    maria.execute(most)
    assert "may take 2 MiB" in str(maria.error("INSERT INTO t FROM t"))
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded), maria.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("1\n" * 200_000)
    front = psutil.Process(server.process.pid)
    before = front.memory_info().rss
    for _ in range(4):  # The front lets go of each refused chunk at once.
        assert finn.error("CREATE TEMP TABLE big AS SELECT repeat('x', 100_000) FROM range(500)").sqlstate == "53400"
    assert front.memory_info().rss - before < 75_000_000
    assert "no room left" in str(finn.error(most))
    # A rollback could need what the transaction has dropped.
    assert maria.error(f"DROP TABLE t; {most}").sqlstate == "53400"
    server.engines()["maria"].kill()
    assert maria.value("SELECT count(*) FROM t") == 200_000
    maria.close()
    wait_until(lambda: finn.execute(most))
