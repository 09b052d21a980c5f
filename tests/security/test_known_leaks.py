"""Ways in which DuckDB gives away hidden data, when a policy is merely pasted into the query."""

import re

import psycopg
import pytest

BROKEN = "can no longer be evaluated"

SOURCE = """
    CREATE DATABASE vault; USE vault;
    CREATE TYPE plan AS ENUM ('free', 'SECRET_tier');
    CREATE TABLE t AS
        SELECT i::INTEGER AS id, if(i % 2 = 0, 'EU', 'US') AS region, if(i % 2 = 0, i::VARCHAR, 'SECRET' || i) AS v,
            if(i % 2 = 0, 'free', 'SECRET_tier')::plan AS plan
        FROM range(300000) r(i);
    CREATE TABLE access (member VARCHAR, region VARCHAR, code VARCHAR);
    INSERT INTO access VALUES ('maria@acme.com', 'EU', '1'), ('finn@acme.com', 'US', 'SECRET');
    CREATE VIEW typed AS SELECT id, region, v::INTEGER AS v FROM t;
    CREATE SCHEMA policy;
    CREATE MACRO policy.may_see(r) AS EXISTS (FROM access WHERE region = r AND member = current_email());
    CREATE MACRO policy.is_small(x) AS x::INTEGER < (SELECT 1000000);
    CREATE MACRO policy.is_blocked(x) AS EXISTS (FROM access a WHERE a.region = 'EU' AND x::INTEGER < 0);
    CREATE MACRO policy.secret_macro() AS 1;
    CREATE TYPE policy.secret_type AS ENUM ('SECRET');
    CREATE SEQUENCE counter;
    CHECKPOINT
"""

MAPPED = "region IN (SELECT region FROM access WHERE member = current_email())"


@pytest.fixture(scope="module")
def vault(shared_server):
    olivia = shared_server.connect("olivia")
    olivia.execute(SOURCE)
    yield shared_server, olivia
    shared_server.reset()


@pytest.fixture
def share(vault):
    """Shares one secure view, `s`, and gives Maria's connection."""
    server, olivia = vault

    def make(body, pattern="", options=""):
        olivia.execute(
            f"CREATE OR REPLACE SHARE shared (INCLUDE_PATTERN '{pattern}' {options}) WITH SECURE VIEW s AS ({body})"
        )
        olivia.execute("GRANT READ ON SHARE shared TO maria")
        return server.connect("maria", "shared")

    return make


def text_of(error):
    diag = error.diag
    return f"{diag.message_primary} {diag.message_detail} {diag.message_hint} {diag.context}"


@pytest.mark.parametrize("condition", [MAPPED, "policy.may_see(region)"])
def test_readers_cte_does_not_capture_a_mapping_table(share, condition):
    maria = share(f"SELECT region FROM t WHERE {condition}")
    forged = "WITH access AS (SELECT 'maria@acme.com' AS member, 'US' AS region), t AS (SELECT 'US' AS region)"
    assert maria.column(f"{forged} SELECT DISTINCT region FROM s") == ["EU"]


def test_macros_argument_is_not_captured_by_its_own_subquery(share):
    assert share("SELECT id FROM t WHERE policy.may_see(region)").value("SELECT count(*) FROM s") == 150000


def test_visible_macro_with_a_builtins_name_stays_out_of_the_secure_view(vault, share):
    _, olivia = vault
    olivia.execute("CREATE SCHEMA tools; CREATE MACRO tools.lower(x) AS 'eu'; CREATE MACRO tools.list_aggr(a, b) AS 0")
    maria = share("SELECT region FROM t WHERE lower(region) = 'eu' AND list_sum([id % 2]) = 0", "tools.*")
    maria.execute("SET search_path = tools")
    assert maria.rows("SELECT DISTINCT lower('X'), list_aggr(1, 2), region FROM s") == [("eu", 0, "EU")]
    olivia.execute("DROP SCHEMA tools CASCADE")


def test_snapshot_does_not_read_the_live_database_through_its_catalog_name(vault, share):
    _, olivia = vault
    olivia.execute("""
        CREATE TABLE live AS SELECT 1 AS n; CREATE VIEW named AS FROM vault.main.live;
        CREATE MACRO policy.newest() AS (SELECT max(n) FROM vault.main.live)""")
    maria = share("SELECT n, policy.newest() AS newest FROM named", "live, named", ", UPDATE MANUAL")
    olivia.execute("UPDATE live SET n = 2")
    assert maria.rows("FROM s") == [(1, 1)]
    assert maria.rows("FROM named") == [(1,)]
    olivia.execute("DROP SHARE shared; DROP VIEW named; DROP MACRO policy.newest; DROP TABLE live")


