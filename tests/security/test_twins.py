"""What a reader observes depends only on what the share exposes."""

import os
import time
from pathlib import Path

import pytest

from tests.security.twin.sabotage import sitecustomize
from tests.security.twin.twins import ALL_PATHS, Leak, WrongAnswer, start_twins

# The long runs report their progress after about this many statements.
_STATEMENTS_PER_REPORT = 5000


def test_two_servers_that_differ_in_hidden_data_answer_alike(tmp_path):
    with start_twins(tmp_path, [("slices", "direct")]) as twins:
        twins.run(350, conversations_per_policy=140)
    assert twins.policy_count > 1  # The second policy is on a manual share.
    assert twins.verified_count > 5
    assert twins.error_count > 30


@pytest.mark.system
def test_two_replicas_that_differ_in_hidden_data_answer_alike(tmp_path, postgres):
    with start_twins(tmp_path, [("slices", "direct")], postgres) as twins:
        twins.run(500, seed=1, conversations_per_policy=140)
    assert twins.policy_count > 1


@pytest.mark.long
@pytest.mark.timeout(0)
def test_long_run_finds_no_difference(tmp_path):
    with start_twins(tmp_path, ALL_PATHS) as twins:
        _run_long(twins, int(os.environ.get("FUZZ_STATEMENTS", 100_000)))


@pytest.mark.long
@pytest.mark.system
@pytest.mark.timeout(0)
def test_long_run_on_replicas_finds_no_difference(tmp_path, postgres):
    with start_twins(tmp_path, [("slices", "direct")], postgres) as twins:
        _run_long(twins, int(os.environ.get("FUZZ_STATEMENTS", 100_000)) // 10, "replica ")


def _run_long(twins, statement_count, label=""):
    """FUZZ_SEED chooses the run, and FUZZ_FIRST_POLICY starts it at the policy that a failure named."""
    seed, first_policy = label + os.environ.get("FUZZ_SEED", "1000"), int(os.environ.get("FUZZ_FIRST_POLICY", 0))
    started = time.monotonic()
    while twins.statement_count < statement_count:
        goal = min(statement_count, twins.statement_count + _STATEMENTS_PER_REPORT)
        twins.run(goal, seed, first_policy=first_policy + twins.policy_count)
        print(
            f"\nseed {seed}: {twins.statement_count} statements on {twins.policy_count} policies with no difference,"
            f" {twins.statement_count / (time.monotonic() - started):.0f} a second. {twins.error_count} were errors,"
            f" {twins.session_statement_count} were SET, BEGIN and the like, and {twins.verified_count} results"
            " also matched embedded DuckDB's.",
            end="",
            flush=True,
        )
    assert twins.verified_count > twins.statement_count / 100


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("defence", sitecustomize.DEFENCES)
def test_twins_find_the_leak_when_a_defence_is_removed(tmp_path, monkeypatch, defence):
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
    monkeypatch.setenv("SABOTAGED_DEFENCE", defence)
    # A reader's zone that reaches a mask changes both servers' answers alike.
    finding = (Leak, WrongAnswer) if defence == "time zone rule" else Leak
    with start_twins(tmp_path, [("slices", "direct")]) as twins, pytest.raises(finding) as leak:
        twins.run(10_000, conversations_per_policy=150)
    print(f"\nwithout the {defence}, statement {twins.statement_count} leaked: {str(leak.value).splitlines()[2]}")
