"""What a consumer observes depends only on what the share exposes."""

import os
import shutil
from pathlib import Path

import pytest

from tests.security.twin.twins import Leak, WrongAnswer, start_twins

ROOT = Path(__file__).parents[2]

# Each takes one defence out of a copy of the source.
SABOTAGE = {
    "gate": ("policy/enforce/gate.py", "    _Gate(sql, parser, admitted).check(tree, frozenset())\n", ""),
    "barrier": ("server/engine/share/catalog_builder.py", "'SECURE ' * secure", "''"),
    "guards": (
        "policy/secure_views/compiler.py",
        "guarded, may_fail = self._guarded(query)",
        "guarded, may_fail = query, False",
    ),
    "time zone": ("server/engine/share/share_catalog.py", "if compiled.depends_on_time_zone else", "if False else"),
    "error boundary": (
        "server/engine/share/boundary.py",
        "if not self.resolver.is_gated or error.sqlstate ==",
        "if True or",
    ),
}


def test_two_servers_that_differ_in_hidden_data_answer_alike(tmp_path):
    with start_twins(tmp_path) as twins:
        twins.run(600, conversations_per_policy=40)
    assert twins.verified_count > 100
    assert twins.error_count > 50


@pytest.mark.long
@pytest.mark.timeout(0)
def test_long_run_finds_no_difference(tmp_path):
    with start_twins(tmp_path) as twins:
        twins.run(int(os.environ.get("FUZZ_STATEMENTS", 100_000)), int(os.environ.get("FUZZ_SEED", 1000)))
    print(f"\n{twins.statement_count} statements, {twins.error_count} of them errors, with no difference;")
    print(f"{twins.verified_count} results also matched embedded DuckDB's")
    assert twins.verified_count > twins.statement_count / 5


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("defence", SABOTAGE)
def test_twins_find_the_leak_when_a_defence_is_removed(tmp_path, monkeypatch, defence):
    source = tmp_path / "source"
    for package in ("catalog", "policy", "server"):
        shutil.copytree(ROOT / package, source / package)
    path, old, new = SABOTAGE[defence]
    text = (source / path).read_text()
    assert text.count(old) == 1
    (source / path).write_text(text.replace(old, new))
    monkeypatch.setenv("PYTHONPATH", str(source))  # Unlike sys.path, this reaches the engines.
    # A reader's zone that reaches a mask changes both servers' answers alike.
    finding = (Leak, WrongAnswer) if defence == "time zone" else Leak
    with start_twins(tmp_path) as twins, pytest.raises(finding) as leak:
        twins.run(10_000, conversations_per_policy=40)
    print(f"\nwithout the {defence}, statement {twins.statement_count + 1} leaked: {str(leak.value).splitlines()[2]}")
