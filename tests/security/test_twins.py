"""What a reader observes depends only on what the share exposes."""

import os
import time
from importlib.util import find_spec

import pytest

from tests.security.caches.edits import EAGER
from tests.security.twin.policies import policy_pair
from tests.security.twin.ruled.pairs import ruled_pair
from tests.security.twin.sabotage import sitecustomize
from tests.security.twin.switches import switching_pair
from tests.security.twin.twins import ALL_PATHS, Leak, WrongAnswer, start_twins
from tests.support.sampling import FUZZ_SEED, FUZZ_STATEMENTS

# The long runs report their progress after about this many statements.
_STATEMENTS_PER_REPORT = 5000

each_kind_of_policy = pytest.mark.parametrize(
    "draw", [policy_pair, ruled_pair, switching_pair], ids=["secure views", "rules", "switches"]
)


@pytest.fixture(autouse=True)
def _slices_are_stored_at_once(monkeypatch):
    sitecustomize.edit_sources(EAGER, monkeypatch)


def test_two_servers_that_differ_in_hidden_data_answer_alike(tmp_path):
    with start_twins(tmp_path, [("slices", "direct")]) as twins:
        twins.run(350, conversations_per_policy=140)
        assert twins.policy_count > 1  # The second policy is on a manual share.
        assert twins.verified_count > 5
        assert twins.error_count > 30
        twins.save_views(6)
        twins.run(twins.statement_count + 70, draw=ruled_pair)
        assert twins.metric("stored_slice_lookups_total", outcome="hit") > 20


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_two_servers_with_rules_answer_alike_while_one_has_hidden_ddl(tmp_path):
    with start_twins(tmp_path, [("slices", "direct")]) as twins:
        twins.run(600, seed=1, conversations_per_policy=80, draw=ruled_pair)
        twins.save_views(12)
    assert twins.policy_count > 3
    assert twins.change_count > 20


@pytest.mark.long
@pytest.mark.timeout(0)
@each_kind_of_policy
def test_long_run_finds_no_difference(tmp_path, draw):
    with start_twins(tmp_path, ALL_PATHS) as twins:
        _run_long(twins, draw, FUZZ_STATEMENTS)
        twins.save_views(FUZZ_STATEMENTS // 100)


@pytest.mark.long
@pytest.mark.system
@pytest.mark.timeout(0)
@each_kind_of_policy
def test_long_run_on_replicas_finds_no_difference(tmp_path, postgres, draw):
    with start_twins(tmp_path, [("slices", "direct")], postgres) as twins:
        _run_long(twins, draw, max(FUZZ_STATEMENTS // 10, 240), "replica ", max(FUZZ_STATEMENTS // 200, 80))
    assert twins.policy_count > 1  # The second policy is on a manual share.


def _run_long(twins, draw, statement_count, label="", conversations_per_policy=None):
    """FUZZ_SEED chooses the run, and FUZZ_FIRST_POLICY starts it at the policy that a failure named."""
    seed, first_policy = f"{label}{FUZZ_SEED}", int(os.environ.get("FUZZ_FIRST_POLICY", 0))
    started = time.monotonic()
    while twins.statement_count < statement_count:
        goal = min(statement_count, twins.statement_count + _STATEMENTS_PER_REPORT)
        twins.run(goal, seed, conversations_per_policy, first_policy + twins.policy_count, draw)
        print(
            f"\nseed {seed}: {twins.statement_count} statements on {twins.policy_count} policies with no difference,"
            f" {twins.statement_count / (time.monotonic() - started):.0f} a second. {twins.error_count} were errors,"
            f" {twins.session_statement_count} were SET, BEGIN and the like, and {twins.verified_count} results"
            f" also matched embedded DuckDB's. One owner made {twins.change_count} hidden changes.",
            end="",
            flush=True,
        )
    assert twins.verified_count > twins.statement_count / 100


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("defence", sitecustomize.DEFENCES)
def test_twins_find_the_leak_when_a_defence_is_removed(tmp_path, monkeypatch, defence):
    sitecustomize.take_out(defence, monkeypatch)
    # A reader's zone that reaches a mask changes both servers' answers alike.
    finding = (Leak, WrongAnswer) if defence == "time zone rule" else Leak
    with start_twins(tmp_path, [("slices", "direct")]) as twins, pytest.raises(finding) as leak:
        twins.run(10_000, conversations_per_policy=150)
    print(f"\nwithout the {defence}, statement {twins.statement_count} leaked: {str(leak.value).splitlines()[2]}")


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("defence", sitecustomize.DEFENCES_OF_RULES)
def test_twins_find_the_leak_when_a_defence_of_rules_is_removed(tmp_path, monkeypatch, defence):
    sitecustomize.take_out(defence, monkeypatch)
    # A relation or a column that both worlds hide shows in both, and only the oracle knows that it should not.
    with start_twins(tmp_path, [("slices", "direct")]) as twins, pytest.raises((Leak, WrongAnswer)) as leak:
        _glance_at_rules(twins)
    print(f"\nwithout the {defence}, statement {twins.statement_count} leaked: {str(leak.value).splitlines()[2]}")


@pytest.mark.long
@pytest.mark.timeout(600)
def test_twins_find_nothing_in_those_statements_with_every_defence(tmp_path):
    with start_twins(tmp_path, [("slices", "direct")]) as twins:
        _glance_at_rules(twins)


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("defence", sitecustomize.DEFENCES_OF_SWITCHES)
def test_twins_find_the_leak_when_a_defence_of_switches_is_removed(tmp_path, monkeypatch, defence):
    sitecustomize.edit_sources([*EAGER, *sitecustomize.DEFENCES_OF_SWITCHES[defence]], monkeypatch)
    with start_twins(tmp_path, [("slices", "direct")]) as twins, pytest.raises(Leak) as leak:
        _switch_often(twins)
    print(f"\nwithout the {defence}, statement {twins.statement_count} leaked: {str(leak.value).splitlines()[2]}")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_two_servers_answer_alike_after_others_have_used_the_connection(tmp_path):
    with start_twins(tmp_path, [("slices", "direct")]) as twins:
        _switch_often(twins)
    assert twins.unseen_difference_count > 100


def test_edits_that_take_out_defences_of_switches_fit_the_source():
    for edits in sitecustomize.DEFENCES_OF_SWITCHES.values():
        assert all(sitecustomize.edited_code(find_spec(module).loader, edits) for module, *_ in edits)


def _switch_often(twins):
    twins.run(600, seed=1, conversations_per_policy=120, draw=switching_pair)


def _glance_at_rules(twins):
    """Each policy begins with a listing and a read of each relation, which is all that these leaks need."""
    twins.run(150, conversations_per_policy=1, draw=ruled_pair)
