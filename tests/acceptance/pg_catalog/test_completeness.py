"""PostgreSQL 15 is asked which relations, columns and functions its catalog has, and a reader must find each."""

from datetime import UTC, datetime

import psutil
import psycopg
import pytest

from server.engine.pg_catalog.refused_functions import REASONS
from tests.support.harness import CASES

FUNCTIONS = [
    name
    for line in (CASES / "system_functions.txt").read_text().splitlines()
    if not line.startswith("#")
    for name in line.split()
]

READABLE = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema') AND relkind IN ('r', 'v')
        AND has_any_column_privilege('maria', oid, 'select')"""
# The domains of `information_schema` are listed here as their base types.
COLUMNS = """
    SELECT attrelid::regclass::text, attnum, attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid < 16384"""
# A result has the type on the right where DuckDB lacks the one on the left.
SENT_AS = {
    **dict.fromkeys(("name", '"char"', "character varying", "inet", "pg_lsn", "oidvector", "int2vector"), "text"),
    **dict.fromkeys(("pg_node_tree", "pg_ndistinct", "pg_dependencies", "pg_mcv_list", "aclitem", "tid"), "text"),
    **dict.fromkeys(("xid", "cid", "regproc", "regtype"), "oid"),
    "anyarray": "text[]",
}

# Each function is called with these, unless it is listed below.
ARGUMENTS = {
    **dict.fromkeys(("oid", "integer", "bigint", "xid", "xid8"), "1"),
    **dict.fromkeys(("text", "name", '"any"', "pg_node_tree"), "'products'"),
    "regclass": "'products'::regclass",
    "regnamespace": "'main'::regnamespace",
    "boolean": "true",
    "pg_lsn": "'0/1'",
    '"char"': "'r'",
}
CALLS = {
    **{name: name for name in ("current_catalog", "current_role", "current_user", "session_user", "user")},
    "age": "age(xmin) FROM pg_class",
    "current_setting": "current_setting('TimeZone')",
    "set_config": "set_config('application_name', 'walk', false)",
    "makeaclitem": "makeaclitem(0, 0, 'select', true)",
    "pg_size_bytes": "pg_size_bytes('1 kB')",
    "pg_get_viewdef": "pg_get_viewdef('reporting.prices', true)",
    "pg_cancel_backend": "1, pg_cancel_backend(0)",
    "pg_terminate_backend": "1, pg_terminate_backend(0)",
    "has_database_privilege": "has_database_privilege('shop', 'connect')",
    "has_schema_privilege": "has_schema_privilege('main', 'usage')",
    "has_column_privilege": "has_column_privilege('products', 'id', 'select')",
    "has_function_privilege": "has_function_privilege('int4in(cstring)', 'execute')",
}
SIGNATURES = "SELECT proargtypes::regtype[]::text[], proretset FROM pg_proc WHERE proname = %s"


@pytest.fixture(scope="module")
def judge(shop_twin):
    with psycopg.connect(shop_twin.url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def maria(shop_share, shared_server):
    return shared_server.connect("maria", "shop")


@pytest.mark.system
def test_every_relation_has_postgresql_columns(maria, judge):
    relations = {name for (name,) in judge.execute(READABLE)}
    expected = sorted(row for row in judge.execute(COLUMNS) if row[0] in relations)
    assert len(relations) > 180
    assert sorted(row for row in maria.rows(COLUMNS) if row[0] in relations) == expected

    type_names = dict(judge.execute("SELECT oid, format_type(oid, NULL) FROM pg_type").fetchall())
    wrong = []
    for relation in sorted(relations):
        columns = [row[1:] for row in expected if row[0] == relation]
        hidden = [name for number, name, _ in columns if number < 0]
        result = maria.execute(f"SELECT {', '.join([*hidden, '*'])} FROM {relation}")
        assert [column.name for column in result.description] == [name for _, name, _ in columns], relation
        for column, (_, name, kind) in zip(result.description, columns, strict=True):
            element, bracket, rest = kind.partition("[")
            if type_names[column.type_code] not in (kind, SENT_AS.get(element, element) + bracket + rest):
                wrong.append((relation, name, kind, type_names[column.type_code]))
    assert wrong == []


def calls_of(name, judge):
    if name in CALLS:
        yield f"SELECT {CALLS[name]}"
        return
    signatures = judge.execute(SIGNATURES, [name]).fetchall()
    assert signatures, name
    for types, returns_set in signatures:
        call = f"pg_catalog.{name}({', '.join(ARGUMENTS.get(kind, 'NULL') for kind in types)})"
        yield f"SELECT * FROM {call}" if returns_set else f"SELECT {call}"


@pytest.mark.system
def test_every_function_answers_or_is_refused_by_name(maria, judge):
    assert REASONS.keys() < set(FUNCTIONS)
    wrong = []
    for name in FUNCTIONS:
        expected = f"function {name} is not supported here: {REASONS[name]}" if name in REASONS else None
        for call in calls_of(name, judge):
            try:
                maria.execute(call)
                refusal = None
            except psycopg.Error as error:
                refusal = error.diag.message_primary
            if refusal != expected:
                wrong.append((call, refusal))
    assert wrong == []


def test_start_time_is_the_server_s(maria, shared_server):
    started = datetime.fromtimestamp(psutil.Process(shared_server.process.pid).create_time(), UTC)
    for moment in maria.rows("SELECT pg_postmaster_start_time(), pg_conf_load_time()")[0]:
        assert abs(moment - started).total_seconds() < 2


def test_client_is_told_its_address(maria):
    assert maria.value("SELECT inet_client_addr()") == "127.0.0.1"


def test_numbers_of_transactions_tell_a_reader_nothing(maria):
    query = "SELECT DISTINCT txid_current(), pg_current_xact_id(), xmin, xmax FROM pg_class"
    assert maria.rows(query) == [(None, None, 1, 0)]


def test_view_and_shared_table_have_no_system_columns(maria):
    for relation in ("pg_tables", "products"):
        assert maria.error(f"SELECT t.xmin FROM {relation} t, pg_class").sqlstate == "42703"


def test_refusal_yields_to_the_owner_s_macro(maria, shared_server):
    olivia = shared_server.connect("olivia", "shop_data")
    for user in (maria, olivia):
        assert user.error("SELECT pg_advisory_lock(1)").sqlstate == "0A000"
    assert olivia.value("SELECT txid_current()") > 0
    olivia.execute("CREATE MACRO pg_advisory_lock(key) AS key + 1")
    assert olivia.value("SELECT pg_advisory_lock(1)") == 2
    olivia.execute("DROP MACRO pg_advisory_lock")


def test_ctid_is_the_same_in_a_transaction(maria):
    query = "SELECT ctid FROM pg_language ORDER BY oid"
    maria.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    within = maria.column(query)
    maria.execute("COMMIT")
    assert within == maria.column(query) == ["(0,1)", "(0,2)"]