@pytest.mark.parametrize(
    "condition",
    [
        "ts::date = DATE '2026-01-01'",
        "ts >= '2026-01-01 00:00' AND ts < '2026-01-02'",
        "day(ts) = 1",
        "ts::VARCHAR LIKE '2026-01-01%'",
        "ts >= DATE '2026-01-01' AND ts < DATE '2026-01-02'",
        "anything::DATE = DATE '2026-01-01'",
        "list_filter([ts], lambda x: strftime(x, '%d') = '01') <> []",
    ],
)
def test_time_zone_does_not_move_a_filter(vault, share, condition):
    _, olivia = vault
    olivia.execute("""
        CREATE OR REPLACE TABLE hours AS SELECT i AS n, TIMESTAMPTZ '2026-01-01 00:00+00' + to_hours(i) AS ts,
            ts::VARIANT AS anything
        FROM range(-24, 48) r(i)""")
    maria = share(f"SELECT n, ts FROM hours WHERE {condition}")
    olivia.execute("CREATE OR REPLACE VIEW over_hours AS SELECT 1 AS n")
    for zone, first_hour in [("UTC", 0), ("Asia/Tokyo", 9), ("America/Los_Angeles", 16), ("GMT-05:30", 5)]:
        maria.execute(f"SET TimeZone = '{zone}'")
        assert maria.rows("SELECT min(n), max(n), hour(min(ts)) FROM s") == [(0, 23, first_hour)]


@pytest.mark.parametrize(
    "body",
    [
        "SELECT id, v::int AS v FROM t WHERE regexp_matches(region, '^EU$')",
        f"SELECT id, v::int AS v FROM t WHERE {MAPPED}",
        f"SELECT id, v FROM typed WHERE {MAPPED}",
        "SELECT id, v::int AS v FROM t JOIN access USING (region) WHERE member = current_email()",
        "SELECT min(id) AS id, v::int AS v FROM t WHERE regexp_matches(region, '^EU$') GROUP BY v::int",
        "SELECT id, max(v::int) AS v FROM t GROUP BY id HAVING bool_and(region = 'EU')",
        "SELECT id, v::int AS v FROM t QUALIFY dense_rank() OVER (ORDER BY region) = 1",
        f"WITH c AS (SELECT id, region, v::int + 0 AS v FROM t) SELECT id, v FROM c WHERE {MAPPED}",
        f"SELECT id, v::int AS v FROM t WHERE {MAPPED} UNION ALL SELECT -1, -1",
        f"SELECT id, (SELECT u.v::int FROM t u WHERE u.id = t.id) AS v FROM t WHERE {MAPPED}",
        f"SELECT id, v::int AS number, number AS v FROM t WHERE {MAPPED} AND number >= 0",
        f"SELECT id, v::int AS v FROM (FROM t ORDER BY v::int) WHERE {MAPPED}",
        pytest.param(
            f"SELECT id, v::int AS v FROM (SELECT DISTINCT ON (id) * FROM t ORDER BY id, abs(v::int)) WHERE {MAPPED}",
            marks=pytest.mark.slow,
        ),
        f"SELECT id, n AS v FROM t, LATERAL (VALUES (v::int)) x(n) WHERE id < 100 AND {MAPPED}",
        "SELECT id, EU::int AS v FROM (PIVOT t ON region IN ('EU', 'US') USING max(v::int) GROUP BY id) WHERE EU >= 0",
    ],
)
def test_mask_never_runs_on_a_hidden_row(share, body):
    maria = share(body)
    assert maria.column("SELECT id FROM s WHERE v IN (1, 2, 3)") == [2]
    assert maria.column("SELECT v FROM s WHERE id IN (3, 4)") == [4]
    assert maria.value("SELECT sum(v) FROM s WHERE id BETWEEN 0 AND 5") == 6


