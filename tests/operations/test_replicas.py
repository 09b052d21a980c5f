import hashlib
import json
import signal
import time

import psycopg
import pytest

from catalog.store.store import Store
from server.replication.bucket import Bucket
from server.replication.sweeper import Sweeper
from tests.support.builds import stored_files
from tests.support.cluster import Cluster
from tests.support.harness import create_acme_sales, wait_until

pytestmark = pytest.mark.system

COUNT = "SELECT count(*) FROM orders"


@pytest.fixture
def owner(cluster):
    olivia = create_acme_sales(cluster.primary)
    olivia.execute("CREATE SHARE s (INCLUDE_PATTERN 'orders'); GRANT READ ON SHARE s TO maria")
    return olivia


@pytest.fixture
def own_cluster(tmp_path, postgres):
    """It publishes only when a statement makes it."""
    with Cluster(tmp_path, postgres, publish_seconds=3600) as cluster:
        yield cluster.start(0)


def test_edits_and_revokes_hold_on_every_replica_from_the_next_statement(cluster, owner):
    readers = [replica.connect("maria", "s") for replica in cluster.replicas]
    for reader in readers:
        assert reader.execute(COUNT, prepare=True).fetchone() == (5,)
        reader.execute("DECLARE kept CURSOR WITH HOLD FOR FROM orders")
    owner.execute("ALTER SHARE s ADD SECURE VIEW REPLACES orders AS (FROM orders WHERE region = 'EU')")
    assert [reader.execute(COUNT, prepare=True).fetchone() for reader in readers] == [(3,), (3,)]
    assert [reader.error("FETCH 1 FROM kept").sqlstate for reader in readers] == ["42501"] * 2
    owner.execute("ALTER SHARE s SET INCLUDE_PATTERN 'invoices'; ALTER SHARE s DROP SECURE VIEW orders")
    assert [(reader.error(COUNT).sqlstate, reader.column("SHOW TABLES")) for reader in readers] == [
        ("42P01", ["invoices"])
    ] * 2
    owner.execute("REVOKE READ ON SHARE s FROM maria")
    assert [reader.error("FROM invoices").sqlstate for reader in readers] == ["42501"] * 2


def test_acting_follows_the_primarys_grants_on_every_replica(cluster, owner):
    admin = cluster.primary.connect("admin")
    admin.execute("""
        CREATE USER pool PASSWORD 'pool-secret'; CREATE USER dan; ALTER USER dan SET ATTRIBUTE region = 'US'""")
    owner.execute("""
        ALTER SHARE s ADD RULE r FILTER COLUMNS 'region' USING (value = current_attribute('region'));
        GRANT READ ON SHARE s TO pool, dan""")
    regions = "SELECT DISTINCT region FROM orders"
    for grant, switch, region in (
        ("IMPERSONATE ON USER dan", "SET ROLE dan", "US"),
        ("SET ON ATTRIBUTE region", "SET duckshare.attribute.region = 'EU'", "EU"),
    ):
        pools = [replica.connect("pool", "s") for replica in cluster.replicas]
        assert [pool.error(switch).sqlstate for pool in pools] == ["42501"] * 2
        admin.execute(f"GRANT {grant} TO pool")
        for pool in pools:
            pool.execute(f"BEGIN; {switch.replace('SET', 'SET LOCAL')}")
            assert pool.column(regions) == [region]
            pool.execute("COMMIT")
            assert pool.column(regions) == []
            pool.execute(switch)
            assert pool.column(regions) == [region]
        admin.execute(f"REVOKE {grant} FROM pool")
        assert [pool.error(regions).sqlstate for pool in pools] == ["42501"] * 2

    admin.execute("GRANT SET ON ATTRIBUTE region TO pool")
    token = cluster.primary.connect("pool").value("CREATE TOKEN t ATTRIBUTE region = 'US'")
    customers = [replica.connect("pool", "s", password=token) for replica in cluster.replicas]
    for customer in customers:
        assert customer.error("SET duckshare.attribute.region = 'EU'").sqlstate == "42501"
        assert customer.column(regions) == ["US"]
    admin.execute("REVOKE SET ON ATTRIBUTE region FROM pool")
    assert [customer.error(regions).sqlstate for customer in customers] == ["28000"] * 2


def test_disabled_users_idle_connection_ends(cluster, owner):
    admin, replica = cluster.primary.connect("admin"), cluster.replicas[0]
    admin.execute("CREATE USER dan PASSWORD 'dan-secret'")
    dan = replica.connect("dan")
    admin.execute("ALTER USER dan DISABLE")
    wait_until(lambda: replica.metric("connections") == 0)
    assert dan.error("SELECT 1").sqlstate == "28000"


