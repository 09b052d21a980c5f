"""Each column holds its own full name, so DuckDB shows whether an origin is true."""

import json
from functools import partial

import duckdb
import pytest

from policy.secure_views.origins import find_origins
from policy.sql.definitions import Column, Definitions, Relation
from policy.sql.search_path import SearchPath

TABLES = {"t": ("a", "b"), "u": ("a", "c")}
SOURCE = Definitions(
    relations=tuple(Relation("main", t, "table", tuple(Column(c, "VARCHAR") for c in cs)) for t, cs in TABLES.items())
)


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect() as connection:
        for table, columns in TABLES.items():
            connection.execute(f"CREATE TABLE {table} AS SELECT " + ", ".join(f"'{table}.{c}' AS {c}" for c in columns))
        yield connection


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("FROM t", "a b"),
        ("SELECT B AS x, t.a FROM main.T", "x a"),
        ("SELECT upper(a) AS a, b::TEXT AS b FROM t", ""),
        ("SELECT * REPLACE ('*' AS a) FROM t", "b"),
        ("SELECT * EXCLUDE (a), '*' AS a FROM t", "b"),
        ("SELECT * RENAME (a AS b, b AS a) FROM t", "a b"),
        ("SELECT '*' AS x, x AS y, a FROM t", "a"),
        ("SELECT a, max(b) AS b FROM t GROUP BY a", "a"),
        ("SELECT q.* FROM (SELECT b AS a, '*' AS b FROM t) q", "a"),
        ("FROM t q (b, a)", ""),
        ("WITH t AS (SELECT '*' AS a, b FROM main.t) FROM t", "b"),
        ("WITH q (b, a) AS (FROM t) FROM q", ""),
        ("SELECT a FROM (SELECT '*' AS a, a FROM t)", ""),
        ("SELECT a FROM (SELECT upper(COLUMNS('a')), a FROM t)", ""),
        ("SELECT a FROM (SELECT unnest({'a': '*'}), a FROM t)", ""),
        ("SELECT unnest([1]) AS n, a FROM t", "a"),
        ("SELECT q.a FROM (SELECT {'a': '*'} AS q, b FROM t) r", ""),
        ("SELECT u.a, b, c FROM t JOIN u ON true", "a b c"),
        ("FROM t RIGHT JOIN u USING (a)", "c"),
        ("SELECT a FROM t NATURAL RIGHT JOIN (VALUES ('*')) v (a)", ""),
        ("SELECT a FROM t RIGHT JOIN (VALUES ('*')) v (a) USING (a)", ""),
        ("FROM t ANTI JOIN u USING (a)", "a b"),
        ("FROM t UNION ALL SELECT a, '*' FROM t", "a"),
        ("FROM t UNION ALL SELECT b, a FROM t", ""),
        ("SELECT a FROM t UNION SELECT a FROM u", ""),
        ("FROM t UNION BY NAME SELECT a FROM t", "a"),
        ("FROM t EXCEPT FROM u", "a b"),
        ("WITH RECURSIVE t AS (SELECT a FROM main.t UNION SELECT '*' FROM t) FROM t", ""),
    ],
)
def test_only_a_column_that_passes_unchanged_has_an_origin(duck, body, names):
    [(tree,)] = duck.execute("SELECT json_serialize_sql(?)", [body]).fetchall()
    found = find_origins(
        json.loads(tree)["statements"][0]["node"], partial(SearchPath(()).find, SOURCE.relations_by_key)
    )
    if "RIGHT JOIN u" in body:
        assert found.pop("b").is_joined  # Its value is NULL here.
    assert set(found) == set(names.split())
    for name, origin in found.items():
        values = duck.execute(f"SELECT DISTINCT {name} FROM ({body})").fetchall()
        assert values == [(f"{origin.relation[1]}.{origin.column.name}",)]
