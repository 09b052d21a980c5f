"""POST /query: what it runs, and its JSON."""

import json
from decimal import Decimal

import httpx
import pytest

SHARE = """CREATE SHARE eu (INCLUDE_PATTERN '') WITH SECURE VIEW REPLACES customers AS
    (SELECT id, current_user AS who FROM customers WHERE region = 'EU'); GRANT READ ON SHARE eu TO maria"""


def ask(client, sql, *params, **body):
    return client.post("/query", json={"sql": sql, "params": params} | body)


def rows(client, sql, *params, **body):
    reply = ask(client, sql, *params, **body)
    assert reply.status_code == 200, reply.text
    return json.loads(reply.text, parse_float=Decimal)["rows"]


def refusal(client, sql, *params, **body):
    reply = ask(client, sql, *params, **body)
    return reply.status_code, reply.json()["sqlstate"]


def test_json_is_one_document_with_a_row_on_each_line(api):
    maria = api("maria")
    for count in (0, 2, 40_000):
        reply = ask(maria, f"SELECT range AS n, 'a' || chr(10) AS n FROM range({count})")
        first, *middle, last = reply.text.splitlines()
        columns = [{"name": "n", "type": "BIGINT"}, {"name": "n", "type": "VARCHAR"}]
        expected = [[n, "a\n"] for n in range(count)]
        assert reply.json() == {"columns": columns, "rows": expected, "tag": f"SELECT {count}"}
        assert json.loads(first + "]}") == {"columns": columns, "rows": []}
        assert [json.loads(line.strip(",")) for line in middle] == expected
        assert last.startswith("]")


def test_values_are_exact(api):
    values = {
        "170141183460469231731687303715884105727::HUGEINT": 2**127 - 1,
        "12345678901234567890.123456789012345670": Decimal("12345678901234567890.12345678901234567"),
        "0.1::DOUBLE + 0.2::DOUBLE": Decimal("0.30000000000000004"),
        "['nan', '-inf']::DOUBLE[]": ["NaN", "-Infinity"],
        "'inf'::DOUBLE": "Infinity",
        "{'a': [{'b': 9007199254740993}], 'c': NULL}": {"a": [{"b": 2**53 + 1}], "c": None},
        "MAP {1: true}": {"1": True},
        "('{\"a\":' || chr(10) || '1}')::JSON": {"a": 1},
        "'[NaN]'::JSON": "[NaN]",
        "'\"\\' || chr(0) || 'é'": '"\\\0é',
        "'\\xFF'::BLOB": "\\xff",
        "TIMESTAMPTZ '2024-07-01 12:00:00.5Z'": "2024-07-01T14:00:00.5+02:00",
        "NULL": None,
    }
    assert rows(api("maria"), f"SELECT {', '.join(values)}", time_zone="Europe/Paris") == [list(values.values())]


def test_as_text_gives_what_psql_prints(api):
    sql = "SELECT true, 1.50, [1, NULL], {'a': 1}, TIMESTAMP '2024-01-02 03:04:05', NULL"
    assert rows(api("maria"), sql, as_text=True) == [["t", "1.50", "{1,NULL}", '{"a":1}', "2024-01-02 03:04:05", None]]


def test_parameters_of_each_json_type_come_back_as_they_were_sent(api):
    plain = 'null, true, -5, 9007199254740993, 123456789012345678901234567890, 0.12345678901234567890123, 1e300, "\'é"'
    nested = (
        '[1, null, 2.5], ["a\\"\\\\", "null", null], [true], [[1], []], [1, "a"], {"a": [0.12345678901234567890123]}'
    )
    sql = "SELECT " + ", ".join(f"${n}" for n in range(1, 15))
    body = f'{{"sql": "{sql}", "params": [{plain}, {nested}]}}'
    reply = api("maria").post("/query", content=body, headers={"Content-Type": "application/json"})
    assert json.loads(reply.text, parse_float=Decimal)["rows"] == [json.loads(body, parse_float=Decimal)["params"]]


def test_parameter_takes_the_type_of_its_place(api):
    maria, sql = api("maria"), "SELECT DATE '2024-01-02' > $1, 2 = ANY($2), 2 = ANY($3), $4::STRUCT(a INT) LIMIT $5"
    assert rows(maria, sql, "2024-01-01", [1, 2], [], {"a": 1}, 1) == [[True, True, False, {"a": 1}]]
    for dialect in ("duckdb", "postgres"):
        sql = f"SET dialect = {dialect}; SELECT $1, 2 = ANY($2), 'a' = ANY($3), $4"
        assert rows(maria, sql, [], [], [], [None]) == [[[], False, False, [None]]]
    assert refusal(maria, "SELECT $1") == refusal(maria, "SELECT 1", 1) == (400, "42P02")


