"""Who could read what, now and earlier, and who may ask."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.security.twin.sabotage.sitecustomize import edit_sources
from tests.support.harness import create_acme_sales, wait_until

SHARE = """
    CREATE MACRO may_see() AS is_role_in_session('clerks');
    CREATE SHARE {} (INCLUDE_PATTERN 'customers') WITH
        RULE ids MASK COLUMNS 'ssn' USING (CASE WHEN may_see() THEN value ELSE '***' END),
        RULE worth HIDE TAG 'secret',
        RULE own FILTER COLUMNS 'customers.region' USING (
            value IN (SELECT region FROM region_access WHERE member = current_email()));
    GRANT READ ON SHARE {} TO maria"""


@pytest.fixture
def name(request):
    """Records outlive a share, so each test's has a name of its own."""
    return f"s{abs(hash(request.node.name))}"


@pytest.fixture
def admin(server):
    connection = server.connect("admin")
    connection.execute("CREATE ROLE clerks; CREATE USER ada PASSWORD 'ada-secret' GUEST; GRANT AUDIT TO ada")
    return connection


@pytest.fixture
def ada(server, admin, owner, name):
    owner.execute(SHARE.format(name, name))
    return server.connect("ada", password="ada-secret")


def seeing(connection, share, column="ssn", moment=None):
    listing = f"SHOW READERS ON SHARE {share}" + f" AS OF '{moment}'" * bool(moment)
    others = "user_name <> 'olivia' AND table_name = 'customers' AND column_name = %s"
    return dict(connection.rows(f"SELECT user_name, exposure FROM ({listing}) WHERE {others}", [column]))


def edits(connection, share):
    found = "share_name = %s AND action LIKE 'EDIT%%' ORDER BY ts, action"
    return connection.rows(f"SELECT action, detail FROM md_information_schema.policy_history WHERE {found}", [share])


def test_readers_at_each_past_time_are_those_of_that_time(server, admin, owner, ada, name):
    mask = "CREATE OR REPLACE MACRO may_see() AS "
    steps = [
        (owner, "SELECT 1", {"maria": "masked"}),
        (admin, "GRANT ROLE clerks TO maria", {"maria": "visible"}),
        (owner, f"GRANT READ ON SHARE {name} TO ROLE clerks", {"maria": "visible"}),
        (admin, "CREATE ROLE team; CREATE USER nia; GRANT ROLE team TO nia", {"maria": "visible"}),
        (admin, "GRANT ROLE clerks TO ROLE team", {"maria": "visible", "nia": "visible"}),
        (owner, f"{mask} current_attribute('desk') = 'hr'", {"maria": "masked", "nia": "masked"}),
        (admin, "ALTER USER nia SET ATTRIBUTE desk = 'hr'", {"maria": "masked", "nia": "visible"}),
        (admin, "ALTER USER nia DISABLE", {"maria": "masked"}),
        (admin, "ALTER USER nia ENABLE; DROP ROLE team", {"maria": "masked"}),
        (owner, "COMMENT ON COLUMN customers.ssn IS '#secret'", {"maria": "hidden"}),
        (owner, f"ALTER SHARE {name} DROP RULE worth, ids", {"maria": "visible"}),
        (owner, f"GRANT READ ON SHARE {name} TO nia", {"maria": "visible", "nia": "visible"}),
        (admin, "DROP USER nia", {"maria": "visible"}),
        (owner, f"CREATE OR REPLACE SHARE {name}; GRANT READ ON SHARE {name} TO omar", {"omar": "visible"}),
        (owner, f"DROP SHARE {name}; DROP DATABASE acme_sales", {}),
    ]
    moments = []
    for connection, sql, _ in steps:
        connection.execute(sql)
        moments.append(ada.value("SELECT now()"))
    assert [seeing(ada, f"olivia.{name}", moment=moment) for moment in moments] == [step[2] for step in steps]
    assert "has been dropped" in str(ada.error(f"SHOW READERS ON SHARE {name}"))


