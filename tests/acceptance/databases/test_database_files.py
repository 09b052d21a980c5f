"""CREATE DATABASE … FROM 'file'."""

import os

import duckdb
import pytest

from tests.support.builds import build_file, nightly, open_for_writing, stored_files


@pytest.fixture
def olivia(server):
    return server.connect("olivia")


def test_file_is_refused_while_written_and_then_taken_with_its_wal_untouched(server, olivia):
    folder = server.files("olivia")
    with open_for_writing(folder / "a.duckdb", "CREATE TABLE t AS SELECT 42 AS n") as writer:
        error = olivia.error("CREATE DATABASE d FROM 'a.duckdb'")
        writer.kill()
    assert (error.sqlstate, error.diag.message_primary) == ("55006", '"a.duckdb" is being written')
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert before["a.duckdb.wal"]
    olivia.execute("CREATE DATABASE d FROM 'a.duckdb'")
    assert olivia.value("FROM d.t") == 42
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_path_stays_in_the_owners_folder(server, olivia):
    theirs, mine = server.files("omar") / "secret.duckdb", server.files("olivia")
    server.connect("omar").execute("CREATE DATABASE o")
    build_file(theirs, "CREATE TABLE t AS SELECT 1")
    build_file(mine / "own.duckdb", "CREATE TABLE t AS SELECT 1")
    (mine / "link.duckdb").symlink_to(theirs)
    (mine / "linked").symlink_to(theirs.parent)
    (mine / "own.duckdb.wal").symlink_to(theirs)
    for path in (
        "../omar/secret.duckdb",
        "../omar/absent",
        theirs,
        "link.duckdb",
        "linked/secret.duckdb",
        "own.duckdb",
    ):
        error = olivia.error(f"CREATE DATABASE d FROM '{path}'")
        assert (error.sqlstate, "outside your folder" in str(error)) == ("42501", True), path
    assert server.connect("maria").error("CREATE DATABASE d FROM 'own.duckdb'").sqlstate == "25006"


