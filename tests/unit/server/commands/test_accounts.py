from datetime import timedelta

import pytest

from catalog.errors import DuckshareError, SetupError
from catalog.logins import find_named_token, find_verifiers, proven_by
from catalog.records import now
from catalog.sharing.shares import Shares
from policy.enforce.identity import Login, load_principal
from policy.sql.tokenizer import split_statements
from policy.statements.parse import parse_statement
from server.commands.accounts.dispatch import account_columns, create_first_admin, run_account_statement


class Connection:
    """Keeps the principal that it logged in with, so every check of rights is the statement's own."""

    def __init__(self, store, principal):
        self.store, self.principal = store, principal

    def run(self, sql):
        for text in split_statements(sql, 100):
            statement = parse_statement(text)
            reply = run_account_statement(self.store, self.principal, statement)
            assert reply.columns == account_columns(statement)
            assert all(len(row) == len(reply.columns) for row in reply.rows)
        return reply

    def rows(self, sql, *names):
        reply = self.run(sql)
        places = [[column.name for column in reply.columns].index(name) for name in names]
        return [row[places[0]] if len(names) == 1 else tuple(row[place] for place in places) for row in reply.rows]

    def notices(self, sql):
        return [f"{notice.severity}: {notice.message}" for notice in self.run(sql).notices]

    def token(self, options):
        (secret,) = self.rows(f"CREATE TOKEN {options}", "token")
        return secret

    def refusal(self, sql):
        before = self.store.generation()
        with pytest.raises(DuckshareError) as caught:
            self.run(sql)
        assert self.store.generation() == before
        return f"{caught.value.sqlstate} {caught.value.message}"


@pytest.fixture
def login(store):
    def login(name, secret="pw"):
        with store.read() as catalog:
            proven = proven_by(secret, find_verifiers(catalog, name), find_named_token(catalog, secret))
            return proven and Connection(store, load_principal(catalog, Login.of(proven)))

    return login


@pytest.fixture
def admin(store, login):
    create_first_admin(store, "pw")
    admin = login("admin")
    admin.run("""
        CREATE USER Ana PASSWORD 'pw' EMAIL 'Ana@Acme.com'; CREATE USER gil PASSWORD 'pw' GUEST;
        CREATE SERVICE ACCOUNT etl; CREATE ROLE Finance; CREATE ROLE partners; GRANT ROLE partners TO USER gil
    """)
    return admin


ADMIN_CHANGES = [
    "CREATE USER ben",
    "CREATE USER IF NOT EXISTS etl",
    "CREATE SERVICE ACCOUNT bi",
    "ALTER USER gil PASSWORD 'new'",
    "ALTER USER gil SET dialect = 'postgres'",
    "ALTER USER ana EMAIL 'boss@acme.com'",
    "ALTER USER ana DISABLE",
    "DROP USER gil",
    "CREATE TOKEN t FOR etl",
    "DROP TOKEN IF EXISTS t FOR etl",
    "CREATE ROLE hr",
    "DROP ROLE finance",
    "GRANT ROLE admin TO USER ana",
    "REVOKE ROLE partners FROM USER gil",
]
OWN_CHANGES = [
    "ALTER USER admin PASSWORD 'new'",
    "ALTER USER admin SET dialect = 'postgres'",
    "CREATE TOKEN other READ ONLY",
    "DROP TOKEN reader",
]


def test_first_admin_is_made_once(store, login):
    with pytest.raises(SetupError, match="password cannot be empty"):
        create_first_admin(store, "")
    assert [create_first_admin(store, "pw"), create_first_admin(store, "other")] == [True, False]
    assert login("admin").principal.identity.roles == ("admin", "builder", "explorer")
    assert login("admin", "other") is None


def test_new_accounts_are_explorers_and_guests_are_not(admin):
    admin.run("CREATE SERVICE ACCOUNT vendor GUEST")
    assert admin.rows("SHOW USERS", "user_name", "email", "user_type", "guest", "roles") == [
        ("admin", None, "user", False, ["admin"]),
        ("Ana", "ana@acme.com", "user", False, ["explorer"]),
        ("etl", None, "service account", False, ["explorer"]),
        ("gil", None, "user", True, ["partners"]),
        ("vendor", None, "service account", True, []),
    ]


def test_only_admins_manage_accounts(admin, login):
    admin.run("GRANT ROLE builder TO USER ana")
    ana = login("ana")
    statements = [*ADMIN_CHANGES, "SHOW TOKENS FOR etl"]
    assert {sql: ana.refusal(sql)[:5] for sql in statements} == dict.fromkeys(statements, "42501")