@pytest.mark.slow
def test_readers_agree_with_the_exposure_and_with_what_each_reads(server, admin, owner, ada, name):
    owner.execute(f"""
        CREATE VIEW contacts AS SELECT id, lower(email) AS email, ssn FROM acme_sales.customers;
        ALTER SHARE {name} SET INCLUDE_PATTERN 'customers, contacts, events';
        ALTER SHARE {name} ADD SECURE VIEW big AS (SELECT doubled(amount) AS amount, 'sad'::mood AS m FROM orders)""")
    exposure = [(*row[:4], row[5]) for row in owner.rows(f"SHOW EXPOSURE ON SHARE {name}")]
    readers = ada.rows(f"SHOW READERS ON SHARE olivia.{name}")
    assert readers == [(user, *row) for user in ("maria", "olivia") for row in exposure]
    assert ada.rows(f"SHOW READERS ON SHARE {name} FOR TABLE Orders") == [row for row in readers if row[2] == "orders"]
    maria = server.connect("maria", name)
    assert (seeing(ada, name), set(maria.column("SELECT ssn FROM contacts"))) == ({"maria": "masked"}, {"***"})
    admin.execute("GRANT ROLE clerks TO maria")
    assert (seeing(ada, name), maria.value("SELECT min(ssn) FROM contacts")) == ({"maria": "visible"}, "123-45-6789")


@pytest.mark.slow
@pytest.mark.parametrize("masked", ["tokens", "tokens_view"])
def test_one_tables_readers_include_those_who_see_it_through_anothers_mask(server, owner, ada, name, masked):
    owner.execute(f"""
        CREATE TABLE tokens AS SELECT '1' AS token; CREATE VIEW tokens_view AS FROM tokens;
        CREATE MACRO ssn_of(wanted) AS (SELECT ssn FROM customers WHERE id::TEXT = wanted);
        CREATE SHARE {name}_t (INCLUDE_PATTERN 'tokens*') WITH
            RULE r MASK COLUMNS '{masked}.token' USING (ssn_of(value));
        GRANT READ ON SHARE {name}_t TO maria""")
    assert server.connect("maria", f"{name}_t").value(f"FROM {masked}") == "123-45-6789"
    assert seeing(ada, f"{name}_t FOR TABLE customers") == {"maria": "visible"}


@pytest.mark.slow
def test_manual_share_and_swap_count_from_when_readers_get_them(admin, owner, ada, name):
    owner.execute(f"""
        CREATE SHARE {name}_m (UPDATE MANUAL) WITH RULE r HIDE TAG 'secret'; GRANT READ ON SHARE {name}_m TO maria;
        COMMENT ON COLUMN customers.ssn IS '#secret'""")
    before = ada.value("SELECT now()")
    owner.execute(f"UPDATE SHARE {name}_m")
    assert [seeing(ada, f"{name}_m", moment=each) for each in (before, None)] == [
        {"maria": "visible"},
        {"maria": "hidden"},
    ]
    owner.execute("CREATE DATABASE build FROM acme_sales; COMMENT ON COLUMN build.main.customers.ssn IS 'plain'")
    owner.execute("CREATE OR REPLACE MACRO build.main.may_see() AS true")
    owner.execute("CREATE OR REPLACE DATABASE acme_sales FROM build FORCE")
    swapped = ada.value("SELECT max(ts) FROM md_information_schema.policy_history WHERE action = 'SWAP DATABASE'")
    assert [seeing(ada, name, moment=each) for each in (before, swapped)] == [{"maria": "hidden"}, {"maria": "visible"}]
    assert [action for action, _ in edits(ada, name)] == ["EDIT MACRO"]


@pytest.mark.slow
def test_time_must_be_on_record_and_is_read_in_the_sessions_zone(ada, name):
    listing = f"SHOW READERS ON SHARE {name} AS OF "
    assert "records of share" in str(ada.error(f"{listing} '2020-01-01'"))
    for text in ("tomorrow", "infinity", "9999-12-31"):
        assert "a time in the past" in str(ada.error(f"{listing} '{text}'"))
    assert ada.error(f"{listing} 'last week'").sqlstate == "22007"
    ada.execute("SET TimeZone = 'Asia/Tokyo'")
    local = ada.value("SELECT now()::TIMESTAMP::TEXT")
    assert seeing(ada, name, moment=local) == seeing(ada, name, moment="now") == {"maria": "masked"}
    ada.execute("SET TimeZone = 'UTC'")
    assert "a time in the past" in str(ada.error(f"{listing} '{local}'"))


