"""What PostgreSQL's dialect adds to a statement that is run again, with the result cache off."""

import statistics
from collections.abc import Iterator
from functools import partial

from bench.analytic import until_stored
from bench.sides import Endpoint
from bench.timing import Figure, against, medians, send
from bench.tpch import workload

_LOOKUP = "SELECT o_custkey / 2, round(o_totalprice / 7, 2), o_orderdate::text FROM orders WHERE o_orderkey = 33"
_PLAIN_LOOKUP = "SELECT * FROM orders WHERE o_orderkey = 33"


def dialect_figures(share: Endpoint) -> Iterator[Figure]:
    with share.connect() as translated, share.connect() as plain:
        send(translated, "SET dialect = 'postgres'")
        until_stored(plain, list(workload().values()))

        def both(sql: str, rounds: int) -> list[float]:
            return medians([partial(send, side, sql) for side in (translated, plain)], rounds)

        yield against("PostgreSQL's dialect: one row by key, again", both(_PLAIN_LOOKUP, 901), 1.1)
        yield against("PostgreSQL's dialect: the same, with a division, a rounding and a cast", both(_LOOKUP, 901), 1.1)
        times = {label: both(sql, 7) for label, sql in workload().items()}
    means = [statistics.geometric_mean(side) for side in zip(*times.values(), strict=True)]
    yield against("PostgreSQL's dialect: analytic queries", means, 1.1)
    worst = max(times, key=lambda label: times[label][0] / times[label][1])
    yield against(f"PostgreSQL's dialect: the worst of them, {worst}", times[worst], None)
