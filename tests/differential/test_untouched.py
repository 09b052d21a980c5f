"""Adding an expression that is rewritten changes nothing else in a statement's text, or in its answer."""

import random
import re

import duckdb
import pytest

from catalog.errors import StatementError
from policy.postgres.translate import translate
from tests.differential import rows
from tests.differential.generate import statement
from tests.support.sampling import sample_size

REWRITTEN = "to_char(DATE '2024-03-05', 'YYYY') AS added"
# sqlglot would write each of these otherwise, or leave a part of it out.
ODD_QUERIES = [
    "select n from (values (9),(9),(4)) t(n) order by n limit 50%",
    "select count(*) > 0 from t tablesample reservoir(5 rows) repeatable (1)",
    "select /* a comment */ count(*) from t using sample 100 percent (bernoulli, 7)",
    "select $tag$it's$tag$, 1_000, 1e2, .5, x: 1, {'a': 1}.a, [y + 1 for y in [1] if y > 0], 5 // 2, 2 ** 3",
    "select timestamptz '2023-06-01 23:00-05'::date, interval 2 days, 1::int8::text, 'a' ^@ 'a', 1 notnull",
    "select label, sum(x) from k group by label qualify rank() over (order by label) < 3 order by all",
    "select a.x from k a positional join k b order by all offset 1 rows fetch next 2 rows only",
]


def _queries():
    chance = random.Random(2)
    generated = [statement(chance).sql.removesuffix("--ordered") for _ in range(sample_size(400))]
    return [sql for sql in (*ODD_QUERIES, *generated) if sql.lower().startswith("select") and "DISTINCT" not in sql]


def _with_addition(sql):
    return re.sub(r"(?i)^select ", f"SELECT {REWRITTEN}, ", sql)


@pytest.mark.parametrize("postgres_dialect", [False, True])
def test_rest_of_the_text_is_translated_as_it_is_alone(postgres_dialect):
    added = translate(f"SELECT {REWRITTEN}", postgres_dialect).sql
    compared = 0
    for sql in _queries():
        if re.search(r"BY 1|EXCEPT|UNION|INTERSECT", sql):  # There the addition would move or unbalance the columns.
            continue
        try:
            alone = translate(f"{sql} -- to_char", postgres_dialect).sql
        except StatementError:
            continue
        together = translate(f"{_with_addition(sql)} -- to_char", postgres_dialect).sql
        is_readable = together.startswith(added)
        assert together == f"{added}, {alone[len('select ') :]}" or (not is_readable and not postgres_dialect)
        compared += is_readable
    assert compared > sample_size(400) // 2


@pytest.mark.parametrize("sql", ODD_QUERIES)
def test_duckdb_sql_keeps_its_text_and_its_answer(sql):
    together = translate(_with_addition(sql), postgres_dialect=False).sql
    assert REWRITTEN not in together and together.endswith(sql[len("select ") :])
    with duckdb.connect() as connection:
        connection.execute(rows.script(is_postgres=False))
        assert [row[1:] for row in connection.execute(together).fetchall()] == connection.execute(sql).fetchall()
