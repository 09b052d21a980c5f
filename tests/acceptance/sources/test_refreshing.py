import threading

import pytest

from tests.support.harness import wait_until
from tests.support.parquet_files import source_row, write_parquet

SHARE = """
    CREATE SCHEMA policy; CREATE TYPE policy.place AS ENUM ('EU', 'US');
    CREATE TABLE policy.regions AS SELECT 'maria' AS name, 'EU'::policy.place AS region;
    CREATE MACRO policy.mine(r) AS r IN (SELECT region FROM policy.regions WHERE name = current_user);
    CREATE SHARE s (ACCESS ORGANIZATION, INCLUDE_PATTERN 'main.*') WITH
        SECURE VIEW REPLACES orders AS (SELECT id FROM orders WHERE policy.mine(region))"""
WRITES = """
    INSERT INTO orders (id) VALUES (9)
    INSERT INTO "M".main.ORDERS (id) VALUES (9)
    INSERT INTO 'orders' (id) VALUES (9)
    UPDATE m.orders SET id = 9
    DELETE FROM main.orders
    TRUNCATE TABLE orders
    WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone
    MERGE INTO orders USING (SELECT 1 AS id) USING (id) WHEN MATCHED THEN DELETE
    EXPLAIN ANALYZE DELETE FROM orders
    COPY orders FROM 'export/orders/1.parquet'
    COPY orders FROM 'o.csv'
    CREATE OR REPLACE TABLE orders (n INT)
    CREATE OR REPLACE VIEW orders AS SELECT 1
    CREATE INDEX i ON orders (id)
    ALTER TABLE IF EXISTS orders RENAME TO other
    ALTER TABLE orders DROP ssn
    COMMENT ON COLUMN orders.ssn IS 'x'
    DROP TABLE IF EXISTS orders
    DROP SCHEMA m.main CASCADE
    COPY FROM DATABASE copy TO m
""".strip().splitlines()


def test_mirrored_tables_are_read_only_and_the_owners_own_are_not(server, export, olivia):
    olivia.execute("CREATE DATABASE copy FROM m; COPY orders TO 'o.csv'; DELETE FROM copy.orders")
    assert [sql for sql in WRITES if olivia.error(sql).sqlstate != "25006"] == []
    assert olivia.error("DELETE FROM 'duckshare$mirror'").sqlstate == "42939"
    assert server.connect("olivia").error("DELETE FROM m.orders").sqlstate == "25006"
    olivia.execute("""
        CREATE SCHEMA mine; CREATE TABLE mine.orders AS FROM orders;
        DELETE FROM mine.orders USING orders o WHERE o.id = 9;
        CREATE TABLE notes AS SELECT 1 AS n; CREATE TEMP TABLE orders (n INT)""")
    assert (
        olivia.error("CREATE TRIGGER t AFTER INSERT ON notes FOR EACH STATEMENT DELETE FROM notes").sqlstate == "0A000"
    )
    write_parquet(export / "notes.parquet", n=[2])
    assert 'the source has "main.notes", and so do you' in str(olivia.error("REFRESH DATABASE m"))
    olivia.execute("ALTER TABLE notes RENAME TO my_notes; REFRESH DATABASE m")
    assert olivia.rows("SELECT count(*), max(notes.n), max(my_notes.n) FROM mine.orders, notes, my_notes") == [
        (2, 2, 1)
    ]
    assert [row[0] for row in olivia.rows("SHOW SOURCES")] == ["m"]


def test_nothing_changed_means_no_commit_and_cached_results_stay(server, export, olivia, one_quarter_hour):
    olivia.execute("CREATE SHARE s (ACCESS ORGANIZATION)")
    maria, files = (
        server.connect("maria", "s"),
        lambda: {f: f.stat().st_mtime_ns for f in server.data_dir.glob("databases/*/*")},
    )
    maria.execute("FROM orders")
    before, hits = files(), server.metric("result_cache_lookups_total", outcome="hit")
    olivia.execute("REFRESH DATABASE m")
    maria.execute("FROM orders")
    assert (files(), server.metric("result_cache_lookups_total", outcome="hit")) == (before, hits + 1)
    write_parquet(export / "orders" / "2.parquet", id=[3], region=["EU"], ssn=["789"])
    olivia.execute("REFRESH DATABASE m")
    assert len(maria.rows("FROM orders")) == 3


