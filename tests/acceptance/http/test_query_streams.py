"""POST /query: its formats, and what happens in the middle of a result."""

import csv
import io
import itertools
import json
import socket
import ssl
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from glob import glob

import httpx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.harness import password_of, wait_until

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
STREAMED = ("json", "csv", "arrow", "parquet")
ENDLESS = "SELECT hash(range) AS n FROM range(100_000_000_000)"
SHARE = "CREATE SHARE eu (INCLUDE_PATTERN 'customers'); GRANT READ ON SHARE eu TO maria"


def read(name, data):
    """Reads a file as its usual library does, and returns its lines as text, the columns' names first."""
    if name == "json":
        lines = [[column["name"] for column in json.loads(data)["columns"]], *json.loads(data)["rows"]]
    elif name == "csv":
        lines = csv.reader(io.StringIO(data.decode(), newline=""))
    elif name == "xlsx":
        lines = openpyxl.load_workbook(io.BytesIO(data)).active.values
    else:
        table = pa.ipc.open_stream(data).read_all() if name == "arrow" else pq.ParquetFile(io.BytesIO(data)).read()
        lines = [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]
    return [["" if value is None else str(value) for value in line] for line in lines]


def download(client, name, sql, **body):
    return client.post("/query", json={"sql": sql} | body, headers={"Accept": MEDIA_TYPES[name]})


def until_cut(client, name, sql, after_first_bytes=lambda: None, **body):
    """Returns the bytes of a reply that begins as a success and is then cut."""
    with client.stream("POST", "/query", json={"sql": sql} | body, headers={"Accept": MEDIA_TYPES[name]}) as reply:
        assert reply.status_code == 200
        chunks = reply.iter_raw()
        saved = [next(chunks)]
        after_first_bytes()
        with pytest.raises(httpx.TransportError):
            saved.extend(chunks)
    return b"".join(saved)


def assert_refused_by_readers(name, data):
    with pytest.raises((ValueError, OSError)):
        read(name, data)


def sqlstate_at_end(data):
    return json.loads(data.splitlines()[-1])["error"]["sqlstate"]


@contextmanager
def raw_request(server, sql, name="csv", version="1.1"):
    token, body = server.connect("maria").value("CREATE TOKEN raw"), json.dumps({"sql": sql})
    headers = (
        f"Host: x\r\nAuthorization: Bearer {token}\r\nAccept: {MEDIA_TYPES[name]}\r\nContent-Type: application/json"
    )
    try:
        with socket.create_connection(("127.0.0.1", server.http_port), timeout=60) as connection:
            request = f"POST /api/v1/query HTTP/{version}\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
            connection.sendall(request.encode())
            yield connection
    finally:
        if server.process.poll() is None:
            server.connect("maria").execute("DROP TOKEN raw")


def http_sessions(connection):
    return connection.rows("SELECT pid FROM pg_stat_activity WHERE application_name = 'http' AND state = 'active'")


def cancel(server):
    maria = server.connect("maria")
    [[process_id]] = http_sessions(maria)
    maria.execute(f"SELECT pg_cancel_backend({process_id})")


def test_each_format_gives_rows_listings_and_empty_results(owner, api):
    url, olivia = owner.value(SHARE), api("olivia")
    for name, media_type in MEDIA_TYPES.items():
        reply = download(olivia, name, "SELECT range AS n, 'é,\"' || range AS t FROM range(5000)")
        assert reply.headers["Content-Type"].startswith(media_type)
        assert read(name, reply.content) == [["n", "t"], *([str(n), f'é,"{n}'] for n in range(5000))]
        assert read(name, download(olivia, name, "SELECT 1 AS n WHERE false").content) == [["n"]]
        [names, share] = read(name, download(olivia, name, "LIST SHARES").content)
        assert share[names.index("url")] == url
        assert download(olivia, name, "SET TimeZone = 'UTC'").status_code == (200 if name == "json" else 204)
        assert download(olivia, name, "SELECT error('early')").json()["detail"] == "early"


def test_accept_chooses_by_weight_and_then_by_exactness(api):
    maria = api("maria")
    for accept in ("*/*, text/csv", "application/json;q=0.5, TEXT/*", "*/*, application/json;q=0"):
        reply = maria.post("/query", json={"sql": "SELECT '=1' AS t"}, headers={"Accept": accept})
        assert reply.text == "t\n=1\n"
    assert download(maria, "csv", "SELECT '=1' AS t", for_spreadsheet=True).text == "\ufefft\n'=1\n"


