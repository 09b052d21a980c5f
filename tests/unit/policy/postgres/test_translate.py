"""What is translated, and what is left alone. The results are checked in `tests/cases/postgres/`."""

import logging

import duckdb
import pytest

from catalog.errors import StatementError
from policy.postgres import translate as translator
from policy.postgres.translate import Translation, translate


@pytest.mark.parametrize(
    "sql",
    [
        "select 7 / 2 as name, x from t order by x desc",
        "SELECT * FROM pg_sales WHERE a LIKE 'a\\_'",
        "FROM a UNION ALL (FROM b)",
        "select {'a': 1}, [1, 2]::text, 1::numeric",
    ],
)
def test_ordinary_sql_is_not_even_parsed(sql, monkeypatch):
    monkeypatch.delattr(translator, "parse")
    assert translate(sql, postgres_dialect=False) == Translation(sql, postgres=False)


@pytest.mark.parametrize(
    "sql",
    [
        "select 'pg_class', 7 / 2 -- pg_catalog.pg_class",
        "select pg_class / 2 from sales.pg_class",
        "select 1 = any (select 1), encode('a'), to_timestamp(1), substring('abc', '2')",
        """select '{"a": 1}'::json, '{a=1}'::map(text, int), '[1]'::int[], 'a' collate nocase""",
    ],
)
def test_sql_that_only_looks_like_postgresql_is_unchanged(sql):
    assert translate(sql, postgres_dialect=False) == Translation(sql, postgres=False)


@pytest.mark.parametrize(
    "sql",
    [
        "select 7 / 2 from pg_class",
        'select 7 / 2 from "information_schema".TABLES',
        "select 7 / 2, 1::regtype",
        "select 7 operator(pg_catalog./) 2",
        "select pg_catalog.abs(7 / 2)",
        "copy (select 7 / 2 from pg_type) to stdout",
        "insert into t select 7 / 2 from pg_type",
    ],
)
def test_catalog_query_has_postgresql_meaning(sql):
    translation = translate(sql, postgres_dialect=False)
    assert translation.postgres and translation.is_system_query
    assert "7 // 2" in translation.sql


@pytest.mark.parametrize(
    "sql", ["select from pg_class where (", "select 'open", "select 1; select 2", "select " + "(" * 2000]
)
def test_unreadable_query_is_refused_and_never_gets_duckdb_meaning(sql):
    with pytest.raises(StatementError, match="cannot be given PostgreSQL's meaning"):
        translate(sql, postgres_dialect=True)


@pytest.mark.parametrize("sql", ["", "vacuum x", "checkpoint", "pragma version"])
def test_unreadable_statement_that_computes_nothing_is_unchanged(sql):
    assert translate(sql, postgres_dialect=True).sql == sql