def test_audit_shows_policies_and_readers_but_no_data(server, admin, owner, ada, name):
    listings = [f"SHOW {what} SHARE olivia.{name}" for what in ("CREATE", "READERS ON", "MACROS ON", "RULES ON")]
    listings += [f"SHOW {what} ON SHARE olivia.{name}" for what in ("GRANTS", "SECURE VIEWS")]
    shown = [ada.rows(listing) for listing in (*listings, f"FROM (SHOW ALL SHARES) WHERE share_name = '{name}'")]
    assert shown[:-1] == [owner.rows(listing) for listing in listings] and len(shown[-1]) == 1
    assert "is_role_in_session('clerks')" in shown[2][0][2]
    url = owner.rows(f"DESCRIBE SHARE {name}")[0][1]
    assert url.rpartition("/")[2] not in str(shown)
    assert ada.error(f"ATTACH '{url}'").sqlstate == "3D000"
    admin.execute("GRANT IMPERSONATE ON USER ada TO finn")
    others = [server.connect(user) for user in ("maria", "omar")]
    others += [admin, server.connect("finn", options="-c role=ada"), ada]
    admin.execute("GRANT AUDIT TO ROLE clerks; GRANT ROLE clerks TO ada; REVOKE AUDIT FROM ada")
    assert ada.rows(listings[0]) == shown[0] and others[3].error(listings[0]).sqlstate == "42704"
    assert others[0].error("GRANT AUDIT TO maria").sqlstate == "42501"
    admin.execute("REVOKE AUDIT FROM ROLE clerks")
    for other in others:
        assert name not in str(other.rows("SHOW ALL SHARES"))
        for listing in listings:
            absent = str(other.error(listing.replace(name, "nothing"))).replace("nothing", name)
            assert str(other.error(listing)) == absent


@pytest.mark.slow
def test_edits_under_a_policy_are_recorded_with_their_texts(owner, ada, name):
    table = ("EDIT TABLE", "main.region_access, which rule own reads")
    owner.execute("""
        INSERT INTO customers (id, name) VALUES (9, 'Not a mapping table');
        CREATE TABLE copied AS FROM region_access; UPDATE region_access SET region = region;
        CREATE OR REPLACE MACRO doubled(x) AS x * 3""")
    owner.execute("BEGIN; DELETE FROM region_access; ROLLBACK")
    assert edits(ada, name) == []
    owner.execute("UPDATE region_access SET region = 'US' WHERE member = 'maria@acme.com'")
    with owner.cursor().copy("COPY region_access FROM STDIN") as copy:
        copy.write_row(("x@acme.com", "EU"))
    owner.execute("DROP TABLE region_access")
    owner.execute("ALTER TABLE copied RENAME TO region_access")
    assert edits(ada, name) == [table] * 4
    with owner.pipeline():  # Both commits come before the one Sync.
        for body in ("true", "false"):
            for sql in ("BEGIN", f"CREATE OR REPLACE MACRO may_see() AS {body}", "COMMIT"):
                owner.execute(sql)
    first, second = (detail.splitlines() for _, detail in edits(ada, name)[4:])
    assert first[:2] == ["main.may_see, which rule ids calls", "old: () AS (is_role_in_session('clerks'))"]
    assert "true" in first[2] and second[1] == first[2].replace("new", "old") and "false" in second[2]


@pytest.mark.slow
def test_a_secure_views_own_table_decides_only_if_it_is_read_again(owner, ada, name):
    owner.execute(f"""
        CREATE VIEW allowed AS SELECT region FROM region_access;
        CREATE SHARE {name}_v (INCLUDE_PATTERN 'events') WITH
            SECURE VIEW sales AS (SELECT o.* FROM allowed JOIN orders o USING (region)),
            SECURE VIEW REPLACES accounts AS (
                FROM accounts WHERE region IN (SELECT region FROM accounts WHERE account_owner = current_email()))""")
    for table in ("orders", "accounts", "region_access"):
        owner.execute(f"DELETE FROM {table}")
    owner.execute("CREATE OR REPLACE VIEW allowed AS SELECT 'US' AS region")
    assert [detail.split("\n")[0] for _, detail in edits(ada, f"{name}_v")] == [
        "main.accounts, which main.accounts reads",
        "main.region_access, which main.sales reads",
        "main.allowed, which main.sales reads",
    ]


def test_write_to_a_deciding_table_that_is_too_large_to_hash_is_recorded(owner, ada, name):
    owner.execute("INSERT INTO region_access SELECT i, 'EU' FROM range(100_000) t (i)")
    owner.execute("DELETE FROM orders")
    owner.execute("UPDATE region_access SET region = 'US' WHERE member = '7'")
    assert [action for action, _ in edits(ada, name)] == ["EDIT TABLE"] * 2