def test_no_format_has_a_trace_of_what_the_share_hides(server, owner, api):
    """The hidden rows, column, values and labels change between the two rounds, and not a byte of a reply may."""
    maria, rounds = api("maria"), []
    for secret in (1111111, 987654321):
        owner.execute(f"""
            CREATE OR REPLACE TABLE pay AS SELECT range AS id, range % 3 > 0 AS is_shared, range % 2 = 0 AS is_clear,
                if(is_shared AND is_clear, range, {secret}) AS amount, amount::TEXT AS note, [amount] AS amounts,
                if(is_shared, 'open', 's{secret}')::ENUM('open', 's{secret}') AS state, {secret} AS c{secret}
            FROM range(3000);
            CREATE OR ALTER SHARE paid (INCLUDE_PATTERN '') WITH SECURE VIEW REPLACES pay AS (
                SELECT id, state, amount + if(is_clear, 0, NULL) AS amount, if(is_clear, note, NULL) AS note,
                    if(is_clear, amounts, NULL) AS amounts, if(is_clear, {{'n': amount}}, NULL) AS record
                FROM pay WHERE is_shared);
            GRANT READ ON SHARE paid TO maria""")
        files = {name: download(maria, name, "FROM pay", database="paid").content for name in MEDIA_TYPES}
        for name, data in files.items():
            lines = read(name, data)
            assert (len(lines), lines[1], lines[2][:4]) == (2001, ["1", "open", *[""] * 4], ["2", "open", "2", "2"])
        with server.connect("maria", "paid").cursor() as cursor:
            for name in ("parquet", "json"):
                with cursor.copy(f"COPY pay TO STDOUT (FORMAT {name})") as copy:
                    files[f"copy {name}"] = b"".join(copy)
        files["xlsx"] = zipfile.ZipFile(io.BytesIO(files["xlsx"])).read("xl/worksheets/sheet1.xml")
        assert not any(
            trace in data for data in files.values() for trace in (b"%d" % secret, struct.pack("<i", secret))
        )
        rounds.append(files)
    assert rounds[0] == rounds[1]


@pytest.mark.parametrize("name", STREAMED)
def test_failure_after_the_first_bytes_leaves_no_readable_file(server, api, name):
    data = until_cut(api("maria"), name, ENDLESS, lambda: cancel(server))
    assert_refused_by_readers(name, data)
    assert b"due to user request" in data.splitlines()[-1]


@pytest.mark.parametrize("name", MEDIA_TYPES)
def test_failure_after_the_last_row_leaves_no_readable_file(api, name):
    data = until_cut(api("maria"), name, "BEGIN; SELECT hash(range) FROM range(6000)")
    with pytest.raises((ValueError, OSError, zipfile.BadZipFile)):
        read(name, data)


@pytest.mark.parametrize("rows", ["range(50_000)", "(SELECT repeat('x', 1000) FROM range(9000))"])
def test_only_the_last_chunk_makes_an_arrow_stream_readable(server, rows):
    """A server can die after any chunk, and Arrow's readers take the end of any batch for the end of the stream."""
    with raw_request(server, f"FROM {rows}", "arrow") as connection, connection.makefile("rb") as reply:
        while reply.readline().strip():
            pass
        data = b""
        while size := int(reply.readline(), 16):
            assert_refused_by_readers("arrow", data)
            data += reply.read(size + 2)[:-2]
    assert len(read("arrow", data)) > 9000


@pytest.mark.slow
def test_failure_resets_a_connection_of_http_1_0(server):
    with raw_request(server, "FROM range(50_000)", version="1.0") as connection:
        assert connection.makefile("rb").read().endswith(b"\n49999\n")
    saved = []
    with raw_request(server, ENDLESS, version="1.0") as connection, pytest.raises(ConnectionResetError):
        connection.recv(1)
        cancel(server)
        saved.extend(iter(lambda: connection.recv(2**20), b""))
    assert b"ERROR: this result is incomplete" in b"".join(saved).splitlines()[-1]


def test_revoke_stops_a_result_and_the_history_has_it(owner, api):
    owner.execute(SHARE)
    sql = f"{ENDLESS} WHERE EXISTS (FROM customers)"
    data = until_cut(
        api("maria"), "json", sql, lambda: owner.execute("REVOKE READ ON SHARE eu FROM maria"), database="eu"
    )
    assert sqlstate_at_end(data) == "42501"
    history = "SELECT user_name, query_text, outcome, row_count FROM md_information_schema.access_history"
    [[*access, row_count]] = owner.rows(f"{history} WHERE query_text LIKE '%hash(range)%' AND share_name = 'eu'")
    assert access == ["maria", sql, "refused"] and row_count >= data.count(b"\n") - 2


@pytest.mark.slow
def test_revoke_while_a_workbook_is_made_lets_none_of_it_out(server, owner, api):
    """The workbook is one chunk. If it was finished before the revoke, a larger one is tried."""
    owner.execute(SHARE)
    maria = api("maria")

    def is_being_made():
        return glob("*/xlsx-*/tmp*", root_dir=server.data_dir / "scratch")

    with ThreadPoolExecutor() as pool:
        for attempt in itertools.count():
            sql = f"SELECT range FROM range({30_000 * 2**attempt}) WHERE EXISTS (FROM customers)"
            reply = pool.submit(download, maria, "xlsx", sql, database="eu")
            wait_until(lambda reply=reply: reply.done() or is_being_made())
            owner.execute("REVOKE READ ON SHARE eu FROM maria")
            if is_being_made():
                break
            assert reply.result().status_code in (200, 403)
            owner.execute("GRANT READ ON SHARE eu TO maria")
    assert reply.result().status_code == 403 and "has changed since" in reply.result().json()["detail"]


