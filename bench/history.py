"""A page of the access history over HTTP, with ten million rows of it beside ten thousand."""

import itertools
import random
import socket
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import Table, update

from bench import sides
from bench.sides import Endpoint
from bench.timing import Figure, against, medians, ms, send
from catalog.records import ShareSummary, new_id, now
from catalog.schema import access_counts, access_footprints, access_history, access_terms
from catalog.sharing.accesses import Access, quarter_of
from catalog.store.store import Store

_FEW, _MANY = 10_000, 10_000_000
# Only this many statements are made up and recorded. The others are copies of them, at later times.
_RECORDED = 100_000
_SPAN = timedelta(days=75)
_USERS, _TABLES, _COLUMNS, _DASHBOARD_QUERIES = 500, 50, 20, 300
# Each combination is timed. `rare` has three rows, all among the oldest, and `t1` is never read with a column of `t0`.
_FILTERS: Sequence[Sequence[dict[str, str]]] = (
    ({}, {"user": "user0"}, {"user": "rare"}, {"user": "nobody"}),
    ({}, {"table": "main.t0"}, {"table": "main.t1"}, {"table": "main.rare"}),
    ({}, {"column": "main.t0.c1"}, {"column": "main.t0.c0", "exposure": "masked"}, {"column": "main.rare.c0"}),
    ({}, {"outcome": "refused"}),
    ({}, {"catalog_queries": "true"}),
    ({}, {"end": (now() - _SPAN / 2).isoformat()}),
)


@dataclass(frozen=True)
class _History:
    store: Store
    share: ShareSummary
    http: HTTPConnection
    token: str

    def get(self, part: str, query: dict[str, str]) -> None:
        path = f"/api/v1/history/{self.share.id}/{part}?{urlencode(query)}"
        self.http.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
        reply = self.http.getresponse()
        if (body := reply.read()) and reply.status != 200:
            raise RuntimeError(body.decode())

    def record(self, accesses: Sequence[Access]) -> None:
        with self.store.write(keeps_generation=True) as catalog:
            catalog.accesses.record(accesses)


def history_figures(folder: Path, postgres: Endpoint | None) -> Iterator[Figure]:
    for name, server in (("SQLite", None), *([("PostgreSQL", postgres)] if postgres else ())):
        with _filled(folder, server, _MANY) as many, _filled(folder, server, _FEW) as few:
            yield from _figures(name, (many, few))


