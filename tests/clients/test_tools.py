"""Real tools read a share that has a filter and a mask. Each has an environment of its own in `.venv`."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import environment
from tests.support.harness import ROOT
from tests.support.lakes import LakeError, lake_writer

pytestmark = [pytest.mark.system, pytest.mark.timeout(600)]

HERE = Path(__file__).parent
CUSTOMERS = [[1, "Maria Lopez", "maria@acme.com"], [2, "Finn Weber", "***"]]
ORDER_COUNT, ORDER_TOTAL = 3000, "2250750.00"
TABLES = ["customers", "orders", "products", "stock"]
IN_POSTGRES_DIALECT = "?options=-cdialect%3Dpostgres"


@pytest.fixture
def run(tmp_path):
    """Runs a program in an empty home, with its reports to its makers turned off."""
    quiet = {"RUNTIME__DLTHUB_TELEMETRY": "false", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true"}

    def run(*command, **more):
        variables = environment(HOME=tmp_path, XDG_CONFIG_HOME=tmp_path, **quiet, **more)
        done = subprocess.run(
            command, cwd=tmp_path, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    return run


@pytest.fixture
def read_with(run):
    def read_with(tool, *urls):
        return json.loads(run(program(tool, "python"), HERE / tool / "read_share.py", *urls).splitlines()[-1])

    return read_with


def program(tool, name):
    return ROOT / ".venv" / tool / "bin" / name


def test_duckdb_joins_a_share_to_a_local_file(shop_share, tmp_path):
    (tmp_path / "notes.csv").write_text("id,note\n2,call back\n3,hidden\n")
    with lake_writer(tmp_path) as duckdb:
        duckdb.rows(f"ATTACH '{shop_share.url}' AS shop (TYPE postgres, READ_ONLY, SCHEMA 'main')")
        assert duckdb.rows("SHOW TABLES FROM shop.main") == [(name,) for name in TABLES]
        joined = "SELECT name, email, note FROM shop.customers JOIN 'notes.csv' USING (id)"
        assert duckdb.rows(joined) == [("Finn Weber", "***", "call back")]
        assert duckdb.rows("SELECT count(*), sum(amount) FROM shop.orders") == [(ORDER_COUNT, ORDER_TOTAL)]
        assert duckdb.rows("SELECT id FROM shop.orders WHERE id IN (3, 4) AND amount >= 1") == [(4,)]
        assert duckdb.rows(
            "SELECT price, released, tags, code, lead_time FROM shop.products WHERE name > 'C' LIMIT 1"
        ) == [("12.50", "1999-01-01", ["a,b", "c"], "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "2 days, 3:00:00")]
        remote = "FROM postgres_query('shop', 'SELECT count(*) AS n, max(email) AS email FROM customers WHERE id > 1')"
        assert duckdb.rows(remote) == [(1, "***")]
        assert duckdb.rows("FROM postgres_query('shop', 'SELECT count(*) FROM orders')") == [(ORDER_COUNT,)]
        with pytest.raises(LakeError, match="salaries does not exist"):
            duckdb.rows("FROM shop.salaries")


def test_polars_reads_through_each_protocol_of_connectorx(shop_share, shop_twin, read_with):
    found = read_with("connectorx", shop_share.url)
    assert [found[protocol] for protocol in ("binary", "csv", "cursor", "simple")] == [CUSTOMERS] * 4
    assert found["orders"] == [ORDER_COUNT, ORDER_COUNT, float(ORDER_TOTAL)]
    assert found == read_with("connectorx", shop_twin.url)


def test_ibis_joins_its_own_rows_and_runs_sql(shop_share, read_with):
    assert read_with("ibis", shop_share.url + IN_POSTGRES_DIALECT) == {
        "customers": CUSTOMERS,
        "memtable": [[500, 1000.0, 0]],
        "sql": [[5998, "2999.00", 2], [6000, "3000.00", 2]],
        "sql on a table": [["***"]],
        "kept": CUSTOMERS[1:],
        "tables": TABLES,
    }


def test_superset_draws_what_it_would_from_postgres(shop_share, shop_twin, read_with):
    found, from_postgres = read_with("superset", shop_share.url + IN_POSTGRES_DIALECT, shop_twin.url)
    assert (found["tables"], found["customers"]) == (TABLES, CUSTOMERS)
    assert found["SQL Lab"] == [{"email": "maria@acme.com", "half": 0}, {"email": "***", "half": 1}]
    assert (len(found["grains"]), len(found["grains"]["P1M"])) == (14, 5)
    assert found == from_postgres


def test_dlt_copies_a_share(shop_share, read_with):
    url = shop_share.url.replace("postgresql:", "postgresql+psycopg2:")
    assert read_with("dlt", url) == [CUSTOMERS, [[ORDER_COUNT, ORDER_TOTAL]]]


def test_harlequin_browses_and_reads(shop_share, read_with):
    assert read_with("harlequin", shop_share.url) == {
        "tables": TABLES,
        "columns": ["id", "name", "email"],
        "completions": ["sum"],
        "customers": CUSTOMERS,
    }


def test_pgcli_browses_and_reads(shop_share, run):
    commands = ("\\T csv", "\\dt", "\\d customers", "SELECT * FROM customers ORDER BY id")
    output = run(program("pgcli", "pgcli"), shop_share.url, *(f"--command={command}" for command in commands))
    rows = list(csv.reader(output.splitlines()))
    assert [row[1] for row in rows if row[2:] == ["table", "olivia"]] == TABLES
    assert ["email", "text", ""] in rows
    assert [[int(row[0]), *row[1:]] for row in rows if row and row[0].isdigit()] == CUSTOMERS


def test_sqlmesh_builds_in_a_builders_database(shop_share, shared_server, run, tmp_path):
    omar = shared_server.connect("omar")
    omar.execute("CREATE DATABASE mesh")
    shutil.copytree(HERE / "sqlmesh", tmp_path, dirs_exist_ok=True)
    connection = {"PGPORT": shop_share.port, "PGOPTIONS": "-c dialect=postgres"}
    run(program("sqlmesh", "sqlmesh"), "plan", "--auto-apply", "--no-prompts", **connection)
    assert omar.value("SELECT total FROM mesh.marts.total") == 6


def test_postgres_js_reads(shop_share, run):
    assert json.loads(run("node", HERE / "node" / "postgres_js.js", shop_share.url)) == {
        "customers": CUSTOMERS,
        "product": [["12.50", ["a,b", "c"], {"n": 1}, "2024-03-10T12:30:00.250Z"]],
        "orders": ORDER_COUNT,
    }
