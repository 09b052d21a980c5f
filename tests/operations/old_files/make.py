"""Writes a sample database with the DuckDB that runs it. Run it in an environment that has an old DuckDB."""

import lzma
import tempfile
from pathlib import Path

import duckdb

SQL = """
    CREATE TABLE t AS SELECT 1 AS id, [1, 2, 3] AS l, '{"a": {"b": 2}, "k": [1, 2]}'::JSON AS j, 'a' AS k;
    CREATE MACRO doubled(l, factor := 2) AS [x * factor FOR x IN l IF x > 1];
    CREATE MACRO large(l) AS TABLE SELECT list_filter(l, x -> x > 1) AS l;
    CREATE MACRO reduce(a, b) AS a || b;
    CREATE VIEW lambdas AS SELECT
        list_transform(l, x -> list_transform(l, "y z" -> x + "y z")) AS nested,
        l.list_transform((x, i) -> x * i) AS method,
        [x + 1 FOR x IN l IF x > 1] AS comprehension,
        doubled(l) AS macro,
        COLUMNS(c -> c = 'id')
    FROM t;
    CREATE VIEW arrows AS SELECT
        j -> k AS by_column,
        list_transform([j], x -> (x -> 'a')) AS in_lambda,
        list_transform((j -> 'k')::INTEGER[], x -> x + 1) AS in_list,
        reduce('x -> ', j -> k) AS in_macro
    FROM t"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "old.duckdb"
        with duckdb.connect(str(path)) as connection:
            connection.execute(SQL)
        Path(__file__).with_name(f"{duckdb.__version__}.duckdb.xz").write_bytes(lzma.compress(path.read_bytes()))
