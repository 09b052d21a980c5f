"""A login acts for others only as far as its grants go, and nothing of one identity outlives a switch."""

import psycopg
import pytest

from tests.support import raw_client as raw
from tests.support.harness import password_of

WHO = "SELECT current_user, session_user, current_email(), current_attribute('tenant')"
ROWS = "SELECT list(n ORDER BY n) FROM t"


@pytest.fixture
def admin(server):
    """`pool` and `ann` are builders, `bob` holds `tenants`, and `team` is a service account that builds."""
    admin = server.connect("admin")
    admin.execute(f"""
        CREATE USER pool PASSWORD '{password_of("pool")}'; CREATE USER bob; CREATE SERVICE ACCOUNT team;
        CREATE USER ann PASSWORD '{password_of("ann")}' EMAIL 'ann@a.com'; CREATE ROLE tenants; CREATE ROLE east;
        GRANT ROLE builder TO pool, ann; GRANT ROLE tenants TO bob, ROLE east;
        ALTER USER ann SET ATTRIBUTE tenant = '1'; ALTER USER bob SET ATTRIBUTE tenant = '2';
        GRANT IMPERSONATE ON USER ann, ROLE tenants, USER team TO USER pool; GRANT SET ON ATTRIBUTE Tenant TO pool""")
    server.connect("olivia").execute("""
        CREATE DATABASE d; USE d; CREATE TABLE t AS SELECT n, (n % 3)::TEXT AS tenant FROM range(6) r(n);
        CREATE SHARE s (ACCESS ORGANIZATION) WITH RULE r FILTER COLUMNS 'tenant'
            USING (value = current_attribute('tenant') OR (value = '0' AND is_role_in_session('east')));
        CREATE SHARE bobs; GRANT READ ON SHARE bobs TO bob""")
    return admin


@pytest.fixture
def pool(server, admin):
    return server.connect("pool", "s")


@pytest.fixture
def team(server, admin):
    """Its databases are dropped as a member would drop them, since it has no password to clean up with."""
    admin.execute("GRANT ROLE builder TO team")
    yield server.connect("pool", options="-c role=team")
    admin.execute("GRANT IMPERSONATE ON USER team TO pool")
    server.close_connections()
    server.connect("pool", options="-c role=team").execute("DROP DATABASE IF EXISTS w CASCADE")


def test_each_identity_function_and_each_policy_follows_the_one_acted_for(pool):
    for sql, who, rows in [
        ("RESET ROLE", ("pool", "pool", None, None), None),
        ("SET ROLE ANN", ("ann", "ann", "ann@a.com", "1"), [1, 4]),
        ("SET SESSION AUTHORIZATION 'bob'", ("bob", "bob", None, "2"), [2, 5]),
        ("SET ROLE east", ("role:east", "role:east", None, None), [0, 3]),
        ("SET duckshare.attribute.TENANT = 1", ("role:east", "role:east", None, "1"), [0, 1, 3, 4]),
        ("SET ROLE NONE", ("bob", "bob", None, "1"), [1, 4]),
        ("SET duckshare.attribute.tenant = ''", ("bob", "bob", None, ""), None),
        ("RESET duckshare.attribute.tenant", ("bob", "bob", None, "2"), [2, 5]),
        ("SET ROLE ann; SET duckshare.attribute.tenant = 0; RESET ALL", ("ann", "ann", "ann@a.com", "1"), [1, 4]),
        ("RESET SESSION AUTHORIZATION", ("pool", "pool", None, None), None),
        ("SET ROLE ann; SET duckshare.attribute.tenant = 0", ("ann", "ann", "ann@a.com", "0"), [0, 3]),
        ("DISCARD ALL", ("pool", "pool", None, None), None),
    ]:
        pool.execute(sql)
        assert (pool.rows(WHO), pool.value(ROWS), pool.value(ROWS)) == ([who], rows, rows), sql


def test_statements_and_cursors_of_one_identity_are_not_listed_to_the_next(pool):
    listed = "SELECT name FROM pg_prepared_statements WHERE from_sql UNION ALL SELECT name FROM pg_cursors"
    pool.execute("SET ROLE ann; PREPARE p AS SELECT 'of ann'; DECLARE c CURSOR WITH HOLD FOR SELECT 'of ann'")
    assert sorted(pool.column(listed)) == ["c", "p"]
    for switch in ("SET duckshare.attribute.tenant = 2", "RESET ALL; SET ROLE bob", "RESET ROLE"):
        pool.execute(switch)
        assert pool.column(listed) == [], switch


