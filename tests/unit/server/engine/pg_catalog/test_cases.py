"""Each query in `cases/postgres/` is followed by its result, which we must give and which PostgreSQL confirms."""

import random
import re
from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pytest

from policy.postgres.translate import translate
from tests.support.embedded import SHOP_DDL, Embedded
from tests.support.harness import CASES
from tests.support.postgres_server import new_database

RESULT = "--> "
DAMAGES = 2


def read_cases():
    for file in sorted((CASES / "postgres").iterdir()):
        lines = file.read_text().splitlines()
        for at, line in enumerate(lines):
            if line.startswith(RESULT):
                yield pytest.param(file.stem, lines[at - 1], line.removeprefix(RESULT), id=f"{file.stem}:{at}")


def shown(value):
    """Tells numbers by value alone, since the two systems give them different types."""
    if isinstance(value, list | tuple):
        items = ", ".join(map(shown, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, Decimal | float):
        return f"{float(value):.12g}"
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return repr(value) if isinstance(value, str) else str(value)


@pytest.fixture(scope="module")
def embedded():
    return Embedded()


@pytest.fixture(scope="module")
def judge(postgres):
    with psycopg.connect(new_database(postgres), autocommit=True) as connection:
        connection.execute(SHOP_DDL)
        yield connection


@pytest.mark.parametrize(("file", "sql", "result"), list(read_cases()))
def test_query_gives_postgresql_result(embedded, file, sql, result):
    assert shown(embedded.rows(sql, postgres=file == "postgres_dialect")) == result


def test_damaged_query_never_breaks_the_translator():
    chance = random.Random(1)
    for _, sql, _ in (case.values for case in read_cases()):
        words = re.findall(r"'[^']*'|\w+|::|\S", sql)
        for _ in range(DAMAGES):
            start = chance.randrange(len(words))
            damaged = " ".join(words[:start] + words[start + chance.randint(1, 3) :])
            translation = translate(damaged, postgres_dialect=True)
            assert translation.postgres or translation.sql == damaged


def test_server_gives_the_same_results(server):
    """The rewriter and the gate must take all that the translator writes."""
    maria = server.connect("maria")
    maria.execute("SET dialect = 'postgres'")
    for file, sql, result in (case.values for case in read_cases()):
        if file != "catalog":
            assert shown(maria.rows(sql)) == result, sql


@pytest.mark.system
@pytest.mark.parametrize(("file", "sql", "result"), list(read_cases()))
def test_postgresql_confirms_result(judge, file, sql, result):
    assert shown(judge.execute(sql).fetchall()) == result
