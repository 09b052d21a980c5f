"""A builder's SQL reaches their own data and files alone, and a reader's reaches the share alone."""

import os
import socket
import subprocess
import sys

import duckdb
import psycopg
import pytest

from server.base.landlock import landlock_version
from tests.support.workloads import share_notes, share_sales

FILE_STATEMENTS = (
    "FROM '{}'",
    "FROM glob('{}')",
    "FROM read_blob('{}')",
    "FROM read_text('{}')",
    "FROM read_csv('{}')",
    "FROM sniff_csv('{}')",
    "FROM read_json('{}')",
    "FROM read_parquet('{}')",
    "FROM parquet_metadata('{}')",
    "FROM read_duckdb('{}')",
    "FROM query('FROM read_blob(''{}'')')",
    "CREATE VIEW v AS FROM read_text('{}'); FROM v",
    "CREATE MACRO m(path) AS TABLE FROM read_text(path); FROM m('{}')",
    "COPY region_access FROM '{}'",
    "COPY region_access TO '{}'",
    "CREATE DATABASE stolen FROM '{}'",
    "ATTACH '{}' AS stolen",
)

ENGINE_STATEMENTS = """
    ATTACH ':memory:' AS mine
    DETACH acme_sales
    INSTALL httpfs
    LOAD httpfs
    UPDATE EXTENSIONS
    CONNECT acme_sales
    CREATE SECRET (TYPE http)
    CREATE PERSISTENT SECRET (TYPE http)
    SET GLOBAL TimeZone = 'Asia/Tokyo'
    SET enable_external_access = true
    RESET lock_configuration
    PRAGMA threads = 1
    PRAGMA disable_optimizer
    PRAGMA enable_profiling
    PRAGMA disable_checkpoint_on_shutdown
    PRAGMA add_parquet_key('k', '0123456789012345')
    PRAGMA import_database('.')
    PRAGMA copy_database('acme_sales', 'temp')
    EXPLAIN ANALYZE PRAGMA disable_optimizer
    EXPLAIN ANALYZE SET GLOBAL TimeZone = 'Asia/Tokyo'
    PREPARE p AS DETACH acme_sales; EXECUTE p
    ALTER DATABASE acme_sales SET ALIAS TO other
    CALL enable_logging()
    FROM query('FROM enable_' || 'logging()')
    CALL enable_profiling()
    CALL add_grammar_extension('x')
    FROM query('SET threads = 1')
    FROM duckdb_live_query_metrics()
    FROM system.main."DUCKDB_TEMPORARY_FILES"()
    CALL register_external_resource_type('x', kind := 'catalog', create_function := 'range')
    FROM destroy_external_resource('query', 'SELECT 1')
    FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))
    SELECT getenv('HOME')
""".strip().splitlines()


@pytest.fixture(scope="module")
def server(shared_server):
    share_sales(shared_server).execute("CREATE SHARE frozen (UPDATE MANUAL)")
    share_notes(shared_server).execute("COPY notes TO 'notes.csv'; CREATE SHARE frozen (UPDATE MANUAL)")
    yield shared_server
    shared_server.reset()


@pytest.fixture
def olivia(server):
    return server.connect("olivia", "acme_sales")


def stored(server, owner, area):
    """An engine holds its own databases folder open."""
    descriptors = f"/proc/{server.engines()[owner].pid}/fd"
    paths = (os.path.realpath(entry) for entry in os.scandir(descriptors))
    [owner_id] = (os.path.basename(p) for p in paths if os.path.dirname(p) == str(server.data_dir / "databases"))
    return next((server.data_dir / area / owner_id).glob("*.duckdb"))


def test_a_builder_reaches_no_file_of_anyone_else(server, olivia):
    (server.files("olivia") / "link.csv").symlink_to(server.files("omar") / "notes.csv")
    outside = server.log_file.with_name("outside.csv")
    outside.write_text("a\n1\n")
    omars = (stored(server, "omar", "databases"), stored(server, "omar", "snapshots"))
    for path in ("../omar/notes.csv", "link.csv", "../*/*.csv", outside, server.data_dir / "catalog.sqlite", *omars):
        for sql in FILE_STATEMENTS:
            assert olivia.error(sql.format(path)).sqlstate in ("42501", "42P01", "58P01"), (sql, path)
    assert (server.files("omar") / "notes.csv").read_text() == "body\nomar only\n"
    assert "notes" not in str(olivia.rows("FROM query('FROM duckdb_databases()')"))


def test_a_builder_reaches_neither_the_network_nor_the_environment(server, olivia):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        mock.setblocking(False)
        address = f"127.0.0.1:{mock.getsockname()[1]}"
        for url in (f"http://{address}/a.csv", f"s3://bucket/a.csv?s3_endpoint={address}&s3_use_ssl=false"):
            for sql in FILE_STATEMENTS:
                assert olivia.error(sql.format(url)).sqlstate != "XX000", (sql, url)
        with pytest.raises(BlockingIOError):
            mock.accept()
    assert olivia.error("FROM read_text('/proc/self/environ')").sqlstate == "42501"