@pytest.mark.parametrize(
    "condition",
    [
        f"{MAPPED} AND v::int >= 0",
        f"{MAPPED} AND v::int + 1 >= 0",
        f"{MAPPED} AND (v = id OR id < 0)",
        f"{MAPPED} AND v::int IN (SELECT id FROM t)",
        f"{MAPPED} AND v::int + (SELECT 0) >= 0",
        f"{MAPPED} AND policy.is_small(v)",
        f"{MAPPED} AND EXISTS (FROM t u WHERE u.id = t.v::int)",
        f"{MAPPED} AND (SELECT a.region FROM access a WHERE a.region = 'EU' OR t.region = 'US') = 'EU'",
        "region IN (SELECT region FROM access WHERE code::int = 1)",
        "region IN (SELECT region FROM access WHERE code = 1)",
        "coalesce(v::int >= 0, true)",
        "(v::int < 0) IS NOT TRUE",
        "coalesce(v::int >= (SELECT 0), true)",
        "NOT EXISTS (FROM access a WHERE a.region = 'EU' AND t.v::int < 0)",
        "NOT EXISTS (FROM access a WHERE a.region = 'EU' AND t.v::int < (SELECT 0))",
        "NOT policy.is_blocked(v)",
    ],
)
def test_filter_never_fails_on_a_hidden_row_and_does_not_share_it(share, condition):
    maria = share(f"SELECT id FROM t WHERE id < 100 AND {condition}")
    assert [maria.column(f"SELECT id FROM s WHERE id = {wanted}") for wanted in (2, 3, -5)] == [[2], [], []]
    assert maria.value("SELECT count(*) FROM s") == 50


def test_row_whose_inner_column_fails_does_not_pass_a_filter_on_it(share):
    maria = share("SELECT id FROM typed WHERE id < 100 AND (v < 0) IS NOT TRUE")
    assert maria.value("SELECT count(*) FROM s") == 50


def test_failing_mask_tells_the_reader_nothing_and_the_owner_why(vault, share):
    server, _ = vault
    maria = share("SELECT id, v::int AS masked FROM t")
    for sql in ("SELECT masked FROM s WHERE id = 3", "SELECT sum(masked) FROM s", "SELECT * FROM s WHERE masked = 1"):
        error = maria.error(sql)
        assert BROKEN in error.diag.message_primary
        assert "SECRET" not in text_of(error)
        assert error.diag.statement_position is None
    assert "SECRET" in server.connect("olivia", "shared").error("SELECT sum(masked) FROM s").diag.message_detail


def test_failing_mask_does_not_tell_the_range_of_hidden_ids(share):
    maria = share("SELECT id, v::int AS masked FROM t JOIN access USING (region) WHERE id + 0 = 1")
    assert all(BROKEN in str(maria.error(f"FROM s WHERE id = {wanted}")) for wanted in (299999, 300000))


def test_failing_mask_stays_neutral_across_engines(vault, share):
    server, olivia = vault
    share("SELECT id, v::int AS masked FROM t")
    olivia.execute("GRANT READ ON SHARE shared TO omar")
    error = server.connect("omar", "shared").error("CREATE TEMP TABLE mine AS FROM s")
    assert BROKEN in error.diag.message_primary
    assert "SECRET" not in text_of(error)


def test_readers_own_error_keeps_its_cause(share):
    error = share("SELECT region FROM t WHERE region = 'EU'").error("SELECT region::int FROM s")
    assert isinstance(error, psycopg.errors.InvalidTextRepresentation)
    assert "'EU'" in error.diag.message_primary


def test_no_statistics_of_hidden_values_get_out(share):
    maria = share("SELECT CASE WHEN region = 'EU' THEN v ELSE '***' END AS v, if(region = 'EU', id, 0) AS id FROM t")
    assert isinstance(maria.error("SELECT stats(v) FROM s"), psycopg.errors.InsufficientPrivilege)
    # This aggregate sizes its result by the column's statistics, and the greatest hidden id is 299,999.
    assert maria.value("SELECT bit_length(bitstring_agg(id)) FROM s") == len(range(299_999))


def test_enum_labels_of_hidden_rows_stay_hidden(share):
    maria = share("SELECT plan, [plan] AS plans, {'p': plan} AS wrapped FROM t WHERE id = 0")
    assert maria.rows("SELECT typeof(plan), typeof(plans), typeof(wrapped) FROM s") == [
        ("VARCHAR", "VARCHAR[]", "STRUCT(p VARCHAR)")
    ]
    assert "SECRET" not in text_of(maria.error("SELECT enum_range(plan) FROM s"))
    assert "SECRET" not in str(maria.rows("SELECT data_type FROM duckdb_columns()"))