def test_read_only_token_changes_nothing(admin, login):
    reader = login("admin", admin.token("reader READ ONLY"))
    statements = ADMIN_CHANGES + OWN_CHANGES
    assert {sql: reader.refusal(sql)[:5] for sql in statements} == dict.fromkeys(statements, "25006")
    assert reader.rows("SHOW TOKENS", "token_name", "read_only") == [("reader", True)]


def test_rights_are_those_at_the_time_of_the_statement(admin, login):
    admin.run("GRANT ROLE admin TO USER ana")
    ana, by_token = login("ana"), login("admin", admin.token("laptop"))
    admin.run("REVOKE ROLE admin FROM USER ana; DROP TOKEN laptop")
    assert ana.refusal("GRANT ROLE admin TO USER ana").startswith("42501")
    assert by_token.refusal("CREATE TOKEN another") == "28000 the token has been dropped"


def test_login_that_has_made_a_token_makes_no_other_after_a_revoke_or_its_expiry(admin, login, monkeypatch):
    admin.run("GRANT ROLE admin TO USER ana")
    ana, by_token = login("ana"), login("admin", admin.token("laptop EXPIRES IN '1 day'"))
    ana.token("first FOR etl")
    admin.run("REVOKE ROLE admin FROM USER ana")
    assert ana.refusal("CREATE TOKEN second FOR etl").startswith("42501")
    by_token.token("first EXPIRES IN '1 hour'")
    for module in ("server.commands.accounts.dispatch", "policy.enforce.identity"):
        monkeypatch.setattr(f"{module}.now", lambda: now() + timedelta(days=2))
    assert by_token.refusal("CREATE TOKEN second EXPIRES IN '1 hour'") == '28000 token "laptop" has expired'


def test_user_sets_own_password_and_keeps_tokens(admin, login):
    secret = login("ana").token("laptop")
    login("ana").run("ALTER USER ANA PASSWORD 'new'")
    assert [bool(login("ana", tried)) for tried in ("pw", "new", secret)] == [False, True, True]


def test_dialect_is_set_and_reset(admin, login):
    admin.run("ALTER USER ana SET dialect = 'postgres'")
    assert login("ana").principal.user.settings == {"dialect": "postgres"}
    login("ana").run("ALTER USER ana RESET dialect")
    assert login("ana").principal.user.settings == {}


def test_disabled_user_cannot_log_in_until_enabled(admin, login):
    ana = login("ana")
    secrets = ("pw", ana.token("laptop"))
    admin.run("ALTER USER ana DISABLE")
    assert not any(login("ana", secret) for secret in secrets)
    assert ana.refusal("ALTER USER ana ENABLE").startswith("28000")
    admin.run("ALTER USER ana ENABLE")
    assert all(login("ana", secret) for secret in secrets)


def test_bad_statements_are_refused_whole(admin, login):
    admin.token("laptop")
    expected = {
        "CREATE USER ANA": '42710 user "Ana" already exists',
        "CREATE SERVICE ACCOUNT ana": '42710 user "Ana" already exists',
        "CREATE USER ben EMAIL 'ANA@acme.com'": '42710 email "ana@acme.com" already belongs to user "Ana"',
        "CREATE USER ben PASSWORD ''": "22023 a password cannot be empty",
        "ALTER USER gil EMAIL 'ana@ACME.com'": '42710 email "ana@acme.com" already belongs to user "Ana"',
        "ALTER USER etl EMAIL 'etl@acme.com'": '42809 service account "etl" cannot have an email',
        "ALTER USER etl PASSWORD 'pw'": '42809 service account "etl" cannot have a password',
        "DROP USER ben": '42704 user "ben" does not exist',
        "DROP SERVICE ACCOUNT ana": '42809 "Ana" is not a service account',
        "CREATE TOKEN LAPTOP": '42710 token "LAPTOP" already exists',
        "CREATE TOKEN t FOR ana": '42809 "Ana" is not a service account',
        "DROP TOKEN laptop FOR etl": '42704 token "laptop" does not exist',
        'CREATE ROLE "finance "': "42602 a role name cannot start or end with a space",
        'CREATE TOKEN " laptop"': "42602 a token name cannot start or end with a space",
        """ALTER USER ana SET ATTRIBUTE "a " = 'b'""": "42602 a user attribute name cannot start or end with a space",
        "ALTER USER ana EMAIL ''": "22023 invalid email address",
        "CREATE ROLE FINANCE": '42710 role "finance" already exists',
        "DROP ROLE builder": '42939 preset role "builder" cannot be dropped',
        "REVOKE ROLE explorer FROM ROLE builder": '0LP01 preset role "builder" always holds "explorer"',
        "GRANT ROLE finance TO USER ana, USER ben": '42704 user "ben" does not exist',
    }
    assert {sql: admin.refusal(sql) for sql in expected} == expected
    assert login("ana").principal.identity.roles == ("explorer",)


