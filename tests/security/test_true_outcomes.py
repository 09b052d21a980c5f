"""Each of an engine's calls to DuckDB fails in turn. The client is told the truth, and its next statement works."""

import itertools
import time
from functools import partial
from pathlib import Path

import psycopg
import pytest

from tests.security.caches.comparison import is_stored
from tests.support.harness import Server, wait_until
from tests.support.workloads import share_sales

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FAULTS = [
    *(f"1 {kind} {moment}" for kind in ("failure", "interrupt", "memory") for moment in ("before", "after")),
    "6 failure before",  # Not even a ROLLBACK gets through, so the connection's state is unknown.
]
NAMES = "SELECT name FROM customers ORDER BY id"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("injection")), prepend=":")
        # A cached result makes no call, and a slice that is being stored would take faults that are meant for others.
        server = Server(tmp_path_factory.mktemp("injection"), result_cache_mib=0, engine_slices_mib=0)
        server.start().add_cast()
    share_sales(server).execute("CREATE TABLE marks (n INTEGER)")
    yield server
    server.stop()
    assert "internal error" not in server.log_file.read_text()


def with_fault_at_each_call(server, fault, attempt, prepare=lambda: None):
    """Yields each attempt's result or error, until an attempt ends before the fault is due."""
    file = server.files("olivia") / "fault"
    for passes in itertools.count():
        prepare()
        time.sleep(0.01)  # An engine ends a read's transaction after its reply, and that call must not count.
        file.write_text(f"{passes:4} {fault}")
        try:
            outcome = attempt()
        except psycopg.Error as error:
            outcome = error
        with file.open() as opened:
            file.unlink()
            was_due = int(opened.read().split()[0]) < 0
        yield outcome
        if not was_due:
            assert passes > 1
            return


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("is_cold", [False, True])
def test_read_gives_its_rows_or_an_error_and_the_next_works(server, fault, is_cold):
    maria, olivia, numbers = server.connect("maria", "eu_share"), server.connect("olivia"), itertools.count()
    names = maria.column(NAMES)

    def change_definitions():
        if is_cold:
            olivia.execute(f"COMMENT ON TABLE acme_sales.customers IS '{fault} {next(numbers)}'")

    for outcome in with_fault_at_each_call(server, fault, lambda: maria.column(NAMES), change_definitions):
        assert outcome == names or isinstance(outcome, psycopg.Error)
        assert maria.column(NAMES) == names


def test_read_that_runs_out_of_memory_after_its_rows_is_not_blamed_on_the_secure_view(server):
    maria = server.connect("maria", "eu_share")
    names = maria.column(NAMES)
    read = partial(maria.column, NAMES)
    for outcome in with_fault_at_each_call(server, "1 memory after", read, prepare=read):
        assert outcome == names or outcome.sqlstate == "53200"


def test_fault_in_a_read_of_a_stored_slice_is_not_kept(start_server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("injection")), prepend=":")
    server, numbers, texts = start_server(), itertools.count(), []
    share_sales(server)
    maria = server.connect("maria", "eu_share")
    names = maria.column(NAMES)

    def store_and_reword():
        wait_until(lambda: is_stored(maria, "customers"))
        texts.append(NAMES.replace(" ", f" /* {next(numbers)} */ ", 1))

    for fault in FAULTS:
        for outcome in with_fault_at_each_call(server, fault, lambda: maria.column(texts[-1]), store_and_reword):
            assert outcome == names or isinstance(outcome, psycopg.Error)
            assert maria.column(texts[-1]) == names
    assert server.metric("result_cache_lookups_total", outcome="hit") > 0
    assert "internal error" not in server.log_file.read_text()


WRITES = {
    "alone": lambda owner: owner.execute("INSERT INTO marks VALUES (1)"),
    "with a parameter": lambda owner: owner.execute("INSERT INTO marks VALUES (%s)", [1]),
    "returning": lambda owner: owner.execute("INSERT INTO marks VALUES (1) RETURNING n"),
    "in a block": lambda owner: owner.execute("BEGIN; INSERT INTO marks VALUES (1); COMMIT"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("write", WRITES)
def test_write_is_committed_exactly_if_it_reports_success(server, fault, write):
    owner, witness = server.connect("olivia", "acme_sales"), server.connect("olivia", "acme_sales")
    count = witness.value("SELECT count(*) FROM marks")
    for outcome in with_fault_at_each_call(server, fault, lambda: WRITES[write](owner)):
        if owner.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            owner.execute("ROLLBACK")
        owner.execute("INSERT INTO marks VALUES (2)")
        count += 1 + (not isinstance(outcome, psycopg.Error))
        assert witness.value("SELECT count(*) FROM marks") == count


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("write", ["alone", "with a parameter"])
def test_write_whose_engine_dies_takes_place_once_and_reports_success(server, moment, write):
    owner = server.connect("olivia", "acme_sales")
    count = owner.value("SELECT count(*) FROM marks")
    for outcome in with_fault_at_each_call(server, f"1 death {moment}", lambda: WRITES[write](owner)):
        count += 1
        assert (outcome.statusmessage, owner.value("SELECT count(*) FROM marks")) == ("INSERT 0 1", count)


def test_commit_that_the_files_cannot_confirm_is_reported_as_unknown(server):
    """A commit of this size writes a checkpoint, where a small one appends to the WAL."""
    owner = server.connect("olivia", "acme_sales")
    owner.execute("CREATE TABLE large AS SELECT repeat(md5(n::TEXT), 10) AS text FROM range(99999) r(n)")
    update, commit = (partial(owner.execute, sql) for sql in ("BEGIN; UPDATE large SET text = reverse(text)", "COMMIT"))
    # The order matters: after a commit that succeeded, the same engine may write the next one to the WAL.
    for moment, state in (("after", "08007"), ("before", "58000")):
        outcomes = list(with_fault_at_each_call(server, f"1 death {moment}", commit, prepare=update))
        *earlier, at_commit = itertools.takewhile(lambda outcome: isinstance(outcome, psycopg.Error), outcomes)
        later = outcomes[len(earlier) + 1 :]  # A death while the commit is being recorded does not fail it.
        assert {error.sqlstate for error in earlier} == {"58000"}
        assert (at_commit.sqlstate, {each.statusmessage for each in later}) == (state, {"COMMIT"})