def test_unreadable_sql_is_not_logged(caplog):
    with caplog.at_level(logging.DEBUG):
        translate("create user pg_user password 'hunter2'", postgres_dialect=True)
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 7 / 2, 7 // 2, 1::numeric, 1::float, [1, 2]::text, format('{}', 1), 'a_' LIKE 'a\\_', 2 ** 3",
        "SELECT x FROM (VALUES (1), (NULL)) t(x) ORDER BY x DESC",
        "SELECT * EXCLUDE (a) REPLACE (b + 1 AS b), COLUMNS('a') + 1 FROM (SELECT 1 a, 2 b)",
        "FROM range(3) r(i) SELECT i, [j * 2 FOR j IN [i] IF j > 0] QUALIFY row_number() OVER (ORDER BY i) > 1",
        "SELECT list_transform([1], lambda x: x + 1), {'a': 1}.a, MAP {'k': 1}['k'], struct_pack(a := 1), [1, 2][-1]",
        "SELECT 'a'.upper(), date_diff('day', DATE '2024-01-01', DATE '2024-02-01'), epoch_ms(TIMESTAMP '2024-01-01')",
        "SELECT first_value(x IGNORE NULLS) OVER (ORDER BY x NULLS FIRST) FROM unnest([1, NULL]) t(x)",
        """SELECT len(j -> '$.a'), j ->> 'a', j -> 'a' -> 0 FROM (SELECT '{"a": [1]}'::JSON j)""",
        "SELECT 1::TIMESTAMP_NS IS NULL WHERE false UNION ALL BY NAME SELECT 1::UTINYINT AS b",
        "SELECT INTERVAL 2 DAY, INTERVAL (1 + 1) HOUR, extract(second FROM TIME '00:00:01.5'), 2.5::DOUBLE::INT",
        "SELECT 'abc' SIMILAR TO 'a.c', substring('abc', -1), position('b' IN 'abc'), trim('xa', 'x'), if(true, 1, 2)",
        "SELECT a, count(*) FROM (SELECT 1 a) l ASOF JOIN (SELECT 0 b) r ON a >= b GROUP BY ALL",
        "SELECT (TIMESTAMP '2024-01-01 00:00+02')::text, DATE '2024-01-01' + INTERVAL 1 HOUR, 'a' GLOB '?', 1_000",
        "SELECT TIMESTAMP '2023-06-01 23:00'::date, DATE '2024-1-2'::text::varchar, decimal(4, 1) '1.55'::text",
        "SELECT text 'abc'[2], date::text, CAST(date AS text)::date FROM (SELECT DATE '2024-01-02' AS date)",
        "SELECT NOT 1 IN (1) IS NULL, 1 NOT BETWEEN 2 AND 3 = true, 'a' NOT LIKE 'b' = true, 1 IS NOT NULL = true",
    ],
)
def test_postgresql_cast_leaves_the_rest_with_duckdb_meaning(query):
    translation = translate(f"SELECT *, 'x'::name FROM ({query})", postgres_dialect=False)
    assert translation.sql == f"SELECT *, 'x'::VARCHAR FROM ({query})"
    with duckdb.connect() as connection:
        expected = connection.sql(f"SELECT *, 'x' FROM ({query})")
        actual = connection.sql(translation.sql)
        assert (actual.fetchall(), actual.types) == (expected.fetchall(), expected.types)


def test_fetch_that_duckdb_lacks_is_refused_and_never_becomes_a_limit():
    sql = translate(
        "SELECT n FROM (VALUES (9), (9), (4)) t(n) ORDER BY n DESC FETCH FIRST 50 PERCENT ROWS ONLY", True
    ).sql
    with duckdb.connect() as connection, pytest.raises(duckdb.ParserException):
        connection.execute(sql)


@pytest.mark.parametrize(
    ("items", "value", "expected"),
    [([1, 2], 1, True), ([2], 1, False), ([2, None], 1, None), ([], None, False), ([1], None, None), (None, 1, None)],
)
def test_array_parameter_keeps_the_logic_of_null(items, value, expected):
    sql = translate("SELECT $2::int = ANY($1), $2::int <> ALL($1)", postgres_dialect=False).sql
    with duckdb.connect() as connection:
        row = connection.execute(sql, [items, value]).fetchone()
    assert row == (expected, None if expected is None else not expected)


@pytest.mark.parametrize("literal", ["{1,", "{1,,2}", '{"a}', "{1}x", "{1,}"])
def test_malformed_array_literal_is_refused_by_its_value(literal):
    with pytest.raises(StatementError) as refusal:
        translate(f"SELECT '{literal}'::int[]", postgres_dialect=True)
    assert literal in refusal.value.message


@pytest.mark.parametrize(
    "bound",
    ["TO_DATE('2024-03-05', 'YYYY-MM-DD')", "TO_TIMESTAMP('2024-03-05 10:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')"],
)
def test_constant_time_filter_is_applied_by_the_scan(bound):
    sql = translate(f"SELECT count(*) FROM t WHERE moment >= {bound}", postgres_dialect=False).sql
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE t AS FROM range(TIMESTAMPTZ '2024-01-01', '2025-01-01', '1 day') r(moment)")
        [(_, plan)] = connection.execute(f"EXPLAIN (FORMAT json) {sql}").fetchall()
    assert '"Filters"' in plan and '"FILTER"' not in plan


def test_text_in_an_array_literal_stays_text():
    sql = translate("""SELECT '{"a'']); SELECT 1; --"}'::text[]""", postgres_dialect=False).sql
    with duckdb.connect() as connection:
        assert connection.execute(sql).fetchall() == [(["a']); SELECT 1; --"],)]


def test_postgresql_types_work_in_a_table_definition():
    sql = translate("CREATE TABLE t (a jsonb NOT NULL, b numeric, c name[])", postgres_dialect=False).sql
    with duckdb.connect() as connection:
        connection.execute(sql)
        assert list(map(str, connection.table("t").types)) == ["JSON", "DECIMAL(18,3)", "VARCHAR[]"]
