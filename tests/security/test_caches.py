"""Stored slices and cached results change no answer, whoever asks and whatever has changed."""

from importlib.util import find_spec

import pytest

from tests.security.caches import edits
from tests.security.caches.comparison import Clock, Difference, start_comparison
from tests.security.caches.races import StaleAnswer, race
from tests.security.caches.world import MARIA
from tests.security.twin.sabotage.sitecustomize import edit_sources, edited_code
from tests.security.twin.wire import Step
from tests.support import raw_client as raw
from tests.support.harness import wait_until
from tests.support.sampling import FUZZ_SEED, FUZZ_STATEMENTS
from tests.support.workloads import in_background, raw_login, share_sales

pytestmark = pytest.mark.timeout(600)

LONG_SEEDS = range(FUZZ_SEED, FUZZ_SEED + max(FUZZ_STATEMENTS // 10_000, 1))


def hits(server):
    return [int(server.metric(f"{kind}_lookups_total", outcome="hit")) for kind in ("stored_slice", "result_cache")]


def test_each_edit_of_the_source_still_fits():
    common = [*edits.EAGER, *edits.PAUSES, *edits.clock_in("clock")]
    for each in ([*common, *edits.defences_in("lifted")], [*common, *edits.DEFENCES_IN_RACES.values()]):
        assert all(edited_code(find_spec(module).loader, each) for module in {module for module, *_ in each})


@pytest.mark.long
@pytest.mark.timeout(0)
def test_server_with_caches_answers_like_one_without(tmp_path, monkeypatch):
    with start_comparison(tmp_path, monkeypatch) as comparison:
        on = comparison.on
        for seed in LONG_SEEDS:
            comparison.run(seed)
            print(
                f"\nseed {seed}: {comparison.statement_count} statements in {comparison.round_count} rounds with no"
                f" difference. {comparison.error_count} were errors. Hits on slices and on results: {hits(on)}"
            )
        assert min(hits(on)) > comparison.statement_count / 20
        assert comparison.error_count < comparison.statement_count / 10
        assert hits(comparison.off) == [0, 0]

        stored_count = comparison.fill_with_slices()
        assert 1 < on.metric("stored_slices") < stored_count
        assert on.metric("stored_slice_bytes") <= 2**20

        large = [Step(f"SELECT repeat('x', 300000), {n}, count(*) FROM orders") for n in range(4)]
        _, before = hits(on)
        for step in (*large, large[-1], large[0]):  # Only the last of the four is sure to be there still.
            comparison.ask(MARIA, step)
        comparison.check()
        assert hits(on)[1] == before + 1
        assert on.metric("result_cache_bytes") <= 2**20


@pytest.mark.long
def test_no_statement_sees_what_came_before_a_change_that_has_returned(start_server, monkeypatch):
    seed, change_count = FUZZ_SEED, max(FUZZ_STATEMENTS // 100, 30)
    edit_sources([*edits.EAGER, *edits.PAUSES], monkeypatch)
    server = start_server(engine_slices_mib=1, result_cache_mib=1)
    answer_count = race(server, seed, change_count)
    print(f"\nseed {seed}: {answer_count} answers across {change_count} changes. Hits: {hits(server)}")
    assert min(hits(server)) > change_count
    assert "internal error" not in server.log_file.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("has_check", [True, False])
def test_result_of_a_statement_that_gained_a_role_on_its_way_is_not_kept(start_server, monkeypatch, has_check):
    edit_sources([] if has_check else [edits.NO_CHECK_OF_THE_SESSION, edits.ONE_PERIOD], monkeypatch)
    server, sql = start_server(), "SELECT count(*) FROM customers"
    admin, olivia, omar = server.connect("admin"), share_sales(server), server.connect("omar", "eu_share")
    admin.execute("CREATE ROLE support")
    body = "FROM customers WHERE is_role_in_session('support')"
    olivia.execute(f"ALTER SHARE eu_share ADD OR REPLACE SECURE VIEW REPLACES customers AS ({body})")
    assert omar.rows("FROM customers") == []
    (first_stop := server.engines()["omar"]).suspend()  # A builder's statement passes through their own engine.
    try:
        reading = in_background(omar.value, sql)
        wait_until(lambda: admin.value("SELECT count(*) FROM pg_stat_activity WHERE state = 'active'") == 2)
        admin.execute("GRANT ROLE support TO USER omar")
        olivia.execute("DELETE FROM invoices")  # After a commit, the engine has the access confirmed.
    finally:
        first_stop.resume()
    assert reading.result() > 0
    admin.execute("REVOKE ROLE support FROM USER omar")
    assert omar.value(sql) == (0 if has_check else reading.result())


@pytest.mark.slow
def test_statement_runs_on_slices_if_its_stored_slice_goes_as_it_is_planned(start_server, monkeypatch):
    edit_sources([*edits.EAGER, edits.EVICTION], monkeypatch)
    server = start_server(result_cache_mib=0)
    share_sales(server)
    omar = server.connect("omar", "eu_share")
    for _ in range(3):
        wait_until(lambda: omar.value("SELECT count(*) FROM customers") and server.metric("stored_slices"))
        assert omar.value("SELECT count(*) FROM customers") == 2


@pytest.mark.slow
def test_cached_result_ends_with_its_quarter_of_an_hour(start_server, monkeypatch, tmp_path):
    clock = Clock(tmp_path / "clock")
    edit_sources(edits.clock_in(clock.path), monkeypatch)
    share_sales(server := start_server())
    omar, hit_counts = server.connect("omar", "eu_share"), []
    for minutes in (0, 14, 1, 0):
        clock.move(server, minutes=minutes)
        omar.execute("FROM customers")
        hit_counts.append(hits(server)[1])
    assert hit_counts == [0, 1, 1, 2]


def test_execute_with_a_row_limit_is_not_answered_with_a_whole_result(server):
    url = share_sales(server).value("ALTER SHARE eu_share ROTATE URL")
    client = raw_login(server, "maria")
    client.ask(raw.query(f"ATTACH '{url}' AS s; USE s"))
    for max_rows, expected in ((0, "D D C"), (0, "D D C"), (1, "D s"), (1, "D s"), (0, "D D C")):
        messages = raw.parse("FROM customers") + raw.bind() + raw.execute(max_rows=max_rows) + raw.SYNC
        assert client.ask(messages) == f"1 2 {expected} Z:I"
    client.socket.close()


@pytest.fixture(scope="module")
def without(tmp_path_factory):
    """Gives a function that lifts one defence, and no other, from servers that are running."""
    folder = tmp_path_factory.mktemp("defences")
    (file := folder / "lifted").write_text(" " * 80)

    def lift(defence):
        with file.open("r+") as opened:
            opened.write(defence.ljust(80))
        comparison.round_count = comparison.statement_count = 0
        return comparison

    with pytest.MonkeyPatch.context() as patch, start_comparison(folder, patch, edits.defences_in(file)) as comparison:
        patch.undo()
        yield lift


@pytest.mark.long
@pytest.mark.parametrize("defence", edits.DEFENCES)
def test_comparison_finds_a_difference_when_a_defence_is_removed(without, defence):
    with pytest.raises(Difference) as found:
        without(defence).run(0, *edits.DEFENCES[defence][0].split())
    print(f"\nwithout the {defence}: {str(found.value).splitlines()[0]}")


@pytest.mark.long
@pytest.mark.parametrize("defence", edits.DEFENCES_IN_RACES)
def test_race_finds_a_stale_answer_when_a_defence_is_removed(start_server, monkeypatch, defence):
    edit_sources([*edits.EAGER, *edits.PAUSES, edits.DEFENCES_IN_RACES[defence]], monkeypatch)
    with pytest.raises(StaleAnswer) as found:
        race(start_server(), 0, 500)
    print(f"\nwithout the {defence}: {found.value}")
