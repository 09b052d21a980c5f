"""All connections of an engine share DuckDB's parses, and the gate reads them. So only the text may decide one."""

import duckdb
import pytest

from catalog.errors import StatementError
from policy.sql.quoting import quote_literal
from server.engine.duck.connection import Connection
from server.engine.sandbox.duckdb_config import open_sandbox
from server.ipc.values import EngineConfig

SQL = "SELECT Name, 7 / 2, f(x -> x)::mood, TIMESTAMPTZ '2026-01-01' FROM T ORDER BY 1"


@pytest.fixture
def instance(tmp_path, monkeypatch):
    monkeypatch.setattr(Connection, "_parsed", {})
    with open_sandbox(EngineConfig("owner", *[str(tmp_path)] * 5, 256, 256, 0, 1000, "text", True, 0)) as instance:
        yield instance


def test_each_caller_gets_a_tree_of_its_own(instance):
    first, second = Connection(instance), Connection(instance)
    first.parse(SQL)["select_list"].clear()
    second.run = None  # It must not ask DuckDB again.
    second.parse(SQL)["select_list"].clear()
    assert len(second.parse(SQL)["select_list"]) == 4


def test_settings_that_change_a_parse_are_locked(instance):
    connection = Connection(instance)
    for name, value in (("integer_division", "true"), ("preserve_identifier_case", "false")):
        unlocked = Connection(duckdb.connect())
        unlocked.run(f"SET {name} = {value}")
        assert _parsed_anew(unlocked) != _parsed_anew(connection)
        for sql in (f"SET {name} = {value}", f"SET SESSION {name} = {value}", f"PRAGMA {name} = {value}"):
            with pytest.raises(StatementError, match="locked"):
                connection.run(sql)


def test_nothing_that_a_connection_may_change_changes_a_parse(instance):
    settings = {
        "TimeZone": "Asia/Tokyo",
        "errors_as_json": "false",
        "enable_progress_bar": "true",
        "max_memory": "99MiB",
    }
    connection = Connection(instance)
    assert set(connection.value("SELECT current_setting('allowed_configs')")) == settings.keys()
    before = _parsed_anew(connection)
    for name, value in settings.items():
        connection.run(f"SET {name} = {quote_literal(value)}")
    connection.run("""
        CREATE TEMP MACRO json_serialize_sql(sql) AS '{}'; CREATE TEMP MACRO f(x) AS 1; CREATE TEMP TABLE t (n INT);
        CREATE TEMP TYPE mood AS ENUM ('sad'); SET VARIABLE sql = 'SELECT 1'; SET search_path = 'temp.main'""")
    assert _parsed_anew(connection) == before


def test_only_a_few_short_parses_are_kept(instance):
    connection = Connection(instance)
    connection.parse(f"SELECT 1 -- {'x' * 20_000}")
    connection.parse(f"SELECT {'1, ' * 500} 1")
    with pytest.raises(StatementError, match="syntax error"):
        connection.parse("SELECT FROM FROM")
    assert not Connection._parsed
    for number in range(300):
        connection.parse(f"SELECT {number}")
    assert 0 < len(Connection._parsed) <= 256


def _parsed_anew(connection):
    Connection._parsed.clear()
    return connection.parse(SQL)