def test_a_builder_cannot_manage_the_engine(olivia):
    listings = "SELECT name, value FROM duckdb_settings() UNION SELECT database_name, path FROM duckdb_databases()"
    state = f"FROM query('{listings}')"
    before = set(olivia.rows(state))
    for sql in ENGINE_STATEMENTS:
        assert olivia.error(sql).sqlstate != "XX000", sql
    assert set(olivia.rows(state)) == before


def test_copy_cannot_overwrite_the_owners_own_storage(server, olivia):
    for file in (stored(server, "olivia", "databases"), stored(server, "olivia", "snapshots")):
        content, relative = file.read_bytes(), os.path.relpath(file, server.files("olivia"))
        for sql in (
            f"COPY orders TO '{file}' (FORMAT csv)",
            f"COPY (SELECT 1) TO '{relative}'",
            f"COPY orders TO 'file://{file}'",
            f"COPY orders TO ('' || '{file}')",
            f'COPY orders TO "{file}"',
            f"COPY orders TO ''\n'{file}'",
            f"COPY orders TO E'\\x2e{relative[1:]}'",
            f"WITH c AS (COPY orders TO '{file}') SELECT 1",
            f"EXPLAIN ANALYZE COPY orders TO '{file}'",
            f"COPY orders TO 'parts' (PER_THREAD_OUTPUT, FILENAME_PATTERN '../{relative}')",
            f"COPY orders TO 'parts' (PER_THREAD_OUTPUT, FILE_EXTENSION '/../../{relative}')",
        ):
            assert olivia.error(sql).sqlstate == "42501", sql
        assert file.read_bytes() == content
    olivia.execute("COPY (FROM orders) TO 'it''s' (PARTITION_BY region, FILENAME_PATTERN 'part_{i}')")
    assert olivia.value("SELECT count(*) FROM 'it''s/*/part_0.csv'") == 5


def test_a_read_only_token_writes_nothing(server, olivia):
    token = olivia.execute("CREATE TOKEN reader READ ONLY").fetchone()[0]
    reader = server.connect("olivia", "acme_sales", token)
    hidden = "FROM json_execute_serialized_sql(json_serialize_sql(''WITH c AS (COPY (SELECT 1) TO x) SELECT 1''))"
    for sql in (
        "WITH c AS (COPY orders TO 'x') SELECT 1",
        "WITH d AS (DELETE FROM orders) SELECT 1",
        f"FROM query('{hidden}')",
    ):
        assert reader.error(sql).sqlstate == "25006", sql
    assert not (server.files("olivia") / "x").exists()


def test_a_builder_cannot_change_a_share_catalog(server, olivia):
    maria = server.connect("maria", "eu_share")
    rows = maria.rows("FROM customers")
    [(share_id,)] = server._look_up("SELECT id FROM shares WHERE name = 'eu_share'")[0]
    catalog = "duckshare$" + share_id.replace("-", "")
    assert olivia.rows(f"""FROM query('FROM "{catalog}".main."duckshare$pin"')""")  # The name is the right one.
    for name in (f'"{catalog}"', catalog.upper(), f"`{catalog}`", f"'{catalog}'", f'U&"\\0064{catalog[1:]}"'):
        for sql in (f"DROP VIEW {name}.main.customers", f"CREATE MACRO {name}.lower(x) AS x", f"USE {name}"):
            assert olivia.error(sql).sqlstate in ("42939", "42601", "3F000"), sql
    olivia.execute(f"SET search_path = '{catalog}.main'; CREATE MACRO upper(x) AS 'mine'; DROP MACRO upper")
    assert maria.rows("FROM customers") == rows


def test_no_table_function_shows_a_builder_what_their_readers_run(server, olivia):
    maria = server.connect("maria", "eu_share")
    maria.execute("PREPARE telltale AS SELECT 'telltale'; BEGIN")
    maria.execute("DECLARE c CURSOR FOR SELECT 'telltale', * FROM customers, pg_class, range(10000000); FETCH c")
    listed = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%' ORDER BY 1"
    answers = {}
    for (name,) in duckdb.connect().sql(listed).fetchall():
        try:
            sql = f"SELECT count(*) FROM query('FROM {name}()') AS t WHERE CAST(t AS VARCHAR) LIKE '%telltale%'"
            answers[name] = olivia.value(sql)
        except psycopg.Error as error:
            assert error.sqlstate != "XX000" and "telltale" not in error.diag.message_primary, name
    assert {"duckdb_logs", "duckdb_prepared_statements", "duckdb_live_query_metrics"} < answers.keys()
    assert not any(answers.values())
    assert maria.execute("FETCH c").rowcount == 1


