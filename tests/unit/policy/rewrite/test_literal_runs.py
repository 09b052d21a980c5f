"""Taking many plain values as one token must hide nothing from those who read the tokens."""

from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import StatementError
from policy.postgres.surroundings import Surroundings
from policy.rewrite.analyze import read_references
from policy.sql.tokenizer import TokenKind, split_statements
from tests.support.sampling import examples

LONG = " " * 64 * 1024
PIECES = (
    "1,",
    "(1, 'a'),",
    "'",
    "''",
    "';',",
    "e",
    "\\",
    "null",
    "1e5",
    "date ",
    "::int",
    ",",
    "(",
    ")",
    ";",
    "--",
    "\n",
)
PLAIN_WORDS = {"NULL", "DATE", "INT"}


def read(sql):
    try:
        return split_statements(sql, max_depth=100)
    except StatementError as error:
        return error.message


@examples(150)
@given(
    st.sampled_from(("VALUES (1), (2),", "SELECT 1 IN (1, 2,", "SELECT [1, 2,")),
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
)
def test_a_run_covers_only_whole_plain_tokens(start, rest):
    short, long = read(start + rest), read(f"/*{LONG}*/{start}{rest}")
    if isinstance(short, str):
        assert long == short
        return
    assert [statement.text for statement in long] == [statement.text for statement in short]
    assert any(token.kind is TokenKind.LITERALS for token in long[0].tokens)
    for one_by_one, with_runs in zip(short, long, strict=True):
        runs = [token for token in with_runs.tokens if token.kind is TokenKind.LITERALS]
        covered = {t for t in one_by_one.tokens if any(run.start <= t.start and t.end <= run.end for run in runs)}
        assert set(one_by_one.tokens) - covered == set(with_runs.tokens) - set(runs)
        assert {token.value.upper() for token in covered if token.kind is TokenKind.WORD} <= PLAIN_WORDS


def test_typed_values_that_are_too_many_to_translate_are_left_to_duckdb():
    sql = "INSERT INTO t VALUES " + ", ".join(["('2024-01-02'::date, 1e-05, 1)"] * 3000)
    assert read_references(sql, True, 1000, Surroundings()).sql == sql
