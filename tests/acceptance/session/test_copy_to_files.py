"""COPY … TO STDOUT as Parquet and as JSON."""

import io
import json
import subprocess

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NUMBERS = "SELECT range AS n, [range] AS list, 'a\\' || chr(10) AS text FROM range({})"


def expected(count):
    return [{"n": n, "list": [n], "text": "a\\\n"} for n in range(count)]


def copied(connection, source, options, saved=None):
    saved = [] if saved is None else saved
    with connection.cursor() as cursor, cursor.copy(f"COPY {source} TO STDOUT ({options})") as copy:
        saved.extend(map(bytes, copy))
    return saved


@pytest.mark.slow
def test_parquet_is_one_file(server):
    maria = server.connect("maria")
    for count in (0, 3, 140_000):
        file = pq.ParquetFile(io.BytesIO(b"".join(copied(maria, f"({NUMBERS.format(count)})", "FORMAT parquet"))))
        assert file.read().to_pylist() == expected(count)
    assert file.num_row_groups == 2


def test_json_has_an_object_in_each_message(server):
    for count in (0, 3):
        lines = copied(server.connect("maria"), f"({NUMBERS.format(count)})", "FORMAT json")
        assert list(map(json.loads, lines)) == expected(count)


def test_parquet_that_fails_late_has_no_footer(server):
    maria, saved = server.connect("maria"), []
    with pytest.raises(psycopg.Error, match="more than 38 digits"):
        copied(
            maria, "(SELECT if(range < 140_000, range, 1.5e38::HUGEINT) FROM range(140_001))", "FORMAT parquet", saved
        )
    assert saved[0].startswith(b"PAR1") and maria.value("SELECT 1") == 1
    with pytest.raises(pa.ArrowInvalid):
        pq.ParquetFile(io.BytesIO(b"".join(saved)))


def test_options_of_other_formats_and_the_other_direction_are_refused(owner):
    for name in ("parquet", "json"):
        with pytest.raises(psycopg.errors.SyntaxError, match="cannot specify HEADER"):
            copied(owner, "customers", f"FORMAT {name}, HEADER")
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="only with TO STDOUT"):
            owner.execute(f"COPY customers FROM STDIN (FORMAT {name})")


@pytest.mark.system
def test_psql_saves_both(server, tmp_path):
    def psql(command):
        return subprocess.run(
            ["psql", "-X", server.url("maria"), "-c", command], capture_output=True, check=True
        ).stdout

    query, file = NUMBERS.format(3), tmp_path / "numbers.parquet"
    assert psql(f"\\copy ({query}) to '{file}' (format parquet)") == b"COPY 3\n"
    assert psql(f"COPY ({query}) TO STDOUT (FORMAT parquet)") == file.read_bytes()
    assert pq.ParquetFile(file).read().to_pylist() == expected(3)
    assert list(map(json.loads, psql(f"COPY ({query}) TO STDOUT (FORMAT json)").splitlines())) == expected(3)
