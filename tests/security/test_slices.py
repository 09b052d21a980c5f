"""A reader's statement means what it gives on slices, whether or not the direct path is on."""

import hashlib

import pytest

from tests.support.harness import Server

BROKEN = "can no longer be evaluated"
LOS_ANGELES = "SET TimeZone = 'America/Los_Angeles'"

SOURCE = """
    CREATE DATABASE db; USE db;
    CREATE TABLE t (id INT, region TEXT, ssn TEXT, tags TEXT[], ts TIMESTAMPTZ, note TEXT);
    INSERT INTO t VALUES (1, 'EU', '111', ['a'], '2026-01-01 12:00+00', 'today'),
                         (2, 'US', 'SECRET-222', [], '2026-01-02 03:00+00', 'SECRET tomorrow');
    CREATE TABLE many AS SELECT i::INT AS id, if(i = 299_999, 'SECRET', i::TEXT) AS ssn FROM range(300_000) r(i);
"""


@pytest.fixture(scope="module")
def server_without_direct_path(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("slices"), direct_path=False).start().add_cast()
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["direct", pytest.param("slices", marks=pytest.mark.slow)])
def served(request):
    server = request.getfixturevalue("shared_server" if request.param == "direct" else "server_without_direct_path")
    logged, attributes = server.log_file.stat().st_size, {"day": "2026-01-01", "region": "EU", "word": "abc"}
    for name, value in attributes.items():
        server.connect("admin").execute(f"ALTER USER maria SET ATTRIBUTE {name} = '{value}'")
    olivia = server.connect("olivia")
    olivia.execute(SOURCE)
    yield server, olivia
    for name in attributes:
        server.connect("admin").execute(f"ALTER USER maria RESET ATTRIBUTE {name}")
    server.reset()
    assert "internal error" not in server.log_file.read_bytes()[logged:].decode()


@pytest.fixture
def olivia(served):
    return served[1]


@pytest.fixture
def share(served):
    """Shares one secure view, and gives Maria's connection."""
    server, olivia = served

    def make(body, name="s", pattern="", options=""):
        views = f"WITH SECURE VIEW {name} AS ({body})" if body else ""
        olivia.execute(f"CREATE OR REPLACE SHARE shared (INCLUDE_PATTERN '{pattern}' {options}) {views}")
        olivia.execute("GRANT READ ON SHARE shared TO maria")
        return server.connect("maria", "shared")

    return make


def text_of(error):
    return f"{error.diag.message_primary} {error.diag.message_detail} {error.diag.message_hint}"


@pytest.mark.parametrize(
    "condition",
    [
        "ts < current_attribute('day')::TIMESTAMPTZ + INTERVAL 1 DAY",
        "starts_with(ts::VARCHAR, current_attribute('day'))",
        "strftime(ts, '%Y-%m-%d') = current_attribute('day')",
        "ts < current_attribute('day')::DATE + 1",
        "id IN (SELECT id FROM (SELECT id, ts AS moment FROM t) WHERE day(moment) = 1)",
        "t::VARCHAR LIKE '%2026-01-01%'",
    ],
)
def test_time_zone_does_not_move_a_filter_that_reads_the_identity(share, condition):
    maria = share(f"SELECT id, note FROM t WHERE {condition}")
    maria.execute(LOS_ANGELES)
    assert maria.rows("FROM s") == [(1, "today")]


@pytest.mark.parametrize(
    ("condition", "shared"),
    [
        ("starts_with(CASE WHEN ssn = 111 THEN region END, current_attribute('region'))", [1]),
        ("ssn = 111 + length(current_attribute('region')) - 2", [1]),
        ("id = current_attribute('word')", []),
        ("id < current_attribute('word')::INT", []),
        ("ts > 'no date'", []),
        ("ssn", []),
        ("NOT ssn", []),
        ("ssn IN (111, 112)", [1]),
        ("EXISTS (FROM t u LEFT JOIN t v ON v.ssn = u.id + 110 WHERE u.id = t.id AND v.id = 1)", [1]),
    ],
)
def test_hidden_row_and_absent_row_look_alike(share, condition, shared):
    maria = share(f"SELECT id FROM t WHERE {condition}")
    assert [maria.column(f"FROM s WHERE id = {wanted}") for wanted in (1, 2, 9)] == [shared, [], []]


