"""The time of one statement: analytic queries, exports and lookups."""

import itertools
import math
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import duckdb
import psycopg

from bench.sides import Endpoint
from bench.timing import Figure, checked, medians, ms, send
from bench.tpch import workload

Times = dict[str, list[float]]
"""For each query: through the share, embedded, and on PostgreSQL."""

_EXPORTED = "SELECT * FROM lineitem LIMIT 1000000"
_LOOKUP = "SELECT * FROM orders WHERE o_orderkey = {}"
_LOOKUPS_A_ROUND = 100


def time_workload(
    share: psycopg.Connection, duck: duckdb.DuckDBPyConnection, postgres: psycopg.Connection | None
) -> Times:
    times = {}
    for name, sql in workload().items():
        expected = duck.execute(sql).fetchall()
        for server in filter(None, (share, postgres)):
            if not _same(server.execute(sql.encode()).fetchall(), expected):
                raise RuntimeError(f'"{name}" has another answer on port {server.info.port} than embedded')
        times[name] = medians([partial(send, share, sql), partial(_fetch, duck, sql)], rounds=7)
        times[name] += medians([partial(send, postgres, sql)], rounds=1) if postgres else []
    return times


def analytic_figures(times: Times, small: Times) -> Iterator[Figure]:
    ours, embedded, postgres = (statistics.geometric_mean(side) for side in zip(*times.values(), strict=True))
    worst = max(times, key=lambda name: times[name][0] / times[name][1])
    yield Figure("Analytic queries, against embedded DuckDB", ours / embedded, "×", 1.1, f"{ms(ours)}, {ms(embedded)}")
    ratio = times[worst][0] / times[worst][1]
    yield Figure("The worst of them", ratio, "×", 1.5, f"{worst}: {ms(times[worst][0])}, {ms(times[worst][1])}")
    yield Figure("The same, faster than PostgreSQL", postgres / ours, "×", 8, f"{ms(ours)}, {ms(postgres)}", True)
    ours_small, embedded_small = (statistics.geometric_mean(side) for side in zip(*small.values(), strict=True))
    growth, theirs = ours / ours_small, embedded / embedded_small
    work = "Growth with ten times the data, against embedded DuckDB's"
    yield Figure(work, growth / theirs, "×", 1, f"{growth:.2f}×, {theirs:.2f}×")


def after_commit_figure(share: Endpoint, duck: duckdb.DuckDBPyConnection) -> Figure:
    """The owner commits to the mapping table before each of the reader's queries. The commit is not timed."""
    with share.connect() as reader, share.connect("admin") as owner:
        commit = partial(send, owner, "UPDATE policy.nation_access SET nationkey = nationkey WHERE nationkey = 0")
        times = [
            medians([commit, partial(send, reader, sql), partial(_fetch, duck, sql)], rounds=7)[1:]
            for sql in workload().values()
        ]
    means = [statistics.geometric_mean(side) for side in zip(*times, strict=True)]
    return _against("The first analytic query after a commit, against embedded DuckDB", means, None)


def barrier_figures(barriers: duckdb.DuckDBPyConnection, duck: duckdb.DuckDBPyConnection) -> Iterator[Figure]:
    """Measures the cost of DuckDB's barrier alone, with no server at all."""
    times = {
        name: medians([partial(_fetch, side, sql) for side in (barriers, duck)], rounds=7)
        for name, sql in workload().items()
    }
    means = [statistics.geometric_mean(side) for side in zip(*times.values(), strict=True)]
    yield _against("Floor: analytic queries, embedded behind the barrier, against plain views", means, None)
    yield _against("Floor: the worst of them", max(times.values(), key=lambda pair: pair[0] / pair[1]), None)
    sides: list[Callable[[int], object]] = [
        lambda key: _fetch(barriers, "BEGIN READ ONLY", _LOOKUP.format(key), "ROLLBACK"),
        lambda key: _fetch(duck, _LOOKUP.format(key)),
    ]
    work = "Floor: one row by key, embedded behind the barrier in a transaction, against plain views"
    yield _against(work, _time_lookups(duck, sides), None)


