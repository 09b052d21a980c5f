"""What any deployment must do. These tests make users and a database of their own, and remove them.

DUCKSHARE_TEST_URL          postgresql://admin:password@host:port, of the primary
DUCKSHARE_TEST_READER_URL   postgresql://host:port, if readers connect elsewhere
DUCKSHARE_TEST_HTTP_URL     the primary's console; by default http://host:8433

Without them, the tests run on a local server, and on the layout of docker/compose.cluster.yaml as plain processes.
"""

import os
import secrets
from contextlib import ExitStack, closing

import httpx
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.cluster import behind_haproxy
from tests.support.harness import Connection, wait_until

GIVEN = os.environ.get("DUCKSHARE_TEST_URL")


@pytest.fixture(params=["given"] if GIVEN else ["one node", pytest.param("cluster", marks=pytest.mark.system)])
def addresses(request):
    if GIVEN:
        http = os.environ.get("DUCKSHARE_TEST_HTTP_URL") or f"http://{conninfo_to_dict(GIVEN)['host']}:8433"
        yield GIVEN, os.environ.get("DUCKSHARE_TEST_READER_URL") or GIVEN, http
    elif request.param == "one node":
        server = request.getfixturevalue("server")
        yield server.url("admin"), server.url("admin"), f"http://127.0.0.1:{server.http_port}"
    else:
        cluster = request.getfixturevalue("cluster")
        with behind_haproxy(cluster) as ports:
            urls = (f"postgresql://admin:admin-secret@127.0.0.1:{port}" for port in ports)
            yield *urls, f"http://127.0.0.1:{cluster.primary.http_port}"


class Tenant:
    """An owner, their database and its share `s`, which gives a guest the rows of one region."""

    def __init__(self, addresses, stack):
        (self._url, self._reader_url, self.http_url), self._stack = addresses, stack
        self.owner_name, self.reader_name = (f"test_{part}_{secrets.token_hex(4)}" for part in ("owner", "reader"))
        self._password = secrets.token_hex(16)
        self.admin = self._connect(self._url, dbname="postgres")
        self.admin.execute(f"""
            CREATE USER {self.owner_name} PASSWORD '{self._password}'; GRANT ROLE builder TO USER {self.owner_name};
            CREATE USER {self.reader_name} PASSWORD '{self._password}' GUEST;
            ALTER USER {self.reader_name} SET ATTRIBUTE region = 'EU'""")
        stack.callback(self.admin.execute, f"DROP USER {self.reader_name}; DROP USER {self.owner_name}")
        self.owner = self._connect(self._url, user=self.owner_name, password=self._password, dbname="postgres")
        stack.callback(self.owner.execute, "DROP DATABASE IF EXISTS d CASCADE")
        self.owner.execute("""CREATE DATABASE d; USE d; CREATE TABLE payroll (n INT);
            CREATE TABLE people AS FROM (VALUES (1, 'EU', '123-45'), (2, 'US', '678-90')) t(id, region, ssn)""")
        self.owner.execute(f"""CREATE SHARE s (INCLUDE_PATTERN '') WITH SECURE VIEW REPLACES people AS (
            SELECT id, right(ssn, 2) AS ssn FROM people WHERE region = current_attribute('region'));
            GRANT READ ON SHARE s TO {self.reader_name}""")

    def reader(self):
        login = {"user": self.reader_name, "password": self._password, "dbname": f"{self.owner_name}.s"}
        return self._connect(self._reader_url, **login)

    def _connect(self, url, **options):
        return self._stack.enter_context(closing(Connection.connect(url, autocommit=True, **options)))


@pytest.fixture
def tenant(addresses):
    with ExitStack() as stack:
        yield Tenant(addresses, stack)


def test_reader_gets_their_rows_and_later_commits_and_nothing_else(tenant):
    reader = tenant.reader()
    assert (reader.rows("FROM people"), reader.column("SHOW TABLES")) == ([(1, "45")], ["people"])
    assert [reader.error(sql).sqlstate for sql in ("FROM payroll", "DELETE FROM people")] == ["42P01", "25006"]
    tenant.owner.execute("INSERT INTO people VALUES (3, 'EU', '11'), (4, 'US', '22')")
    wait_until(lambda: reader.column("SELECT id FROM people ORDER BY id") == [1, 3])


def test_identity_policy_and_revoke_hold_from_the_next_statement(tenant):
    reader = tenant.reader()
    assert reader.rows("FROM people") == [(1, "45")]
    tenant.admin.execute(f"ALTER USER {tenant.reader_name} SET ATTRIBUTE region = 'US'")
    assert reader.rows("FROM people") == [(2, "90")]
    tenant.owner.execute("ALTER SHARE s ADD OR REPLACE SECURE VIEW REPLACES people AS (SELECT max(id) FROM people)")
    assert reader.rows("FROM people") == [(2,)]
    tenant.owner.execute(f"REVOKE READ ON SHARE s FROM {tenant.reader_name}")
    assert reader.error("FROM people").sqlstate == "42501"
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        tenant.reader()


def test_console_api_and_probes_answer(tenant):
    bearer = {"Authorization": f"Bearer {tenant.owner.value('CREATE TOKEN api')}"}
    with httpx.Client(base_url=tenant.http_url, timeout=60) as client:
        for path in ("/", "/static/main.js", "/healthz", "/readyz", "/metrics"):
            assert client.get(path).status_code == 200
        assert client.get("/api/v1/shares").status_code == 401
        loaded = client.put("/api/v1/databases/d/tables/t?format=csv", content=b"n\n7\n", headers=bearer)
    assert (loaded.json()["row_count"], tenant.owner.value("FROM t")) == (1, 7)