@pytest.mark.slow
def test_deciding_table_that_cannot_be_hashed_stops_no_record(start_server, monkeypatch):
    edit_sources([("server.engine.source_watch", "md5_number_lower(", "error(")], monkeypatch)
    owner = create_acme_sales(start_server())
    owner.execute(SHARE.format("s", "s"))
    owner.execute("CREATE OR REPLACE MACRO may_see() AS true")
    owner.execute("UPDATE region_access SET region = 'US'")
    assert [action for action, _ in edits(owner, "s")] == ["EDIT MACRO", "EDIT TABLE"]


@pytest.mark.slow
def test_any_listing_can_be_queried_and_stays_out_of_the_shares_history(server, admin, owner, ada, name):
    maria = server.connect("maria", name)
    maria.execute("CREATE TOKEN private_name")
    joined = "SELECT token_name, count(*) FROM (SHOW TOKENS), customers WHERE id > %s GROUP BY ALL"
    for _ in range(2):
        assert maria.execute(joined, [0], prepare=True).fetchall() == [("private_name", 2)]
    maria.execute("DROP TOKEN private_name")
    maria.execute("PREPARE p AS SELECT count(*) FROM (show tokens)")
    assert (maria.value("EXECUTE p"), maria.column("SHOW TABLES")) == (0, ["customers"])
    texts = owner.column("SELECT query_text FROM md_information_schema.access_history WHERE share_name = %s", [name])
    assert not [text for text in texts if "token_name" in text or "private_name" in text]
    assert owner.value("SELECT name FROM (LIST SHARES)") == owner.value(f"SELECT name FROM (DESCRIBE SHARE {name})")
    assert owner.rows(f"FROM (CHECK SHARE {name})") == owner.rows(f"CHECK SHARE {name}")
    assert owner.rows("SELECT (list), (list || 'share') FROM (SELECT 'a' AS list)") == [("a", "ashare")]
    with ada.cursor().copy(f"COPY (SHOW READERS ON SHARE {name} FOR TABLE customers) TO STDOUT CSV") as copy:
        assert b"maria,main,customers,ssn,masked,t\n" in b"".join(copy)
    with ada.transaction():
        ada.execute(f"DECLARE c CURSOR FOR SELECT DISTINCT user_name FROM (SHOW READERS ON SHARE {name}) ORDER BY 1")
        assert ada.column("FETCH 1 c") + ada.column("FETCH 1 c") == ["maria", "olivia"]


@pytest.mark.slow
def test_dropping_another_share_does_not_move_the_next_edit_into_the_past(owner, ada, name):
    before = ada.value("SELECT now()")
    owner.execute("CREATE SHARE passing; DROP SHARE passing; CREATE OR REPLACE MACRO may_see() AS true")
    assert [seeing(ada, name, moment=each) for each in (before, None)] == [{"maria": "masked"}, {"maria": "visible"}]
    owner.execute(f"DROP SHARE {name}; CREATE OR REPLACE MACRO may_see() AS false")
    owner.execute(SHARE.format(f"{name}_2", f"{name}_2").replace("CREATE MACRO", "CREATE MACRO IF NOT EXISTS"))
    assert edits(ada, f"{name}_2") == []


def test_update_of_a_manual_share_does_not_move_the_next_edit_into_the_past(owner, ada, name):
    owner.execute("CREATE SHARE frozen (UPDATE MANUAL); DELETE FROM orders")
    owner.execute("UPDATE SHARE frozen")
    before = ada.value("SELECT now()")
    owner.execute("CREATE OR REPLACE MACRO may_see() AS true")
    assert [seeing(ada, name, moment=each) for each in (before, None)] == [{"maria": "masked"}, {"maria": "visible"}]


@pytest.mark.slow
def test_edit_is_put_down_to_its_author_whoever_looks_first(owner, ada, name):
    def look():
        while not edited.done():
            ada.execute(f"SHOW MACROS ON SHARE {name}")

    with ThreadPoolExecutor() as pool:
        edited = pool.submit(lambda: [owner.execute(f"CREATE OR REPLACE MACRO may_see() AS {n} > 0") for n in range(8)])
        look()
    authors = (
        "SELECT user_name FROM md_information_schema.policy_history WHERE action = 'EDIT MACRO' AND share_name = %s"
    )
    assert ada.column(authors, [name]) == ["olivia"] * len(edited.result())


