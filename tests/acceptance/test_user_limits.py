"""An admin limits a user's or a role's time, concurrency and rows."""

import pytest

from tests.support.harness import wait_until
from tests.support.workloads import ENDLESS, in_background, share_sales, start_running


@pytest.fixture
def admin(server):
    share_sales(server)
    admin = server.connect("admin")
    admin.execute("CREATE USER nia PASSWORD 'nia-secret'; CREATE ROLE trial; CREATE ROLE staff")
    admin.execute("GRANT ROLE trial TO ROLE staff; GRANT ROLE staff TO USER nia")
    return admin


@pytest.fixture
def nia(server, admin):
    return server.connect("nia", "eu_share")


def test_own_limit_comes_before_the_lowest_of_the_roles(admin, nia):
    admin.execute("ALTER ROLE trial SET LIMIT max_rows = 3; ALTER ROLE staff SET LIMIT max_rows TO 5")
    assert nia.rows("SHOW LIMITS OF USER nia") == admin.rows("SHOW LIMITS OF ROLE staff") == [("max_rows", 3, "trial")]
    assert len(nia.rows("FROM range(3)")) == 3
    assert "more than 3 rows" in str(nia.error("FROM range(4)"))
    admin.execute("ALTER USER nia SET LIMIT max_rows = 4")
    assert (len(nia.rows("FROM range(4)")), nia.rows("SHOW LIMITS OF nia")) == (4, [("max_rows", 4, None)])
    admin.execute("ALTER USER nia RESET LIMIT max_rows; DROP ROLE trial")
    assert nia.rows("SHOW LIMITS OF USER nia") == [("max_rows", 5, "staff")]


def test_row_limit_holds_for_a_cursor_and_a_copy(admin, nia):
    admin.execute("ALTER USER nia SET LIMIT max_rows = 3")
    with (
        pytest.raises(Exception, match="more than 3 rows"),
        nia.cursor().copy("COPY (FROM range(4)) TO STDOUT") as copy,
    ):
        list(copy)
    nia.execute("BEGIN; DECLARE c CURSOR FOR FROM range(9); FETCH 2 FROM c")
    assert nia.error("FETCH 2 FROM c").sqlstate == "53400"


def test_time_limit_cannot_be_lifted_by_its_user(admin, nia):
    admin.execute("ALTER ROLE trial SET LIMIT max_statement_seconds = 0.3")
    nia.execute("SET statement_timeout = '1h'")
    assert "statement timeout" in str(nia.error(ENDLESS))
    for sql in ("ALTER USER nia SET LIMIT max_statement_seconds = 9", "SHOW LIMITS OF USER maria"):
        assert nia.error(sql).sqlstate == "42501"


@pytest.mark.slow
@pytest.mark.parametrize(("opening", "ending"), [("BEGIN;", "COMMIT"), ("", "DISCARD TEMP")])
def test_time_limit_holds_while_a_builders_cursor_is_kept(server, admin, opening, ending):
    admin.execute("GRANT ROLE builder TO USER nia")
    nia = server.connect("nia")
    nia.execute("SELECT 1")  # The start of her engine must not count against the limit.
    admin.execute("ALTER USER nia SET LIMIT max_statement_seconds = 1")
    nia.execute(
        f"{opening} DECLARE c CURSOR WITH HOLD FOR FROM range(10000000000000) r(n) WHERE n < 999999 OR hash(n) = 1"
    )
    nia.execute(ending)
    assert nia.error("MOVE ALL IN c").sqlstate == "57014"


def test_statement_over_the_limit_waits_and_a_revoke_reaches_it_there(server, admin, nia):
    admin.execute("ALTER USER nia SET LIMIT max_running_statements = 1")
    owner = server.connect("olivia")
    owner.execute("CREATE OR ALTER SHARE eu_share (ACCESS RESTRICTED); GRANT READ ON SHARE eu_share TO nia")
    nia.execute("FROM customers")
    second, active = server.connect("nia", "eu_share"), "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'"
    second.execute("FROM customers")
    first = start_running(server.engines()["olivia"], nia.error, ENDLESS)
    waiting = in_background(second.error, "FROM customers")
    wait_until(lambda: admin.value(active) == 3)
    owner.execute("REVOKE READ ON SHARE eu_share FROM nia")
    assert not waiting.done()
    nia.cancel_safe()
    assert (first.result().sqlstate, waiting.result().sqlstate) == ("57014", "42501")


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["max_rows = 0", "max_rows = 1.5", "max_rows = -1", "max_statement_seconds = 'nan'"]
)
def test_limit_must_be_a_positive_number(admin, setting):
    assert "number above 0" in str(admin.error(f"ALTER ROLE trial SET LIMIT {setting}"))
