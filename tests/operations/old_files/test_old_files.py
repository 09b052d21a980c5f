"""The views and macros of a file from DuckDB 1.x give what embedded DuckDB gives on that file."""

import lzma
from pathlib import Path

import duckdb
import pytest

QUERIES = [
    f"SELECT COLUMNS(*)::VARCHAR FROM {source}"
    for source in ("lambdas", "arrows", "large([1, 2])", "(SELECT doubled([1, 2], factor := 3))")
]


def answers(connection):
    return [connection.execute(sql).fetchall() for sql in QUERIES]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.1.3", "1.4.1", "1.5.0"])
def test_lambdas_of_an_old_file_work_in_shares_and_copies(start_server, version):
    server = start_server()
    olivia, path = server.connect("olivia"), server.files("olivia") / "old.duckdb"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.decompress(Path(__file__).with_name(f"{version}.duckdb.xz").read_bytes()))
    with duckdb.connect(str(path), read_only=True) as embedded:
        expected = answers(embedded)
    olivia.execute("CREATE DATABASE d FROM 'old.duckdb'")
    for name, update in (("live", "AUTOMATIC"), ("frozen", "MANUAL")):
        view = "SECURE VIEW s AS (SELECT comprehension, macro FROM lambdas WHERE len(nested) = 3)"
        olivia.execute(f"CREATE SHARE {name} FROM d (UPDATE {update}) WITH {view}")
        olivia.execute(f"GRANT READ ON SHARE {name} TO omar")
    server.restart()
    for name in ("live", "frozen"):
        omar = server.connect("omar", name)
        assert answers(omar) == expected
        assert omar.rows("FROM s") == [([3, 4], [4, 6])]
    olivia = server.connect("olivia")
    olivia.execute("CREATE TABLE d.newer (v VARIANT); DROP TABLE d.newer")
    for user, connection, source in (("omar", omar, "frozen"), ("olivia", olivia, "d")):
        connection.execute("CREATE DATABASE copied")
        connection.execute(f"COPY FROM DATABASE {source} TO copied")
        assert answers(server.connect(user, "copied")) == expected
        connection.execute(f"EXPORT DATABASE {source} TO 'out'")
        with duckdb.connect() as plain:
            plain.execute(f"IMPORT DATABASE '{server.files(user) / 'out'}'")
            assert answers(plain) == expected
    olivia.execute("CREATE OR REPLACE DATABASE d FROM 'old.duckdb' KEEP SCHEMA main")
    olivia.execute("CREATE OR REPLACE DATABASE d FROM d")
    assert answers(server.connect("omar", "live")) == expected