def _figures(catalog: str, both: Sequence[_History]) -> Iterator[Figure]:
    def timed(part: str, query: dict[str, str], rounds: int) -> list[float]:
        return medians([partial(history.get, part, query) for history in both], rounds)

    queries = [{k: v for part in parts for k, v in part.items()} for parts in itertools.product(*_FILTERS)]
    times = sorted(((timed("accesses", query, 3), query) for query in queries), key=lambda t: t[0][0] / t[0][1])
    work = f"A page of history in {catalog}"
    yield against(f"{work}, the median of {len(queries)} filters", times[len(times) // 2][0], 3)
    # The worst of so many short timings is mostly noise, so the worst ones are timed again for longer.
    again = [(timed("accesses", query, 25), query) for _, query in times[-25:]]
    seconds, query = max(again, key=lambda t: t[0][0] / t[0][1])
    yield against(f"{work}, the worst filter ({', '.join(f'{k} {v[:10]}' for k, v in query.items())})", seconds, 3)
    yield against(f"Its chart of {_SPAN.days} days", timed("counts", {}, 9), None)
    yield against("Its filters' choices", timed("choices", {}, 9), None)
    written = [_made_up(history.share, 1000, now(), timedelta(seconds=1)) for history in both]

    def write(history: _History, accesses: list[Access]) -> None:
        history.record([replace(access, id=new_id(), ts=now()) for access in accesses])

    seconds = medians([partial(write, *pair) for pair in zip(both, written, strict=True)], 9)
    yield Figure(
        "Writing a statement's row", seconds[0] * 1000, " µs", None, f"1,000 in {ms(seconds[0])}, {ms(seconds[1])}"
    )


@contextmanager
def _filled(folder: Path, postgres: Endpoint | None, count: int) -> Iterator[_History]:
    name = f"history_{count}"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags, url = ["--http-port", str(port)], postgres and postgres.url("postgres", name)
    if postgres and url:
        with postgres.connect("postgres") as superuser:
            send(superuser, f"DROP DATABASE IF EXISTS {name}")
            send(superuser, f"CREATE DATABASE {name}")
        flags += ["--catalog-url", url]
    with sides.serving(folder / name, "postgres", flags) as server, server.connect("admin") as admin:
        send(admin, "CREATE DATABASE d; CREATE SHARE s FROM d")
        token = (send(admin, "CREATE TOKEN t").get_value(0, 0) or b"").decode()
        with (
            Store(url if isinstance(url, str) else folder / name / "catalog.sqlite") as store,
            closing(HTTPConnection("127.0.0.1", port)) as http,
        ):
            with store.read() as catalog:
                [share] = catalog.shares.all()
            history = _History(store, share, http, token)
            _fill(history, count)
            if postgres:
                with postgres.connect("postgres", name) as superuser:
                    send(superuser, "VACUUM ANALYZE")  # Autovacuum would have done this long since.
            yield history
    if postgres:
        with postgres.connect("postgres") as superuser:
            send(superuser, f"DROP DATABASE {name}")


def _fill(history: _History, count: int) -> None:
    copies = max(count // _RECORDED, 1)
    start, step = quarter_of(now() - _SPAN), _SPAN / copies
    accesses = _made_up(history.share, count // copies, start, step)
    for at in range(0, len(accesses), 10_000):
        history.record(accesses[at : at + 10_000])
    if copies > 1:
        _copy(history.store, start + step, step, copies - 1)
    rare = replace(accesses[0], user_name="rare", relations=["main.rare"], clear_columns=["main.rare.c0"])
    history.record([replace(rare, id=new_id(), ts=start + timedelta(minutes=n)) for n in range(3)])


def _made_up(share: ShareSummary, count: int, start: datetime, span: timedelta) -> list[Access]:
    """Half are a dashboard's, three in ten are catalog queries, and the rest read columns that are picked at random."""
    draw = random.Random(1)

    def reading() -> tuple[list[str], list[str], list[str]]:
        table = f"main.t{int(_TABLES * draw.random() ** 2)}"
        columns = sorted(f"{table}.c{n}" for n in draw.sample(range(_COLUMNS), draw.randint(1, 8)))
        masked = [name for name in columns if name.endswith(".c0") and draw.random() < 0.8]
        return [table], [name for name in columns if name not in masked], masked

    dashboard, accesses = [reading() for _ in range(_DASHBOARD_QUERIES)], []
    for number in range(count):
        kind = draw.random()
        relations, clear, masked = draw.choice(dashboard) if kind < 0.5 else reading() if kind < 0.7 else ([], [], [])
        user = f"user{int(_USERS * draw.random() ** 3)}"
        access = Access(
            ts=start + span * number / count,
            owner_id=share.owner_id,
            share_id=share.id,
            share_name=share.name,
            user_name=user,
            login_name=user,
            query_text=f"SELECT * FROM a_table WHERE id = {number}",
            relations=relations,
            clear_columns=clear,
            masked_columns=masked,
            is_catalog_query=not relations,
            outcome=draw.choices(["ok", "error", "refused"], [97, 2, 1])[0],
            client_address="10.0.0.1",
            policy_version=1,
        )
        accesses.append(access)
    return accesses


def _copy(store: Store, end: datetime, step: timedelta, copies: int) -> None:
    """Repeats the rows before `end`, each time a `step` later. The indexes are quicker to build afterwards."""

    def copy(table: Table, time: str, seconds: int) -> None:
        with store.write(keeps_generation=True) as catalog:
            later = f"{time} + INTERVAL '{seconds} seconds'"
            if catalog.connection.dialect.name == "sqlite":
                later = f"datetime(substr({time}, 1, 19), '+{seconds} seconds') || substr({time}, 20)"
            values = ", ".join(later if column.name == time else column.name for column in table.c)
            catalog.connection.exec_driver_sql(
                f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) SELECT {values} FROM {table.name} "
                f"WHERE share_id = (SELECT id FROM shares) AND {time} < '{end:%F %T}{'+00' * ('+ INTERVAL' in later)}'"
            )

    with store.write(keeps_generation=True) as catalog:
        for index in access_history.indexes:
            index.drop(catalog.connection)
        for table in (access_footprints, access_terms):
            catalog.connection.execute(update(table).where(table.c.used_until.is_not(None)).values(used_until=now()))
    for number in range(1, copies + 1):
        copy(access_history, "ts", int(step.total_seconds()) * number)
        copy(access_counts, "start", int(step.total_seconds()) * number)
    for index in access_history.indexes:
        with store.write(keeps_generation=True) as catalog:
            index.create(catalog.connection)
