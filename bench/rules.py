"""What rules cost on a database with thousands of tables."""

import itertools
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import sides
from bench.policies import PASSWORD
from bench.timing import Figure, against, medians, send

_COLUMNS = "id INTEGER, tenant_id INTEGER, email VARCHAR, ssn VARCHAR, amount DECIMAL(9, 2), made DATE"
_FILTER = "{}::TEXT = current_attribute('tenant')"
_MASK = "CASE WHEN is_role_in_session('builder') THEN {} ELSE '***' END"
_RULES = f"""
    RULE tenant FILTER COLUMNS 'tenant_id' USING ({_FILTER.format("value")}),
    RULE emails MASK COLUMNS '*email*' USING ({_MASK.format("value")}),
    RULE secrets HIDE TAG 'secret', RULE lookups OPEN TABLES 'plans'"""
_BY_HAND = f"""SECURE VIEW REPLACES t0 AS (
    SELECT id, tenant_id, {_MASK.format("email")} AS email, amount, made FROM t0 WHERE {_FILTER.format("tenant_id")})"""
_LATER = {"one row by key": "FROM t0 WHERE id = 51", "a sum": "SELECT email, sum(amount) FROM t0 GROUP BY 1"}
_COMMITS = {
    "`CREATE TABLE`": "CREATE OR REPLACE TABLE {}.again (n INTEGER)",
    "`INSERT`": "INSERT INTO {}.plans VALUES ('')",
}


def rule_figures(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        server = stack.enter_context(sides.serving(folder, "postgres", []))
        owner = stack.enter_context(server.connect("admin"))
        send(owner, f"CREATE USER reader0 PASSWORD '{PASSWORD}'; ALTER USER reader0 SET ATTRIBUTE tenant = '1'")
        for name, table_count in (("few", 20), ("ruled", 2000), ("by_hand", 2000)):
            table = f"CREATE TABLE t{{0}} ({_COLUMNS}); COMMENT ON COLUMN t{{0}}.ssn IS '#secret';"
            send(owner, f"CREATE DATABASE {name}; USE {name}; CREATE TABLE plans (name VARCHAR)")
            send(owner, "".join(map(table.format, range(table_count))))
            send(owner, "INSERT INTO t0 SELECT n, n % 50, n || '@x', n, 1, today() FROM range(1000000) t(n)")

        def save(name: str, policy: str = _RULES) -> None:
            send(owner, f"CREATE OR ALTER SHARE {name} FROM {name} (ACCESS ORGANIZATION) WITH {policy}")

        def save_edited(name: str) -> None:
            save(name, _RULES.replace("***", f"*{next(numbers)}*"))  # The server has seen no such policy before.

        numbers = itertools.count()
        times = medians([partial(save_edited, "ruled"), partial(save_edited, "few")], rounds=9)
        yield against("Saving four rules on 2,000 tables, against 20", times, 10)
        save("ruled")
        save("by_hand", _BY_HAND)
        readers = {name: stack.enter_context(server.connect(database=name)) for name in ("ruled", "by_hand")}

        def after_new_table(name: str, reads_it: bool = False) -> tuple[float, float]:
            start, table = time.perf_counter(), f"new{next(numbers)}"
            send(owner, f"CREATE TABLE {name}.{table} ({_COLUMNS})")
            committed = time.perf_counter()
            send(readers[name], f"FROM {table if reads_it else 't0'} WHERE id = 51")
            return committed - start, time.perf_counter() - committed

        rounds = [
            (*after_new_table("ruled"), *after_new_table("by_hand"), *after_new_table("ruled", True)) for _ in range(9)
        ]
        creating, first, _, first_by_hand, _, of_new = map(statistics.median, zip(*rounds, strict=True))
        yield against(
            "The first query after a new table, against a hand-written secure view", [first, first_by_hand], 2
        )
        yield against("The first query of that new table, against the same", [of_new, first_by_hand], None)
        yield Figure("The owner's `CREATE TABLE`", creating, " s", None, "it reads all definitions, to warn")
        for work, sql in _LATER.items():
            times = medians([partial(send, reader, sql) for reader in readers.values()], rounds=301)
            yield against(f"Later, {work}, against a hand-written secure view", times, 1)
        for work, sql in (
            ("Listing the columns of all tables", "SELECT count(*) FROM information_schema.columns"),
            ("The first `REPEATABLE READ` transaction", "BEGIN ISOLATION LEVEL REPEATABLE READ; FROM t1; COMMIT"),
        ):
            start = time.perf_counter()
            send(readers["ruled"], sql)
            yield Figure(f"{work}, after a new table", time.perf_counter() - start, " s", None, "")
        for which, clause in (("all tables", ""), ("one table", "FOR TABLE t0")):
            seconds = medians([partial(send, owner, f"SHOW READERS ON SHARE ruled {clause}")], rounds=1)[0]
            yield Figure(f"`SHOW READERS` for {which}", seconds, " s", None, "")
        send(owner, "USE few; DROP SHARE ruled; DROP SHARE few; CREATE OR REPLACE SHARE by_hand FROM by_hand")
        for work, sql in _COMMITS.items():
            commits = [partial(send, owner, sql.format(name)) for name in ("by_hand", "ruled")]
            yield against(
                f"The owner's {work} with a share that has no policy, against no share", medians(commits, 9), None
            )
