"""The scenario, through each client that needs a system program."""

import json
import shutil
import signal
import subprocess
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.clients import scenario
from tests.clients.python_drivers import query_steps
from tests.clients.scenario import FAILING, GOING_ON, LARGE, LISTINGS, PAGE_ROWS, SLOW, VALUES, canceling, with_marks

HERE = Path(__file__).parent
DEBIAN_JDBC_DRIVER = "/usr/share/java/postgresql.jar"


def run(program, *arguments, script=None):
    if shutil.which(program) is None:
        pytest.fail(f"{program} is not installed: .ci/run lists the packages that these tests need")
    finished = subprocess.run([program, *arguments], input=script, capture_output=True, text=True, timeout=100)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def read_steps(output):
    """A line `== step` starts the rows of a step."""
    found, step = defaultdict(list), None
    for line in output.splitlines():
        if line.startswith("== "):
            step = line[3:]
        else:
            found[step].append(line)
    return dict(found)


def with_psql(shop):
    psql = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=VERBOSITY=sqlstate", shop.url]
    lines = [line for step, sql in LISTINGS.items() for line in (rf"\echo == {step}", f"{sql};")]
    lines += [
        rf"\echo == parameters \\ \set name {scenario.PARAMETERS[1]}",
        f"PREPARE chosen AS {scenario.WITH_PARAMETERS}; EXECUTE chosen (1, :'name', 5);",
        rf"\echo == pages \\ \set FETCH_COUNT {PAGE_ROWS}",
        f"{LARGE};",
        r"\echo == errors \\ \unset FETCH_COUNT",
        *(line for sql in FAILING for line in (f"{sql};", r"\echo :LAST_ERROR_SQLSTATE", f"{GOING_ON};")),
        r"\echo == details \\ \pset tuples_only off",
        f"{VALUES};",
        rf"\copy ({VALUES}) TO STDOUT CSV HEADER",
        *(rf"\d {name}" for name in ("products", "stock", "customers", "reporting.prices", "salaries")),
        rf"{VALUES} \gdesc",
    ]
    found = read_steps(run(*psql, script="\n".join(lines)))
    commands = [r"--command=\echo ready", f"--command={SLOW}"]
    with subprocess.Popen([*psql, *commands], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as slow:
        slow.stdout.readline()
        with canceling(lambda: slow.send_signal(signal.SIGINT)):
            error = next(line for line in slow.stderr if line.startswith("ERROR"))
    # Outside a terminal, psql ends after a cancel.
    return found | {"cancel": [error.split()[1], run(*psql, script=GOING_ON).strip()]}


def with_pgjdbc(shop):
    url = f"jdbc:postgresql://{shop.host}:{shop.port}/{shop.database}?user={shop.user}&password={shop.password}"
    queries = [with_marks("?"), VALUES, LARGE, *FAILING, SLOW, GOING_ON]
    options = ["-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Duser.timezone=Asia/Tokyo"]
    found = read_steps(run("java", *options, "-cp", DEBIAN_JDBC_DRIVER, HERE / "Scenario.java", url, *queries))
    schemas = [name for name in found["schemas"] if name not in ("information_schema", "pg_catalog")]
    return found | {"schemas": schemas, "tables": sorted(found["tables"])}


def with_node_postgres(shop):
    names = ("LISTINGS", "WITH_PARAMETERS", "PARAMETERS", "VALUES", "LARGE", "PAGE_ROWS", "FAILING", "SLOW", "GOING_ON")
    plan = {name: getattr(scenario, name) for name in names}
    return json.loads(run("node", HERE / "node" / "scenario.js", shop.url, json.dumps(plan)))


def with_psqlodbc(shop):
    import pyodbc  # Importing it needs unixODBC, which `make test` does without.

    settings = f"Server={shop.host};Port={shop.port};Database={shop.database};Uid={shop.user};Pwd={shop.password}"
    paging = f"UseDeclareFetch=1;Fetch={PAGE_ROWS}"
    with closing(pyodbc.connect(f"Driver=PostgreSQL Unicode;{settings};{paging}")) as connection:
        cursor = connection.cursor()
        tables = sorted((row.table_schem, row.table_name, row.table_type) for row in cursor.tables())
        foreign_keys = cursor.foreignKeys(foreignTable="stock", foreignSchema="main").fetchall()
        found = {
            "schemas": sorted({table[0] for table in tables}),
            "tables": [table[:2] for table in tables],
            "columns": [row.column_name for row in cursor.columns("customers", schema="main")],
            "primary key": [row.column_name for row in cursor.primaryKeys("stock", schema="main")],
            "foreign key": [(row.fkcolumn_name, row.pktable_name) for row in foreign_keys],
            "comments": [tuple(row) for row in cursor.execute(LISTINGS["comments"])],
            # After the standard's 18 come the driver's own columns, one of which is the table's OID.
            "details": [tables, *map(tuple, foreign_keys), *(row[:18] for row in cursor.columns("products"))],
        }
        cursors = cursor, connection.cursor()
        return found | query_steps(connection, *cursors, with_marks("?"), lambda e: e.args[0], cursor.cancel)


def with_postgres_fdw(shop, postgres):
    """It lists no schemas, and imports no keys or comments."""
    with psycopg.connect(postgres) as local:

        def rows(sql):
            return local.execute(sql).fetchall()

        def sqlstate(sql):
            with pytest.raises(psycopg.Error) as failure, local.transaction():
                rows(sql)
            return failure.value.sqlstate

        dialect = "" if shop.is_postgres else ", options '-c dialect=postgres'"
        local.execute(f"""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER shop FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{shop.host}', port '{shop.port}', dbname '{shop.database}', fetch_size '{PAGE_ROWS}'{dialect});
            CREATE USER MAPPING FOR postgres SERVER shop OPTIONS (user '{shop.user}', password '{shop.password}');
            CREATE SCHEMA main; IMPORT FOREIGN SCHEMA main FROM SERVER shop INTO main;
            CREATE SCHEMA reporting; IMPORT FOREIGN SCHEMA reporting FROM SERVER shop INTO reporting;
            SET search_path = main""")
        found = {step: rows(LISTINGS[step]) for step in ("tables", "columns")}
        found["details"] = rows(f"""SELECT table_name, column_name, udt_name, numeric_scale, is_nullable
            FROM information_schema.columns WHERE table_schema {scenario.OURS} ORDER BY 1, ordinal_position""")
        found["details"] += [rows(sql) for sql in PUSHED_DOWN]
        found["parameters"] = local.execute(with_marks("%s"), scenario.PARAMETERS).fetchall()
        found["pages"] = rows(LARGE)
        local.execute("CREATE FOREIGN TABLE salaries (id integer) SERVER shop")
        local.execute("ALTER FOREIGN TABLE customers ADD ssn text")
        found["errors"] = [row for sql in FAILING for row in (sqlstate(sql), *rows(GOING_ON))]
        with canceling(local.cancel_safe):
            found["cancel"] = [sqlstate(SLOW)]
        found["cancel"] += rows(GOING_ON)
        local.rollback()
    return found


PUSHED_DOWN = (
    VALUES,
    "SELECT p.name, sum(s.quantity) FROM products p JOIN stock s ON s.product_id = p.id GROUP BY 1 ORDER BY 1",
    "SELECT id FROM products WHERE name = 'O''Neil\\' OR name LIKE 'Caf%' ORDER BY id",
    "SELECT id FROM products WHERE released < '2000-01-01' AND updated > '2024-01-01' AND lead_time > '1 day'",
    "SELECT id FROM orders WHERE id IN (2, 3, 4) OR amount > 1499.5 ORDER BY id DESC LIMIT 2 OFFSET 1",
    "SELECT id FROM products ORDER BY price DESC",
    "SELECT id FROM orders WHERE id / 4 = 1 ORDER BY id",
    "SELECT count(*), sum(id), sum(amount), min(amount) FROM orders",
    "SELECT n, (SELECT amount FROM orders WHERE id = n) FROM generate_series(1, 4) AS n",
)
