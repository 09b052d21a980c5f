"""The gate by itself, as if the rewriter had let anything through."""

import duckdb
import pytest

from catalog.errors import StatementError
from policy.enforce.gate import Admitted, check_sql
from server.engine.duck.connection import Connection

ADMITTED = Admitted({("exposed", "main", "orders")}.__contains__, {"duckshare$macro"}.__contains__)


@pytest.fixture(scope="module")
def parser():
    return Connection(duckdb.connect())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT lower('A'), count(*), \"duckshare$macro\"(1) FROM Exposed.Main.Orders",
        "WITH a AS (FROM exposed.main.orders), b AS (FROM a) FROM b, LATERAL (FROM a)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) FROM n",
        "SELECT (WITH a AS (SELECT 1) FROM a) UNION SELECT * FROM range(1)",
        "DESCRIBE exposed.main.orders",
        """SELECT NULL::STRUCT(a DECIMAL(4, 1))[], from_json('1', '{"a": ["INTEGER"]}')""",
    ],
)
def test_gate_admits_the_share_catalog_and_pure_functions(parser, sql):
    assert check_sql(sql, parser, ADMITTED)["type"].endswith("_NODE")


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [
        ("FROM orders", "42P01"),
        ("FROM exposed.orders", "42P01"),
        ("FROM source.main.orders", "42P01"),
        ("FROM exposed.main.orders.x", "42P01"),
        ('FROM exposed.main."duckshare$private1"', "42P01"),
        ("FROM duckdb_tables", "42P01"),
        ("FROM information_schema.tables", "42P01"),
        ("FROM 'a.csv'", "42P01"),
        # A CTE's name outside its scope means a table.
        ("WITH pg_class AS (FROM pg_class) SELECT 1", "42P01"),
        ("WITH a AS (FROM pg_class), pg_class AS (SELECT 1) FROM a", "42P01"),
        ("WITH RECURSIVE pg_class AS (FROM pg_class UNION SELECT 1) SELECT 1", "42P01"),
        ("WITH RECURSIVE pg_class AS (FROM pg_class) SELECT 1", "42P01"),
        ("SELECT (WITH pg_class AS (SELECT 1) SELECT 1), (FROM pg_class)", "42P01"),
        ("(WITH pg_class AS (SELECT 1) SELECT 1) UNION FROM pg_class", "42P01"),
        ("WITH t AS (SELECT 1) FROM source.t", "42P01"),
        # The gate looks wherever an expression can stand.
        ("SELECT 1 LIMIT (FROM t)", "42P01"),
        ("SELECT * REPLACE ((FROM t) AS a) FROM exposed.main.orders", "42P01"),
        ("SELECT sum(1) FILTER ((FROM t)) OVER (ROWS 1 PRECEDING)", "42P01"),
        ("SELECT sum(1) OVER (ROWS (FROM t) PRECEDING)", "42P01"),
        ("SELECT list(1 ORDER BY (FROM t))", "42P01"),
        ("VALUES ((FROM t))", "42P01"),
        ("FROM range((FROM t))", "42P01"),
        ("SUMMARIZE t", "42P01"),
        ("PIVOT exposed.main.orders ON a IN (1) USING sum((FROM t))", "42P01"),
        ("SELECT COLUMNS(lambda c: current_setting(c)) FROM exposed.main.orders", "42501"),
        ("SELECT stats(1)", "42501"),
        ("SELECT getvariable('x')", "42501"),
        ("SELECT __internal_decompress_string(1)", "42501"),
        ("FROM query('SELECT 1')", "42501"),
        ("FROM histogram(t, c)", "42501"),
        ("FROM read_text('x')", "42501"),
        ("FROM lower('x')", "42883"),
        ("SELECT source.lower('x')", "42883"),
        ("SELECT source.main.sum(1) OVER ()", "42883"),
        ("FROM source.range(1)", "42883"),
        ('SELECT "duckshare$private1"()', "42883"),
        ("SELECT NULL::source.main.mood", "42704"),
        ("SELECT NULL::MAP(INTEGER, mood[])", "42704"),
        ("SELECT NULL::source.main.integer", "42704"),
        ("SELECT NULL::GEOMETRY('x')", "42704"),
        ("""SELECT from_json('1', '["mood"]')""", "42704"),
        ("""SELECT from_json('1', '"INTEGER) AS a, CAST(1 AS INTEGER"')""", "42704"),
        ("SELECT from_json('1', upper('x'))", "0A000"),
        ("PIVOT exposed.main.orders ON a IN mood", "42704"),
        ("WITH d AS (DELETE FROM exposed.main.orders RETURNING *) FROM d", "25006"),
        ("SELECT 1; SELECT 2", "0A000"),
        ("CREATE TEMP MACRO current_email() AS 'x'", "0A000"),
        ("SET TimeZone = 'UTC'", "0A000"),
        ("EXPLAIN SELECT 1", "0A000"),
        ("SHOW ALL TABLES", "0A000"),
        ("FROM exposed.main.orders AT (VERSION => 1)", "0A000"),
        ("SELECT sum(1) EXPORT_STATE", "0A000"),
        ("SELECT DEFAULT", "0A000"),
    ],
)
def test_gate_refuses_all_else(parser, sql, sqlstate):
    with pytest.raises(StatementError) as refusal:
        check_sql(sql, parser, ADMITTED)
    assert refusal.value.sqlstate == sqlstate