def test_error_has_its_position_in_the_whole_text(api):
    sql = "SELECT 'é😀'; SELECT nope"
    problem = ask(api("maria"), sql).json()
    assert (problem["sqlstate"], problem["position"]) == ("42703", sql.index("nope") + 1)


def test_script_runs_in_one_session_and_gives_its_last_result(owner, api):
    url, maria = owner.value(SHARE), api("maria")
    script = f"SELECT 1; LIST SHARES; ATTACH '{url}' AS s; CREATE TEMP TABLE t AS SELECT $1 AS id; "
    assert rows(maria, script + "SELECT id, $2 FROM s.customers JOIN t USING (id)", 2, "x") == [[2, "x"]]
    assert refusal(maria, "FROM t") == (400, "42P01")
    assert ask(maria, "-- nothing").json() == {"columns": [], "rows": []}
    assert rows(maria, "DECLARE c CURSOR WITH HOLD FOR FROM range(5); FETCH 2 FROM c") == [[0], [1]]
    assert rows(maria, "BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT 1.5; FETCH ALL FROM c; END; FETCH c") == []


def test_script_commits_whole_or_not_at_all(owner, api):
    olivia, there = api("olivia"), {"database": "acme_sales"}
    reply = ask(olivia, "CREATE TABLE t (n INT); INSERT INTO t VALUES (1), ($1)", 2, **there)
    assert reply.json() == {"columns": [], "rows": [], "tag": "INSERT 0 2"}
    assert refusal(olivia, "DELETE FROM t; SELECT nope", **there) == (400, "42703")
    assert refusal(olivia, "BEGIN; DELETE FROM t", **there) == (400, "25001")
    assert rows(olivia, "UPDATE t SET n = 3 WHERE n = 2 RETURNING n", **there) == [[3]]
    assert owner.rows("FROM t ORDER BY n") == [(1,), (3,)]


def test_servers_own_statements_give_their_rows_and_notices(owner, api):
    olivia = api("olivia")
    [[url]] = rows(olivia, "CREATE SHARE plain FROM acme_sales")
    assert url in rows(olivia, "LIST SHARES")[0]
    assert "nothing" in ask(olivia, "DROP SHARE IF EXISTS nothing").json()["notices"][0]
    for sql in ("COPY customers TO STDOUT", "COPY customers FROM STDIN"):
        assert refusal(olivia, sql, database="acme_sales") == (400, "0A000")


def test_database_is_named_as_a_connection_names_it(owner, api):
    url, maria = owner.value(SHARE), api("maria")
    for name in ("eu", "olivia.eu", url):
        assert rows(maria, "FROM customers ORDER BY id", database=name) == [[1, "maria"], [2, "maria"]]
    assert refusal(maria, "SELECT 1", database="acme_sales") == refusal(api("gus"), "SELECT 1", database=url)


def test_only_the_owner_reads_a_share_as_someone_else(owner, api):
    owner.execute(SHARE)
    as_finn, sql = {"read_as": {"kind": "user", "name": "finn"}}, "SELECT DISTINCT who FROM eu.customers"
    assert rows(api("olivia"), sql, database="eu", **as_finn) == [["finn"]]
    assert refusal(api("maria"), sql, database="eu", **as_finn) == (403, "42501")
    assert refusal(api("olivia"), sql, database="acme_sales", **as_finn) == (400, "42809")


@pytest.mark.parametrize(("accept", "status"), [("", 200), ("text/html, */*;q=0.1", 200), ("text/html", 406)])
def test_accept_is_heeded(api, accept, status):
    assert api("maria").post("/query", json={"sql": "SELECT 1"}, headers={"Accept": accept}).status_code == status


def test_read_only_token_cannot_write(owner, api):
    client = api(token=owner.value("CREATE TOKEN reading READ ONLY"))
    assert rows(client, "SELECT count(*) > 0 FROM customers", database="acme_sales") == [[True]]
    for sql in ("DELETE FROM customers", "CREATE SHARE plain", "CREATE TOKEN more"):
        assert ask(client, sql, database="acme_sales").status_code == 403