def test_switch_ends_and_is_undone_as_a_setting_is(server, pool):
    for sql, name in [
        ("BEGIN; SET LOCAL ROLE ann", "ann"),
        ("SAVEPOINT a; SET ROLE bob", "bob"),
        ("ROLLBACK TO a", "ann"),
        ("COMMIT", "pool"),
        ("BEGIN; SET ROLE ann; SET LOCAL ROLE bob; COMMIT", "ann"),
        ("BEGIN; RESET ROLE; ROLLBACK", "ann"),
        ("SELECT set_config('role', 'none', false)", "pool"),
    ]:
        pool.execute(sql)
        assert pool.value("SELECT current_user") == name, sql
    with pool.transaction():
        pool.execute("SELECT set_config('duckshare.attribute.tenant', %s, true)", ["2"])
        assert pool.value(ROWS) == [2, 5]
    assert pool.value(ROWS) is None
    started = server.connect("pool", "bobs", options="-c role=bob -c duckshare.attribute.tenant=0")
    started.execute("SET ROLE ann; RESET ROLE; RESET ALL")
    assert started.rows(WHO) == [("bob", "bob", None, "0")]


def test_what_no_grant_covers_is_refused_and_changes_nothing(server, admin, pool):
    admin.execute("GRANT IMPERSONATE ON USER finn TO team, ann; GRANT SET ON ATTRIBUTE region TO ann")
    admin.execute("ALTER USER bob DISABLE")
    for role in ("ann", "team"):
        pool.execute(f"SET ROLE {role}")
        for sql in ("SET ROLE finn", "SET ROLE nobody", "SET ROLE bob", "SET SESSION AUTHORIZATION admin"):
            assert pool.error(sql).sqlstate == "42501"
        assert pool.error("SELECT set_config('duckshare.attribute.region', 'x', false)").sqlstate == "42501"
        assert pool.value("SELECT current_user") == role
    assert pool.error("GRANT IMPERSONATE ON USER finn TO pool").sqlstate == "42501"
    with pytest.raises(psycopg.OperationalError, match='permission denied to set attribute "tenant"'):
        server.connect("maria", "s", options="-c duckshare.attribute.tenant=1")
    admin.execute("CREATE ROLE ann; GRANT ROLE tenants TO ROLE ann")
    assert "both a user and a role" in str(pool.error("SET ROLE ann"))
    assert [pool.execute(f'SET ROLE "{kind}:ann"') and pool.value("SELECT user") for kind in ("user", "role")] == [
        "ann",
        "role:ann",
    ]


def test_revoke_holds_from_the_next_statement_and_gives_back_no_rights(admin, pool):
    for setting, grant in (
        ("ROLE ann", "IMPERSONATE ON USER ann"),
        ("duckshare.attribute.tenant = 1", "SET ON ATTRIBUTE tenant"),
    ):
        pool.execute(f"SET {setting}")
        assert pool.value(ROWS) == [1, 4]
        admin.execute(f"REVOKE {grant} FROM pool")
        assert [pool.error(sql).sqlstate for sql in (ROWS, "SHOW USERS", f"SET {setting}")] == ["42501"] * 3
        pool.execute("RESET ROLE; RESET ALL")
        assert pool.value(ROWS) is None


def holds_only_reading(connection, url):
    """Checks a connection that reads as `ann`, who is an admin and owns the database `own` and the share `hers`."""
    for sql in (
        "FROM own.secrets",
        "CREATE TABLE x (n INT)",
        "CREATE DATABASE x",
        "CREATE TOKEN x",
        "CREATE USER x",
        "ALTER USER ann PASSWORD 'a new password'",
        "SHOW CREATE SHARE hers",
        "EXPORT POLICY",
        "DROP SHARE hers",
        "SHOW ATTRIBUTES OF USER bob",
        f"ATTACH '{url}' AS x (AS USER bob)",
    ):
        assert connection.error(sql).sqlstate != "42601", sql
    for listing in ("owned_shares", "access_history", "policy_history"):
        assert connection.rows(f"FROM md_information_schema.{listing}") == []
    assert (connection.rows("SHOW TOKENS"), connection.rows("SHOW IDENTITY GRANTS")) == ([], [])
    assert [row[0] for row in connection.rows("SHOW USERS")] == ["ann"]
    connection.execute(f"ATTACH '{url}'")
    assert connection.error("FROM hers.broken").diag.message_detail is None


