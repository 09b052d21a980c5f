"""Each query in `cases/` is followed by its result, which we must give and which PostgreSQL confirms."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from tests.server.browse.embedded import SHOP_DDL, Embedded

CASES = Path(__file__).parent / "cases"
RESULT = "--> "


def read_cases():
    for file in sorted(CASES.iterdir()):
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
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute("CREATE DATABASE browse_cases")
    with psycopg.connect(postgres, dbname="browse_cases", autocommit=True) as connection:
        connection.execute(SHOP_DDL)
        yield connection


@pytest.mark.parametrize(("file", "sql", "result"), list(read_cases()))
def test_query_gives_postgresql_result(embedded, file, sql, result):
    assert shown(embedded.rows(sql, postgres=file == "postgres_dialect")) == result
    if file == "any_dialect":
        assert shown(embedded.rows(sql, postgres=True)) == result


def test_server_gives_the_same_results(server):
    """The rewriter and the gate must take all that the translator writes."""
    maria = server.connect("maria")
    for file, sql, result in (case.values for case in read_cases()):
        if file != "catalog":
            maria.execute(f"SET dialect = {'postgres' if file == 'postgres_dialect' else 'duckdb'}")
            assert shown(maria.rows(sql)) == result, sql


@pytest.mark.system
@pytest.mark.parametrize(("file", "sql", "result"), list(read_cases()))
def test_postgresql_confirms_result(judge, file, sql, result):
    assert shown(judge.execute(sql).fetchall()) == result