def test_automatic_share_follows_commits_and_a_manual_one_update_share(cluster, owner):
    owner.execute("CREATE SHARE frozen (ACCESS ORGANIZATION, UPDATE MANUAL)")
    live, frozen = (cluster.replicas[0].connect("maria", name) for name in ("s", "frozen"))
    assert (live.value(COUNT), frozen.value(COUNT)) == (5, 5)
    owner.execute("DELETE FROM orders WHERE id = 10")
    wait_until(lambda: live.value(COUNT) == 4)
    assert frozen.value(COUNT) == 5
    owner.execute("UPDATE SHARE frozen")
    assert frozen.value(COUNT) == 4
    owner.execute(
        "CREATE DATABASE next; CREATE TABLE next.orders AS SELECT 1; CREATE OR REPLACE DATABASE acme_sales FROM next"
    )
    wait_until(lambda: live.value(COUNT) == 1)
    owner.execute("ALTER DATABASE acme_sales OWNER TO omar")
    assert (live.value(COUNT), frozen.value(COUNT)) == (1, 4)
    cluster.primary.connect("omar").execute("DROP DATABASE acme_sales CASCADE")


def test_shares_of_two_owners_join_and_each_read_is_in_the_history(cluster, owner):
    omar = cluster.primary.connect("omar")
    omar.execute("CREATE DATABASE d; CREATE TABLE d.wanted AS SELECT 'US' AS region")
    url = omar.value("CREATE SHARE other FROM d (ACCESS ORGANIZATION)")
    maria = cluster.replicas[1].connect("maria", "s")
    maria.execute(f"ATTACH '{url}'")
    assert maria.value("SELECT id FROM orders JOIN other.wanted USING (region)") == 13
    maria.execute("SELECT max(id) AS on_a_replica FROM orders")
    history = "SELECT user_name, row_count FROM md_information_schema.access_history WHERE query_text LIKE '%on_a_r%'"
    assert wait_until(lambda: owner.rows(history)) == [("maria", 1)]


def test_a_replica_that_stops_has_recorded_its_last_read_with_its_columns(cluster, owner):
    replica = cluster.add_replica()
    replica.connect("maria", "s").execute("SELECT amount AS before_a_stop FROM orders")
    replica.stop()
    history = "SELECT clear_columns FROM md_information_schema.access_history WHERE query_text LIKE '%before_a_stop%'"
    assert owner.rows(history) == [(["main.orders.amount"],)]


def test_owner_is_told_where_to_write_and_reads_only_through_shares(cluster, owner):
    replica, address = cluster.replicas[0], f"at 127.0.0.1:{cluster.primary.port}"
    with pytest.raises(psycopg.OperationalError, match=address):
        replica.connect("olivia", "acme_sales")
    olivia = replica.connect("olivia", "s")
    for sql in (
        "DELETE FROM orders",
        "CREATE TABLE t (n INT)",
        "COPY orders FROM STDIN",
        "CREATE DATABASE d",
        "USE acme_sales",
        "DROP SHARE s",
        "CHECK SHARE s",
        "GRANT READ ON SHARE s TO finn",
        "CREATE TOKEN t",
    ):
        assert address in str(olivia.error(sql))
    assert olivia.error("FROM read_blob('*')").sqlstate == "42501"
    olivia.execute("CREATE TEMP TABLE t AS FROM orders")
    assert olivia.rows("FROM t JOIN orders USING (id) SELECT t.* ORDER BY id") == olivia.rows("FROM orders ORDER BY id")
    assert (olivia.value(COUNT), olivia.rows("LIST SHARES")) == (5, owner.rows("LIST SHARES"))
    assert replica.get("/api/v1/shares").status_code == 404


def test_commits_are_coalesced_and_only_changes_are_published(tmp_path, postgres):
    def settled():
        time.sleep(0.5)
        wait_until(lambda: primary.metric("publish_lag_seconds") == 0)
        return len(cluster.published())

    with Cluster(tmp_path, postgres, publish_seconds=1) as cluster:
        primary = cluster.start(0).primary
        owner = create_acme_sales(primary)
        owner.execute("CREATE SHARE one; CREATE SHARE two; GRANT READ ON SHARE two TO maria; CREATE DATABASE unshared")
        owner.execute("FROM orders; CREATE TABLE unshared.t AS SELECT 1")
        owner.execute("BEGIN; DELETE FROM orders; ROLLBACK")
        assert settled() == 1
        for number in range(30):
            owner.execute(f"INSERT INTO orders (id) VALUES ({100 + number})")
        count = settled()
        assert 1 < count < 15
        primary.restart()
        assert settled() == count
        primary.connect("olivia", "acme_sales").execute("DELETE FROM orders")
        primary.restart(signal.SIGKILL)
        assert settled() == count + 1


