"""200 tenants share 8 connections, through errors, cancels and rollbacks, and none sees anything of another's."""

import asyncio
import os

import pytest

from tests.security.caches.edits import EAGER
from tests.security.pools.drivers import asyncpg_pool, psycopg_pool
from tests.security.pools.tenants import (
    LOCAL_ATTRIBUTE,
    LOCAL_ROLE,
    SESSION_ATTRIBUTE,
    SESSION_ROLE,
    share_orders,
    visit_all,
)
from tests.security.twin.sabotage.sitecustomize import edit_sources
from tests.support.harness import password_of
from tests.support.pgbouncer import behind_pgbouncer

pytestmark = pytest.mark.timeout(600)

CONNECTIONS, CLIENTS_OF_PGBOUNCER = 8, 24
ROUNDS = int(os.environ.get("DUCKSHARE_TEST_RACE_ROUNDS", 1))
LOCAL = (LOCAL_ATTRIBUTE, LOCAL_ROLE)


@pytest.fixture
def server(start_server, monkeypatch):
    """It stores slices at once."""
    edit_sources(EAGER, monkeypatch)
    return start_server()


def serve(server, pool, switches, linked_url):
    counts = asyncio.run(visit_all(pool, switches, ROUNDS, linked_url))
    counts["canceled by the server"] = server.metric("statement_seconds_count", outcome="canceled")
    counts["cached results"] = server.metric("result_cache_lookups_total", outcome="hit")
    counts["stored slices"] = server.metric("stored_slice_lookups_total", outcome="hit")
    print(dict(counts))
    for each in ("roll_back", "fail", "hang_up", "canceled by the server", "cached results"):
        assert counts[each], each
    assert "internal error" not in server.log_file.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pool", "is_builder", "switches"),
    [(psycopg_pool, True, LOCAL), (asyncpg_pool, False, (*LOCAL, SESSION_ATTRIBUTE))],
    ids=["psycopg", "asyncpg"],
)
def test_tenants_of_a_drivers_pool_see_only_their_own(server, pool, is_builder, switches):
    linked_url = share_orders(server, is_builder)
    serve(server, pool(server.url("pool", "portal"), CONNECTIONS, prepares=True), switches, linked_url)


@pytest.mark.system
@pytest.mark.parametrize(
    ("pool", "is_builder", "resets"),
    [(asyncpg_pool, True, 0), (psycopg_pool, False, 1)],
    ids=["asyncpg with no reset", "psycopg with resets"],
)
def test_tenants_behind_pgbouncer_see_only_their_own(server, pool, is_builder, resets):
    """Unless PgBouncer resets a connection after each transaction, only a local switch is safe."""
    linked_url = share_orders(server, is_builder)
    switches = (*LOCAL, SESSION_ATTRIBUTE, SESSION_ROLE) if resets else LOCAL
    with behind_pgbouncer(server, "pool", "portal", password_of("pool"), server_reset_query_always=resets) as url:
        serve(server, pool(url, CLIENTS_OF_PGBOUNCER, prepares=False), switches, linked_url)
