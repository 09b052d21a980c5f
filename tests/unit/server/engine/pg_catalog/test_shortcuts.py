"""The translator spares DuckDB work by what it knows of the system tables, and no result changes."""

import duckdb
import pytest

from policy.postgres.system_tables import EMPTY_RELATIONS, OID_COLUMNS
from policy.postgres.translate import translate
from server.engine.pg_catalog.objects import OBJECTS, table_name
from server.engine.pg_catalog.schemas import PG_CATALOG
from tests.support.embedded import Embedded


@pytest.fixture(scope="module")
def shop():
    embedded = Embedded()
    embedded.connection.execute("CREATE MACRO how_many() AS count(*)")
    return embedded


def test_translator_is_right_about_the_system_tables():
    assert {PG_CATALOG[table].columns[column] for table, column in (name.split(".") for name in OID_COLUMNS)} == {"oid"}
    for name in EMPTY_RELATIONS:
        content = OBJECTS[table_name(name)].content
        assert not content.needs and not list(content.build(None)), name


def test_only_a_system_table_s_oid_is_not_read_as_a_name(shop):
    query = "SELECT DISTINCT indrelid::regclass FROM pg_catalog.pg_index ORDER BY 1"
    assert "regclassin" not in translate(query, False).sql
    assert shop.column(query) == ["customers", "orders"]
    for source in (
        "(SELECT 'orders' AS indrelid) i, pg_catalog.pg_index",
        "(SELECT 'orders' AS indrelid) i, pg_catalog.pg_am",
    ):
        assert set(shop.column(f"SELECT i.indrelid::regclass FROM {source}")) == {"orders"}
    own = "WITH pg_index AS (SELECT 'orders' AS indrelid) SELECT indrelid::regclass FROM pg_index"
    assert shop.column(own) == ["orders"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT polname, polrelid::regclass FROM pg_catalog.pg_policy ORDER BY 1",
        "SELECT c.oid::regclass FROM pg_catalog.pg_class c, pg_catalog.pg_inherits i WHERE c.oid = i.inhparent",
        "SELECT tgname FROM pg_catalog.pg_trigger LEFT JOIN pg_catalog.pg_am ON true",
        "SELECT pubname FROM pg_catalog.pg_publication UNION SELECT polname FROM pg_catalog.pg_policy ORDER BY 1",
    ],
)
def test_query_that_needs_an_empty_table_is_cut_short(shop, query):
    assert translate(query, False).sql.endswith("\nLIMIT 0")
    assert shop.rows(query) == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM pg_catalog.pg_policy",
        "SELECT how_many() FROM pg_catalog.pg_policy",
        "SELECT how_many() AS n, n FROM pg_catalog.pg_policy",
        "SELECT how_many(), current_schema, localtimestamp, user FROM pg_catalog.pg_policy",
        "SELECT polname FROM pg_catalog.pg_policy GROUP BY ROLLUP (polname)",
        "SELECT amname FROM pg_catalog.pg_am LEFT JOIN pg_catalog.pg_policy ON true",
        "SELECT amname FROM pg_catalog.pg_am ANTI JOIN pg_catalog.pg_policy ON true",
        "SELECT amname FROM pg_catalog.pg_policy RIGHT JOIN pg_catalog.pg_am ON true",
        "SELECT amname FROM pg_catalog.pg_policy FULL JOIN pg_catalog.pg_am ON true",
        "SELECT amname FROM pg_catalog.pg_policy POSITIONAL JOIN pg_catalog.pg_am",
        "SELECT amname FROM pg_catalog.pg_am WHERE NOT EXISTS (SELECT polname FROM pg_catalog.pg_policy)",
        "SELECT polname FROM pg_catalog.pg_policy UNION SELECT amname FROM pg_catalog.pg_am",
        "WITH pg_policy AS (SELECT 1 AS a) SELECT a FROM pg_policy, pg_catalog.pg_am",
    ],
)
def test_query_that_makes_rows_of_an_empty_table_keeps_them(shop, query):
    assert shop.rows(query)


def test_empty_query_keeps_its_errors(shop):
    with pytest.raises(duckdb.BinderException, match="nothing"):
        shop.rows("SELECT polname, nothing FROM pg_catalog.pg_policy")
