"""The answers in cases/ are PostgreSQL 15's. The `system` run checks that they still are."""

from pathlib import Path

import pytest

from tests.server.session.transcripts import conversations, replay

CASES = [
    pytest.param(lines, id=title)
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt"))
    for title, lines in conversations(path)
]


@pytest.mark.parametrize("lines", CASES)
def test_server_answers_as_postgres_does(shop, lines):
    assert replay(shop, lines) == lines