@pytest.fixture
def anns_url(server, admin):
    admin.execute("GRANT ROLE admin TO ann; GRANT SET ON ATTRIBUTE tenant TO ann")
    ann = server.connect("ann")
    ann.execute("CREATE DATABASE own; USE own; CREATE TABLE secrets AS SELECT 'x' AS s; CREATE TOKEN laptop")
    url = ann.value("CREATE SHARE hers WITH SECURE VIEW broken AS (SELECT s::INTEGER AS s FROM secrets)")
    ann.execute(f"ATTACH '{url}'; ATTACH '{url}' AS x (AS USER bob)")
    assert ann.error("FROM hers.broken").diag.message_detail
    return url


def test_acting_for_a_person_gives_their_reading_and_nothing_else(pool, anns_url):
    pool.execute("SET ROLE ann")
    holds_only_reading(pool, anns_url)


def test_token_with_attributes_only_reads_and_is_fixed(server, admin, anns_url):
    ann = server.connect("ann")
    admin.execute("GRANT IMPERSONATE ON USER bob TO ann")
    assert ann.error("CREATE TOKEN t ATTRIBUTE tenant = '2', region = 'x'").sqlstate == "42501"
    secret = ann.value("CREATE TOKEN t EXPIRES IN '5 minutes' ATTRIBUTE Tenant = '2'")
    assert ann.rows("SHOW TOKENS WITH ATTRIBUTES")[1][::4] == ("t", {"tenant": "2"})
    customer = server.connect("ann", "s", password=secret)
    assert (customer.value(ROWS), customer.rows("SHOW ATTRIBUTES")) == ([2, 5], [("tenant", "2")])
    for sql in ("SET ROLE bob", "SET duckshare.attribute.tenant = '1'"):
        assert customer.error(sql).sqlstate == "42501"
    customer.execute("RESET duckshare.attribute.tenant; RESET ALL")
    customer.execute("DISCARD ALL")
    assert customer.value(ROWS) == [2, 5]
    holds_only_reading(customer, anns_url)
    admin.execute("REVOKE SET ON ATTRIBUTE tenant FROM ann")
    assert customer.error(ROWS) and customer.closed


def test_token_with_attributes_cannot_use_the_grants_of_its_users_roles(server, admin, pool):
    admin.execute("CREATE ROLE apps; GRANT ROLE apps TO pool; GRANT IMPERSONATE ON USER bob, USER team TO ROLE apps")
    customer = server.connect("pool", "s", password=(secret := pool.value("CREATE TOKEN t ATTRIBUTE tenant = '1'")))
    for sql in ("SET ROLE bob", "SET SESSION AUTHORIZATION team", "SELECT set_config('role', 'bob', true)"):
        assert "act for nobody" in str(customer.error(sql))
    assert customer.value(ROWS) == [1, 4]
    with pytest.raises(psycopg.OperationalError, match="act for nobody"):
        server.connect("pool", "s", password=secret, options="-c role=bob")


def test_team_owns_shares_through_a_service_account_and_history_names_both(server, admin, team):
    team.execute("CREATE DATABASE w; USE w; CREATE TABLE u AS SELECT 7 AS n; CREATE SHARE ours (ACCESS ORGANIZATION)")
    admin.execute("GRANT IMPERSONATE ON ROLE builder TO ann")  # The account holds the role, but is not named.
    member = server.connect("ann", "ours", options="-c role=team")
    assert member.error("DROP SHARE ours").sqlstate == "42704"
    admin.execute("GRANT IMPERSONATE ON USER team TO ann")
    member.execute("USE w; INSERT INTO u VALUES (8); ALTER SHARE ours SET INCLUDE_PATTERN 'u'")
    reader = server.connect("pool", "ours", options="-c role=bob -c duckshare.attribute.tenant=9")
    assert reader.column("FROM u") == [7, 8]
    history = "SELECT user_name, login_name, {} FROM md_information_schema.{}_history ORDER BY ts"
    assert team.rows(history.format("roles, attributes", "access"))[-1:] == [
        ("bob", "pool", ["explorer", "tenants"], {"tenant": "9"})
    ]
    assert team.rows(history.format("action", "policy")) == [
        ("team", "pool", "CREATE SHARE"),
        *[("admin", "admin", "GRANT IMPERSONATE")] * 2,
        ("team", "ann", "ALTER SHARE"),
    ]
    read_only = server.connect("ann", password=server.connect("ann").value("CREATE TOKEN t READ ONLY"))
    read_only.execute("SET ROLE team")
    assert (read_only.value("SELECT count(*) FROM w.u"), read_only.error("DELETE FROM w.u").sqlstate) == (2, "25006")
    admin.execute("GRANT IMPERSONATE ON USER bob TO team")
    assert "never chains" in str(team.error("CREATE TOKEN t"))