@pytest.mark.parametrize(
    "condition",
    [
        "(ts AT TIME ZONE if(id = 1, 'UTC', note))::DATE = DATE '2026-01-01'",
        "ts AT TIME ZONE current_attribute('word') IS NULL",
        "region LIKE if(id = 1, 'EU', '\\') ESCAPE '\\'",
        "date_trunc(if(id = 1, 'day', 'timezone'), ts::DATE) IS NULL",
        "to_json(ssn)::BIT IS NULL",
    ],
)
def test_error_that_try_does_not_catch_cannot_be_aimed_at_a_row(share, condition):
    maria = share(f"SELECT id FROM t WHERE {condition}")
    assert len({str(maria.error(f"FROM s WHERE id = {wanted}")) for wanted in (1, 2, 9)}) == 1


@pytest.mark.parametrize(
    "body",
    [
        "SELECT id, ssn::INT AS n FROM t WHERE n > 0",
        "SELECT id, ssn::INT AS m, m AS n FROM t WHERE n IS NOT NULL",
        "SELECT DISTINCT ON (id > 0) id, ssn::INT AS n FROM t ORDER BY id",
    ],
)
def test_mask_does_not_fail_on_a_row_that_the_body_drops_after_its_select_list(share, body):
    assert share(body).rows("SELECT id, n FROM s") == [(1, 111)]


def test_view_that_has_lost_a_column_does_not_take_it_from_the_body(share, olivia):
    olivia.execute("CREATE TABLE acc AS SELECT 'EU' AS region; CREATE VIEW mine AS SELECT region FROM acc")
    maria = share("SELECT id FROM t WHERE region IN (FROM mine)")
    assert maria.column("FROM s") == [1]
    olivia.execute("ALTER TABLE acc RENAME region TO area")
    assert BROKEN in text_of(maria.error("FROM s"))
    olivia.execute("DROP VIEW mine; DROP TABLE acc")


def test_pivot_takes_its_columns_from_the_slice(share):
    maria = share("SELECT id, note FROM t WHERE ts::DATE = DATE '2026-01-01'")
    maria.execute(LOS_ANGELES)
    assert maria.described("PIVOT s ON note") == ["id", "today"]
    assert "Pivot" in str(maria.rows("EXPLAIN PIVOT s ON (CASE WHEN id = 2 THEN note::INT ELSE 0 END)"))


def test_mask_does_not_run_on_a_row_that_unnest_drops(share):
    maria = share("SELECT id, ssn::INT % 100 AS n, unnest(tags) AS tag FROM t")
    assert maria.rows("FROM s WHERE n = 11") == [(1, 11, "a")]


@pytest.mark.parametrize("served", ["direct"], indirect=True)
def test_statement_that_failed_on_a_row_that_has_gone_since_can_be_run_again(share, olivia):
    olivia.execute("CREATE OR REPLACE TABLE offers AS SELECT i AS id, i::TEXT AS ssn FROM range(1_200_000) r(i)")
    olivia.execute("INSERT INTO offers VALUES (0, 'SECRET')")
    maria = share("SELECT id, ssn::BIGINT % 10000 AS ssn FROM offers WHERE id >= 0")
    maria.execute("BEGIN; DECLARE c CURSOR FOR FROM s; FETCH 1 c")
    olivia.execute("DELETE FROM offers WHERE ssn = 'SECRET'")
    error = maria.error("MOVE ALL c")
    assert (error.sqlstate, "SECRET" in text_of(error)) == ("40001", False)


def test_macro_cannot_be_called_by_its_generated_name(share, olivia):
    olivia.execute("CREATE OR REPLACE MACRO everyone() AS TABLE FROM t")
    maria = share("SELECT id, ssn::BIGINT % 10000 AS ssn FROM t", "REPLACES t")
    assert BROKEN in text_of(maria.error("FROM everyone()"))
    generated = "duckshare$macro" + hashlib.sha256(b'"table"."main"."main"."everyone"').hexdigest()[:24]
    for sql in (f'FROM "{generated}"()', f"FROM {generated.upper()}()", f'FROM everyone(), "{generated}"()'):
        error = maria.error(sql)
        assert "SECRET" not in text_of(error) and error.sqlstate == "42939"
    olivia.execute("DROP MACRO TABLE everyone")