def test_dropped_token_stops_a_result(owner, api):
    client = api(token=owner.value("CREATE TOKEN brief"))
    assert sqlstate_at_end(until_cut(client, "json", ENDLESS, lambda: owner.execute("DROP TOKEN brief"))) == "28000"


def test_limit_on_rows_holds_in_each_format(server, api):
    server.connect("admin").execute(
        f"CREATE USER few PASSWORD '{password_of('few')}'; ALTER USER few SET LIMIT max_rows = 3"
    )
    few = api("few")
    for name in MEDIA_TYPES:
        assert len(read(name, download(few, name, "FROM range(3)").content)) == 4
        assert download(few, name, "FROM range(4)").json()["sqlstate"] == "53400"


@pytest.mark.parametrize("sql", [ENDLESS, f"SELECT max(n) FROM ({ENDLESS})"])
def test_hanging_up_stops_the_statement(server, sql):
    maria = server.connect("maria")
    with raw_request(server, sql) as connection:
        wait_until(lambda: http_sessions(maria))
        connection.close()
        wait_until(lambda: not http_sessions(maria))


@pytest.mark.slow
def test_time_limit_ends_a_statement_whose_client_does_not_read(server):
    maria = server.connect("maria")
    maria.execute("SELECT 1")  # The start of her engine must not count against the limit.
    with raw_request(server, f"SET statement_timeout = 1000; {ENDLESS}", "json") as connection:
        connection.recv(1)
        wait_until(lambda: not http_sessions(maria))
        data = connection.makefile("rb").read()
    assert len(data) < 64 * 2**20 and b'"57014"' in data[-200:] and not data.endswith(b"0\r\n\r\n")


@pytest.mark.slow
def test_time_limit_stops_a_workbook_and_spares_its_engine(server, api):
    maria = api("maria")
    download(maria, "json", "SELECT 1")
    engine, columns = server.engines()["maria"].pid, ", ".join(["true"] * 500)
    reply = download(maria, "xlsx", f"SET statement_timeout = 700; SELECT {columns} FROM range(100_000)")
    assert (reply.json()["sqlstate"], server.engines()["maria"].pid) == ("57014", engine)
    assert not list((server.data_dir / "scratch").glob("*/xlsx-*"))


@pytest.mark.slow
def test_workbook_that_cannot_hold_a_late_row_is_a_plain_error(api):
    reply = download(api("maria"), "xlsx", "SELECT repeat('x', if(range = 16_500, 40_000, 1)) FROM range(17_000)")
    assert (reply.status_code, reply.json()["sqlstate"]) == (400, "54000")


def test_write_whose_rows_cannot_be_sent_is_not_committed(owner, api):
    reply = download(api("olivia"), "xlsx", "DELETE FROM orders RETURNING repeat('x', 40_000)", database="acme_sales")
    assert reply.json()["sqlstate"] == "54000" and owner.value("SELECT count(*) FROM orders")


@pytest.mark.slow
def test_result_streams_and_is_cut_under_tls(tls_server):
    server, authority = tls_server
    headers = {"Authorization": f"Bearer {server.connect('maria').value('CREATE TOKEN t')}"}
    url, context = f"https://127.0.0.1:{server.http_port}/api/v1", ssl.create_default_context(cafile=authority)
    with httpx.Client(base_url=url, headers=headers, verify=context, timeout=60) as client:
        assert download(client, "csv", "FROM range(1_000_000)").text.endswith("\n999999\n")
        assert sqlstate_at_end(until_cut(client, "json", ENDLESS, lambda: cancel(server))) == "57014"
    assert "ERROR" not in server.log_file.read_text().upper()


@pytest.mark.slow
def test_stalled_client_is_cut_off_and_a_killed_server_leaves_no_whole_stream(start_server):
    server = start_server(max_stalled_write_seconds=2)
    maria = server.connect("maria")
    with raw_request(server, ENDLESS) as connection:
        connection.recv(1)
        wait_until(lambda: not http_sessions(maria))
        assert not connection.makefile("rb").read().endswith(b"0\r\n\r\n")
    assert "ERROR" not in server.log_file.read_text().upper()
    headers = {"Authorization": f"Bearer {maria.value('CREATE TOKEN t')}"}
    pauses = f"{ENDLESS} WHERE range % 99_000_000_000 < 400_000"  # One scan gives its first rows first, unlike a UNION.
    with httpx.Client(base_url=f"http://127.0.0.1:{server.http_port}/api/v1", headers=headers, timeout=60) as client:
        assert_refused_by_readers("arrow", until_cut(client, "arrow", pauses, server.process.kill))


@pytest.mark.slow
def test_one_users_unread_results_hold_up_nobody_on_a_small_server(start_server):
    server = start_server(max_connections=3)
    maria = server.connect("maria")
    token, url = maria.value("CREATE TOKEN t"), f"http://127.0.0.1:{server.http_port}"
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client, ExitStack() as unread:
        for _ in range(3):
            unread.enter_context(client.stream("POST", "/api/v1/query", json={"sql": ENDLESS}, timeout=60))
        assert client.get("/metrics", timeout=10).status_code == 200
