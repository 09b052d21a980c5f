"""What PostgreSQL cannot judge: policy edits, a builder's DuckDB transaction, and where we differ on purpose."""

import asyncio

import asyncpg
import psycopg
import pytest

from tests.support import raw_client
from tests.support.shop import Endpoint
from tests.support.transcripts import log_in, replay

EDIT = "ALTER SHARE shop ADD OR REPLACE SECURE VIEW REPLACES customers AS (SELECT {} FROM customers WHERE id = 1)"


@pytest.fixture
def maria(server, owner):
    owner.execute("CREATE SHARE shop (ACCESS ORGANIZATION)")
    return server.connect("maria", "shop")


@pytest.mark.slow
@pytest.mark.parametrize("columns", ["name AS id", "id AS number"], ids=["type", "name"])
def test_asyncpg_prepares_again_when_a_policy_changes_a_column(server, owner, maria, columns):
    async def read_twice():
        connection = await asyncpg.connect(server.url("maria", "shop"))
        owner.execute(EDIT.format("id"))
        before = dict(await connection.fetchrow("FROM customers"))
        owner.execute(EDIT.format(columns))
        after = dict(await connection.fetchrow("FROM customers"))
        await connection.close()
        return before, after

    expected = {"id": "Maria Lopez"} if columns == "name AS id" else {"number": 1}
    assert asyncio.run(read_twice()) == ({"id": 1}, expected)


def test_inferring_types_keeps_a_builders_open_transaction(server, owner):
    async def write():
        connection = await asyncpg.connect(server.url("olivia", "acme_sales"))
        async with connection.transaction():
            tags = [
                await connection.execute("INSERT INTO orders (id, amount) VALUES ($1, $2)", 15, 1.5),
                await connection.execute("UPDATE orders SET amount = round(amount * $1, $2) WHERE id = 15", 0.5, 1),
                await connection.execute("DELETE FROM orders WHERE id = ANY($1) OR id + $2 < 0", [10, 11], 1),
            ]
        await connection.close()
        return tags

    assert asyncio.run(write()) == ["INSERT 0 1", "UPDATE 1", "DELETE 2"]
    assert owner.rows("SELECT id, amount::DOUBLE FROM orders WHERE id IN (10, 11, 15)") == [(15, 0.8)]


def test_error_in_a_pipeline_undoes_the_writes_before_it(server, owner):
    olivia = Endpoint(server.port, database="acme_sales", user="olivia", password="olivia-secret")
    insert = "Run INSERT INTO orders (id) VALUES ({})".format
    seen = replay(olivia, [insert(15), "Sync", "<", insert(16), insert(10), insert(17), "Sync", "<"])
    assert seen[-1] == "< parsed; bound; INSERT 0 1; parsed; bound; ERROR 23505; ready I"
    assert owner.column("SELECT id FROM orders WHERE id > 14") == [15]


def test_describing_a_write_does_not_run_it(server, owner):
    olivia = Endpoint(server.port, database="acme_sales", user="olivia", password="olivia-secret")
    seen = replay(olivia, ["Prepare DELETE FROM orders WHERE amount > $1 RETURNING id", "<"])
    assert seen[-1] == "< parsed; parameters(numeric); columns(id int4); ready I"
    assert owner.value("SELECT count(*) FROM orders") == 5


def test_savepoint_never_pretends_to_undo_a_write(owner):
    owner.execute("BEGIN; SAVEPOINT before; DELETE FROM orders; ROLLBACK TO before")
    assert owner.value("SELECT count(*) FROM orders") == 5
    owner.execute("DELETE FROM orders WHERE id = 10; SAVEPOINT after; DELETE FROM orders")
    assert owner.error("ROLLBACK TO after").sqlstate == "0A000"
    assert owner.execute("COMMIT").statusmessage == "ROLLBACK"
    assert owner.value("SELECT count(*) FROM orders") == 5


def test_cursor_that_failed_does_not_pass_for_finished(maria):
    query = "SELECT CAST(if(n < 2000000, '1', 'x') AS INTEGER) FROM range(3000000) AS t (n)"
    maria.execute(f"BEGIN; DECLARE c CURSOR FOR {query}; SAVEPOINT s")
    assert maria.error("MOVE ALL c").sqlstate == "22P02"
    maria.execute("ROLLBACK TO s")
    assert maria.error("FETCH c").sqlstate == "55000"


@pytest.mark.parametrize("name", ["role", "session_authorization"])
def test_set_config_cannot_change_identity(maria, name):
    assert maria.error("SELECT set_config(%s, 'olivia', false)", [name]).sqlstate == "42501"