@pytest.mark.parametrize("form", ["EXPLAIN", "EXPLAIN ANALYZE", "EXPLAIN (FORMAT JSON)", "EXPLAIN (ANALYZE, VERBOSE)"])
def test_explain_shows_no_size_and_no_filter(share, form):
    plan = str(
        share("SELECT id FROM t WHERE region = 'EU' AND id < 3").rows(f"{form} SELECT * FROM s a JOIN s b USING (id)")
    )
    assert "Scan on s" in plan
    plan = re.sub(r"Execution Time: [\d.]+ ms", "", plan)  # It can have any digits.
    assert not any(word in plan for word in ("000", "region", "EU", "vault", "duckshare"))


@pytest.mark.parametrize("sql", ["FROM acces", "SELECT secret_macr()", "SELECT NULL::secret_typ", "FROM policy.acces"])
def test_suggestions_name_nothing_hidden(share, sql):
    text = text_of(share("SELECT id FROM t").error(sql))
    assert not any(word in text for word in ("access", "secret_macro", "secret_type", "duckshare", "vault", "SELECT"))


@pytest.mark.parametrize(
    "sql",
    [
        "FROM vault.main.t",
        "FROM vault.t",
        "FROM query('FROM vault.t')",
        "FROM query_table('vault.t')",
        "FROM histogram(vault.t, v)",
        "FROM histogram_values(vault.t, v)",
        "SELECT json_serialize_plan('FROM vault.t')",
        "FROM json_execute_serialized_sql('{}')",
        "SELECT nextval('vault.counter')",
        "SELECT NULL::vault.policy.secret_type",
        "SELECT NULL::STRUCT(a vault.policy.secret_type)[]",
        """SELECT from_json('"SECRET"', '"vault.policy.secret_type"')""",
        """SELECT from_json('{}', '{"a": "INTEGER", "a": "vault.policy.secret_type"}')""",
        """SELECT json_transform('"x"', '"vault.policy.' || 'secret_type"')""",
        "SELECT 'vault.policy.secret_type'::TYPE",
        "PIVOT s ON id IN secret_type",
        "SELECT vault.policy.secret_macro()",
        "SELECT policy.secret_macro() FROM (SELECT 1 AS policy)",
        "FROM pragma_storage_info('vault.t')",
        "FROM read_duckdb('x')",
        "FROM system.main.duckdb_settings()",
        "FROM 'a.csv'",
        "FROM vault.a.b.t",
        "WITH d AS (DELETE FROM s RETURNING *) SELECT * FROM d",
        "FROM s AT (VERSION => 1)",
        "FROM config",
    ],
)
def test_no_road_leads_to_another_catalog(share, sql):
    error = share("SELECT id FROM t WHERE id = 0").error(sql)
    assert error.sqlstate[:2] in ("42", "0A", "3D", "25")


@pytest.mark.parametrize(
    "sql",
    [
        "SHOW ALL TABLES",
        "SELECT * FROM (SHOW ALL TABLES)",
        "SELECT pg_get_viewdef(i) FROM range(30000) r(i) WHERE pg_get_viewdef(i) IS NOT NULL",
        "SELECT current_catalog, current_schema, current_role, current_database(), current_schemas(true)",
        "FROM duckdb_databases()",
        "FROM duckdb_views()",
        "FROM sqlite_master",
    ],
)
def test_catalog_questions_tell_only_of_the_share(share, sql):
    try:
        answer = str(share("SELECT id FROM t WHERE id = 0").rows(sql))
    except psycopg.Error as error:
        answer = text_of(error)
    assert not any(word in answer for word in ("access", "vault", "typed", "duckshare$", "policy"))


def test_builder_cannot_read_a_python_variable(vault):
    _, olivia = vault
    assert all(olivia.error(f"FROM {name}").sqlstate == "42P01" for name in ("self", "values", "sql", "con"))


@pytest.mark.parametrize("relation", ["pay", "through_view", "generated"])
def test_included_table_does_not_tell_of_a_deleted_value(vault, share, relation):
    vault[1].execute("""
        CREATE OR REPLACE TABLE pay AS SELECT unnest([10, 987654321987]) AS n; DELETE FROM pay WHERE n > 10;
        CREATE OR REPLACE VIEW through_view AS FROM pay;
        CREATE OR REPLACE TABLE generated (n BIGINT, twice AS (2 * n)); INSERT INTO generated FROM pay""")
    maria = share("SELECT 1", pattern=relation + ", pay")
    assert "needs its bounds" in str(maria.error(f"SELECT bitstring_agg(n) FROM {relation}"))
    assert maria.value(f"SELECT bitstring_agg(n, 9, 11)::TEXT FROM {relation}") == "010"
