"""Each query in `cases/postgres/` is followed by its result, which we must give and which PostgreSQL confirms."""

import random
import re
from contextlib import suppress

import psycopg
import pytest

from catalog.errors import StatementError
from policy.postgres.translate import translate
from tests.support.case_file import read_results, shown
from tests.support.embedded import SHOP_DDL, Embedded
from tests.support.postgres_server import new_database

RESULTS = list(read_results("postgres"))
EACH_RESULT = pytest.mark.parametrize(("place", "sql", "result"), RESULTS, ids=[place for place, _, _ in RESULTS])
DAMAGES = 2


@pytest.fixture(scope="module")
def embedded():
    return Embedded()


@pytest.fixture(scope="module")
def judge(postgres):
    with psycopg.connect(new_database(postgres), autocommit=True) as connection:
        connection.execute(SHOP_DDL)
        yield connection


@EACH_RESULT
def test_query_gives_postgresql_result(embedded, place, sql, result):
    assert shown(embedded.rows(sql, postgres=place.startswith("postgres_dialect"))) == result


def test_damaged_query_never_breaks_the_translator():
    chance = random.Random(1)
    for _, sql, _ in RESULTS:
        words = re.findall(r"'[^']*'|\w+|::|\S", sql)
        for _ in range(DAMAGES):
            start = chance.randrange(len(words))
            damaged = " ".join(words[:start] + words[start + chance.randint(1, 3) :])
            with suppress(StatementError):
                translation = translate(damaged, postgres_dialect=True)
                assert translation.postgres or translation.sql == damaged


@pytest.mark.system
@EACH_RESULT
def test_postgresql_confirms_result(judge, place, sql, result):
    assert shown(judge.execute(sql).fetchall()) == result