@pytest.mark.parametrize(
    ("statements", "actions"),
    [
        (["ALTER TABLE region_access RENAME member TO old; ALTER TABLE region_access ADD member TEXT"], ["TABLE"]),
        (["ALTER TABLE region_access RENAME member TO old"], ["TABLE"]),
        (["DROP TABLE region_access", "CREATE OR REPLACE MACRO allows(x) AS true"], ["TABLE", "MACRO"]),
    ],
)
@pytest.mark.slow
def test_edit_is_recorded_though_no_row_changes_or_the_policy_is_broken(owner, ada, name, statements, actions):
    owner.execute(f"""
        CREATE MACRO allows(x) AS x = current_email();
        CREATE SHARE {name}_v (INCLUDE_PATTERN '') WITH SECURE VIEW v AS (
            SELECT a.region, c.ssn FROM region_access a JOIN customers c USING (region) WHERE allows(member))""")
    for sql in statements:
        owner.execute(sql)
    assert [action for action, _ in edits(ada, f"{name}_v")] == [f"EDIT {action}" for action in actions]


def test_types_that_cannot_be_declared_do_not_stop_an_audit(owner, ada, name):
    owner.execute("CREATE TYPE e AS ENUM (); CREATE TABLE odd AS SELECT sum(1) EXPORT_STATE AS s, NULL::e AS e")
    assert seeing(ada, name) == {"maria": "masked"}


@pytest.mark.slow
def test_revoke_of_audit_ends_cursors_and_temporary_tables(admin, ada, name):
    ada.execute("CREATE TEMP TABLE kept AS FROM md_information_schema.policy_history")
    ada.execute(f"BEGIN; DECLARE c CURSOR WITH HOLD FOR SHOW READERS ON SHARE {name}; FETCH 1 c; COMMIT")
    assert ada.rows("FROM kept") and ada.rows("FETCH 1 c")
    admin.execute("REVOKE AUDIT FROM ada")
    assert [ada.error(sql).sqlstate for sql in ("FROM kept", "FETCH 1 c")] == ["42501"] * 2


def test_subquery_still_describes_a_table_with_the_name_of_a_listing(owner):
    assert "maria" in owner.column("SELECT #1 FROM (SHOW users)")
    owner.execute("CREATE TABLE users (id INTEGER)")
    assert owner.column("SELECT #1 FROM (SHOW users)") == ["id"]


@pytest.mark.slow
def test_records_catch_up_after_a_crash_and_end_with_the_retention(start_server):
    server = start_server()
    owner = create_acme_sales(server)
    owner.execute(SHARE.format("s", "s"))
    began = owner.value("SELECT now()")
    with closing(sqlite3.connect(server.data_dir / "catalog.sqlite", isolation_level=None)) as catalog:
        catalog.execute("CREATE TRIGGER lost BEFORE INSERT ON past_states BEGIN SELECT RAISE(IGNORE); END")
        catalog.execute("CREATE TRIGGER kept BEFORE UPDATE ON past_states BEGIN SELECT RAISE(IGNORE); END")
        owner.execute("CREATE OR REPLACE MACRO may_see() AS true")
        server.stop(signal.SIGKILL)
        catalog.executescript("DROP TRIGGER lost; DROP TRIGGER kept; DELETE FROM policy_history")
    owner = server.start().connect("olivia")
    wait_until(lambda: edits(owner, "s"))
    assert [seeing(owner, "s", moment=each) for each in (began, None)] == [{"maria": "masked"}, {"maria": "visible"}]
    server.settings["history_days"] = 1 / 86_400
    owner = server.restart().connect("olivia")
    wait_until(lambda: owner.value("SELECT records_begin FROM (SHOW ALL SHARES)") > began)
    assert "records of share" in str(owner.error(f"SHOW READERS ON SHARE s AS OF '{began}'"))
    assert seeing(owner, "s") == {"maria": "visible"}
    owner.execute("DROP SHARE s")
    wait_until(lambda: not owner.rows("SHOW ALL SHARES"))
    owner.execute("CREATE SHARE s FROM acme_sales; GRANT READ ON SHARE s TO maria")
    assert seeing(owner, "s") == {"maria": "visible"}
