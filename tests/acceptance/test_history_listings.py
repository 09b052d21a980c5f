"""Querying `access_history` and `policy_history`: all their rows, and whose a user sees."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

ACCESSES, CHANGES = "md_information_schema.access_history", "md_information_schema.policy_history"


@pytest.fixture
def ada(server, owner):
    """Is an auditor who is no builder. She is connected to a share of Omar's, and Maria has read one of Olivia's."""
    server.connect("admin").execute("CREATE USER ada PASSWORD 'ada-secret'; GRANT AUDIT TO USER ada")
    owner.execute("CREATE SHARE audited (ACCESS ORGANIZATION)")
    server.connect("maria", "audited").execute("SELECT ssn FROM customers")
    server.connect("omar").execute("""
        CREATE DATABASE d; USE d; CREATE TABLE people AS SELECT 'maria' AS name; CREATE MACRO loud(x) AS upper(x);
        CREATE SHARE omars (ACCESS ORGANIZATION)""")
    return server.connect("ada", "omars")


@pytest.mark.slow
def test_auditor_sees_every_share_and_the_accounts_until_the_grant_is_revoked(server, owner, ada):
    share_id = ada.value(f"SELECT share_id FROM {CHANGES} WHERE share_name = 'audited' ORDER BY ts DESC LIMIT 1")
    reads = f"SELECT user_name, owner_name, clear_columns FROM {ACCESSES} WHERE share_id = '{share_id}'"
    accounts = f"SELECT count(*) > 0 FROM {CHANGES} WHERE share_id IS NULL AND owner_name IS NULL"
    assert ada.rows(reads) == owner.rows(reads) == [("maria", "olivia", ["main.customers.ssn"])]
    assert (ada.value(accounts), owner.value(accounts)) == (True, False)
    for user in ("maria", "omar", "admin"):
        assert server.connect(user).rows(reads) == [], user
    assert ada.described(f"FROM {ACCESSES}")[-5:] == [
        *("attributes", "clear_columns", "masked_columns", "owner_name", "is_catalog_query")
    ]
    assert ada.described(f"FROM {CHANGES}")[-3:] == ["login_name", "share_id", "owner_name"]
    server.connect("admin").execute("REVOKE AUDIT FROM USER ada")
    assert (ada.rows(reads), ada.value(accounts)) == ([], False)


@pytest.mark.slow
def test_auditors_history_stays_in_her_own_engine_when_it_is_mixed_with_a_share(server, owner, ada):
    """The front would refuse it to the share's engine, so each of these would fail there."""
    recent = f"(FROM {ACCESSES} WHERE share_name = 'audited' ORDER BY ts DESC LIMIT 1)"
    ada.execute(f"CREATE TEMP VIEW recent AS FROM {recent}; CREATE TEMP TABLE kept AS SELECT user_name FROM recent")
    for source in (recent, "recent", "kept"):
        assert ada.value(f"SELECT loud(h.user_name) FROM {source} h JOIN people ON name = h.user_name") == "MARIA"
    assert "ada" in server.engines()


def test_auditors_failed_query_of_the_history_does_not_tell_the_owner_of_her_share_what_she_asked(server, ada):
    ada.error(f"SELECT mistake FROM {ACCESSES} WHERE user_name = 'suspect'")
    assert server.connect("omar").rows(f"FROM {ACCESSES} WHERE query_text LIKE '%suspect%'") == []


@pytest.mark.slow
def test_conditions_that_narrow_the_reading_change_no_result(server, owner, add_accesses):
    owner.execute("CREATE SHARE first; CREATE SHARE second; SET TimeZone = 'Asia/Kolkata'")
    day = datetime.now(UTC).date() - timedelta(2)
    midnight = datetime.fromisoformat(f"{day}T00:00+05:30")
    for share, offset in (("first", 0), ("second", 1)):
        times = [midnight + timedelta(seconds=2 * n + offset) for n in range(-600, 600)]
        add_accesses(share, [{"ts": ts, "user_name": "ab"[n % 2]} for n, ts in enumerate(times)])
    own = "share_name IN ('first', 'second')"
    every = owner.rows(f"SELECT ts, user_name, share_name FROM {ACCESSES} WHERE {own}")
    assert (len(every), every) == (2400, sorted(every))
    conditions = {
        f"ts >= DATE '{day}'": lambda ts, user, share: ts >= midnight,
        f"ts > '{day}' AND user_name = 'a'": lambda ts, user, share: ts > midnight and user == "a",
        f"ts <= TIMESTAMP '{day} 00:00:00'": lambda ts, user, share: ts <= midnight,
        f"ts = TIMESTAMPTZ '{midnight.astimezone(UTC)}'": lambda ts, user, share: ts == midnight,
        f"ts BETWEEN '-infinity' AND '{day}'": lambda ts, user, share: ts <= midnight,
        "ts < '200000-01-01' AND user_name IN ('A', 'a', 'c')": lambda ts, user, share: user == "a",
        "share_name = 'second' AND user_name <> 'a'": lambda ts, user, share: (share, user) == ("second", "b"),
        "(share_name = 'first' OR user_name = 'b')": lambda ts, user, share: share == "first" or user == "b",
    }
    for condition, holds in conditions.items():
        found = owner.rows(f"SELECT ts, user_name, share_name FROM {ACCESSES} WHERE {condition} AND {own}")
        assert found == [row for row in every if holds(*row)], condition
    assert owner.error(f"FROM {ACCESSES} WHERE ts > 'soon'").sqlstate.startswith("22")
    assert "user_name" in str(owner.error(f"SELECT user_nam FROM {ACCESSES}"))


@pytest.mark.slow
def test_oldest_of_more_than_a_quarter_million_rows_can_be_queried(server, owner, add_accesses):
    owner.execute("CREATE SHARE long")
    share_id = add_accesses("long", [{"ts": datetime.now(UTC) - timedelta(9)}])
    with closing(sqlite3.connect(server.data_dir / "catalog.sqlite", isolation_level=None, timeout=30)) as catalog:
        others = ", ".join([row[1] for row in catalog.execute("PRAGMA table_info(access_history)")][2:])
        catalog.execute(f"""
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 250000)
            INSERT INTO access_history SELECT share_id, datetime(ts, n || ' seconds') || '.000000', {others}
            FROM numbers, (SELECT * FROM access_history WHERE share_id = '{share_id}')""")
        count = owner.value(f"SELECT count(*) FROM {ACCESSES} WHERE share_id = '{share_id}'")
        catalog.execute("DELETE FROM access_history WHERE share_id = ?", [share_id])
    assert count == 250_001
