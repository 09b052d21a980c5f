"""The system tables tell what the session can see, and nothing else, at a cost that does not grow with use."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import pytest

from policy.enforce import functions
from policy.postgres.system_tables import PG_CATALOG_RELATIONS
from policy.sql.definitions import Column, Definitions, Relation, Schema
from server.engine.pg_catalog import database
from server.engine.pg_catalog.installer import SystemTableCache, find_function, find_relation, is_system_name
from server.engine.pg_catalog.objects import OBJECTS, PREFIX, Definition
from server.engine.pg_catalog.schemas import DUCKDB_COLUMNS, INFORMATION_SCHEMA, PG_CATALOG
from server.engine.pg_catalog.visible import VisibleDatabase
from server.session import show
from tests.support.embedded import SHOP, Embedded, FixedSessionView

SHARE = VisibleDatabase("shop", "ana", is_share=True, version=1, listed=True)
NOTES = Definitions((Schema("main"),), (Relation("main", "notes", "table", (Column("body", "VARCHAR"),)),))
USER_TABLES = "SELECT relname FROM pg_class WHERE relkind = 'r' AND oid >= 16384 ORDER BY 1"


def without(name):
    return replace(SHOP, relations=tuple(relation for relation in SHOP.relations if relation.name != name))


def with_own_database():
    return FixedSessionView({SHARE: SHOP, VisibleDatabase("mine", "bo", False, 1, listed=False): NOTES})


def temporary_objects(embedded):
    """Replacing an object gives it a new OID."""
    return embedded.connection.execute(
        "SELECT table_name, table_oid FROM duckdb_tables() WHERE temporary"
        " UNION SELECT view_name, view_oid FROM duckdb_views() WHERE temporary AND NOT internal"
        " UNION SELECT function_name, function_oid FROM duckdb_functions() WHERE database_name = 'temp' ORDER BY 1"
    ).fetchall()


@pytest.fixture(scope="module")
def shop():
    return Embedded(with_own_database())


def test_every_relation_has_its_columns_and_nothing_of_the_engine():
    embedded = Embedded()
    embedded.connection.execute("CREATE TABLE secret(x INT); CREATE VIEW secret_view AS FROM secret")
    shapes = [("pg_catalog", name, shape.columns) for name, shape in PG_CATALOG.items()]
    shapes += [("information_schema", name, shape.columns) for name, shape in INFORMATION_SCHEMA.items()]
    shapes += [(None, name, columns) for name, columns in DUCKDB_COLUMNS.items()]
    for schema, name, columns in shapes:
        embedded.system.install(find_relation(schema, name), embedded.session_view)
        result = embedded.connection.execute(f'FROM temp.main."{find_relation(schema, name)}"')
        assert [column[0] for column in result.description] == list(columns)
        assert not re.search(rf"secret|{re.escape(PREFIX)}", str(result.fetchall()))


def test_duckdb_listings_have_duckdb_columns():
    with duckdb.connect() as connection:
        for name, columns in DUCKDB_COLUMNS.items():
            real = connection.sql(f"FROM {name}()" if name.startswith("duckdb_") else f"FROM {name}")
            assert columns == {c: str(kind).replace(" ", "") for c, kind in zip(real.columns, real.types, strict=True)}


def test_translator_knows_every_relation_of_pg_catalog():
    assert set(PG_CATALOG) == PG_CATALOG_RELATIONS


def test_macros_call_only_what_a_reader_could_call():
    """The gate does not look inside them."""
    with duckdb.connect() as connection:
        built_in = {
            name for (name,) in connection.sql("SELECT lower(function_name) FROM duckdb_functions()").fetchall()
        }
    for name, macro in OBJECTS.items():
        assert name.startswith(PREFIX)
        if isinstance(macro, Definition):
            code = re.sub(r"'[^']*'", "''", macro.sql)
            called = set(re.findall(r"(?<![\w$\"])(\w+)\(", code.lower())) & built_in
            assert called <= functions.ALLOWED | functions.TABLE, name
            for source in re.findall(r"(?<!DISTINCT )\b(?:FROM|JOIN) (\S+)", code):
                assert source.startswith((f'temp.main."{PREFIX}', "(", "unnest(", "system.main.pg_timezone_names(")), (
                    name
                )
            assert set(macro.uses) <= set(OBJECTS), name


@pytest.mark.parametrize(
    ("schema", "name", "expected"),
    [
        (None, "pg_class", True),
        ("pg_catalog", "pg_get_keywords", True),
        ("information_schema", "_pg_expandarray", True),
        ("md_information_schema", "owned_shares", True),
        (None, "duckdb_tables", True),
        (None, "tables", False),
        (None, "owned_shares", False),
        ("information_schema", "pg_class", False),
        (None, "relation_oid", False),
        (None, "keywords", False),
        (None, "duckdb_settings", False),
    ],
)
def test_system_names(schema, name, expected):
    assert is_system_name(schema, name) == expected


def test_other_names_cost_no_look_at_the_session(shop):
    assert find_relation(None, "orders") is None
    assert find_function(None, "range", table=True) is None
    assert [find_function(None, name, table=False) for name in ("lower", "settings", "fold")] == [None] * 3


def test_cte_cannot_stand_in_for_a_lookup(shop):
    forged = f"""WITH "{PREFIX}relation_name" AS (SELECT 1259 AS "{PREFIX}key", 'forged' AS "{PREFIX}value")"""
    assert shop.rows(f"{forged} SELECT 1259::regclass") == [("pg_class",)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT '{}'::regclass",
        "SELECT has_table_privilege('{}', 'select')",
        "SELECT has_column_privilege('{}', 'id', 'select')",
        "SELECT pg_get_viewdef('{}')",
        "FROM pragma_table_info('{}')",
    ],
)
def test_table_that_the_session_cannot_see_fails_like_a_missing_one(query):
    embedded = Embedded(FixedSessionView({SHARE: without("orders")}))
    embedded.connection.execute("CREATE TABLE orders(id INT)")
    for name in ("orders", "never"):
        with pytest.raises(duckdb.Error, match=f'^Invalid Input Error: relation "{name}" does not exist$'):
            embedded.rows(query.format(name))


def test_oids_do_not_move_when_other_objects_come_and_go():
    query = "SELECT oid, reltype, relnamespace, relowner FROM pg_class WHERE relname = 'ones'"
    fewer = FixedSessionView({replace(SHARE, version=7): without("orders")})
    assert Embedded().rows(query) == Embedded(fewer).rows(query)


def test_oids_are_distinct_even_if_hashes_meet(monkeypatch):
    monkeypatch.setattr(database, "_OID_COUNT", 64)
    oids = Embedded().column(
        "SELECT oid FROM pg_class WHERE oid >= 16384 UNION ALL SELECT oid FROM pg_type WHERE oid >= 16384"
        " UNION ALL SELECT oid FROM pg_constraint"
    )
    assert len(oids) == len(set(oids)) > 15


def test_unchanged_catalog_is_built_once_and_installed_once():
    cache, query = (
        SystemTableCache(),
        "SELECT attrelid::regclass, current_schema() FROM pg_attribute WHERE attname = 'total'",
    )
    first, second = Embedded(cache=cache), Embedded(cache=cache)
    rows, installed = first.rows(query), temporary_objects(first)
    assert first.rows(query) == second.rows(query) == rows
    assert temporary_objects(first) == installed
    assert (first.session_view.definitions_read, second.session_view.definitions_read) == (1, 0)


def test_new_version_shows_at_once():
    embedded = Embedded()
    assert embedded.column(USER_TABLES) == ["customers", "orders"]
    assert embedded.column("SELECT to_regclass('orders')") == ["orders"]
    embedded.session_view.visible = {replace(SHARE, version=2): without("orders")}
    assert embedded.column(USER_TABLES) == ["customers"]
    assert embedded.column("SELECT to_regclass('orders')") == [None]


def test_session_changes_show_at_once():
    embedded, query = Embedded(), "SELECT current_schema(), to_regclass('ones'), current_setting('timezone')"
    assert embedded.rows(query) == [("main", None, "UTC")]
    embedded.session_view.search_path = ("$user", "SALES")
    embedded.session_view.settings["TimeZone"] = "Asia/Tokyo"
    assert embedded.rows(query) == [("sales", "ones", "Asia/Tokyo")]


def test_shared_cache_keeps_users_apart():
    cache = SystemTableCache()
    member = Embedded(with_own_database(), cache)
    guest = Embedded(FixedSessionView({replace(SHARE, version=2): without("orders")}, "cy", known_roles=()), cache)
    query = """SELECT
        (SELECT list(table_name ORDER BY table_name) FROM duckdb_tables()),
        (SELECT list(rolname ORDER BY rolname) FROM pg_roles),
        (SELECT list(datname ORDER BY datname) FROM pg_database),
        (SELECT min(grantee) FROM information_schema.table_privileges)"""
    assert member.rows(query) == [(["customers", "notes", "orders"], ["ana", "bo", "explorer"], ["mine", "shop"], "bo")]
    assert guest.rows(query) == [(["customers"], ["ana", "cy"], ["shop"], "cy")]


def test_other_connections_of_the_engine_see_nothing_of_it():
    embedded = Embedded()
    embedded.rows(USER_TABLES)
    owner = Embedded(connection=embedded.connection.cursor())
    assert PREFIX in str(temporary_objects(embedded))
    assert PREFIX not in str(temporary_objects(owner))


def test_cache_drops_what_was_used_longest_ago():
    cache, built = SystemTableCache(max_bytes=2_500_000), []
    for key in "abacab":
        cache.get(key, lambda key=key: built.append(key), lambda _: 1_000_000)
    assert built == ["a", "b", "c", "b"]


def test_objects_return_after_a_rollback():
    embedded = Embedded()
    embedded.connection.begin()
    embedded.rows("SELECT 'orders'::regclass")
    embedded.connection.rollback()
    embedded.system.forget()
    assert embedded.column("SELECT 'orders'::regclass") == ["orders"]


def test_session_without_a_database_has_a_catalog():
    embedded = Embedded(FixedSessionView({}, current_database="postgres"))
    assert embedded.rows("SELECT current_database(), current_schema(), 'pg_type'::regclass::oid") == [
        ("postgres", None, 1247)
    ]
    assert embedded.column(USER_TABLES) == embedded.column("SELECT table_name FROM information_schema.tables") == []
    assert embedded.column("SELECT datname FROM pg_database") == ["postgres"]


def test_odd_names_stay_names():
    name = "a.b\"; DROP'É"
    odd = Definitions((Schema(name),), (Relation(name, name, "table", (Column(name, "INTEGER"),)),))
    session_view = FixedSessionView({replace(SHARE, name=name): odd}, name, current_database=name, search_path=(name,))
    query = """SELECT current_database(), current_schema(), relname, format('%I.%I', relname, relname)::regclass = oid,
        oid::regclass::text::regclass = oid FROM pg_class WHERE oid >= 16384"""
    assert Embedded(session_view).rows(query) == [(name, name, name, True, True)]


def test_only_the_owner_has_more_than_select():
    query = """SELECT has_table_privilege('orders', 'select'), has_table_privilege('orders', 'insert, update'),
        has_schema_privilege('main', 'create'), has_table_privilege('explorer', 'orders', 'select')"""
    assert Embedded().rows(query) == [(True, False, False, None)]
    assert Embedded(FixedSessionView({replace(SHARE, is_share=False): SHOP})).rows(query) == [(True, True, True, None)]


def test_no_size_is_told(shop):
    assert shop.rows("SELECT DISTINCT reltuples, relpages, pg_table_size(oid) FROM pg_class") == [(-1, 0, None)]
    assert shop.rows("SELECT DISTINCT estimated_size, path FROM duckdb_tables, duckdb_databases") == [(None, None)]


def test_information_schema_covers_listed_databases_and_duckdb_listings_all(shop):
    assert shop.column("SELECT DISTINCT table_catalog FROM information_schema.columns") == ["shop"]
    assert shop.column("SELECT DISTINCT database_name FROM duckdb_columns() ORDER BY 1") == ["mine", "shop"]


def test_duckdb_listings_agree_with_duckdb(shop):
    real = duckdb.connect()
    real.execute(shop.column("SELECT sql FROM sqlite_master WHERE name = 'customers'")[0])
    real.execute(shop.column("SELECT sql FROM duckdb_tables() WHERE table_name = 'orders'")[0])
    for query in (
        "FROM pragma_table_info('orders')",
        "FROM pragma_table_info('MAIN.\"customers\"')",
        "SELECT column_name, column_index, is_nullable, data_type, data_type_id, numeric_precision, numeric_scale"
        " FROM duckdb_columns() WHERE table_name IN ('orders', 'customers') ORDER BY ALL",
        "SELECT constraint_type, constraint_column_indexes, referenced_table FROM duckdb_constraints() ORDER BY ALL",
        "SELECT has_primary_key, column_count, check_constraint_count FROM duckdb_tables() WHERE table_name = 'orders'",
    ):
        assert shop.rows(query) == real.sql(query).fetchall(), query


def test_show_listings(shop):
    assert shop.column(show.show_tables_sql("SHOP", ["main", "Sales"])) == ["customers", "ones", "orders"]
    assert shop.column(show.show_tables_sql("shop", [])) == shop.column(show.show_tables_sql("x'", ["'"])) == []
    assert shop.rows(show.show_all_tables_sql())[0] == ("mine", "main", "notes", ["body"], ["VARCHAR"], False)
    assert shop.rows(show.show_schemas_sql()) == [
        ("mine", "main", False),
        ("shop", "main", True),
        ("shop", "sales", False),
    ]
    assert shop.column(show.show_databases_sql()) == ["mine", "shop"]


def test_share_listings_are_read_afresh():
    embedded, now = Embedded(), datetime(2026, 1, 1, tzinfo=UTC)
    query = "SELECT name, created_ts, grants[1].grantee_name, include_pattern FROM md_information_schema.owned_shares"
    assert embedded.rows(query) == []
    grants = [{"grantee_name": "bo", "grantee_type": "USER"}]
    embedded.session_view.listings["owned_shares"] = [("s", "md:", "d", "0" * 32, "", "", "", now, grants, None)]
    assert embedded.rows(query) == [("s", now, "bo", None)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT current_setting('temp_directory')", 'unrecognized configuration parameter "temp_directory"'),
        ("SELECT set_config('TimeZone', 'Asia/Tokyo', false)", "use SET"),
        ("SELECT 'nothing'::regtype", 'type "nothing" does not exist'),
        ("SELECT has_schema_privilege('nothing', 'usage')", 'schema "nothing" does not exist'),
        ("SELECT has_column_privilege('orders', 'ssn', 'select')", 'column "ssn" of relation "orders" does not exist'),
        ("SELECT to_date('soon', 'YYYY')", 'invalid value "soon" for "YYYY"'),
        ("SELECT to_date('2024-02-30', 'YYYY-MM-DD')", "out of range"),
        ("SELECT to_char(1, '9.9EEEE')", "not supported"),
        ("SELECT pg_catalog.format('%s %s', 1)", "too few arguments"),
        ("SELECT pg_catalog.format('%d', 1)", 'type specifier "d"'),
    ],
)
def test_bad_argument_is_refused_with_its_cause(shop, query, message):
    with pytest.raises(duckdb.Error, match=message):
        shop.rows(query)