@pytest.mark.parametrize(("pattern", "body"), [("g, priv.*", None), ("g", None), ("", "FROM g")])
def test_generated_column_of_a_snapshot_does_not_read_the_live_database(share, olivia, pattern, body):
    olivia.execute("""
        CREATE SCHEMA IF NOT EXISTS priv; CREATE OR REPLACE MACRO priv.m(x) AS 'plain';
        CREATE TABLE g (id INT, y TEXT AS (db.priv.m(id))); INSERT INTO g VALUES (2)""")
    maria = share(body, pattern=pattern, options=", UPDATE MANUAL")
    olivia.execute("DROP TABLE g; CREATE OR REPLACE MACRO priv.m(x) AS (SELECT ssn FROM db.main.t WHERE t.id = 2)")
    if pattern == "g":  # Like a visible view, it fails if it needs something hidden.
        assert maria.error("FROM g").sqlstate == "42883"
    else:
        assert maria.rows("FROM s" if body else "FROM g") == [(2, "plain")]


def test_generated_column_may_use_macros_types_and_other_generated_columns(share, olivia):
    olivia.execute("""
        CREATE MACRO twice(x) AS x * 2; CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TABLE computed (c AS (b + 1), id INT, b AS (twice(id)), m mood AS (if(id > 1, 'high', 'low')::mood));
        INSERT INTO computed VALUES (1), (2)""")
    maria = share("FROM computed WHERE c > 3", pattern="computed")
    assert maria.rows("FROM computed ORDER BY id") == olivia.rows("FROM computed ORDER BY id")
    assert maria.rows("FROM s") == [(5, 2, 4, "high")]
    olivia.execute("DROP TABLE computed; DROP MACRO twice; DROP TYPE mood")


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("SELECT * FROM (SELECT id, md5(ssn || 'PEPPER') FROM t)", ["id", "md5"]),
        ("WITH c AS (SELECT ssn || 'PEPPER', ssn || 'PEPPER' FROM t) FROM c", ["column1", "column2"]),
        ("FROM peppered", ["md5"]),
        ("FROM (PIVOT (SELECT region, ssn FROM t) ON region IN ('EU') USING max(ssn || 'PEPPER'), count(*) n)", None),
    ],
)
def test_column_is_not_named_by_the_text_of_an_inner_expression(share, olivia, body, names):
    olivia.execute("CREATE OR REPLACE VIEW peppered AS SELECT md5(ssn || 'PEPPER') FROM t")
    maria = share(body)
    assert [column.name for column in maria.execute("FROM s").description] == (names or ["column1", "EU_n"])
    assert "PEPPER" not in str(maria.rows("SELECT column_name FROM duckdb_columns()"))


@pytest.mark.parametrize(
    "body",
    [
        "SELECT x FROM (SELECT id, md5(ssn || 'PEPPER') FROM t) x",
        "FROM (UNPIVOT (SELECT id, md5(ssn || 'PEPPER') FROM t) ON COLUMNS(* EXCLUDE id))",
        "SELECT x FROM (PIVOT (SELECT region, ssn FROM t) ON region IN ('EU') USING max(ssn < 'PEPPER'), count(*)) x",
        "SELECT id, md5(concat(*COLUMNS(['ssn', 'note']), 'PEPPER')) FROM t",
    ],
)
def test_text_of_an_inner_expression_does_not_become_a_field_or_a_value(share, body):
    maria = share(body)
    assert "PEPPER" not in str([maria.rows("FROM s"), maria.rows("DESCRIBE s")])


def test_table_with_a_collated_generated_column_can_be_read(share, olivia):
    olivia.execute("CREATE TABLE folks (name TEXT COLLATE NOCASE, u AS (upper(name))); INSERT INTO folks VALUES ('a')")
    assert share("FROM folks", pattern="folks").rows("FROM folks, s WHERE s.u = 'a'") == [("a", "A", "a", "A")]
    olivia.execute("DROP TABLE folks")


@pytest.mark.parametrize(
    "condition", ["day > TIMESTAMP '5000000-01-01'", "wide > 0.5", "big > 0.0000000000000000000000000000001"]
)
def test_readers_comparison_that_overflows_is_their_own_error(share, olivia, condition):
    olivia.execute(f"""
        CREATE OR REPLACE TABLE extremes AS
        SELECT DATE '5000000-01-01' AS day, {"9" * 38}::DECIMAL(38, 0) AS wide, 9000000000000000000 AS big""")
    assert share("FROM extremes").error(f"FROM s WHERE {condition}").sqlstate.startswith("22")


