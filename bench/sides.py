"""The three systems under test, each with the same data and the same policies."""

import itertools
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import psutil
import psycopg

from bench import policies
from bench.policies import BY_NATION, PASSWORD, READER_COUNT, TENANT, WIDE, Policy
from bench.tpch import TABLES, columns_of

_DUCKSHARE = Path(sys.executable).with_name("duckshare")
_POSTGRES_PROGRAMS = "/usr/lib/postgresql/15/bin"

_INDEXES = """
    ALTER TABLE raw.region ADD PRIMARY KEY (r_regionkey); ALTER TABLE raw.nation ADD PRIMARY KEY (n_nationkey);
    ALTER TABLE raw.supplier ADD PRIMARY KEY (s_suppkey); ALTER TABLE raw.part ADD PRIMARY KEY (p_partkey);
    ALTER TABLE raw.partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
    ALTER TABLE raw.customer ADD PRIMARY KEY (c_custkey);
    ALTER TABLE raw.orders ADD PRIMARY KEY (o_orderkey);
    ALTER TABLE raw.lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
    CREATE INDEX ON raw.orders (o_custkey); CREATE INDEX ON raw.orders (o_orderdate);
    CREATE INDEX ON raw.lineitem (l_partkey, l_suppkey); CREATE INDEX ON raw.lineitem (l_shipdate);
    CREATE INDEX ON policy.nation_access (member)"""
_TUNING = "shared_buffers=3GB work_mem=256MB maintenance_work_mem=1GB effective_cache_size=8GB random_page_cost=1.1"
_TUNING += " jit=off fsync=off max_wal_size=4GB unix_socket_directories= listen_addresses=127.0.0.1"


@dataclass(frozen=True)
class Endpoint:
    port: int
    database: str
    process_id: int = 0
    http_port: int = 0

    def url(self, user: str = "reader0", database: str | None = None, is_cached: bool = False) -> str:
        options = f"sslmode=disable&options=-c%20duckshare.result_cache%3D{'on' if is_cached else 'off'}"
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database or self.database}?{options}"

    def connect(
        self, user: str = "reader0", database: str | None = None, is_cached: bool = False
    ) -> psycopg.Connection:
        return psycopg.connect(self.url(user, database, is_cached), autocommit=True)

    def memory_bytes(self) -> int:
        """Returns the memory of the server and its children, with shared pages counted once."""
        server = psutil.Process(self.process_id)
        return sum(process.memory_full_info().pss for process in (server, *server.children(recursive=True)))


def embedded(file: Path, policy: Policy = WIDE) -> duckdb.DuckDBPyConnection:
    """Opens the file in embedded DuckDB, with the policies in plain views."""
    connection = duckdb.connect()
    connection.execute(f"ATTACH '{file}' AS raw (READ_ONLY); CREATE MACRO current_email() AS 'reader0@example.com'")
    connection.execute(f"CREATE MACRO current_attribute(name) AS '{TENANT}'")
    connection.execute("CREATE SCHEMA policy; CREATE VIEW policy.nation_access AS FROM raw.policy.nation_access")
    for table in TABLES:
        columns = [row[0] for row in connection.execute(f"DESCRIBE raw.{table}").fetchall()]
        connection.execute(f"CREATE VIEW {table} AS {policy.body(table, columns, 'raw')}")
    return connection


def behind_barriers(file: Path) -> duckdb.DuckDBPyConnection:
    """Opens embedded DuckDB with each filter in a SECURE VIEW and the masks above: the least that a share can cost."""
    connection = embedded(file)
    connection.execute("SET disabled_optimizers = 'partial_aggregate_pushdown'")  # As in an engine.
    for table, condition in WIDE.filters.items():
        columns = policies.select_list([row[0] for row in connection.execute(f"DESCRIBE raw.{table}").fetchall()])
        connection.execute(f"CREATE SECURE VIEW {table}_rows AS FROM raw.{table} WHERE {condition}")
        connection.execute(f"CREATE OR REPLACE VIEW {table} AS SELECT {columns} FROM {table}_rows")
    return connection


def on_copies(file: Path, policy: Policy, copy: Path) -> duckdb.DuckDBPyConnection:
    """Opens embedded DuckDB on a file of just the reader's rows: the least that a returning reader can cost."""
    copy.unlink(missing_ok=True)
    with embedded(file, policy) as source:
        source.execute(f"ATTACH '{copy}' AS copied (STORAGE_VERSION 'latest', ROW_GROUP_SIZE 32768)")
        for table in TABLES:
            source.execute(f"CREATE TABLE copied.{table} AS FROM {table}")
    return duckdb.connect(copy, read_only=True)


