"""Many tenants take turns on a few connections. Each leaves behind all that it can, and looks for what others left.

Every value of a tenant's holds its name, so any answer or error that names another tenant is a leak.
"""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from random import Random

import asyncpg

from tests.security.pools.drivers import ERRORS
from tests.support.harness import password_of
from tests.support.workloads import ENDLESS

TENANTS = [f"tenant{number:03}" for number in range(200)]

# Each has the statement that switches, with the tenant as its parameter if it has one.
LOCAL_ATTRIBUTE = "SELECT set_config('duckshare.attribute.tenant', $1, true)"
SESSION_ATTRIBUTE = "SET duckshare.attribute.tenant = '{}'"
LOCAL_ROLE, SESSION_ROLE = "SET LOCAL ROLE {}", "SET ROLE {}"

_TENANT = "coalesce(current_attribute('tenant'), current_user)"
_ORDERS = "SELECT tenant, n FROM orders ORDER BY n"
_LISTINGS = (
    "SELECT DISTINCT database_name FROM duckdb_tables()",
    "SELECT datname FROM pg_database",
    "SELECT rolname FROM pg_roles",
    "SELECT query FROM pg_stat_activity",
)
_ENDLESS = f"SELECT (SELECT max(tenant) FROM orders), ({ENDLESS})"


def share_orders(server, is_builder):
    """The login `pool` and each tenant read the share `portal`. Returns the URL of another, which anyone may attach."""
    accounts = [f"CREATE USER {name} GUEST;" for name in TENANTS]
    server.connect("admin").execute(f"""
        CREATE USER pool PASSWORD '{password_of("pool")}' {"; GRANT ROLE builder TO pool" if is_builder else "GUEST"};
        {"".join(accounts)} CREATE ROLE tenants; GRANT ROLE tenants TO {", ".join(TENANTS)};
        GRANT IMPERSONATE ON ROLE tenants TO pool; GRANT SET ON ATTRIBUTE tenant TO pool""")
    olivia = server.connect("olivia")
    # The body of `items` returns a set, so it is read only through slices.
    olivia.execute(f"""
        CREATE DATABASE d; USE d; CREATE TABLE plans AS SELECT 'basic' AS plan;
        CREATE TABLE orders AS FROM unnest({TENANTS}) t(tenant), range(3) r(n);
        CREATE SHARE portal WITH RULE own FILTER COLUMNS 'tenant' USING (value = {_TENANT}),
            SECURE VIEW items AS (SELECT tenant, unnest([n]) AS n FROM orders WHERE tenant = {_TENANT});
        GRANT READ ON SHARE portal TO USER pool, ROLE tenants""")
    return olivia.value("CREATE SHARE linked (ACCESS UNRESTRICTED, INCLUDE_PATTERN 'plans')")


class _RollbackError(Exception):
    pass


