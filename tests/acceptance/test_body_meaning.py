"""A body, or a visible view, gives the rows that the same SQL gives its owner."""

import pytest

SOURCE = """
    CREATE DATABASE plain; USE plain; CREATE SCHEMA p;
    CREATE TABLE t AS SELECT i AS id, ['EU', 'US', 'EU', 'AP'][i % 4 + 1] AS region,
        ['olivia', 'finn'][i % 2 + 1] AS "user" FROM range(8) r(i);
    CREATE TABLE access AS SELECT 'olivia' AS member, 'EU' AS area;
    CREATE TABLE p.access AS SELECT 'olivia' AS member, 'AP' AS area;
    CREATE MACRO is_small(n) AS n < (SELECT 3);
    CREATE MACRO is_after(x, day) AS DATE '2026-01-01' + x::INTEGER + (SELECT 0) > day;
    CREATE MACRO part_of_all(x) AS sum(x) / (SELECT sum(id) FROM t);
    CREATE MACRO is_member(who) AS who IN (SELECT member FROM access);
    CREATE MACRO has_row(x) AS EXISTS (FROM access WHERE member = x::VARCHAR);
    CREATE MACRO total_if_member(x) AS sum(x) + (SELECT count(*) FROM access WHERE length(member) > x);
    CREATE MACRO p.may_see(r) AS r IN (SELECT area FROM access);
    CREATE VIEW p.permitted AS SELECT id FROM t WHERE may_see(region)
"""


@pytest.fixture(scope="module")
def plain(shared_server):
    olivia = shared_server.connect("olivia")
    olivia.execute(SOURCE)
    olivia.execute("CREATE SHARE shared")
    yield olivia, shared_server.connect("olivia", "shared")
    shared_server.reset()


@pytest.mark.parametrize(
    "body",
    [
        "SELECT region FROM t GROUP BY region HAVING is_small(count(*))",
        "SELECT region, count(*) AS n FROM t GROUP BY region HAVING is_small(n)",
        "SELECT id FROM t QUALIFY is_small(row_number() OVER (ORDER BY id))",
        "SELECT id FROM t WHERE is_small(id + (SELECT 1))",
        "SELECT id FROM t WHERE is_after(id, day := '2026-01-05')",
        "SELECT part_of_all(id) AS part FROM t",
        "SELECT region, part_of_all(id) AS part FROM t GROUP BY region",
        "SELECT region FROM t GROUP BY region HAVING has_row(min(t.user))",
        "SELECT id FROM t WHERE is_member(user)",
        "SELECT id, upper(who) AS user FROM (SELECT id, t.user AS who FROM t) WHERE lower(user) = current_user",
        "SELECT id FROM p.permitted",
        "SELECT id FROM t WHERE p.may_see(region) OR id IN (FROM p.permitted)",
        "FROM (PIVOT t ON region IN ('EU') USING sum(id + 1), max(id) AS top GROUP BY \"user\") WHERE EU_top > 0",
    ],
)
def test_body_gives_what_duckdb_gives(plain, body):
    owner, reader = plain
    owner.execute(f"ALTER SHARE shared ADD OR REPLACE SECURE VIEW s AS ({body})")
    assert sorted(reader.rows("FROM s")) == sorted(owner.rows(body)) != []


def test_macro_finds_its_tables_in_the_schema_of_the_view_that_calls_it(plain):
    assert plain[1].column("FROM p.permitted ORDER BY id") == [3, 7]


@pytest.mark.parametrize(
    "body",
    [
        "SELECT id FROM t WHERE has_row(user)",
        "SELECT region FROM t GROUP BY region HAVING has_row(count(*))",
        "SELECT has_row(row_number() OVER ()) AS found FROM t",
        "SELECT total_if_member(id) AS total FROM t",
    ],
)
def test_call_that_would_change_its_meaning_is_refused(plain, body):
    error = plain[0].error(f"ALTER SHARE shared ADD OR REPLACE SECURE VIEW s AS ({body})")
    assert "may not use" in error.diag.message_primary