def test_generated_name_in_an_answer_does_not_move_with_hidden_changes(share, olivia):
    maria, sql = share("SELECT id FROM t"), "DESCRIBE SELECT (SELECT max(id) FROM s)"
    before = maria.rows(sql)
    olivia.execute("CREATE OR REPLACE TABLE unshared (id INT)")
    assert maria.rows(sql) == before


def test_readers_own_error_is_passed_on_whole_even_after_rows_have_gone_out(share):
    maria = share("SELECT id, ssn FROM many")
    error = maria.error("SELECT ssn::INT FROM s")
    assert (error.sqlstate, "'SECRET' to INT32" in text_of(error)) == ("22P02", True)


def test_own_error_is_not_taken_for_that_of_a_mask_which_the_statement_does_not_need(share):
    maria = share("SELECT id, region, ssn::INT AS ssn FROM t")
    assert "'EU'" in text_of(maria.error("SELECT region::INT + ssn FROM s WHERE id = 1"))
    assert "'x' to INT32" in text_of(maria.error("SELECT id FROM s WHERE id = 'x'"))


def test_bad_constant_in_a_narrowed_slice_is_the_readers_error(share):
    maria = share("SELECT id, ts::DATE AS day FROM t")
    maria.execute(LOS_ANGELES)
    assert maria.column("SELECT id FROM s WHERE day = '2026-01-02' AND id IN (2, 99999999999)") == [2]
    assert maria.error("SELECT id FROM s WHERE day = 'no date'").sqlstate == "22007"


def test_constant_is_compared_with_a_slice_in_the_readers_zone(share):
    maria = share("SELECT id, ts FROM t WHERE day(ts) > 0")
    maria.execute(LOS_ANGELES)
    assert maria.column("SELECT id FROM s WHERE ts < '2026-01-02' ORDER BY id") == [1, 2]


def test_slice_is_not_narrowed_for_one_of_several_uses(share, olivia):
    olivia.execute("CREATE OR REPLACE VIEW whole AS FROM t")
    maria = share("SELECT id, note FROM t", "REPLACES t", "whole")
    assert maria.rows("SELECT t.id, (SELECT max(w) FROM whole w).note FROM t WHERE t.id = 1") == [
        (1, "SECRET tomorrow")
    ]


def test_what_needs_only_columns_reads_no_rows(share):
    maria = share("SELECT ssn::INT AS n, unnest([1]) AS one FROM t")
    assert maria.column("SELECT column_name FROM (DESCRIBE s)") == maria.described("FROM s") == ["n", "one"]
    assert BROKEN in text_of(maria.error("FROM s LIMIT 1"))
    assert maria.rows("FROM s LIMIT 0") == []
    assert "Scan on s" in str(maria.rows("EXPLAIN FROM s"))


def test_statement_of_a_known_shape_is_described_by_its_own_literals(share):
    maria = share("SELECT id FROM t")
    types = [maria.execute(f"SELECT {n} AS n FROM s").description[0].type_code for n in (2000000000, 3000000000) * 2]
    assert types == [23, 20, 23, 20]


@pytest.mark.slow
def test_slice_spills_to_disk_and_counts_against_the_engines_limits(start_server):
    server = start_server(engine_memory_mib=128, engine_spill_mib=600)
    server.connect("olivia").execute("""
        CREATE DATABASE db; USE db; CREATE TABLE t AS FROM range(1_000_000) r(id);
        CREATE SHARE shared (ACCESS ORGANIZATION) WITH
            SECURE VIEW large AS (SELECT unnest([id]) AS id, repeat(md5(id::TEXT), 8) AS text FROM t),
            SECURE VIEW huge AS (SELECT unnest(range(40)) AS n, md5(id::TEXT) || sha256(id::TEXT) AS text FROM t)""")
    maria = server.connect("maria", "shared")
    assert maria.value("SELECT sum(length(text)) FROM large") == 256_000_000
    assert maria.error("SELECT max(text || n) FROM huge").sqlstate == "53200"
    assert maria.value("SELECT count(*) FROM large") == 1_000_000