def export_figures(share: Endpoint, postgres: Endpoint) -> Iterator[Figure]:
    def select(connection: psycopg.Connection, binary: bool) -> None:
        checked(connection.pgconn.exec_params(_EXPORTED.encode(), [], result_format=binary))

    def copy(endpoint: Endpoint) -> None:
        """Uses psql, since a loop in Python over a million messages would be what is timed."""
        command = ["psql", "-Xq", endpoint.url(), "-c", f"COPY ({_EXPORTED}) TO STDOUT"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    with share.connect() as ours, postgres.connect() as theirs:
        for how, sides in {
            "as text": [partial(select, side, False) for side in (ours, theirs)],
            "as binary": [partial(select, side, True) for side in (ours, theirs)],
            "by COPY": [partial(copy, side) for side in (share, postgres)],
        }.items():
            yield _against(f"A million rows {how}, against PostgreSQL", medians(sides, rounds=9), 0.7)
        start = time.process_time()
        seconds = medians([partial(select, theirs, False)], rounds=2)[0]
        work = "Floor: the client's own work on those rows as text, against PostgreSQL's whole time"
        yield _against(work, [(time.process_time() - start) / 3, seconds], None)


def lookup_figures(share: Endpoint, duck: duckdb.DuckDBPyConnection, postgres: Endpoint) -> Iterator[Figure]:
    def literal(connection: psycopg.Connection, key: int) -> None:
        send(connection, _LOOKUP.format(key))

    def prepared(connection: psycopg.Connection, key: int) -> None:
        checked(connection.pgconn.exec_prepared(b"lookup", [str(key).encode()]))

    with share.connect() as ours, postgres.connect() as theirs:
        for connection in (ours, theirs):
            checked(connection.pgconn.prepare(b"lookup", _LOOKUP.format("$1").encode(), [20]))
        for how, ask, ask_embedded in (
            ("a new literal each time", literal, lambda key: _fetch(duck, _LOOKUP.format(key))),
            ("prepared", prepared, lambda key: duck.execute(_LOOKUP.format("$1"), [key]).fetchall()),
        ):
            each = _time_lookups(duck, [partial(ask, ours), ask_embedded, partial(ask, theirs)])
            yield _against(f"One row by key, {how}, against embedded DuckDB", each[:2], 1.6)
        yield _against("One row by key, prepared, against PostgreSQL", each[::2], None)
        nothing = medians([partial(send, ours, "SELECT 1"), partial(_fetch, duck, "SELECT 1")], rounds=901)
        added_ms = (nothing[0] - nothing[1]) * 1000
        yield Figure("What the server adds to `SELECT 1`", added_ms, " ms", None, _both(nothing))


def login_figure(share: Endpoint, postgres: Endpoint) -> Figure:
    def log_in_and_query(endpoint: Endpoint) -> None:
        with endpoint.connect() as connection:
            send(connection, _LOOKUP.format(1))

    times = medians([partial(log_in_and_query, share), partial(log_in_and_query, postgres)], rounds=101)
    return _against("Connect, log in and query, against PostgreSQL", times, 1.5)


def _time_lookups(duck: duckdb.DuckDBPyConnection, sides: Sequence[Callable[[int], object]]) -> list[float]:
    keys = duck.execute("SELECT o_orderkey FROM orders ORDER BY hash(o_orderkey) LIMIT 9999").fetchall()

    def batch(look_up: Callable[[int], object]) -> Callable[[], object]:
        upcoming = itertools.cycle(keys)
        return lambda: [look_up(*next(upcoming)) for _ in range(_LOOKUPS_A_ROUND)]

    return [seconds / _LOOKUPS_A_ROUND for seconds in medians([batch(side) for side in sides], rounds=9)]


def _against(work: str, seconds: Sequence[float], target: float | None) -> Figure:
    return Figure(work, seconds[0] / seconds[1], "×", target, _both(seconds))


def _both(seconds: Sequence[float]) -> str:
    return ", ".join(map(ms, seconds))


def _fetch(duck: duckdb.DuckDBPyConnection, *statements: str) -> None:
    for sql in statements:
        duck.execute(sql).fetchall()


def _same(rows: list[Any], expected: list[Any]) -> bool:
    def equal(one: Any, other: Any) -> bool:
        return math.isclose(one, other, rel_tol=1e-9) if isinstance(one, float | Decimal) else bool(one == other)

    return len(rows) == len(expected) and all(map(equal, itertools.chain(*rows), itertools.chain(*expected)))