def test_write_is_committed_only_as_the_account_that_made_it(admin, team):
    team.execute("CREATE DATABASE w; CREATE TABLE w.u (n INTEGER); SET ROLE NONE")
    team.execute("BEGIN; SET LOCAL ROLE team; INSERT INTO w.u VALUES (1); COMMIT; SET ROLE team")
    team.execute("BEGIN; INSERT INTO w.u VALUES (2)")
    assert team.error("SET ROLE NONE; SELECT 1").sqlstate == "25001"
    team.execute("ROLLBACK; BEGIN; INSERT INTO w.u VALUES (3)")
    admin.execute("REVOKE IMPERSONATE ON USER team FROM pool")
    assert team.error("COMMIT").sqlstate == "42501"
    admin.execute("GRANT IMPERSONATE ON USER team TO pool")
    assert team.column("FROM w.u") == [1]


@pytest.mark.parametrize("switch", ["SET ROLE bob", "SET duckshare.attribute.tenant = 2"])
def test_cursors_and_temporary_objects_end_and_prepared_statements_follow(server, pool, switch):
    pool.execute("USE postgres; SET duckshare.attribute.tenant = 1")
    pool.execute("CREATE TEMP TABLE copied AS FROM s.t; SET VARIABLE n = (SELECT min(n) FROM copied)")
    pool.execute("DECLARE c CURSOR WITH HOLD FOR FROM copied; PREPARE p AS SELECT min(n) FROM s.t")
    assert (pool.value("EXECUTE p"), pool.value("SELECT getvariable('n')")) == (1, 1)
    pool.execute(f"RESET ALL; {switch}")
    assert (pool.value("EXECUTE p"), pool.error("FETCH c").sqlstate) == (2, "34000")
    pool.execute("RESET ROLE")
    assert (pool.error("FROM copied").sqlstate, pool.value("SELECT getvariable('n')")) == ("42P01", None)


def test_refused_switch_ends_nothing_and_a_snapshot_keeps_its_identity(pool):
    pool.execute("SET ROLE ann; BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR FROM t; SAVEPOINT a")
    for sql, sqlstate in (("SET ROLE finn", "42501"), ("SET ROLE bob; FROM t", "25001")):
        assert pool.error(sql).sqlstate == sqlstate
        pool.execute("ROLLBACK TO a")
    assert len(pool.rows("FETCH ALL c")) == 2


def test_listings_attachments_and_limits_are_those_of_the_one_acted_for(server, admin, pool):
    url = server.connect("olivia", "d").value("CREATE SHARE linked (ACCESS UNRESTRICTED)")
    admin.execute("ALTER USER bob SET LIMIT max_rows = 3")
    databases = "SELECT datname FROM pg_database WHERE datname IN ('s', 'bobs') ORDER BY 1"
    pool.execute(f"SET ROLE bob; ATTACH '{url}'")
    assert (pool.column(databases), pool.error("FROM linked.t").sqlstate) == (["bobs", "s"], "53400")
    pool.execute("SET ROLE ann")
    assert (pool.column(databases), pool.error("FROM linked.t").sqlstate) == (["s"], "42P01")
    other = server.connect("pool", "s", options="-c role=bob")
    other.execute("SELECT 'what bob asks'")
    assert pool.column("SELECT pid FROM pg_stat_activity") == [pool.info.backend_pid]
    assert pool.value("SELECT pg_cancel_backend(%s)", [other.info.backend_pid]) is False


@pytest.mark.parametrize("switch", ["SET ROLE bob", "SELECT set_config('duckshare.attribute.tenant', 'bob', false)"])
def test_statement_that_switches_does_not_tell_the_earlier_identity_who_comes_next(server, pool, switch):
    watcher = server.connect("pool", "s", options="-c role=ann")
    pool.execute("SET ROLE ann; SELECT 'what ann asks'")
    pool.execute(switch)
    shown = watcher.column("SELECT query FROM pg_stat_activity WHERE pid = %s", [pool.info.backend_pid])
    assert shown == ["SELECT 'what ann asks'"]


