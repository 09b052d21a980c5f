"""ALTER DATABASE … OWNER TO."""

import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.builds import stored_files
from tests.support.harness import create_acme_sales


def test_database_moves_with_its_shares_urls_grants_and_snapshots(server, owner):
    live = owner.value("CREATE SHARE live WITH SECURE VIEW REPLACES orders AS (FROM orders WHERE region = 'EU')")
    frozen = owner.value("CREATE SHARE frozen (UPDATE MANUAL)")
    owner.execute("GRANT READ ON SHARE live TO maria; GRANT READ ON SHARE frozen TO maria")
    owner.execute("DELETE FROM orders WHERE id = 10")
    readers, omar = [server.connect("maria", url) for url in (live, frozen)], server.connect("omar")
    assert [reader.value("SELECT count(*) FROM orders") for reader in readers] == [2, 5]
    owner.execute("ALTER DATABASE acme_sales OWNER TO omar")
    assert [reader.value("SELECT count(*) FROM orders") for reader in readers] == [2, 5]
    assert [row[1] for row in omar.rows("LIST SHARES")] == [frozen, live]
    omar.execute("DELETE FROM acme_sales.orders; UPDATE SHARE frozen")
    assert [reader.value("SELECT count(*) FROM orders") for reader in readers] == [0, 0]
    assert owner.rows("LIST SHARES") == owner.rows("SHOW DATABASES") == []
    assert owner.error(f"ATTACH '{live}'").sqlstate == "3D000"
    assert len(stored_files(server, "databases")) == len(stored_files(server, "snapshots")) == 1


def test_preview_ends_when_the_share_moves(server, owner):
    url = owner.value("CREATE SHARE s (ACCESS ORGANIZATION)")
    owner.execute(f"ATTACH '{url}' AS as_maria (AS USER maria); ALTER DATABASE acme_sales OWNER TO omar")
    assert owner.error("FROM as_maria.orders").sqlstate == "42501"


def test_refused_move_changes_and_interrupts_nothing(server, owner):
    owner.execute("CREATE SHARE s; CREATE TEMP TABLE notes AS SELECT 1")
    omar = server.connect("omar")
    for user, sqlstate in {"maria": "55000", "gus": "55000", "nobody": "42704"}.items():
        assert owner.error(f"ALTER DATABASE acme_sales OWNER TO {user}").sqlstate == sqlstate
    omar.execute("CREATE DATABASE other; CREATE SHARE s FROM other")
    assert 'already has a share named "s"' in str(owner.error("ALTER DATABASE acme_sales OWNER TO omar"))
    reader = server.connect("olivia", password=owner.value("CREATE TOKEN t READ ONLY"))
    assert reader.error("ALTER DATABASE acme_sales OWNER TO admin").sqlstate == "25006"
    assert owner.rows("SELECT count(*) FROM orders, notes") == [(5,)]


def test_admin_moves_only_a_disabled_owners_database_and_learns_nothing_before(server):
    admin, omar = server.connect("admin"), server.connect("omar")
    admin.execute("CREATE USER leaver PASSWORD 'leaver-secret'; GRANT ROLE builder TO USER leaver")
    server.connect("leaver").execute("CREATE DATABASE d; CREATE TABLE d.t AS SELECT 7")

    def refusal(user, heir):
        [message] = {str(user.error(f"ALTER DATABASE leaver.{name} OWNER TO {heir}")) for name in ("d", "absent")}
        return message

    assert "unless they are disabled" in refusal(admin, "omar")
    admin.execute("ALTER USER leaver DISABLE")
    assert "permission denied" in refusal(omar, "omar")
    assert "cannot own a database" in refusal(admin, "maria")
    admin.execute("ALTER DATABASE leaver.d OWNER TO omar; DROP USER leaver")
    assert omar.value("FROM d.t") == 7


def test_opposite_moves_do_not_wait_for_each_other(server):
    olivia, omar = server.connect("olivia"), server.connect("omar")
    olivia.execute("CREATE DATABASE a")
    omar.execute("CREATE DATABASE b")
    with ThreadPoolExecutor() as pool:
        moves = [
            pool.submit(olivia.execute, "ALTER DATABASE a OWNER TO omar"),
            pool.submit(omar.execute, "ALTER DATABASE b OWNER TO olivia"),
        ]
    assert all(move.result() for move in moves)
    assert (olivia.column("SHOW DATABASES"), omar.column("SHOW DATABASES")) == (["b"], ["a"])


def test_commits_that_are_only_in_the_wal_move_too(server):
    owner = create_acme_sales(server)
    engine = server.engines()["olivia"]
    engine.send_signal(signal.SIGKILL)
    engine.wait(30)
    assert list(server.data_dir.glob("databases/*/*.wal"))
    owner.execute("ALTER DATABASE acme_sales OWNER TO omar")
    assert server.connect("omar").value("SELECT count(*) FROM acme_sales.orders") == 5