def test_bad_file_gets_a_clear_error_and_replaces_nothing(server, olivia):
    folder = server.files("olivia")
    olivia.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT 7")
    build_file(folder / "whole", "CREATE TABLE t AS SELECT hash(range) FROM range(200000)")
    whole = (folder / "whole").read_bytes()
    (folder / "text").write_text("id,name\n1,a long enough line\n")
    (folder / "empty").touch()
    (folder / "cut").write_bytes(whole[: len(whole) // 2])
    (folder / "damaged").write_bytes(whole[:700_000] + b"damage" + whole[700_006:])
    os.mkfifo(folder / "pipe")
    expected = {
        "text": '"text" is not a DuckDB database',
        "empty": '"empty" is not a DuckDB database',
        "cut": '"cut" cannot be read',
        "damaged": '"damaged" cannot be read',
        "pipe": 'there is no file "pipe"',
        "absent": 'there is no file "absent"',
        "x" * 300: "cannot be read",
    }
    for name, phrase in expected.items():
        message = str(olivia.error(f"CREATE OR REPLACE DATABASE d FROM '{name}'"))
        assert phrase in message and str(server.data_dir) not in message
    assert olivia.value("FROM d.t") == 7
    assert len(stored_files(server, "databases")) == 1


def test_existing_database_is_replaced_only_on_request(server, olivia):
    nightly(server, 1)
    olivia.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT 7")
    assert olivia.error("CREATE DATABASE d FROM 'nightly.duckdb'").sqlstate == "42P04"
    olivia.execute("CREATE DATABASE IF NOT EXISTS d FROM 'nightly.duckdb'")
    assert olivia.value("FROM d.t") == 7


def test_definitions_that_name_the_old_catalog_are_remapped(server, olivia):
    extra = """
        CREATE SCHEMA "my marts";
        CREATE VIEW "my marts"."top"(Ident, note) AS
            WITH eu AS (FROM DEV.orders) SELECT dev.id, 'dev.main.orders' FROM eu AS dev
            WHERE id = (SELECT max(dev.main.orders.id) FROM dev.main.orders);
        COMMENT ON VIEW "my marts"."top" IS 'it''s the top'; COMMENT ON COLUMN "my marts"."top".Ident IS 'the id';
        CREATE MACRO total(extra INTEGER := 5, sign := 'a,b') AS (SELECT count(*) FROM dev.main.stg_orders) + extra;
        COMMENT ON MACRO total IS 'counts';
        CREATE MACRO first_orders(n := 2) AS TABLE FROM dev.main.orders LIMIT n;
    """
    nightly(server, 1, extra)
    with duckdb.connect(server.files("olivia") / "nightly.duckdb", read_only=True) as original:
        assert (
            "dev.main" in original.sql("SELECT sql FROM duckdb_views() WHERE view_name = 'a_summary'").fetchall()[0][0]
        )
    olivia.execute("CREATE DATABASE shop FROM 'nightly.duckdb'")
    assert olivia.notices == ['definitions that named the catalog "dev" now read "shop"']
    assert olivia.rows("FROM shop.a_summary") == [(1, 10)]
    assert olivia.rows('SELECT Ident, note FROM shop."my marts".top') == [(9, "dev.main.orders")]
    assert olivia.rows("SELECT shop.total(), count(*) FROM shop.first_orders()") == [(15, 2)]
    assert olivia.value("SELECT comment FROM duckdb_views() WHERE view_name = 'top'") == "it's the top"
    assert olivia.value("SELECT comment FROM duckdb_columns() WHERE column_name = 'Ident'") == "the id"
    assert olivia.value("SELECT comment FROM duckdb_functions() WHERE function_name = 'total'") == "counts"
    olivia.execute("CREATE SHARE shop FROM shop (ACCESS ORGANIZATION)")
    assert server.connect("maria", "shop").rows("SELECT n, total() FROM a_summary") == [(10, 15)]


def test_defaults_and_triggers_are_remapped(server, olivia):
    with duckdb.connect(server.files("olivia") / "dev.duckdb") as built:
        built.execute("""
            CREATE SEQUENCE ids START 3; CREATE TABLE t (id INTEGER DEFAULT nextval('dev.main.ids'), n INTEGER);
            CREATE TABLE audit (n INTEGER);
            CREATE TRIGGER noted AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO dev.main.audit VALUES (1);
        """)
    olivia.execute("CREATE DATABASE d FROM 'dev.duckdb'; INSERT INTO d.t (n) VALUES (0)")
    assert olivia.rows("SELECT id, audit.n FROM d.t, d.audit") == [(3, 1)]


def test_view_of_another_database_is_not_pointed_at_the_file(server, olivia):
    with duckdb.connect(server.files("olivia") / "dev.duckdb") as built:
        built.execute("""
            ATTACH ':memory:' AS raw; CREATE TABLE raw.people AS SELECT 'raw'; CREATE TABLE raw.pets AS SELECT 'raw';
            CREATE TABLE pets AS SELECT 'model';
            CREATE VIEW people AS FROM raw.main.people; CREATE VIEW stg_pets AS FROM raw.main.pets;
        """)
    olivia.execute("CREATE DATABASE raw; CREATE TABLE raw.pets AS SELECT 'raw'; CREATE DATABASE d FROM 'dev.duckdb'")
    assert olivia.value("FROM d.stg_pets") == "raw"


def test_database_called_like_one_of_its_schemas_is_remapped(server, olivia):
    nightly(server, 1, "CREATE SCHEMA marts; CREATE TABLE marts.t AS SELECT 7; CREATE VIEW v AS FROM dev.marts.t")
    olivia.execute("CREATE DATABASE marts FROM 'nightly.duckdb'; CREATE SHARE s FROM marts (ACCESS ORGANIZATION)")
    assert server.connect("maria", "s").value("WITH t AS (SELECT 0) FROM v") == 7


@pytest.mark.slow
def test_files_clones_and_copies_count_against_the_disk_limit(start_server):
    server = start_server(max_disk_per_builder_mib=12)
    olivia = server.connect("olivia")
    build_file(server.files("olivia") / "a.duckdb", "CREATE TABLE t AS SELECT hash(range) FROM range(600000)")
    olivia.execute("CREATE DATABASE a FROM 'a.duckdb'")
    for statement in ("CREATE DATABASE b FROM 'a.duckdb'", "CREATE DATABASE b FROM a"):
        assert olivia.error(statement).sqlstate == "53100"
    assert len(stored_files(server, "databases")) == 1
    (server.files("olivia") / "ballast").write_bytes(bytes(4 * 2**20))
    assert olivia.error("EXPORT DATABASE a TO 'out'").sqlstate == "53100"