@contextmanager
def serving(folder: Path, database: str, flags: Sequence[str], core: int | None = None) -> Iterator[Endpoint]:
    shutil.rmtree(folder, ignore_errors=True)
    command = [str(_DUCKSHARE), "serve", "--data-dir", str(folder), "--port", "0", "--http-port", "0", *flags]
    command = command if core is None else ["taskset", "--cpu-list", str(core), *command]
    environment = os.environ | {"DUCKSHARE_ADMIN_PASSWORD": PASSWORD}
    with (
        folder.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            printed = itertools.accumulate(server.stdout or ())
            matches = (re.search(r"(?s)(?::(\d+)/api/.*)?listening on .* port (\d+)", lines) for lines in printed)
            if (match := next(filter(None, matches), None)) is None:
                raise RuntimeError(Path(log.name).read_text())
            yield Endpoint(int(match[2]), database, server.pid, int(match[1] or 0))
        finally:
            server.terminate()
    shutil.rmtree(folder)


@contextmanager
def duckshare(folder: Path, file: Path, flags: Sequence[str] = ()) -> Iterator[Endpoint]:
    """Serves the file as the database `tpch`. The share `tpch` has the wide policy, and `tenant` the other."""
    with serving(folder, "tpch", flags) as endpoint:
        with endpoint.connect("admin", "postgres") as admin:
            for number in range(READER_COUNT):
                admin.execute(f"CREATE USER reader{number} PASSWORD '{PASSWORD}' EMAIL 'reader{number}@example.com'")
                admin.execute(f"ALTER USER reader{number} SET ATTRIBUTE tenant = '{TENANT}'")
            copy = Path(shutil.copy(file, folder / "files" / "admin"))
            admin.execute(f"CREATE DATABASE tpch FROM '{file.name}'")
            copy.unlink()
            add_share(admin, "tpch", file, WIDE)
            add_share(admin, "tenant", file, BY_NATION)
        yield endpoint


def add_share(admin: psycopg.Connection, name: str, file: Path, policy: Policy) -> None:
    columns = columns_of(file)
    views = ", ".join(f"SECURE VIEW REPLACES {t} AS ({policy.body(t, list(columns[t]))})" for t in policy.filters)
    admin.execute(f"CREATE SHARE {name} FROM tpch (ACCESS ORGANIZATION, INCLUDE_PATTERN 'main.*') WITH {views}")


@contextmanager
def postgres(folder: Path, file: Path) -> Iterator[Endpoint]:
    """Runs a tuned, indexed PostgreSQL, with row security for filters and views for masks. A folder is loaded once."""
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    def run(name: str, *arguments: str) -> None:
        command = [shutil.which(name, path=_POSTGRES_PROGRAMS) or name, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

    loaded = folder / "loaded"
    if not loaded.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--locale=C", "-E", "UTF8")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = Endpoint(probe.getsockname()[1], "postgres")
    run("pg_ctl", "start", "--log=log", "-o", " -c ".join([f"-p {endpoint.port}", *_TUNING.split()]))
    try:
        if not loaded.exists():
            _load_postgres(endpoint, folder, file)
            loaded.touch()
        with endpoint.connect("postgres") as owner:
            known = {name for (name,) in owner.execute("SELECT rolname FROM pg_roles")}
            for name in {f"reader{number}" for number in range(READER_COUNT)} - known:
                owner.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
        yield endpoint
    finally:
        run("pg_ctl", "stop", "--mode=fast")


def _load_postgres(endpoint: Endpoint, folder: Path, file: Path) -> None:
    tables, csv = columns_of(file), folder / "table.csv"
    with endpoint.connect("postgres") as owner, duckdb.connect(file, read_only=True) as source:
        owner.execute(f"""
            CREATE SCHEMA raw; {policies.MAPPING};
            CREATE FUNCTION current_email() RETURNS text STABLE PARALLEL SAFE RETURN current_user || '@example.com'""")
        for table, columns in tables.items():
            source.execute(f"COPY {table} TO '{csv}' (HEADER false)")
            csv.chmod(0o644)
            owner.execute(f"""
                CREATE TABLE raw.{table} ({", ".join(f"{name} {kind}" for name, kind in columns.items())});
                COPY raw.{table} FROM '{csv}' (FORMAT csv, FREEZE);
                CREATE VIEW {table} WITH (security_invoker)
                AS SELECT {policies.select_list(list(columns))} FROM raw.{table}""")
        csv.unlink()
        for table, condition in WIDE.filters.items():
            owner.execute(f"ALTER TABLE raw.{table} ENABLE ROW LEVEL SECURITY")
            owner.execute(f"CREATE POLICY shared ON raw.{table} USING ({condition})")
        owner.execute(_INDEXES)
        owner.execute("VACUUM ANALYZE")
