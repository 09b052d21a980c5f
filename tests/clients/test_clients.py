"""Each real client, against a share, and against a PostgreSQL that holds just what the share exposes."""

from contextlib import closing

import psycopg2
import pytest

from tests.clients import other_clients, python_drivers
from tests.clients.scenario import EXPECTED, FIRST_PRODUCT, steps_of

CODE = FIRST_PRODUCT["code"]
# Each driver is listed with the values that it hands over in a form of its own.
PYTHON_DRIVERS = {
    python_drivers.with_psycopg: {},
    python_drivers.with_psycopg_binary: {},
    python_drivers.with_psycopg2: {"code": str(CODE)},
    python_drivers.with_asyncpg: {"specs": '{"n": 1}'},
    python_drivers.with_sqlalchemy_and_pandas: {},
    python_drivers.with_adbc: {"price": "12.50", "specs": '{"n": 1}', "lead_time": (0, 2, 3 * 3600 * 10**9)},
}
OTHER_CLIENTS = [
    other_clients.with_psql,
    other_clients.with_pgjdbc,
    other_clients.with_psqlodbc,
    other_clients.with_node_postgres,
]


def expected_of(client):
    """asyncpg cancels on a timeout, and swallows the server's error. Its next query waits until the slow one ends."""
    return EXPECTED | ({"cancel": ["TimeoutError", "2"]} if client is python_drivers.with_asyncpg else {})


@pytest.mark.parametrize("client", PYTHON_DRIVERS)
def test_python_driver_finds_what_the_share_exposes(shop_share, client):
    found = client(shop_share)
    assert steps_of(found) == expected_of(client)
    assert found["values"][0] == FIRST_PRODUCT | PYTHON_DRIVERS[client]


def test_psycopg2_bytes_arrive_as_they_were_sent(shop):
    with closing(psycopg2.connect(shop.url)) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT 'abc'::bytea")
        for data in (b"abc", b"", b"\0\xff\\'"):
            cursor.execute("SELECT %s", [data])
            assert bytes(cursor.fetchone()[0]) == data


@pytest.mark.system
@pytest.mark.parametrize("client", [*PYTHON_DRIVERS, *OTHER_CLIENTS])
def test_client_cannot_tell_the_share_from_postgres(shop_share, shop_twin, client):
    found = client(shop_share)
    assert steps_of(found) == expected_of(client)
    assert found == client(shop_twin)


@pytest.mark.system
def test_postgres_fdw_cannot_tell_the_share_from_postgres(shop_share, shop_twin, postgres):
    found = other_clients.with_postgres_fdw(shop_share, postgres)
    not_imported = {step: EXPECTED[step] for step in ("schemas", "primary key", "foreign key", "comments")}
    assert steps_of(not_imported | found) == EXPECTED
    assert found == other_clients.with_postgres_fdw(shop_twin, postgres)
