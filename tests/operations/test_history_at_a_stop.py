"""A real stop with statements under way, and the history as JSON lines."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psycopg
import pytest

from tests.support.harness import DUCKSHARE, create_acme_sales, wait_until

pytestmark = pytest.mark.slow

ROWS = "SELECT query_text, outcome, row_count FROM md_information_schema.access_history WHERE user_name = 'maria'"
ENDLESS = "SELECT ssn, repeat('x', 1000) FROM customers, range(1000000000)"


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


def settled(rows):
    """How many rows a canceled statement had sent depends on timing."""
    return {(text, outcome, count if outcome == "ok" else 0) for text, outcome, count in rows}


def test_a_stop_loses_no_row_of_the_catalog_or_of_the_log(start_server, tmp_path):
    log = tmp_path / "history.jsonl"
    server = start_server(history_log=log)
    url = create_acme_sales(server).value("CREATE SHARE s (ACCESS ORGANIZATION)")
    token = server.connect("maria").value("CREATE TOKEN t")
    wait_until(lambda: "CREATE TOKEN" in log.read_text())
    log.rename(rotated := tmp_path / "history.1")
    cursor, sleeper, streamer, last = (server.connect("maria", "s") for _ in range(4))
    cursor.execute("BEGIN; DECLARE c CURSOR FOR FROM orders; FETCH 2 c")
    wait_until(lambda: "FROM orders" in log.read_text(), ignoring=OSError)
    cursor.execute("FETCH 1 c")
    streamer.pgconn.send_query(ENDLESS.encode())  # It reads nothing, so the server waits in the middle of the rows.
    wait_until(lambda: "repeat" in log.read_text())

    def over_http():
        body, headers = {"database": "s", "sql": "SELECT pg_sleep(61)"}, {"Authorization": f"Bearer {token}"}
        with suppress(httpx.TransportError):
            httpx.post(f"http://127.0.0.1:{server.http_port}/api/v1/query", json=body, headers=headers, timeout=60)

    with ThreadPoolExecutor() as pool:
        pool.submit(sleeper.error, "SELECT pg_sleep(60)")
        pool.submit(over_http)
        wait_until(lambda: last.value("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT pg_sl%'") == 2)
        last.execute(f"SELECT '{token}', '{url}'")
        with pytest.raises(psycopg.OperationalError):
            server.connect("gus", url)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    expected = {
        ("FROM orders", "ok", 3),
        (ENDLESS, "canceled", 0),
        ("SELECT pg_sleep(60)", "canceled", 0),
        ("SELECT pg_sleep(61)", "canceled", 0),
        ("SELECT '…', '…'", "ok", 1),
    }
    text = rotated.read_text() + log.read_text()
    latest = {entry["id"]: entry for entry in entries(text) if entry["history"] == "access"}.values()
    logged = settled((entry["query_text"], entry["outcome"], entry["row_count"]) for entry in latest)
    assert logged == {*expected, ("CONNECT", "refused", 0)}
    assert [entry["clear_columns"] for entry in latest if entry["query_text"] == ENDLESS] == [["main.customers.ssn"]]
    assert "CREATE SHARE" in [entry["action"] for entry in entries(text) if entry["history"] == "policy"]
    assert not any(secret in text for secret in (token, url.rpartition("/")[2], "-secret"))
    server.settings["history_log"] = "-"
    assert settled(server.restart().connect("olivia").rows(ROWS)) == expected
    server.connect("maria", "s").execute("FROM invoices")
    assert json.loads(server.process.stdout.readline())["relations"] == ["main.invoices"]


def test_a_log_that_cannot_be_opened_stops_the_start(tmp_path):
    command = [DUCKSHARE, "serve", "--data-dir", tmp_path / "data", "--history-log", tmp_path / "missing" / "log"]
    ended = subprocess.run([*command, "--port", "0", "--http-port", "0"], capture_output=True, text=True, timeout=60)
    assert ended.returncode and "cannot write the history log" in ended.stderr
