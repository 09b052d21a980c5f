"""Who read a share, and who changed what it shows."""

import signal
import subprocess

import psycopg
import pytest

from tests.support.harness import DUCKSHARE, create_acme_sales, wait_until

SHARE = """
    CREATE SCHEMA policy; CREATE MACRO policy.mask(x) AS right(x, 4);
    CREATE SHARE s (INCLUDE_PATTERN 'orders') WITH SECURE VIEW REPLACES customers AS (
        SELECT id, policy.mask(ssn) AS ssn FROM customers WHERE region = 'EU' -- only
    );
    GRANT READ ON SHARE s TO maria, omar"""


def history(connection, table, columns):
    """Lists only what came since the user last made a share, because earlier tests leave their history behind."""
    start = "SELECT max(ts) FROM md_information_schema.policy_history WHERE action = 'CREATE SHARE'"
    return connection.rows(f"SELECT {columns} FROM md_information_schema.{table} WHERE ts >= ({start}) ORDER BY ts")


def test_each_statement_on_a_share_is_recorded_for_its_owner_alone(server, owner):
    owner.execute(SHARE)
    began = owner.value("SELECT now()")
    maria, omar = server.connect("maria", "s"), server.connect("omar", "s")
    maria.execute("SELECT * FROM customers c JOIN orders o ON customer_id = c.id WHERE o.id > %s", [10])
    maria.execute("BEGIN; DECLARE c CURSOR FOR FROM orders; FETCH 2 c; FETCH 2 c; COMMIT")
    maria.error("FROM invoices")
    maria.error("DELETE FROM orders")
    maria.error("CRATE USER x PASSWORD 'hunter2' /* dks_abc */")
    maria.execute("SELECT 'dks_token', 'md:_share/s/token'")
    maria.execute("CREATE TOKEN t; DROP TOKEN t")
    omar.execute("CREATE DATABASE private; CREATE TABLE private.plans AS SELECT id, 'takeover' AS plan FROM customers")
    omar.error("SELECT takeover FROM private.plans")
    owner.execute("REVOKE READ ON SHARE s FROM maria")
    maria.error("FROM orders")
    assert history(owner, "access_history", "user_name, query_text, relations, row_count, outcome") == [
        (
            "maria",
            "SELECT * FROM customers c JOIN orders o ON customer_id = c.id WHERE o.id > $1",
            ["main.customers", "main.orders"],
            2,
            "ok",
        ),
        ("maria", "FROM orders", ["main.orders"], 4, "ok"),
        ("maria", "FROM invoices", [], 0, "error"),
        ("maria", "DELETE FROM orders", [], 0, "refused"),
        ("maria", "CRATE USER x PASSWORD '…'", [], 0, "error"),
        ("maria", "SELECT '…', '…'", [], 1, "ok"),
        ("omar", 'SELECT "id" FROM "customers"', ["main.customers"], 2, "ok"),
        ("maria", "FROM orders", [], 0, "refused"),
    ]
    assert set(history(owner, "access_history", "share_name, client_address, policy_version")) == {
        ("s", "127.0.0.1", 1)
    }
    for other in (omar, server.connect("admin")):
        assert other.value("SELECT count(*) FROM md_information_schema.access_history WHERE ts >= %s", [began]) == 0


@pytest.mark.parametrize(
    ("sql", "recorded"),
    [
        ("CREATE PERSISTENT SECRET a (TYPE s3, SECRET 'hunter2')", "CREATE PERSISTENT SECRET '…'"),
        ("FROM postgres_scan('host=h PASSWORD=hunter2', 't')", "FROM postgres_scan('…', 't')"),
        ("ATACH 'postgresql://u:hunter2@h/d'", "ATACH '…'"),
        ("ALTR USER maria PASSWORD hunter-2", "ALTR USER maria PASSWORD '…'"),
        ("SELECT secret, 'https://h:80/a@b', password FROM t", "SELECT secret, 'https://h:80/a@b', password FROM t"),
    ],
)
def test_credentials_are_taken_out_of_the_text(server, owner, sql, recorded):
    owner.execute(SHARE)
    server.connect("maria", "s").error(sql)
    assert history(owner, "access_history", "query_text") == [(recorded,)]


def test_a_refusal_tells_the_owner_nothing_of_a_readers_other_data(server, owner):
    owner.execute(SHARE)
    omar = server.connect("omar", "s")
    omar.execute("CREATE DATABASE private; CREATE TABLE private.plans AS SELECT 'takeover' AS plan")
    url = omar.value("CREATE SHARE theirs FROM private (ACCESS ORGANIZATION)")
    omar.error("COPY (SELECT 'takeover') TO '../plans.csv'")
    omar.error("BEGIN READ ONLY; INSERT INTO private.plans VALUES ('takeover')")
    omar.execute("ROLLBACK")
    omar.error("INSERT INTO orders SELECT 1 FROM private.plans WHERE plan = 'takeover'")
    omar.error("INSERT INTO orders FROM 'takeover.csv'")
    maria = server.connect("maria", "s")
    maria.execute(f"ATTACH '{url}'")
    maria.error("SELEC * FROM theirs.plans WHERE plan = 'takeover'")
    owner.execute("REVOKE READ ON SHARE s FROM omar")
    omar.error("FROM orders")
    seen = history(owner, "access_history", "query_text, outcome")
    assert "takeover" not in str(seen)
    assert [text for text, outcome in seen if outcome == "refused"] == ["INSERT …", "INSERT …", "FROM …"]