def test_if_exists_and_if_not_exists_skip_with_a_notice(admin, login):
    for sql in (
        "CREATE USER IF NOT EXISTS ana PASSWORD 'other'",
        "CREATE SERVICE ACCOUNT IF NOT EXISTS etl",
        "CREATE ROLE IF NOT EXISTS finance",
        "DROP USER IF EXISTS ben",
        "DROP ROLE IF EXISTS hr",
        "DROP TOKEN IF EXISTS laptop",
    ):
        (notice,) = admin.notices(sql)
        assert notice.endswith("skipping")
    assert login("ana", "pw")


def test_owner_of_a_database_cannot_be_dropped(admin, login, store):
    owner_id = login("ana").principal.user.id
    with store.write() as catalog:
        catalog.databases.create(owner_id, "sales", "1.duckdb")
    assert admin.refusal("DROP USER ana").startswith("2BP01")


def test_last_enabled_admin_cannot_be_lost_by_any_route(admin, login):
    admin.run("""
        CREATE ROLE ops; GRANT ROLE admin TO ROLE ops; GRANT ROLE ops TO USER ana; ALTER USER admin DISABLE
    """)
    ana = login("ana")
    for sql in (
        "DROP USER ana",
        "ALTER USER ana DISABLE",
        "REVOKE ROLE ops FROM USER ana",
        "REVOKE ROLE admin FROM ROLE ops",
        "DROP ROLE ops",
    ):
        assert ana.refusal(sql) == "55000 cannot remove the last admin"
    ana.run("ALTER USER admin ENABLE; DROP ROLE ops")
    assert not login("ana").principal.is_admin


def test_role_cycles_are_refused(admin):
    admin.run("CREATE ROLE hr; GRANT ROLE finance TO ROLE partners; GRANT ROLE hr TO ROLE finance")
    for sql in ("GRANT ROLE hr TO ROLE hr", "GRANT ROLE partners TO ROLE hr", "GRANT ROLE admin TO ROLE explorer"):
        assert admin.refusal(sql).endswith("would make a cycle")


def test_guest_gets_no_preset_role_by_any_route(admin):
    admin.run("GRANT ROLE builder TO ROLE finance")
    for sql in (
        "GRANT ROLE explorer TO USER gil",
        "GRANT ROLE finance TO USER gil",
        "GRANT ROLE admin TO ROLE partners",
        "GRANT ROLE finance TO ROLE partners",
    ):
        assert admin.refusal(sql).startswith('0LP01 guest "gil" cannot hold a preset role')


def test_guest_learns_of_no_other_user_or_role(admin, login):
    admin.run("GRANT ROLE partners TO USER ana, ROLE finance")
    gil = login("gil")
    assert gil.rows("SHOW USERS", "user_name") == gil.rows("SHOW USERS OF ROLE partners", "user_name") == ["gil"]
    assert gil.rows("SHOW ALL ROLES", "role_name") == gil.rows("SHOW ROLES TO USER gil", "role_name") == ["partners"]
    assert gil.rows("SHOW ROLES OF ROLE partners", "role_name") == []
    probes = [
        "SHOW ROLES TO USER ana",
        "SHOW ROLES TO ROLE finance",
        "SHOW USERS OF ROLE finance",
        "SHOW TOKENS FOR etl",
        "ALTER USER ana PASSWORD 'new'",
        "ALTER USER gil EMAIL 'ana@acme.com'",
        "GRANT ROLE finance TO USER ana",
    ]
    while_they_exist = [gil.refusal(sql) for sql in probes]
    admin.run("DROP USER ana; DROP USER etl; DROP ROLE finance")
    assert [gil.refusal(sql) for sql in probes] == while_they_exist


def test_role_listings_tell_direct_from_inherited(admin):
    admin.run("GRANT ROLE builder TO ROLE finance; GRANT ROLE finance TO USER ana")
    assert admin.rows("SHOW ALL ROLES", "role_name", "role_type", "included_roles") == [
        ("admin", "preset", ["builder"]),
        ("builder", "preset", ["explorer"]),
        ("explorer", "preset", []),
        ("finance", "custom", ["builder"]),
        ("partners", "custom", []),
    ]
    expected = {
        "SHOW ROLES TO USER ana": [("builder", False), ("explorer", True), ("finance", True)],
        "SHOW ROLES TO ROLE finance": [("builder", True), ("explorer", False)],
        "SHOW ROLES OF ROLE explorer": [("admin", False), ("builder", True), ("finance", False)],
        "SHOW USERS OF ROLE explorer": [("admin", False), ("Ana", True), ("etl", True)],
    }
    assert {sql: [(row[0], row[-1]) for row in admin.run(sql).rows] for sql in expected} == expected


