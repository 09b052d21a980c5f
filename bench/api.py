"""A large result over HTTP: its time as Arrow, and the server's memory while each format streams."""

import http.client
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import duckdb
import psutil
import pyarrow as pa

from bench.analytic import until_stored
from bench.sides import Endpoint
from bench.timing import Figure, against, ms, send

_ROWS = 1_000_000
_EXPORTED = f"SELECT * FROM lineitem LIMIT {_ROWS}"
_ARROW = "application/vnd.apache.arrow.stream"
_STREAMED = {"Arrow": _ARROW, "Parquet": "application/vnd.apache.parquet", "CSV": "text/csv", "JSON": "*/*"}
_ROUNDS = 15
_PAUSE_SECONDS = 1


def api_figures(share: Endpoint, duck: duckdb.DuckDBPyConnection) -> Iterator[Figure]:
    with share.connect() as reader:
        token = (send(reader, "CREATE TOKEN bench_api").get_value(0, 0) or b"").decode()

    @contextmanager
    def ask(sql: str, media_type: str) -> Iterator[http.client.HTTPResponse]:
        headers = {"Authorization": f"Bearer {token}", "Accept": media_type, "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection("127.0.0.1", share.http_port)) as connection:
            connection.request("POST", "/api/v1/query", json.dumps({"database": share.database, "sql": sql}), headers)
            if (reply := connection.getresponse()).status != 200:
                raise RuntimeError(reply.read().decode())
            yield reply

    def over_http(sql: str) -> pa.Table:
        with ask(sql, _ARROW) as reply:
            return pa.ipc.open_stream(reply).read_all()

    def embedded(sql: str) -> pa.Table:
        return duck.sql(sql).to_arrow_table()

    def download(media_type: str, sql: str = _EXPORTED, pause_seconds: float = 0) -> int:
        with ask(sql, media_type) as reply:
            time.sleep(pause_seconds)
            return sum(map(len, iter(lambda: reply.read(2**20), b"")))

    with share.connect() as reader:
        until_stored(reader, ["SELECT max(l_comment) FROM lineitem"], ["lineitem"])
    # Embedded DuckDB reads under a LIMIT on one thread, and under a filter on all of them.
    [(last_key,)] = duck.sql(f"SELECT max(l_orderkey) FROM ({_EXPORTED})").fetchall()
    for how, sql in {"a LIMIT": _EXPORTED, "a filter": f"FROM lineitem WHERE l_orderkey <= {last_key}"}.items():
        sides = [partial(side, sql) for side in (over_http, embedded)]
        if len({(*table.schema.types, table.num_rows) for table in (side() for side in sides)}) > 1:
            raise RuntimeError("the two sides made different tables")
        work = f"Returning: a million rows as Arrow over HTTP, chosen by {how}, against embedded DuckDB"
        yield against(work, _least_seconds(*sides), 2)
    for name, media_type in _STREAMED.items():
        start = time.perf_counter()
        size = download(media_type)
        basis = f"a million rows take {ms(time.perf_counter() - start)} and {size / 2**20:.0f} MiB"
        with _watching_memory(share) as growth:
            size = download(media_type, f"FROM lineitem LIMIT {3 * _ROWS}", _PAUSE_SECONDS)
        work = f"Memory that the server adds while a client stalls and then takes {size / 2**20:.0f} MiB of {name}"
        yield Figure(
            work, sum(growth) / 2**20, " MiB", None, f"{growth[0] / 2**20:.0f} MiB of it in the front; {basis}"
        )


def _least_seconds(*sides: Callable[[], object]) -> list[float]:
    """Returns each side's best time. They take turns, so that other load affects them alike."""
    least = [float("inf")] * len(sides)
    for _ in range(_ROUNDS):
        for index, side in enumerate(sides):
            start = time.perf_counter()
            side()
            least[index] = min(least[index], time.perf_counter() - start)
    return least


@contextmanager
def _watching_memory(share: Endpoint) -> Iterator[list[int]]:
    """Gives the greatest growth of the front process, and then that of each of its children."""
    front, is_over = psutil.Process(share.process_id), threading.Event()
    processes = [front, *front.children(recursive=True)]
    before, growth = [process.memory_info().rss for process in processes], [0] * len(processes)

    def watch() -> None:
        while not is_over.wait(0.02):
            for index, process in enumerate(processes):
                growth[index] = max(growth[index], process.memory_info().rss - before[index])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield growth
    finally:
        is_over.set()
        watcher.join()
