"""A share with a pattern and secure views, and a PostgreSQL database that holds just what Maria may see of it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.harness import CASES, password_of

ORDER_COUNT = 3000
"""Maria sees this many orders. Their ids are the even numbers."""

SHARE = f"""
    CREATE TABLE customers AS FROM (VALUES
        (1, 'Maria Lopez', 'EU', 'maria@acme.com', '123-45-6789'),
        (2, 'Finn Weber', 'EU', 'finn@acme.com', '234-56-7890'),
        (3, 'Uma Stone', 'US', 'uma@example.com', '345-67-8901')) AS t (id, name, region, email, ssn);
    CREATE TABLE orders AS
        SELECT i::INTEGER AS id, if(i % 2 = 0, 'EU', 'US') AS region, (i * 0.25)::DECIMAL(10, 2) AS amount
        FROM range(1, {2 * ORDER_COUNT + 1}) AS t (i);
    CREATE TABLE salaries (id INTEGER PRIMARY KEY, amount INTEGER);
    CREATE SCHEMA hr;
    CREATE TABLE hr.reviews (id INTEGER);
    CREATE SHARE shop FROM shop_data (INCLUDE_PATTERN 'products, stock, customers, orders, reporting.*') WITH
        SECURE VIEW REPLACES customers AS (
            SELECT id, name, CASE WHEN email = current_email() THEN email ELSE '***' END AS email
            FROM customers WHERE region = 'EU'),
        SECURE VIEW REPLACES orders AS (SELECT id, amount FROM orders WHERE region = 'EU');
    GRANT READ ON SHARE shop TO maria"""

PERMITTED = f"""
    CREATE TABLE customers (id, name, email) AS VALUES (1, 'Maria Lopez', 'maria@acme.com'), (2, 'Finn Weber', '***');
    CREATE TABLE orders AS
        SELECT i AS id, (i * 0.25)::DECIMAL(10, 2) AS amount FROM generate_series(2, {2 * ORDER_COUNT}, 2) AS i;
    ALTER TABLE products RENAME CONSTRAINT products_pkey TO products_id_pkey;
    ALTER TABLE stock RENAME CONSTRAINT stock_pkey TO stock_product_id_site_pkey;
    ALTER TABLE stock RENAME CONSTRAINT stock_product_id_fkey TO stock_product_id_id_fkey;
    GRANT USAGE ON SCHEMA main, reporting TO maria;
    GRANT SELECT ON ALL TABLES IN SCHEMA main, reporting TO maria"""
"""A secure view that replaces a table is listed as one, and keys have the names that DuckDB makes up."""


@dataclass(frozen=True)
class Endpoint:
    port: int
    is_postgres: bool = False
    host: str = "127.0.0.1"
    database: str = "shop"
    user: str = "maria"
    password: str = password_of("maria")

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.database}"


def create_share(server):
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE shop_data; USE shop_data")
    olivia.execute((CASES / "shop.sql").read_text())
    olivia.execute(SHARE)
    return Endpoint(server.port)


def create_twin(postgres):
    with psycopg.connect(postgres, autocommit=True) as superuser:
        superuser.execute("CREATE DATABASE shop")
        superuser.execute("CREATE USER maria; ALTER DATABASE shop SET search_path = main")
    with psycopg.connect(postgres, dbname="shop") as superuser:
        superuser.execute("DROP SCHEMA public; CREATE SCHEMA main")
        superuser.execute((CASES / "shop.sql").read_text())
        superuser.execute(PERMITTED)
    return Endpoint(urlsplit(postgres).port, is_postgres=True)


@pytest.fixture(scope="module")
def shop_share(shared_server):
    """A module that uses it cannot use `server` too, which drops every database after each test."""
    logged = shared_server.log_file.stat().st_size
    yield create_share(shared_server)
    shared_server.reset()
    assert "internal error" not in shared_server.log_file.read_bytes()[logged:].decode()


@pytest.fixture(scope="session")
def shop_twin(postgres):
    return create_twin(postgres)


@pytest.fixture(params=["shop_share", pytest.param("shop_twin", marks=pytest.mark.system)])
def shop(request):
    """Both must give the values that a test expects, so PostgreSQL is the judge of each."""
    return request.getfixturevalue(request.param)
