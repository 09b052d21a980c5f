"""What the access history adds to a lookup, from two servers of which one keeps none."""

import itertools
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil

from bench import sides
from bench.analytic import until_stored
from bench.timing import Figure, against, send

_LOOKUP = "SELECT * FROM orders WHERE o_orderkey = {}"
# A round is long enough to hold a batch of the history, which is written once a second.
_ROUND_SECONDS = 1.5
_ROUNDS = 15


def recording_figures(folder: Path, file: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        servers = [stack.enter_context(sides.duckshare(folder / "with-history", file))]
        paths = (str(Path(__file__).with_name("without_history")), os.environ.get("PYTHONPATH"))
        with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, paths))):
            servers.append(stack.enter_context(sides.duckshare(folder / "without-history", file)))
        connections = [stack.enter_context(server.connect()) for server in servers]
        for connection in connections:
            until_stored(connection, [_LOOKUP.format(33)], ["orders"])
        for work, sql, target in (
            ("one row by key", _LOOKUP, 1.05),
            ("one row by key, in a statement of a new shape each time", _LOOKUP + " AND o_custkey > -{}.5", None),
        ):
            keys, rounds = itertools.count(100_000), []
            waits: list[list[float]] = [[], []]
            for _ in range(_ROUNDS):
                before, count = [_cpu_seconds(server) for server in servers], 0
                ends_at = time.monotonic() + _ROUND_SECONDS
                while time.monotonic() < ends_at:  # They take turns, so that other load affects them alike.
                    key, count = next(keys), count + 1
                    for side in (count % 2, 1 - count % 2):
                        start = time.perf_counter()
                        send(connections[side], sql.format(key, key))
                        waits[side].append(time.perf_counter() - start)
                rounds.append([(_cpu_seconds(s) - used) / count for s, used in zip(servers, before, strict=True)])
            means = [statistics.mean(side) for side in zip(*rounds[1:], strict=True)]
            yield against(f"With the history and without: {work}", list(map(statistics.median, waits)), target)
            yield against("The server's CPU time for that, with the writing of the rows", means, target)


def _cpu_seconds(server: sides.Endpoint) -> float:
    front = psutil.Process(server.process_id)
    return sum(sum(process.cpu_times()[:2]) for process in (front, *front.children(recursive=True)))