def test_refresh_that_would_open_or_break_a_share_needs_force(server, export, olivia):
    olivia.execute(SHARE)
    maria, payroll = server.connect("maria", "s"), write_parquet(export / "payroll.parquet", pay=[1])
    write_parquet(export / "orders" / "2.parquet", id=[3], region=["EU"], ssn=["789"], added=["x"])
    assert 'would expose table "main.payroll" in share "s"' in str(olivia.error("REFRESH DATABASE m"))
    assert (maria.column("SHOW TABLES"), maria.rows("FROM orders")) == (["orders"], [(1,)])
    payroll.unlink()
    olivia.execute("REFRESH DATABASE m")
    assert maria.rows("FROM orders ORDER BY id") == [(1,), (3,)]
    for name in ("1", "2"):
        write_parquet(export / "orders" / f"{name}.parquet", id=[4], area=["US"])
    assert 'would break secure view "main.orders"' in str(olivia.error("REFRESH DATABASE m"))
    assert maria.rows("FROM orders ORDER BY id") == [(1,), (3,)]
    olivia.execute("REFRESH DATABASE m FORCE")
    assert olivia.notices[-2].startswith('broken_view: in share "s"')
    assert maria.error("FROM orders")
    history = "SELECT detail FROM md_information_schema.policy_history WHERE action = 'REFRESH DATABASE' ORDER BY ts"
    assert olivia.column(history)[-2:] == ["m", "m FORCE"]


@pytest.mark.slow
def test_readers_see_one_whole_refresh_throughout(server, export, olivia):
    def write(number):
        for name in ("a", "b"):
            write_parquet(export / f"{name}.parquet", n=[number] * 1000, **{f"extra{number // 3}": [0] * 1000})

    def read():
        while not is_done.is_set():
            seen.add(maria.rows("SELECT (SELECT sum(n) FROM a), (SELECT sum(n) FROM b)")[0])

    write(0)
    olivia.execute("REFRESH DATABASE m; CREATE SHARE s (ACCESS ORGANIZATION)")
    maria, seen, is_done = server.connect("maria", "s"), set(), threading.Event()
    (reader := threading.Thread(target=read)).start()
    try:
        for number in range(1, 8):
            write(number)
            olivia.execute("REFRESH DATABASE m")
            wait_until(lambda number=number: (number * 1000,) * 2 in seen)
    finally:
        is_done.set()
        reader.join()
    assert {a - b for a, b in seen} == {0}


@pytest.mark.slow
def test_schedule_refreshes_until_it_is_turned_off(server, export, olivia):
    olivia.execute("ALTER DATABASE m SET SOURCE (REFRESH EVERY '1 second')")
    write_parquet(export / "towns.parquet", name=["Oslo"])
    wait_until(lambda: olivia.rows("FROM towns"))
    assert (source_row(olivia)["refresh_seconds"], server.metric("source_age_seconds") > 0) == (1, True)
    olivia.execute("ALTER DATABASE m SET SOURCE (REFRESH MANUAL)")
    assert (source_row(olivia)["refresh_seconds"], server.metric("source_age_seconds")) == (None, 0)


def test_database_becomes_a_mirror_and_an_ordinary_one_again_under_its_shares(server, export, olivia):
    olivia.execute(f"{SHARE}; CREATE OR REPLACE DATABASE m FROM m")
    assert olivia.rows("SHOW SOURCES") == []
    olivia.execute("DELETE FROM orders; REFRESH DATABASE m")
    assert "has no source" in str(olivia.error("ALTER DATABASE m SET SOURCE (REFRESH MANUAL)"))
    create = "CREATE OR REPLACE DATABASE m FROM SOURCE 'export'"
    assert "would break secure view" in str(olivia.error(create))
    assert "cannot be kept" in str(olivia.error(f"{create} KEEP SCHEMA main, policy"))
    olivia.execute("CREATE TRIGGER t AFTER INSERT ON policy.regions FOR EACH STATEMENT DELETE FROM main.orders")
    assert "takes no triggers" in str(olivia.error(f"{create} KEEP SCHEMA policy"))
    olivia.execute("DROP TRIGGER t ON policy.regions")
    olivia.execute(f"{create} KEEP SCHEMA policy; REFRESH DATABASE m")
    assert server.connect("maria", "s").rows("FROM orders") == [(1,)]
    assert olivia.error("DELETE FROM orders").sqlstate == "25006"


def test_gift_of_a_mirror_reads_nothing_of_its_new_owner_until_they_say_so(server, export, olivia):
    write_parquet(server.files("omar") / "export" / "orders.parquet", id=[99])
    omar = server.connect("omar")
    for each in (olivia, omar):
        each.execute("CREATE OR REPLACE SECRET prod (TYPE postgres, USER 'u')")
    olivia.execute("ALTER DATABASE m SET SOURCE (SECRET prod); ALTER DATABASE m OWNER TO omar")
    assert source_row(omar)["state"] == "paused"
    for sql in ("REFRESH DATABASE m", "ALTER DATABASE m SET SOURCE (REFRESH EVERY '1 hour')"):
        assert omar.error(sql).sqlstate == "55000"
    assert omar.column("SELECT id FROM m.orders") == [1, 2]
    omar.execute("ALTER DATABASE m SET SOURCE (URL 'export'); REFRESH DATABASE m")
    assert (omar.column("SELECT id FROM m.orders"), source_row(omar)["secrets"]) == ([99], [])
    for each in (olivia, omar):
        each.execute("DROP SECRET prod")
