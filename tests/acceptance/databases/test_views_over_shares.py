"""A builder's view over a share, when its database moves. The specification has the rest."""

import duckdb
import pytest

from tests.support.harness import create_acme_sales


def save_view(server, olivia):
    url = olivia.value("""CREATE SHARE eu (ACCESS UNRESTRICTED, INCLUDE_PATTERN '') WITH
        SECURE VIEW REPLACES orders AS (SELECT id FROM orders WHERE region = 'EU')""")
    omar = server.connect("omar")
    omar.execute(f"CREATE DATABASE mine; USE mine; ATTACH '{url}'")
    omar.execute("CREATE VIEW v AS SELECT sum(id) AS total FROM eu.orders; CREATE VIEW above AS FROM v; DETACH eu")
    return omar, url.rpartition("/")[2]


@pytest.mark.slow
def test_exported_view_works_only_for_the_user_who_had_the_url(server, owner):
    omar, token = save_view(server, owner)
    omar.execute("EXPORT DATABASE mine TO 'out'; CREATE DATABASE again; USE again; IMPORT DATABASE 'out'")
    assert omar.value("FROM again.above") == 33
    omar.execute("CREATE OR REPLACE DATABASE mine FROM again")
    assert omar.value("FROM mine.above") == 33
    script = (server.files("omar") / "out" / "schema.sql").read_text()
    assert token not in script
    with duckdb.connect() as elsewhere, pytest.raises(duckdb.Error, match="a view over a share"):
        elsewhere.execute(f"{script}; FROM above")

    server.connect("admin").execute("CREATE USER thief PASSWORD 'thief-secret'; GRANT ROLE builder TO USER thief")
    thief = server.connect("thief")
    thief.execute("CREATE DATABASE stolen; USE stolen")
    thief.execute(script)
    assert thief.error("FROM above").sqlstate == "42501"


@pytest.mark.parametrize(
    ("saved", "sqlstate"),
    [
        ('{"query": "SELECT 1; DROP TABLE t", "shares": [["md:x", "x", ""]]}', "42P17"),
        ('{"query": "DELETE FROM t RETURNING *", "shares": [["md:x", "x", ""]]}', "42P17"),
        ('{"query": " ", "shares": [["md:x", "x", ""]]}', "42P17"),
        ('{"query": "FROM t", "shares": [["acme_sales", "x", ""]]}', "42P17"),
        ('{"query": "FROM t", "shares": [["md:x", "x", ""]]}', "42501"),
        pytest.param(f'{{"query": "FROM t", "shares": [["md:x", "{"x" * 5000}", ""]]}}', "42P17", id="long"),
    ],
)
@pytest.mark.slow
def test_made_up_stand_in_is_refused(owner, saved, sqlstate):
    owner.execute(f"CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS SELECT '{saved}' AS view_over_shares")
    assert owner.error("FROM v").sqlstate == sqlstate
    assert owner.value("FROM t") == 1


def test_view_that_only_looks_like_a_stand_in_is_a_plain_view(owner):
    for text in (
        "[" * 100_000,
        r'{"query": "SELECT \ud800", "shares": [["md:x", "x", ""]]}',
        r'{"query": "SELECT 1", "shares": [["md:x", "\ud800", ""]]}',
        r'{"query": "SELECT 1", "shares": [["md:x", "\u0000", ""]]}',
    ):
        owner.execute(f"CREATE OR REPLACE VIEW v AS SELECT '{text}' AS view_over_shares")
        assert owner.value("FROM v") == text
        assert owner.value("SELECT count(sql) FROM duckdb_views() WHERE view_name = 'v'") == 1


@pytest.mark.slow
def test_view_works_after_a_restart(start_server):
    server = start_server()
    save_view(server, create_acme_sales(server))
    omar = server.restart().connect("omar", "mine")
    assert omar.column("SELECT column_name FROM information_schema.columns") == ["total", "total"]
    assert omar.rows("SELECT total FROM above WHERE total > %s", [1]) == [(33,)]
