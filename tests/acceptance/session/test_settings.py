"""Walks PostgreSQL's own list of the settings that an ordinary user may change."""

import psycopg
import pytest

pytestmark = pytest.mark.system

# With these values PostgreSQL would answer otherwise than we do, or would promise what we do not do.
REFUSED = {
    "array_nulls": {"off"},
    "backslash_quote": {"off"},
    "bytea_output": {"escape"},
    "exit_on_error": {"on"},
    "idle_session_timeout": {"2147483647"},
    "IntervalStyle": {"sql_standard"},
    "password_encryption": {"md5"},
    "quote_all_identifiers": {"on"},
    "restrict_nonsystem_relation_kind": {""},
    "standard_conforming_strings": {"off"},
    "transform_null_equals": {"on"},
}
SETTINGS = """
    SELECT name, vartype, unit, CASE vartype
        WHEN 'bool' THEN '{on,off}' WHEN 'enum' THEN enumvals WHEN 'string' THEN ARRAY[setting]
        ELSE ARRAY[min_val, max_val] END
    FROM pg_settings WHERE context = 'user'"""


def shown_after_set(connection, name, value):
    with connection.transaction(force_rollback=True):
        connection.execute(f"SET LOCAL {name} = '{value}'")
        return connection.execute(f"SHOW {name}").fetchone()[0]


def test_each_setting_is_taken_as_postgresql_takes_it_or_refused_by_name(shop_share, shop_twin):
    refused = {}
    with psycopg.connect(shop_share.url, autocommit=True) as ours, psycopg.connect(shop_twin.url) as judge:
        listed = {name: tuple(rest) for name, *rest in ours.execute("SELECT name, vartype, unit FROM pg_settings")}
        assert {name for name, *_ in ours.execute("SHOW ALL")} == set(listed)
        settings = judge.execute(SETTINGS).fetchall()
        judge.rollback()
        for name, kind, unit, values in settings:
            for value in values:
                try:
                    shown = shown_after_set(ours, name, value)
                except (psycopg.errors.InvalidParameterValue, psycopg.errors.UndefinedObject) as error:
                    assert f'"{name}"' in str(error)
                    refused.setdefault(name, set()).add(value)
                    continue
                assert listed[name] == (kind, unit)
                # PostgreSQL shows what the socket has, and quotes a whole path as one name.
                if not name.startswith("tcp_") and name != "search_path":
                    assert shown == shown_after_set(judge, name, value).strip('"'), name
    assert len(settings) > 130
    assert refused == REFUSED
