"""The answers in cases/conversations/ are PostgreSQL 15's. The `system` run checks that they still are."""

import pytest

from tests.support.harness import CASES
from tests.support.transcripts import conversations, replay

CONVERSATIONS = [
    pytest.param(lines, id=title)
    for path in sorted((CASES / "conversations").glob("*.txt"))
    for title, lines in conversations(path)
]


@pytest.mark.parametrize("lines", CONVERSATIONS)
def test_server_answers_as_postgres_does(shop, lines):
    assert replay(shop, lines) == lines
