"""A column keeps its type and its values on the way from one owner's engine to another's."""

import pytest

EXTRAS = """
    '{"a": 1.50}'::JSON AS json, ['{"a": 1}'::JSON] AS json_list, {'a': [1, 2]}::VARIANT AS variant,
    {'u': uuid, 'h': uhugeint, 't': time_tz, 'e': small_enum, 'b': "bit"} AS nested, MAP {'k': small_enum} AS enum_map,
    if(bool, union_value(e := small_enum), NULL) AS enum_union, row(1, 'a') AS unnamed
"""


@pytest.fixture
def url(server):
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE d; USE d; CREATE TABLE t AS FROM test_all_types()")
    olivia.execute(f"CREATE VIEW v AS SELECT row_number() OVER () AS n, *, {EXTRAS} FROM t")
    olivia.execute("CREATE TABLE names (name VARCHAR COLLATE nocase); INSERT INTO names VALUES ('Ann')")
    return olivia.value("CREATE SHARE s (ACCESS ORGANIZATION)")


def as_text(connection, source):
    text = "replace(coalesce(COLUMNS(*)::VARCHAR, '-'), chr(0), '<NUL>')"
    cursor = connection.execute(f"SELECT typeof(COLUMNS(*)) || ' ' || {text} FROM {source}")
    names = connection.column(f"SELECT column_name FROM (DESCRIBE FROM {source})")
    return dict(zip(names, zip(*sorted(cursor.fetchall()), strict=True), strict=True))


def test_every_type_survives_a_join_and_a_copy(server, url):
    original = as_text(server.connect("olivia", "d"), "v")
    omar = server.connect("omar")
    omar.execute("CREATE DATABASE mine; USE mine; CREATE TABLE one AS SELECT 1; CREATE SHARE (ACCESS ORGANIZATION)")
    omar.execute(f"ATTACH '{url}'; CREATE TABLE copied AS SELECT * EXCLUDE (unnamed) FROM s.v")
    maria = server.connect("maria", "mine")
    maria.execute(f"ATTACH '{url}'")
    assert len(original) > 60
    for reader in (omar, maria):
        assert as_text(reader, "(SELECT v.* FROM s.v, one)") == original
    assert as_text(omar, "copied") == {name: original[name] for name in original if name != "unnamed"}


@pytest.mark.parametrize(
    "body", [None, "FROM names WHERE name <> ''", "SELECT name, count(*) AS n FROM names GROUP BY 1"]
)
def test_collation_survives(server, url, body):
    if body:
        server.connect("olivia").execute(f"ALTER SHARE s ADD SECURE VIEW REPLACES names AS ({body})")
    omar = server.connect("omar")
    omar.execute(f"ATTACH '{url}'; CREATE DATABASE mine; USE mine; CREATE TABLE wanted AS SELECT 'ANN' AS name")
    assert omar.value("SELECT count(*) FROM s.names WHERE name = 'ANN'") == 1
    assert omar.value("SELECT count(*) FROM s.names JOIN wanted USING (name)") == 1
