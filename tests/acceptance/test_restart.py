"""Two readers each get their own rows, before and after the server is killed."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.harness import create_acme_sales

SHARES = """
    CREATE SHARE eu_share FROM acme_sales (ACCESS RESTRICTED, INCLUDE_PATTERN 'orders') WITH
        SECURE VIEW REPLACES customers AS (
            SELECT id, name, region, 'XXX-XX-' || right(ssn, 4) AS ssn FROM customers WHERE region = 'EU'
        ),
        SECURE VIEW REPLACES orders AS (
            SELECT id FROM orders WHERE region IN (SELECT region FROM region_access WHERE member = current_email())
        );
    GRANT READ ON SHARE eu_share TO ROLE eu_analysts, USER finn
"""


def check_readers(server, url, finns_token):
    maria, finn = server.connect("maria", "eu_share"), server.connect("finn", url, finns_token)
    assert maria.rows("FROM customers ORDER BY id") == [
        (1, "Maria Lopez", "EU", "XXX-XX-6789"),
        (2, "Finn Weber", "EU", "XXX-XX-7890"),
    ]
    assert maria.column("SHOW TABLES") == ["customers", "orders"]

    def answers(reader):
        return {tuple(reader.column("FROM orders ORDER BY id")) for _ in range(25)}

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(answers, (maria, finn))) == [{(10, 11, 12)}, {(13,)}]
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        server.connect("omar", "eu_share")


@pytest.mark.slow
def test_two_readers_get_their_own_rows_at_once_and_after_a_restart(start_server):
    server = start_server()
    server.connect("admin").execute("CREATE ROLE eu_analysts; GRANT ROLE eu_analysts TO USER maria")
    url = create_acme_sales(server).value(SHARES)
    token = server.connect("finn").value("CREATE TOKEN laptop")
    check_readers(server, url, token)
    check_readers(server.restart(signal.SIGKILL), url, token)