def test_grants_are_listed_and_owners_see_them(server, admin, pool):
    assert pool.rows("SHOW IDENTITY GRANTS") == [
        ("pool", "user", "IMPERSONATE", "ann", "user"),
        ("pool", "user", "IMPERSONATE", "team", "user"),
        ("pool", "user", "IMPERSONATE", "tenants", "role"),
        ("pool", "user", "SET", "tenant", "attribute"),
    ]
    admin.execute("REVOKE IMPERSONATE ON ROLE tenants FROM pool; GRANT SET ON ATTRIBUTE a, b TO ROLE east")
    admin.execute("REVOKE SET ON ATTRIBUTE a FROM bob; DROP USER ann")
    assert admin.notices[-1] == '"bob" has no direct grant of SET on "a", skipping'
    assert (len(admin.rows("SHOW IDENTITY GRANTS")), server.connect("maria").rows("SHOW IDENTITY GRANTS")) == (4, [])
    seen = server.connect("olivia").rows("SELECT share_name, action, detail FROM md_information_schema.policy_history")
    assert ("bobs", "REVOKE IMPERSONATE", "ON ROLE tenants FROM USER pool") in seen
    assert ("s", "GRANT SET", "ON ATTRIBUTE a, ATTRIBUTE b TO ROLE east") in seen


def test_database_that_was_chosen_for_one_identity_is_not_chosen_for_the_next(server, team):
    team.execute("CREATE DATABASE w; CREATE TABLE w.t (n INT)")
    pool = server.connect("pool", "s")
    pool.execute("CREATE DATABASE w; CREATE TABLE w.t (n INT)")
    pool.execute("SET ROLE team; USE w")
    pool.execute("BEGIN; SET LOCAL ROLE ann")
    assert pool.value("SELECT current_database()") == "s"
    pool.execute("COMMIT; INSERT INTO t VALUES (1)")
    pool.execute("RESET ROLE; COMMIT; SELECT 1")
    assert pool.value("SELECT current_database()") == "s"
    assert (team.rows("FROM w.t"), pool.rows("FROM w.t")) == ([(1,)], [])


def test_tenant_leaves_neither_an_attachment_nor_its_sql_to_a_connection_with_no_tenant(server, pool):
    url = server.connect("olivia").value("CREATE SHARE secret FROM d (ACCESS UNRESTRICTED)")
    pool.execute(f"BEGIN; SET LOCAL duckshare.attribute.tenant = 1; ATTACH '{url}' AS ones; USE ones")
    pool.execute("SELECT 'of tenant one'")
    assert "of tenant one" not in str(server.connect("pool", "s").rows("SELECT query FROM pg_stat_activity"))
    pool.execute("COMMIT; SET duckshare.attribute.tenant = 2")
    assert (pool.column("SHOW DATABASES"), pool.value(ROWS)) == (["s"], [2, 5])


def test_switch_inside_another_query_is_refused_and_not_ignored(pool):
    sql = "WITH s AS (SELECT set_config('duckshare.attribute.tenant', '2', true)) SELECT t.* FROM s, t"
    assert pool.error(sql).sqlstate == "0A000"


def test_pipelined_write_does_not_commit_after_a_revoke(server, admin, team):
    """It sends the messages itself: what psycopg raises when a commit fails at Sync depends on timing."""
    team.execute("CREATE DATABASE w; CREATE TABLE w.t (n INT)")
    client = raw.RawClient(server.port)
    client.authenticate("pool", password_of("pool"), database="postgres", options="-c role=team")
    assert raw.outline(client.send(raw.extended("INSERT INTO w.t VALUES (1)") + raw.FLUSH).until("CE")) == "1 2 C"
    admin.execute("REVOKE IMPERSONATE ON USER team FROM pool")
    assert client.ask(raw.SYNC) == "E:42501 Z:I"
    admin.execute("GRANT IMPERSONATE ON USER team TO pool")
    assert server.connect("pool", options="-c role=team").rows("FROM w.t") == []


@pytest.mark.slow
def test_connection_ends_by_itself_when_its_token_expires(server, pool):
    token = pool.value("CREATE TOKEN brief EXPIRES IN '3 seconds' ATTRIBUTE tenant = '1'")
    customer = server.connect("pool", "s", token)
    assert "has expired" in str(customer.error("SELECT max(hash(range)) FROM range(1000000000000)"))