def test_revoke_warns_when_it_takes_nothing_away(admin):
    assert admin.notices("GRANT ROLE finance TO USER ana; REVOKE ROLE finance FROM USER ana") == []
    assert admin.notices("REVOKE ROLE finance FROM USER ana") == ['WARNING: role "finance" was not granted to "Ana"']
    assert admin.notices("GRANT ROLE builder TO USER ana; REVOKE ROLE explorer FROM USER ana") == [
        'WARNING: "Ana" still holds role "explorer" through another role'
    ]


def test_reused_name_inherits_nothing_and_gets_a_warning(admin, login):
    secret = login("ana").token("laptop")
    admin.run("GRANT ROLE finance TO USER ana; DROP USER ana; DROP ROLE partners")
    warnings = admin.notices("CREATE USER ANA PASSWORD 'new' EMAIL 'ana@acme.com'")
    warnings += admin.notices("CREATE ROLE Partners")
    assert [warning.split(" was used before")[0] for warning in warnings] == [
        'WARNING: user "ANA"',
        'WARNING: email "ana@acme.com"',
        'WARNING: role "partners"',
    ]
    assert login("ana", secret) is login("ana", "pw") is None
    assert login("ana", "new").principal.identity.roles == ("explorer",)
    assert login("gil").principal.identity.roles == ()


def test_email_that_changes_hands_gets_a_warning(admin):
    assert admin.notices("ALTER USER ana EMAIL 'ana@acme.com'") == []
    assert admin.notices("ALTER USER ana EMAIL 'ana@example.com'") == []
    assert len(admin.notices("ALTER USER gil EMAIL 'ana@acme.com'")) == 1


def test_email_is_removed_and_its_next_holder_gets_a_warning(admin, login):
    admin.run("ALTER USER ana EMAIL NULL; CREATE USER ben EMAIL NULL")
    assert login("ana").principal.identity.email is None
    assert len(admin.notices("ALTER USER ben EMAIL 'ana@acme.com'")) == 1


def test_attribute_whose_value_has_an_outer_space_gets_a_warning(admin):
    assert admin.notices("ALTER USER ana SET ATTRIBUTE city = 'New York'") == []
    assert "ends with a space" in admin.notices("ALTER USER ana SET ATTRIBUTE city = 'York '")[0]


def test_session_of_an_old_password_changes_nothing(admin, login):
    ana = login("ana")
    admin.run("ALTER USER ana PASSWORD 'new'")
    for sql in ("CREATE TOKEN mine", "ALTER USER ana PASSWORD 'mine'"):
        assert ana.refusal(sql) == "28000 the password has been changed"


def test_new_token_makes_no_session_read_again_and_is_in_its_readers_owners_history(admin, store, monkeypatch):
    with store.write() as catalog:
        owner = catalog.users.find("ana")
        catalog.shares.create(catalog.databases.create(owner.id, "sales", "1.duckdb"), "s", access="ORGANIZATION")
    generation = store.generation()
    admin.token("first FOR etl")
    monkeypatch.delattr(Shares, "all")
    admin.run("CREATE TOKEN second FOR etl; CREATE TOKEN own")
    assert store.generation() == generation
    with store.read() as catalog:
        changes, _ = catalog.history.page(catalog.shares.find(owner.id, "s").id, None, None, 9)
        assert [change.detail for change in changes] == ["second FOR etl", "first FOR etl"]


def test_admin_manages_the_tokens_of_a_service_account(admin, login):
    secret = admin.token("nightly FOR etl EXPIRES IN '30 days'")
    assert login("etl", secret).principal.identity.email is None
    assert admin.run("SHOW TOKENS").rows == []
    ((created_at, expires_at),) = admin.rows("SHOW TOKENS FOR etl", "created_at", "expires_at")
    assert round((expires_at - created_at) / timedelta(hours=1)) == 30 * 24
    admin.run("DROP TOKEN nightly FOR etl")
    assert login("etl", secret) is None


def test_token_cannot_escape_its_expiry(admin, login):
    expiring = login("admin", admin.token("today EXPIRES IN '1 day'"))
    for sql in (
        "CREATE TOKEN forever",
        "CREATE TOKEN longer EXPIRES IN '2 days'",
        "CREATE TOKEN forever FOR etl",
        "ALTER USER admin PASSWORD 'new'",
        "ALTER USER ana PASSWORD 'new'",
        "CREATE USER ben PASSWORD 'new'",
    ):
        assert expiring.refusal(sql).startswith("42501 a token")
    assert login("admin", expiring.token("shorter EXPIRES IN '1 hour'"))