def test_set_config_inside_a_query_is_refused(maria):
    assert "use SET" in str(maria.error("SELECT set_config('TimeZone', 'Asia/Tokyo', false) FROM orders"))


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["x", "[x]::INTERVAL[1]", "{'a': [[x]]}", "MAP {1: x}", "union_value(a := x)"])
def test_interval_too_long_for_the_wire_is_refused(owner, maria, shape):
    query = f"SELECT {shape} FROM (SELECT to_hours(%s) AS x)"
    for connection in (owner, maria):
        assert "300000000:00:00" in connection.value(f"SELECT ({query})::VARCHAR", [300_000_000])
        assert b"300000000:00:00" in connection.execute(query, [300_000_000]).pgresult.get_value(0, 0)
        assert connection.error(query, [-400_000_000]).sqlstate == "22008"


def test_interval_too_long_for_another_engine_is_refused(server, owner):
    owner.execute("CREATE TABLE spans AS SELECT to_hours(2500000) AS span")
    omar = server.connect("omar")
    omar.execute(f"CREATE DATABASE mine; USE mine; ATTACH '{owner.value('CREATE SHARE shop (ACCESS ORGANIZATION)')}'")
    omar.execute("CREATE TABLE copied AS FROM shop.spans")
    assert omar.value("SELECT span::VARCHAR FROM copied") == "2500000:00:00"
    owner.execute("INSERT INTO spans VALUES (to_hours(2600000))")
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow):
        omar.execute("INSERT INTO copied FROM shop.spans")


def test_portal_reads_the_data_as_of_its_bind(server, owner, maria):
    (before,) = owner.column("SELECT count(*) FROM orders")
    client = log_in(Endpoint(server.port, password="maria-secret"))
    bind = raw_client.parse("SELECT count(*) FROM orders") + raw_client.bind(portal="p") + raw_client.SYNC
    client.ask(raw_client.query("BEGIN"))
    client.ask(bind)
    owner.execute("INSERT INTO orders (id) VALUES (15)")
    assert maria.column("SELECT count(*) FROM orders") == [before + 1]
    answers = client.send(raw_client.execute("p") + raw_client.SYNC).until("Z")
    assert answers[0][1].endswith(b"\0\0\0\1%d" % before)
    client.socket.close()


def test_settings_take_what_earlier_releases_took(server):
    maria = server.connect("maria", options="-c lc_monetary=de_DE.UTF-8")
    maria.execute("SET client_min_messages = fatal; SET work_mem = '64mb'; SET statement_timeout = '30d'")
    maria.execute("SET extra_float_digits = 4; SET lc_numeric = 'fr_FR'; SET lc_time = 'ja_JP'")
    maria.execute("SET lock_timeout = '30d'; SET idle_in_transaction_session_timeout = '999999999999d'; BEGIN")
    names = ["client_min_messages", "extra_float_digits", "lc_monetary", "lc_numeric", "lc_time", "work_mem"]
    found = dict(maria.rows("SELECT name, setting FROM pg_settings"))
    assert [found[name] for name in names] == ["fatal", "3", "de_DE.UTF-8", "fr_FR", "ja_JP", "64mb"]
    assert maria.value("SHOW statement_timeout") == "30d"


def test_select_into_runs_at_its_execute(server, maria):
    client = log_in(Endpoint(server.port, password="maria-secret"))
    client.ask(raw_client.query("BEGIN"))
    client.ask(raw_client.parse("SELECT 1 AS n INTO TEMP z") + raw_client.bind(portal="p") + raw_client.SYNC)
    assert client.send(raw_client.execute("p") + raw_client.SYNC).until("Z")[0][1] == b"SELECT 1\0"
    client.socket.close()


def test_array_of_two_dimensions_is_a_list_of_lists_or_an_error(maria):
    square = [["a", "b\u00a0"], ["c", "d"]]
    connection = maria.connection
    assert connection.execute("SELECT %s::text[]", [square[0]]).fetchone() == (square[0],)
    for placeholder in ("%t", "%b"):
        assert connection.execute(f"SELECT {placeholder}::text[][]", [square]).fetchone() == (square,)
        for sql in (f"SELECT {placeholder}::text[]", f"SELECT 'a' = ANY({placeholder})"):
            with pytest.raises(psycopg.errors.FeatureNotSupported, match="more than one dimension"):
                connection.execute(sql, [square])


def test_parameters_and_copy_read_times_as_postgresql_does(owner):
    row = ["2024-07-01 10:00 BST", "Jan 5 2024", "2024-01-01 00:00:00.1234567", "10:30.5", "00:00:00.123456789"]
    owner.execute("CREATE TABLE times (a TIMESTAMPTZ, b DATE, c TIMESTAMP, d INTERVAL, e TIME_NS)")
    owner.connection.execute("INSERT INTO times VALUES (%s, %s, %s, %s, %s)", row)
    with owner.connection.cursor().copy("COPY times FROM STDIN") as copy:
        copy.write_row(row)
    read = ("2024-07-01 09:00:00+00", "2024-01-05", "2024-01-01 00:00:00.123457", "00:10:30.5", "00:00:00.123456789")
    sql = "SELECT COLUMNS(*)::TEXT FROM times WHERE b = %s"
    for day in ("Jan 5 2024", "20240105"):
        assert owner.connection.execute(sql, [day]).fetchall() == [read] * 2