def test_rows_deleted_before_a_table_is_opened_never_show(own_cluster):
    owner = create_acme_sales(own_cluster.primary)
    owner.execute("CREATE SHARE s (INCLUDE_PATTERN 'orders'); GRANT READ ON SHARE s TO maria")
    replica = own_cluster.add_replica()
    maria = replica.connect("maria", "s")
    assert maria.value(COUNT) == 5
    owner.execute("DELETE FROM customers WHERE id > 1")
    owner.execute("ALTER SHARE s SET INCLUDE_PATTERN 'orders, customers'")
    assert maria.column("SELECT id FROM customers") == [1]
    owner.execute("DELETE FROM orders")
    owner.execute("GRANT READ ON SHARE s TO finn")
    assert replica.connect("finn", "s").value(COUNT) == 0

    own_cluster.bucket.rename(own_cluster.bucket.with_name("away"))
    own_cluster.bucket.touch()
    owner.execute("DELETE FROM invoices")
    owner.execute("ALTER SHARE s SET INCLUDE_PATTERN 'invoices'")
    assert any("replicas refuse the share" in notice for notice in owner.notices)
    assert maria.error("FROM invoices").sqlstate == "57P03"
    own_cluster.bucket.unlink()
    owner.execute("UPDATE SHARE s")
    assert maria.rows("FROM invoices") == []


def test_replica_checks_what_it_downloads_and_keeps_within_its_cache(own_cluster):
    owner, replica = own_cluster.primary.connect("olivia"), own_cluster.add_replica(replica_cache_mib=2)

    def share(name, rows):
        owner.execute(f"CREATE DATABASE {name}; CREATE TABLE {name}.t AS SELECT hash(n) AS n FROM range({rows}) r(n)")
        owner.execute(f"CREATE SHARE {name} FROM {name} (ACCESS ORGANIZATION)")
        return replica.connect("maria", name)

    readers = [share(f"d{number}", 1000 + number) for number in range(5)]
    for _ in range(2):
        assert [reader.value("SELECT count(*) FROM t") for reader in readers] == [1000, 1001, 1002, 1003, 1004]
        assert 0 < sum(file.stat().st_size for file in replica.data_dir.glob("snapshots/*/*")) <= 2 * 2**20
    assert share("large", 500_000).error("FROM t").sqlstate == "53100"
    genuine, forged = own_cluster.parts(), share("forged", 7)
    for part in own_cluster.parts() - genuine:
        part.write_bytes(part.read_bytes()[:-1] + b"?")
    assert "could not load" in forged.error("FROM t").diag.message_primary
    assert "checksum" in replica.log_file.read_text()
    assert {path.relative_to(replica.data_dir).parts[0] for path in replica.data_dir.rglob("*.duckdb")} <= {
        "snapshots",
        "scratch",
    }


def test_old_snapshots_go_and_lost_ones_are_published_again(cluster, owner):
    maria = cluster.replicas[0].connect("maria", "s")
    owner.execute("DELETE FROM orders WHERE id = 10")
    wait_until(lambda: maria.value(COUNT) == 4)
    *replaced, current = cluster.published()
    (foreign := current.with_name("notes.txt")).touch()
    with Store(cluster.catalog_url) as store:
        sweeper = Sweeper(store, Bucket(str(cluster.bucket), current.parent.name, may_write=False))
        sweeper.sweep(0)
        assert replaced[-1].exists()
        sweeper.sweep(3600)
        assert (cluster.published(), foreign.exists()) == ([current], True)
        named = {sha256 for parts in json.loads(current.read_text()).values() for _, _, sha256 in parts}
        assert {part.stem for part in cluster.parts()} == named
        min(cluster.parts()).unlink()
        sweeper.sweep(3600)
    wait_until(lambda: cluster.replicas[1].connect("maria", "s").value(COUNT) == 4)


def test_publishing_is_not_held_to_the_owners_disk_limit(tmp_path, postgres):
    with Cluster(tmp_path, postgres, max_disk_per_builder_mib=6) as cluster:
        owner = cluster.start(0).primary.connect("olivia")
        owner.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT hash(n) AS n FROM range(500000) r(n)")
        owner.execute("CREATE SHARE s FROM d")
        assert len(cluster.published()) == 1
        (cluster.primary.files("olivia") / "large").write_bytes(bytes(7 * 2**20))
        owner.execute("DELETE FROM d.t")
        wait_until(lambda: len(cluster.published()) > 1, 20)