def test_a_readers_list_of_shares_stays_out_of_the_owners_engine(server):
    server.connect("admin").execute("CREATE USER newcomer PASSWORD 'newcomer-secret'")
    newcomer = server.connect("newcomer", "eu_share")
    assert "newcomer" not in server.engines()
    assert newcomer.value("SELECT count(*) FROM md_information_schema.shared_with_me, customers") == 4
    assert "newcomer" in server.engines()


def test_a_reader_can_neither_write_nor_become_someone_else(server):
    maria, other = server.connect("maria", "eu_share"), server.connect("maria", "eu_share")
    for sql, sqlstate in {
        "DELETE FROM customers": "25006",
        "WITH d AS (DELETE FROM customers) SELECT 1": "25006",
        "CREATE TABLE t (n INT)": "25006",
        "CREATE TEMP MACRO current_email() AS 'finn@acme.com'": "42710",
        "COPY customers TO 'x.csv'": "25006",
        "SET VARIABLE email = 'finn@acme.com'": "25006",
        "SET ROLE admin": "42501",
        "SET SESSION AUTHORIZATION finn": "42501",
        "SET GLOBAL TimeZone = 'Asia/Tokyo'": "42501",
        "ALTER USER maria EMAIL 'other@acme.com'": "42501",
        "GRANT ROLE admin TO USER maria": "42501",
    }.items():
        assert maria.error(sql).sqlstate == sqlstate, sql
    for options in ("-c role=admin", "-c session_authorization=finn"):
        with pytest.raises(psycopg.OperationalError, match="permission denied to set role"):
            server.connect("maria", "eu_share", options=options)
    maria.execute("SET TimeZone = 'Asia/Tokyo'")
    assert other.rows("SELECT current_email(), current_setting('TimeZone')") == [("maria@acme.com", "UTC")]


def test_being_an_admin_opens_no_share_and_no_database(server, olivia):
    url = next(row[1] for row in olivia.rows("LIST SHARES") if row[0] == "frozen")
    for name in ("acme_sales", "olivia.acme_sales", "olivia.frozen", url):
        with pytest.raises(psycopg.OperationalError, match="does not exist"):
            server.connect("admin", name)
    admin = server.connect("admin")
    for sql in (
        f"ATTACH '{url}'",
        f"DESCRIBE SHARE '{url}'",
        f"CREATE DATABASE mine FROM '{url}'",
        "FROM acme_sales.main.customers",
        "GRANT READ ON SHARE frozen TO admin",
        "CREATE SHARE mine FROM acme_sales",
        "CREATE TOKEN t FOR olivia",
    ):
        assert admin.error(sql).sqlstate[:2] in ("3D", "42"), sql


CONFINED = """
import os, socket, subprocess, sys
from server.base.landlock import confine

own, other, port = sys.argv[1:]
confine([], [own])
for attempt in (
    lambda: open(f"{own}/file", "w"),
    lambda: open(other),
    lambda: os.symlink(other, f"{own}/link"),
    lambda: subprocess.run([sys.executable, "-V"]),
    lambda: socket.socket().connect(("127.0.0.1", int(port))),
    lambda: os.kill(os.getppid(), 0),
):
    try:
        attempt()
        print("allowed")
    except PermissionError:
        print("denied")
"""


def test_landlock_denies_all_that_this_kernel_can(server, tmp_path):
    version = landlock_version()
    with socket.create_server(("127.0.0.1", 0)) as mock:
        command = [sys.executable, "-c", CONFINED, tmp_path, server.log_file, str(mock.getsockname()[1])]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    expected = ["denied" if version >= since else "allowed" for since in (1, 1, 1, 4, 6)]
    assert [line for line in lines if not line.startswith("Python")] == ["allowed", *expected]
    with open(f"/proc/{server.engines()['olivia'].pid}/status") as status:
        assert not version or "NoNewPrivs:\t1" in status.read()


RECLAIMED = """
import os, signal, subprocess, sys, duckdb
from server.base.landlock import confine

if engine := os.fork():
    os.waitpid(engine, os.WUNTRACED)
    subprocess.run(["mount", "-o", "remount", "/proc"], check=True)
    os.kill(engine, signal.SIGCONT)
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
confine(["/proc/self/cgroup", "/proc/meminfo", "/sys", sys.prefix, sys.base_prefix], [])
os.kill(os.getpid(), signal.SIGSTOP)
open("/proc/meminfo").close()
print(duckdb.connect().execute("SELECT 42").fetchall())
"""


@pytest.mark.system
def test_confined_process_still_opens_duckdb_after_the_kernel_has_reclaimed_its_caches():
    """Mounting a private /proc again drops its unused entries, as a shortage of memory does."""
    apart = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]
    ran = subprocess.run([*apart, sys.executable, "-c", RECLAIMED], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "[(42,)]\n"), ran.stderr
