"""Each query in `cases/bi_tools/` is followed by its result on a share, which PostgreSQL confirms."""

from datetime import date
from decimal import Decimal

import psycopg
import pytest

from tests.support.case_file import read_results, shown
from tests.support.harness import CASES

TABLES = (CASES / "bi_tables.sql").read_text()

SHARE_DDL = f"""
    CREATE DATABASE shop; USE shop; {TABLES.replace("jsonb", "json")}
    INSERT INTO sales (id, region, quantity, cents, sold, note) VALUES (4, 'US', 7, 7, '2022-02-02', 'hidden');
    CREATE TABLE payroll (id integer PRIMARY KEY, product_id integer REFERENCES products (id));
    CREATE SHARE bi FROM shop (ACCESS ORGANIZATION, INCLUDE_PATTERN 'products, reviews, sales')
        WITH SECURE VIEW REPLACES sales AS (FROM sales WHERE region = 'EU')"""

POSTGRES_DDL = f"""
    CREATE SCHEMA main; DROP SCHEMA public; SET search_path = main; {TABLES}"""

WITH_PARAMETERS = [
    ("SELECT substring(note FROM %s::varchar) FROM sales WHERE id = 1", ["[0-9]+"], [("12",)]),
    ("SELECT substring(note FROM %s) FROM sales WHERE id = 1", [4], [("12 c",)]),
    ("SELECT (doc #>> array[%s, %s]::text[])::text FROM sales WHERE id = 1", ["s", "t"], [("x",)]),
    ("SELECT id FROM sales WHERE region = ANY(%s) AND note ILIKE %s", [["EU", "US"], r"%\_\%%"], [(2,)]),
    ("SELECT sum(cents * %s) / %s, round(max(amount) / %s, 1) FROM sales", [3, 2, 5], [(4501.5, Decimal("2.1"))]),
    ("SELECT to_char(%s, 'YYYY'), to_date(%s, 'DD.MM.YY')", [date(2024, 1, 2), "5.3.24"], [("2024", date(2024, 3, 5))]),
    ("SELECT date_trunc(%s, sold)::date FROM sales WHERE sold > %s", ["year", "2022-01-01"], [(date(2024, 1, 1),)]),
    ("SELECT to_char(sold, %s), note || %s FROM sales WHERE id = 1", ["Mon", "!"], [("Jan", "Ab-12 c!")]),
    ("SELECT relname FROM pg_class WHERE oid = %s::regclass", ["products"], [("products",)]),
]


def wrong_answers(connection):
    cases = [(sql, None, result) for _, sql, result in read_results("bi_tools")]
    assert cases
    cases += [(sql, parameters, shown(rows)) for sql, parameters, rows in WITH_PARAMETERS]
    return [
        (sql, answer, expected)
        for sql, parameters, expected in cases
        if (answer := shown(connection.execute(sql, parameters).fetchall())) != expected
    ]


@pytest.mark.slow
def test_share_gives_postgresql_answers_to_bi_tools(server):
    server.connect("olivia").execute(SHARE_DDL)
    assert wrong_answers(server.connect("maria", "bi", options="-c dialect=postgres")) == []


def test_probes_on_connecting_get_the_expected_answers(server):
    olivia = server.connect("olivia")
    olivia.execute(SHARE_DDL)
    maria = server.connect("maria", "bi", options="-c dialect=postgres")
    probe = 'CREATE LOCAL TEMPORARY TABLE "#probe" ("n" INTEGER) ON COMMIT PRESERVE ROWS'
    for connection in (maria, olivia):
        connection.execute(probe)
        assert connection.value('SELECT count(*) FROM "#probe"') == 0
    maria.execute("SET SESSION TIMEZONE TO 'Asia/Tokyo';")
    assert maria.value("show timezone;") == "Asia/Tokyo"
    assert maria.value("SELECT min(date_trunc('month', sold))::text FROM sales") == "2021-01-01 00:00:00+09"


@pytest.mark.system
def test_postgresql_confirms_the_answers(postgres):
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute("CREATE DATABASE bi_cases TEMPLATE template0 LC_CTYPE 'C.UTF-8'")
    with psycopg.connect(postgres, dbname="bi_cases", autocommit=True) as connection:
        connection.execute(POSTGRES_DDL)
        assert wrong_answers(connection) == []
