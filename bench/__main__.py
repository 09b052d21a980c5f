"""Runs the measurements in turn, and prints them as a Markdown table."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from bench import (
    acting,
    analytic,
    api,
    chart,
    crowds,
    dialect,
    history,
    loading,
    neighbours,
    policies,
    queries,
    recording,
    replicas,
    rules,
    scale,
    sides,
    sources,
    tokens,
    tpch,
)
from bench.timing import Figure, ms

PARTS = (
    *("idle", "tenant", "analytic", "export", "lookup", "floor", "login", "wide", "dashboard", "crowd", "slow"),
    *("tenants", "commit", "trouble", "proportion", "rules", "acting", "tokens", "sources", "loading", "replicas"),
    *("dialect", "api", "history", "recording"),
)
_SIDES = ("cold", "returning", "cached", "embedded", "postgres")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the TPC-H scale factor")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--folder", type=Path, help="keep the generated data here, for the next run")
    parser.add_argument("--chart", type=Path, help="write the analytic queries' times here, as SVG")
    parser.add_argument("--without-postgres", action="store_true", help="leave it out of the parts that can do without")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="duckshare-bench-")))
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)  # PostgreSQL may run as another user.
        file = tpch.database_file(folder.resolve(), options.scale)
        postgres = cache(
            lambda: stack.enter_context(sides.postgres(folder.resolve() / f"postgres-{options.scale:g}", file))
        )
        share = stack.enter_context(sides.duckshare(folder / "duckshare", file))
        duck = sides.embedded(file)

        def tenant() -> Iterable[Figure]:
            with sides.embedded(file, policies.BY_NATION) as own:
                yield from analytic.figures("a tenant", *analytic.time_workload(share, "tenant", own), 0.35, None)

        def wide() -> Iterable[Figure]:
            times, seconds = analytic.time_workload(share, "tpch", duck)
            if not options.without_postgres:
                analytic.time_postgres(postgres(), duck, times)
            yield from analytic.figures("wide policy", times, seconds, 0.95, 1.7)
            yield Figure("The server's memory after those", share.memory_bytes() / 2**20, " MiB", None, "")
            details.extend(
                f"{name:32}" + "".join(f"{ms(getattr(row, s)):>12}" for s in _SIDES) for name, row in times.items()
            )
            if options.chart:
                options.chart.write_text(chart.draw(times))

        def floors() -> Iterable[Figure]:
            yield from queries.floor_figures("behind the barrier", sides.behind_barriers(file), duck)
            for whose, policy in (("a tenant's", policies.BY_NATION), ("the wide policy's", policies.WIDE)):
                with sides.on_copies(file, policy, folder / "copy.duckdb") as copies:
                    yield from queries.floor_figures(f"on {whose} rows alone", copies, sides.embedded(file, policy))

        measurements: dict[str, Callable[[], Iterable[Figure]]] = {
            "idle": lambda: [scale.idle_figure(share)],
            "tenant": tenant,
            "analytic": wide,
            "dashboard": lambda: crowds.dashboard_figures(share, postgres()),
            "tenants": lambda: [crowds.tenants_figure(folder, file)],
            "commit": lambda: crowds.committing_figures(folder, file),
            "export": lambda: queries.export_figures(share, postgres()),
            "lookup": lambda: queries.lookup_figures(share, duck, postgres()),
            "dialect": lambda: dialect.dialect_figures(share),
            "api": lambda: api.api_figures(share, duck),
            "floor": floors,
            "login": lambda: [queries.login_figure(share, postgres())],
            "wide": lambda: scale.wide_share_figures(share),
            "crowd": lambda: [scale.crowd_figure(share)],
            "slow": lambda: [scale.slow_reader_figure(share)],
            "trouble": lambda: neighbours.trouble_figures(folder / "trouble"),
            "proportion": lambda: neighbours.proportion_figures(folder / "proportion"),
            "rules": lambda: rules.rule_figures(folder / "rules"),
            "acting": lambda: acting.acting_figures(share),
            "replicas": lambda: replicas.replica_figures(folder.resolve(), postgres(), file),
            "loading": lambda: loading.loading_figures(folder, options.scale),
            "history": lambda: history.history_figures(
                folder.resolve(), None if options.without_postgres else postgres()
            ),
            "recording": lambda: recording.recording_figures(folder, file),
            "tokens": lambda: tokens.token_figures(folder, file),
            "sources": lambda: sources.source_figures(
                folder.resolve() / "sources", file, None if options.without_postgres else postgres()
            ),
        }
        details: list[str] = []
        print("| Work | Result | Target | duckshare, and the other side |\n|---|---|---|---|")
        for part in options.only:
            for figure in measurements[part]():
                print(figure.row(), flush=True)
        if details:
            print(f"\n{'':32}" + "".join(f"{side:>12}" for side in _SIDES), *details, sep="\n")


main()