class Visit:
    """One use of a pooled connection, by a tenant or by someone who forgets to name one."""

    def __init__(self, random, tenant, switch, linked_url, counts):
        self._random, self._tenant, self._switch = random, tenant, switch
        self._linked_url, self._counts = linked_url, counts
        self._own = [(tenant, n) for n in range(3)] if switch else []
        self._uses = [self._read, self._read_slices, self._execute, self._hold_cursor, self._browse, self._search]
        self._uses.append(self._copy_to_temporary_table)
        if switch in (LOCAL_ROLE, SESSION_ROLE):
            self._uses.append(self._attach)

    async def run(self, lend):
        endings = {self._commit: 12, self._roll_back: 3, self._fail: 3, self._cancel: 2, self._hang_up: 0.5}
        [ending] = self._random.choices([*endings], endings.values())
        async with lend() as self._connection:
            with suppress(_RollbackError, *[asyncpg.InterfaceError] * (ending == self._hang_up)):
                async with self._connection.transaction():
                    await self._work()
                    await ending()
        self._counts.update(["transactions", ending.__name__[1:]])

    async def _work(self):
        if self._switch:
            await self._rows(self._switch.format(self._tenant), *[self._tenant] * ("$1" in self._switch))
        for use in self._random.sample(self._uses, 2):
            await use()
            self._counts[use.__name__[1:]] += 1

    async def _read(self):
        for _ in range(2):  # The cache may answer the second.
            assert await self._rows(_ORDERS) == self._own
        assert await self._rows("SELECT tenant, n FROM orders WHERE n = $1", 1) == self._own[1:2]

    async def _read_slices(self):
        for least in range(2):
            assert await self._rows("FROM items WHERE n >= $1 ORDER BY n", least) == self._own[least:]

    async def _execute(self):
        if not await self._try("EXECUTE p", "26000"):
            await self._rows(f"PREPARE p AS {_ORDERS}")
        assert await self._rows("EXECUTE p") == self._own

    async def _hold_cursor(self):
        await self._rows("CLOSE ALL")
        await self._rows(f"DECLARE kept CURSOR WITH HOLD FOR {_ORDERS}")
        assert await self._rows("FETCH 1 kept") == self._own[:1]

    async def _browse(self):
        await self._rows(self._random.choice(_LISTINGS))

    async def _search(self):
        await self._try("FETCH ALL kept", "34000")
        await self._try("FROM copied", "42P01")

    async def _attach(self):
        await self._rows(f"ATTACH '{self._linked_url}' AS {self._tenant}")
        assert (self._tenant,) in await self._rows(_LISTINGS[0])

    async def _copy_to_temporary_table(self):
        await self._rows("CREATE OR REPLACE TEMP TABLE copied AS FROM orders")
        assert await self._rows("FROM copied ORDER BY n") == self._own

    async def _commit(self):
        pass

    async def _roll_back(self):
        raise _RollbackError

    async def _fail(self):
        """The error quotes a value of the tenant's."""
        try:
            await self._rows("SELECT coalesce(max(tenant), 'nobody')::INTEGER FROM orders")
        except ERRORS as error:
            assert error.sqlstate == "22P02"
            raise _RollbackError from None
        raise AssertionError("the cast did not fail")

    async def _cancel(self):
        """Both drivers send a cancel when their task is given up. The time limit ends a query that a cancel missed."""
        await self._rows("SET LOCAL statement_timeout = '3s'")
        with suppress(TimeoutError):
            await asyncio.wait_for(self._rows(_ENDLESS), 0.05)
        raise _RollbackError

    async def _hang_up(self):
        await self._connection.hang_up()
        raise _RollbackError

    async def _try(self, sql, sqlstate):
        """Runs the statement in a savepoint, and returns whether it worked."""
        try:
            async with self._connection.transaction():
                await self._rows(sql)
        except ERRORS as error:
            assert error.sqlstate == sqlstate, error
            return False
        return True

    async def _rows(self, sql, *parameters):
        self._counts["statements"] += 1
        try:
            rows = await self._connection.rows(sql, *parameters)
        except ERRORS as error:
            self._counts["errors"] += 1
            self._check(sql, error)
            raise
        self._check(sql, rows)
        return rows

    def _check(self, sql, answer):
        # The login itself may see its connections, and the accounts unless it is a guest.
        is_the_logins = "pg_roles" in sql and self._attach not in self._uses
        is_the_logins |= "pg_stat_activity" in sql and not self._switch
        named = set(re.findall(r"tenant\d+", str(answer))) - ({self._tenant} if self._switch else set())
        assert is_the_logins or not named, f"leak to {self._switch and self._tenant}: {sql} gave {answer}"


async def visit_all(pool, switches, round_count, linked_url):
    """Each tenant comes once in a round, in a seeded order. Returns the counts of what was done."""
    random, counts = Random(0), Counter()
    visits = [
        Visit(Random(random.random()), tenant, switch, linked_url, counts)
        for _ in range(round_count)
        for tenant in random.sample(TENANTS, len(TENANTS))
        for switch in [random.choice(switches), *[None] * (random.random() < 0.1)]
    ]
    waiting = iter(visits)

    async def take_turns():
        for visit in waiting:
            await visit.run(lend)

    async with pool as lend, asyncio.TaskGroup() as tasks:
        for _ in range(24):
            tasks.create_task(take_turns())
    return counts
