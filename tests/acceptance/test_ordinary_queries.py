"""A query on a share gives what embedded DuckDB gives on the permitted data."""

import duckdb
import pytest

from server.pgtypes.codec import Style
from server.pgtypes.encoder import ARROW_SETTINGS, CellEncoder
from tests.support.case_file import read_queries
from tests.support.harness import CASES, create_acme_sales

QUERIES = read_queries("ordinary_queries.sql")

BODIES = {
    "customers": "SELECT id, name, region, 'XXX-XX-' || right(ssn, 4) AS ssn FROM customers WHERE region = 'EU'",
    "orders": "SELECT * FROM orders WHERE region = 'EU'",
    "events": "SELECT * FROM events WHERE region = 'EU'",
    "accounts": "FROM accounts WHERE region IN (SELECT region FROM region_access WHERE member = current_email())",
}


@pytest.fixture(scope="module")
def sides(shared_server):
    """Gives the reader's connection, and an embedded DuckDB that holds just what the reader may see."""
    views = ", ".join(f"SECURE VIEW REPLACES {name} AS ({body})" for name, body in BODIES.items())
    create_acme_sales(shared_server).execute(
        f"CREATE SHARE eu_share WITH {views}; GRANT READ ON SHARE eu_share TO maria"
    )
    embedded = duckdb.connect()
    embedded.execute("SET TimeZone = 'UTC'; CREATE TEMP MACRO current_email() AS 'maria@acme.com'")
    embedded.execute((CASES / "acme_sales.sql").read_text())
    for name, body in BODIES.items():
        embedded.execute(f"CREATE OR REPLACE TABLE {name} AS {body}")
    yield shared_server.connect("maria", "eu_share"), embedded
    shared_server.reset()


def as_sent(embedded, sql):
    """Returns DuckDB's answer, in the text that the wire gives for those types."""
    for name, value in ARROW_SETTINGS.items():
        embedded.execute(f"SET {name} = '{value}'")
    result = embedded.sql(sql)
    encoder = CellEncoder([str(kind) for kind in result.types], [False] * len(result.types), Style())
    return result.columns, [tuple(row) for batch in result.to_arrow_reader() for row in encoder.rows(batch)]


@pytest.mark.parametrize("sql", QUERIES)
def test_query_on_a_share_answers_as_embedded_duckdb_does(sides, sql):
    reader, embedded = sides
    result = reader.execute(sql).pgresult
    rows = [tuple(result.get_value(row, column) for column in range(result.nfields)) for row in range(result.ntuples)]
    columns, expected = as_sent(embedded, sql)
    assert result.nfields == len(columns)
    assert sorted(rows, key=repr) == sorted(expected, key=repr)
    if sql.startswith(("PIVOT", "SELECT * ")):
        assert [result.fname(column).decode() for column in range(result.nfields)] == columns