def test_policy_history_is_for_the_owner_and_account_changes_for_admins(server, owner):
    owner.execute(SHARE)
    count = "SELECT count(*) FROM md_information_schema.policy_history"
    assert server.connect("maria").value(count) == 0
    assert owner.value(f"{count} WHERE share_name IS NULL") == 0


@pytest.mark.slow
def test_rows_sent_before_an_error_are_counted(server, owner):
    owner.execute(SHARE)
    sql = "SELECT if(i < 3000000, i, error('stop')) FROM range(3000001) r(i)"
    server.connect("maria", "s").error(sql)
    [(row_count, outcome)] = history(owner, "access_history", "row_count, outcome")
    assert (row_count > 0, outcome) == (True, "error")


def test_each_change_to_what_a_share_shows_is_recorded(server, owner):
    admin = server.connect("admin")
    admin.execute("CREATE USER nia PASSWORD 'first-secret'; CREATE USER stranger; CREATE ROLE finance")
    owner.execute(f"{SHARE}; GRANT READ ON SHARE s TO ROLE finance; ALTER SHARE s SET INCLUDE_PATTERN ''")
    owner.error("ALTER SHARE s SET INCLUDE_PATTERN 'missing'")
    owner.execute("CREATE OR REPLACE MACRO policy.mask(x) AS x")
    owner.execute("CREATE MACRO policy.unused() AS 1")
    admin.execute("GRANT ROLE finance TO USER nia; ALTER USER nia SET ATTRIBUTE tenant = 'a'")
    admin.execute("ALTER USER nia PASSWORD 'second-secret'; ALTER USER stranger EMAIL 'x@example.com'")
    owner.execute("ALTER SHARE s ROTATE URL; CREATE OR REPLACE DATABASE acme_sales FORCE; DROP SHARE s")
    changes = history(owner, "policy_history", "user_name, action, split_part(detail, ' (', 1)")
    assert changes == [
        ("olivia", "CREATE SHARE", "CREATE OR ALTER SHARE s FROM acme_sales"),
        *(("olivia", "GRANT", grantee) for grantee in ("USER maria", "USER omar", "ROLE finance")),
        ("olivia", "ALTER SHARE", "CREATE OR ALTER SHARE s FROM acme_sales"),
        ("olivia", "EDIT MACRO", "policy.mask, which main.customers calls\nold:"),
        ("admin", "GRANT ROLE", "nia: roles ['explorer'] → ['explorer', 'finance']"),
        ("admin", "ALTER USER", "nia: attributes {} → {'tenant': 'a'}"),
        ("admin", "ALTER USER", "nia PASSWORD"),
        ("olivia", "ROTATE URL", ""),
        ("olivia", "SWAP DATABASE", "acme_sales FORCE"),
        ("olivia", "EDIT MACRO", "policy.mask, which main.customers calls\nold:"),
        ("olivia", "DROP SHARE", ""),
    ]
    for user in ("nia", "typed-a-password"):
        with pytest.raises(psycopg.OperationalError):
            server.connect(user, password="wrong-secret")
    seen = admin.rows("SELECT user_name, action, detail FROM md_information_schema.policy_history")
    assert {
        ("admin", "ALTER USER", "stranger EMAIL 'x@example.com'"),
        ("nia", "FAILED LOGIN", "1 from 127.0.0.1"),
        (None, "FAILED LOGIN", "1 from 127.0.0.1"),
    } <= set(seen)
    assert not any(word in str(seen) for word in ("-secret", "typed-a-password", "policy.mask", "dks_"))


@pytest.mark.slow
def test_history_survives_a_restart_until_it_is_too_old(start_server):
    server = start_server()
    create_acme_sales(server).execute(SHARE)
    server.connect("maria", "s").execute("FROM orders")
    count = "SELECT count(*) FROM md_information_schema.access_history"
    assert server.restart(signal.SIGTERM).connect("olivia").value(count) == 1
    server.settings["history_days"] = 0.000001
    olivia = server.restart().connect("olivia")
    wait_until(lambda: olivia.value(count) == 0)
    assert olivia.value("SELECT count(*) FROM md_information_schema.policy_history") == 0


def test_show_create_share_makes_the_same_share_again(server, owner):
    owner.execute(SHARE)
    script = owner.column("SHOW CREATE SHARE s")
    owner.execute("DROP SHARE s; " + "; ".join(script))
    assert owner.column("SHOW CREATE SHARE s") == script
    assert server.connect("maria", "s").rows("FROM customers ORDER BY id") == [(1, "6789"), (2, "7890")]


@pytest.mark.slow
def test_check_command_fails_on_a_finding_that_is_not_ignored(server, owner):
    owner.execute("DROP MACRO orders_over; CREATE SHARE s (INCLUDE_PATTERN '') WITH SECURE VIEW v AS (FROM orders)")
    command = [DUCKSHARE, "check", "--url", server.url("olivia")]
    found = subprocess.run(command, capture_output=True, text=True)
    assert (found.returncode, "s: warning select_star:main.v" in found.stdout) == (1, True)
    assert subprocess.run([*command, "s", "--ignore", "select_star:main.v"], capture_output=True).returncode == 0
