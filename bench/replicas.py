"""What replicas bring, and how long a commit takes to reach one."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psycopg

from bench import sides
from bench.scale import dashboard_rates
from bench.sides import Endpoint
from bench.timing import Figure, ms, send

_READERS = 8
_COMMITS = 5


def replica_figures(folder: Path, postgres: Endpoint, files: dict[str, Path]) -> Iterator[Figure]:
    """Each replica is held to a core of its own, which stands in for a machine."""
    with postgres.connect("postgres") as superuser:
        send(superuser, "DROP DATABASE IF EXISTS catalog")
        send(superuser, "CREATE DATABASE catalog")
    flags = ["--catalog-url", postgres.url("postgres", "catalog"), "--snapshot-url", str(folder / "published")]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder / "published", ignore_errors=True)
        primary = stack.enter_context(sides.duckshare(folder / "primary", files, flags))
        replicas = [
            stack.enter_context(sides.serving(folder / f"replica{core}", primary.database, [*flags, "--replica"], core))
            for core in sorted(os.sched_getaffinity(0))[:2]
        ]
        crowds = [
            [stack.enter_context(replicas[n % count].connect(f"reader{n}")) for n in range(_READERS)]
            for count in (1, len(replicas))
        ]
        one, two = dashboard_rates(crowds)
        yield Figure("Two replicas, against one", two / one, "×", None, f"queries a second: {two:.0f}, {one:.0f}")
        admin = stack.enter_context(primary.connect("admin", "postgres"))
        send(admin, "CREATE DATABASE empty")
        send(admin, "CREATE SHARE empty FROM empty (ACCESS ORGANIZATION)")
        for name in ("empty", *reversed(files)):
            send(admin, f"CREATE TABLE {name}.ticks (n INTEGER)")
            send(admin, f"UPDATE SHARE {name}")
            with replicas[0].connect(database=name) as reader:
                lags, pauses = zip(*(_lag(admin, reader, name) for _ in range(_COMMITS)), strict=True)
            size = f"{files[name].stat().st_size / 1e6:.0f} MB" if name in files else "an empty database"
            basis = f"another commit meanwhile waits up to {ms(statistics.median(pauses))}"
            yield Figure(f"From a commit to a replica, for {size}", statistics.median(lags), " s", None, basis)


def _lag(owner: psycopg.Connection, reader: psycopg.Connection, name: str) -> tuple[float, float]:
    """Returns the seconds until a commit reaches the reader, and the longest that another commit took meanwhile."""

    def count() -> bytes | None:
        return send(reader, "SELECT count(*) FROM ticks").get_value(0, 0)

    time.sleep(2)  # This lets the publisher finish its rest after the last publication.
    send(owner, "CREATE DATABASE IF NOT EXISTS unshared")
    before, pauses = count(), []
    send(owner, f"INSERT INTO {name}.ticks VALUES (1)")
    committed_at = time.perf_counter()
    while count() == before:
        start = time.perf_counter()
        send(owner, "CREATE OR REPLACE TABLE unshared.t (n INTEGER)")
        pauses.append(time.perf_counter() - start)
        time.sleep(0.03)
    return time.perf_counter() - committed_at, max(pauses, default=0)