def test_headers_and_a_tokens_attributes_say_who_reads(server, owner, api):
    owner.execute(SHARE)
    server.connect("admin").execute("""
        CREATE USER pool PASSWORD 'pool-secret'; GRANT IMPERSONATE ON USER maria TO pool;
        GRANT SET ON ATTRIBUTE tenant TO pool""")
    pool, sql = api("pool", role="maria"), "SELECT DISTINCT who, current_attribute('tenant') FROM customers"
    pool.headers["X-Duckshare-Attribute-tenant"] = "7"
    assert rows(pool, sql, database="eu") == [["maria", "7"]]
    tenant = api(token=server.connect("pool").value("CREATE TOKEN t ATTRIBUTE tenant = '8'"))
    assert rows(tenant, "SELECT current_attribute('tenant')") == [["8"]]
    assert refusal(tenant, "SET duckshare.attribute.tenant = '9'") == (403, "42501")
    for switch in ("SET ROLE NONE", "SET duckshare.attribute.tenant = '9'", "SELECT set_config('role', 'none', true)"):
        assert refusal(pool, f"{switch}; SELECT 1", database="eu") == (403, "42501")


def test_read_only_request_changes_nothing_whatever_its_sql_sets(owner, api):
    olivia, asked = api("olivia"), {"database": "acme_sales", "read_only": True}
    owner.execute("CREATE SEQUENCE ids")
    for write in ("DELETE FROM orders RETURNING id", "SELECT nextval('ids')", "CREATE TOKEN t", "CREATE SHARE s"):
        for before in ("", "SET default_transaction_read_only = off; COMMIT; BEGIN READ WRITE;"):
            assert refusal(olivia, f"{before} {write}; COMMIT", **asked) == (403, "25006"), write
    assert rows(olivia, "CREATE TEMP TABLE kept AS FROM orders; SELECT count(*) FROM kept", **asked) == [[5]]
    assert owner.value("SELECT nextval('ids')") == 1


def test_share_with_its_databases_name_is_read_as_someone_else(owner, api):
    url = owner.value(SHARE.partition(";")[0].replace("SHARE eu", "SHARE acme_sales"))
    asked = {"database": url, "read_as": {"kind": "user", "name": "maria"}}
    assert rows(api("olivia"), "FROM acme_sales.customers ORDER BY id", **asked) == [[1, "maria"], [2, "maria"]]


@pytest.mark.slow
def test_client_that_reads_the_last_line_gets_a_late_error_with_no_cut_but_only_in_json(api):
    # DuckDB computes ahead, so an error in a shorter result can come before its first row.
    maria = api("maria")
    sql = "SELECT CASE WHEN range < 2900000 THEN range ELSE error('late') END FROM range(3000000)"
    reply = ask(maria, sql, reads_last_line=True)
    assert json.loads(reply.text.splitlines()[-1])["error"]["detail"] == "late"
    with pytest.raises(json.JSONDecodeError):
        reply.json()
    maria.headers["Accept"] = "text/csv"
    with pytest.raises(httpx.TransportError):
        ask(maria, sql, reads_last_line=True)


@pytest.mark.slow
def test_read_as_gives_nothing_of_the_owners(owner, api):
    owner.execute(f"{SHARE}; CREATE SHARE other FROM acme_sales")
    olivia, maria, as_maria = api("olivia"), api("maria"), {"read_as": {"kind": "user", "name": "maria"}}
    for sql in (
        "FROM acme_sales.orders",
        "FROM customers JOIN acme_sales.main.orders USING (id)",
        "USE acme_sales; FROM orders",
        "FROM glob('*')",
        "ATTACH 'olivia.other'; FROM other.orders",
        "ATTACH 'olivia.eu' AS again; FROM again.customers ORDER BY id",
        "SET ROLE NONE; DISCARD ALL; SHOW DATABASES",
        "CREATE TEMP TABLE kept AS FROM customers; FROM kept ORDER BY id",
        "FROM md_information_schema.owned_shares",
        "SELECT count(*) FROM md_information_schema.access_history",
    ):
        assert ask(olivia, sql, database="eu", **as_maria).json() == ask(maria, sql, database="eu").json(), sql
    assert "as someone else" in ask(olivia, "CREATE TOKEN more", database="eu", **as_maria).json()["detail"]
    history = "SELECT DISTINCT user_name, preview_as FROM md_information_schema.access_history"
    assert owner.rows(f"{history} WHERE query_text LIKE 'FROM again.%' ORDER BY 1") == [
        ("maria", None),
        ("olivia", "maria"),
    ]


def test_params_hold_a_bounded_number_of_values(api):
    maria, many = api("maria"), [1] * 100_000
    for params in ([many], [{"a": [[""] * 100_000]}], [many[:60_000], many[:60_000]]):
        assert refusal(maria, "SELECT 1", *params) == (400, "54000")
    assert rows(maria, "SELECT len($1::INT[])", json.dumps(many)) == [[100_000]]