def test_share_that_cannot_be_loaded_leaves_its_owners_others_readable(cluster, owner):
    owner.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT 1")
    url = owner.value("CREATE SHARE damaged FROM d (ACCESS ORGANIZATION)")
    cluster.published()[-1].write_bytes(bytes(cluster.published()[-1].stat().st_size))
    maria = cluster.replicas[0].connect("maria", "s")
    maria.execute(f"ATTACH '{url}'")
    assert maria.value(COUNT) == 5
    for sql in ("FROM damaged.t", "FROM orders, damaged.t", "DESCRIBE damaged.t", "USE damaged.main"):
        assert 'could not load "damaged"' in str(maria.error(sql))


def test_only_changed_parts_move_and_a_replica_keeps_the_rest_over_a_restart(own_cluster):
    owner, replica = own_cluster.primary.connect("olivia"), own_cluster.add_replica()
    owner.execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT n AS id, hash(n) AS n FROM range(4000000) r(n)")
    owner.execute("CHECKPOINT d; CREATE SHARE s FROM d (ACCESS ORGANIZATION)")
    total = "SELECT count(*) FILTER (n = 0), count(*) FROM t WHERE id > 0"
    assert replica.connect("maria", "s").rows(total) == [(0, 3999999)]
    first = own_cluster.parts()
    for part in first:  # The replica must do without these from now on.
        part.write_bytes(bytes(part.stat().st_size))
    for number, ending in enumerate(("", "; CHECKPOINT d", ""), 1):
        owner.execute(f"UPDATE d.t SET n = 0 WHERE id = {number}{ending}; UPDATE SHARE s")
        assert replica.connect("maria", "s").rows(total) == [(number, 3999999)]
    assert len(own_cluster.parts() - first) < len(first) / 2
    assert replica.restart().connect("maria", "s").rows(total) == [(3, 3999999)]


def test_replica_reads_definitions_that_are_still_in_the_wal(cluster):
    owner = cluster.primary.connect("olivia")
    owner.execute("""
        CREATE DATABASE d; USE d; CREATE SCHEMA s; CREATE TYPE s.mood AS ENUM ('ok'); CREATE SEQUENCE s.ids;
        CREATE MACRO s.seven() AS 7; CREATE TABLE t (id INTEGER PRIMARY KEY DEFAULT nextval('d.s.ids'), m d.s.mood);
        INSERT INTO t (m) VALUES ('ok')""")
    owner.execute("ALTER TABLE t ADD COLUMN a INTEGER DEFAULT d.s.seven()")
    owner.execute("ALTER TABLE t ADD COLUMN b INTEGER DEFAULT nextval('d.s.ids')")
    owner.execute("ALTER TABLE t ALTER a TYPE BIGINT USING a + d.s.seven()")
    owner.execute(
        "CREATE TABLE u (x INTEGER CHECK (x < d.s.seven()), y AS (x + d.s.seven())); INSERT INTO u VALUES (1)"
    )
    owner.execute("CREATE INDEX i ON t (a); CREATE VIEW v AS FROM d.main.t, u; CREATE SHARE wal (ACCESS ORGANIZATION)")
    assert ".wal" in json.loads(cluster.published()[-1].read_text())
    assert cluster.replicas[0].connect("maria", "wal").rows("FROM v") == owner.rows("FROM v")


def test_snapshot_that_was_published_as_one_file_is_served_until_the_source_changes(own_cluster):
    primary = own_cluster.primary
    owner = create_acme_sales(primary)
    owner.execute("CHECKPOINT; CREATE SHARE s (ACCESS ORGANIZATION)")
    data, name = stored_files(primary, "databases")[0].read_bytes(), f"{'0' * 32}.duckdb"
    own_cluster.published()[0].with_name(name).write_bytes(data)
    with psycopg.connect(own_cluster.catalog_url) as catalog:
        update = "UPDATE publications SET is_in_parts = false, file_name = %s, sha256 = %s, size_bytes = %s"
        catalog.execute(update, [name, hashlib.sha256(data).hexdigest(), len(data)])
    for file in (*own_cluster.published(), *own_cluster.parts()):
        file.unlink()
    primary.restart()
    maria = own_cluster.add_replica().connect("maria", "s")
    assert (maria.value(COUNT), own_cluster.published()) == (5, [])
    primary.connect("olivia", "acme_sales").execute("DELETE FROM orders; UPDATE SHARE s")
    assert maria.value(COUNT) == 0
