"""A statement that mixes a share with other data fetches less of it, and answers as if it had fetched all."""

import duckdb
import pytest

from tests.support.case_file import read_queries
from tests.support.harness import CASES

ORDINARY = read_queries("ordinary_queries.sql")
TABLES = """
    CREATE TABLE a AS SELECT n AS id, n % 3 AS k, ['x', 'Y', 'it''s', NULL][n % 4 + 1] AS word,
        (n / 4)::DECIMAL(5, 2) AS price, DATE '2026-01-01' + n::INTEGER AS day, {'k': n} AS b FROM range(12) r(n);
    CREATE TABLE b AS SELECT n * 2 AS id, n % 2 AS k, n::VARCHAR AS label FROM range(8) r(n);
    CREATE TABLE names (name VARCHAR COLLATE NOCASE, n INTEGER); INSERT INTO names VALUES ('Ann', 1), ('bo', 2)"""
LONG_LIST = ", ".join(map(str, (0, *range(100, 15_000), 5, *range(100, 200), 11)))
NARROWED = {
    "SELECT id FROM a WHERE price > 1.5 AND (word = 'it''s' AND id + 1 > 0)": """"id", "word", "price" FROM "a"
        WHERE "price" > 1.5 AND "word" = 'it''s'""",
    "SELECT count(*) FROM a": '"id" FROM "a"',
    "FROM a WHERE day BETWEEN DATE '2026-01-03' AND DATE '2026-01-05'": """* FROM "a"
        WHERE "day" >= DATE '2026-01-03' AND "day" <= DATE '2026-01-05'""",
    "SELECT x.k FROM b LEFT JOIN a x ON x.id = b.id WHERE x.k IN (1, 2) AND b.k = 0": """"id", "k", "b" FROM "a"
        WHERE "k" IN (1, 2)""",
}
TRAPS = [
    "SELECT id FROM a WHERE k = 1 OR id = 0",
    "SELECT id FROM a WHERE NOT k = 1",
    "SELECT id FROM a WHERE k NOT IN (1, 2) AND id NOT BETWEEN 1 AND 5",
    "SELECT id FROM a WHERE k = 1 IS NOT TRUE",
    "SELECT id FROM a WHERE k IN (1, -1, 0 + 2) AND id > -1 AND price < .5e1",
    "SELECT id FROM a WHERE word IN ('x', E'Y', $$it's$$)",
    "SELECT id FROM a WHERE word = 'y' COLLATE NOCASE",
    "SELECT id FROM a WHERE word = 'it'\n'''s'",
    "SELECT id FROM a WHERE day = '2026-01-02 10:00'::TIMESTAMP::DATE OR day > TIMESTAMP '2026-01-09 10:00'",
    "SELECT id FROM a WHERE word BETWEEN 'a' AND 'z' COLLATE NOCASE",
    "SELECT n FROM names WHERE name = 'ann'",
    "SELECT a.id, b.id FROM a FULL JOIN b ON a.id = b.id WHERE b.k = 1",
    "SELECT a.id FROM a LEFT JOIN b ON a.id = b.id AND a.k = 1 WHERE label IS NULL",
    "SELECT id, word FROM a FULL JOIN b USING (id) WHERE id > 8",
    "SELECT word, label FROM a NATURAL JOIN b",
    "SELECT a.id, label FROM a ASOF JOIN b ON a.id >= b.id WHERE b.k = 1",
    "SELECT a.id, label FROM a POSITIONAL JOIN b WHERE b.k = 1",
    "SELECT id FROM a ANTI JOIN b ON a.id = b.id WHERE k = 1",
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.id = a.id AND k = 1 AND word = 'x')",
    "SELECT id FROM a WHERE id NOT IN (SELECT id FROM b WHERE a.k = 1)",
    "SELECT (SELECT count(*) FROM a) FROM main.a WHERE k = 1",
    "SELECT k FROM a t(k, id) WHERE id = 1",
    "SELECT id + 5 AS k FROM a WHERE k = 1",
    "SELECT id FROM a WHERE b.k = 4",
    "SELECT t.to_json() FROM a t WHERE t.id = 1",
    "SELECT t['word'], (t).price FROM a t",
    "SELECT x FROM a, LATERAL (SELECT a.*) s(x)",
    "SELECT #3 FROM a WHERE k = 1",
    "SELECT struct_pack(*COLUMNS('d.*')) FROM a",
    "WITH c AS MATERIALIZED (SELECT id, k FROM a) SELECT * FROM c, c d WHERE c.k = 1",
    "SELECT * FROM a UNPIVOT (v FOR name IN (id, k)) WHERE v = 1",
    f"SELECT id FROM a WHERE id IN ({LONG_LIST})",
]


@pytest.fixture(scope="module")
def sides(shared_server):
    """Gives a builder in a share, whose temporary table mixes a statement; the owner; and embedded DuckDB."""
    olivia, embedded = shared_server.connect("olivia"), duckdb.connect()
    olivia.execute("CREATE DATABASE d; USE d")
    for side in (olivia, embedded):
        side.execute(f"{(CASES / 'acme_sales.sql').read_text()}; {TABLES}")
    olivia.execute("CREATE SHARE mixed (ACCESS ORGANIZATION)")
    omar = shared_server.connect("omar", "mixed")
    omar.execute("CREATE TEMP TABLE mine AS SELECT 1 AS one")
    yield omar, olivia, embedded
    shared_server.reset()


def copied(side, sql):
    side.execute(f"CREATE OR REPLACE TEMP TABLE copied AS {sql}")
    return sorted(side.execute("SELECT row(*COLUMNS(*))::VARCHAR FROM copied").fetchall())


@pytest.mark.slow
def test_mixed_statement_answers_as_embedded_duckdb_does(sides):
    omar, _, embedded = sides
    embedded.execute("SET TimeZone = 'UTC'")
    queries = [*NARROWED, *TRAPS, *(sql for sql in ORDINARY if sql.startswith(("SELECT", "FROM", "WITH")))]
    # A mixed statement cannot call a share's macros.
    for sql in (sql for sql in queries if not any(macro in sql for macro in ("doubled", "scaled", "orders_over"))):
        assert copied(omar, sql) == copied(embedded, sql), sql[:200]


@pytest.mark.parametrize("sql", NARROWED)
def test_only_what_it_can_need_is_fetched(sides, sql):
    omar, olivia, _ = sides
    copied(omar, sql)
    fetched = (
        "SELECT query_text FROM md_information_schema.access_history WHERE relations = ['main.a'] ORDER BY ts DESC"
    )
    assert olivia.column(fetched)[0] == f"SELECT {' '.join(NARROWED[sql].split())}"


def test_remembered_statement_fetches_by_its_own_values(sides):
    sql = "SELECT id FROM mine, a WHERE id IN ({}, 7) AND word = '{}' ORDER BY id"
    assert [sides[0].column(sql.format(*values)) for values in ((4, "x"), (1, "Y"), (8, "x"))] == [[4], [1], [8]]


def test_column_that_was_not_fetched_is_still_suggested(sides):
    assert '"price"' in sides[0].error("SELECT prise FROM mine, a").diag.message_hint
