import random

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import StatementError
from policy.sql import tokenizer
from policy.sql.tokenizer import TokenKind, split_statements
from tests.support.sampling import examples


def split(sql):
    return split_statements(sql, max_depth=100)


def refusal(sql):
    with pytest.raises(StatementError) as caught:
        split(sql)
    return caught.value


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"enable_external_access": False}) as connection:
        yield connection


@pytest.mark.parametrize(
    ("sql", "texts"),
    [
        ("", []),
        (" ; -- a\n /* b; */ ;; ", []),
        ("select 1; select 2;", ["select 1", "select 2"]),
        ("/* a */ select /* ; */ 1 -- b", ["select /* ; */ 1"]),
        ("select 1 --\r;select 2", ["select 1", "select 2"]),
        ("select 1 /*/* */ ; */; select 2", ["select 1", "select 2"]),
        ("select 1 /*/*/* */*/*/; select 2", ["select 1", "select 2"]),
        ("select 1 /*/ ; */", ["select 1"]),
        ("select '\\'; select e'\\';'", ["select '\\'", "select e'\\';'"]),
        ('select 1 "a;""", 2 `b;```', ['select 1 "a;""", 2 `b;```']),
        ("select $a$;$$;$A$;$a$; select $1", ["select $a$;$$;$A$;$a$", "select $1"]),
        ("select 1 a$$; select 2 b$$", ["select 1 a$$", "select 2 b$$"]),
        ("select 1e$$; select 2e$$", ["select 1e$$", "select 2e$$"]),
        ("select {#1:2}; select {#1:2}", ["select {#1:2}", "select {#1:2}"]),
        ("show a; explain b; call c(';'); fetch d", ["show a", "explain b", "call c(';')", "fetch d"]),
        ("\ufeffselect\u00a0'\u00a0'\u200b,1", ["select '\u00a0' ,1"]),
    ],
)
def test_splits_at_semicolons_outside_quotes_and_comments(sql, texts):
    assert [statement.text for statement in split(sql)] == texts


def test_tokens_carry_kind_value_and_place():
    _, statement = split("é; Order  By \"a\"\"b\" /**/ 'c''d' 1_0.5e3 $1 $x ? ::")
    assert statement.offset == 3
    assert [(t.kind.name, t.value, statement.text[t.start : t.end]) for t in statement.tokens] == [
        ("WORD", "Order", "Order"),
        ("WORD", "By", "By"),
        ("QUOTED_NAME", 'a"b', '"a""b"'),
        ("STRING", "c'd", "'c''d'"),
        ("NUMBER", "10.5e3", "1_0.5e3"),
        ("PARAMETER", "$1", "$1"),
        ("PARAMETER", "$x", "$x"),
        ("PARAMETER", "?", "?"),
        ("SYMBOL", ":", ":"),
        ("SYMBOL", ":", ":"),
    ]


@pytest.mark.parametrize(
    ("sql", "sqlstate", "phrase", "position"),
    [
        ("select 1; select 'secret", "42601", "unterminated quoted string", 18),
        ("select '", "42601", "unterminated quoted string", 8),
        ("select e'secret\\'", "42601", "unterminated quoted string", 8),
        ('select "secret""', "42601", "unterminated quoted identifier", 8),
        ("select $a$secret$b$", "42601", "unterminated dollar-quoted string", 8),
        ("select /* /* secret */", "42601", "unterminated /* comment", 8),
        ('select ""', "42601", "zero-length", 8),
        ("select (1; select 2)", "42601", "closing bracket", 10),
        ("select \u0085e'\\';'", "42601", "U+0085", 8),
        ("select $\u00a0$;$\u00a0$", "42601", "cannot hold a space", 8),
        ("select e'secret\\0'", "22021", "0x00", 8),
        ("select " + "([{" * 34, "54001", "more than 100 deep", 108),
        (")" * 9 + "(" * 101, "54001", "more than 100 deep", 110),
    ],
)
def test_bad_text_is_refused_with_its_place_and_without_its_content(sql, sqlstate, phrase, position):
    error = refusal(sql)
    assert (error.sqlstate, error.position) == (sqlstate, position)
    assert phrase in error.message
    assert "secret" not in repr(error) + repr(error.__context__)


def test_nesting_up_to_the_limit_is_allowed_again_and_again():
    assert len(split(("(" * 100 + "'(' /* ( */" + ")" * 100) * 3)) == 1


def test_a_long_dollar_tag_does_not_slow_its_string():
    quote = "$" + "t" * 2_000_000 + "$"
    (statement,) = split(quote + "." * 4_000_000 + quote)
    assert [len(token.value) for token in statement.tokens] == [4_000_000]


def test_deeply_nested_comments_are_skipped_in_one_pass():
    assert split("/* " * 300_000 + "*/" * 300_000) == []


def noise(*pieces, max_size=6):
    return st.lists(st.sampled_from(pieces), max_size=max_size).map("".join)


MARKS = (";", "'", "''", '"', "`", "\\", "$", "$$", "$a$", "/*", "*/", "/", "*", "--", "\n", "\r", " ", "e", "1", "é")
QUOTES = (("'", "'"), ("e'", "'"), ("$$", "$$"), ("$a$", "$a$"), ('"', '"'), ("`", "`"), ("1/*", "*/"), ("1--", "\n"))
QUOTED = st.builds(lambda quotes, inside: inside.join(quotes), st.sampled_from(QUOTES), noise(*MARKS, "\u00a0"))
BARE = noise("1", "e", "a", "$", "$$", ".", "_", "\u00a0", "\u200b", "+", max_size=4)
ITEM = st.one_of(QUOTED, BARE, st.builds(str.__add__, BARE, QUOTED))
MESSAGES = st.lists(ITEM.map("select {}".format), min_size=1, max_size=3).map(";".join)


def duckdb_count(duck, sql):
    try:
        return len(duck.extract_statements(sql))
    except duckdb.ParserException:
        return None


@examples(700)
@given(MESSAGES)
def test_statements_end_where_duckdb_ends_them(duck, sql):
    # DuckDB's own reading of wide blanks depends on the quotes before them, so only plain text is compared whole.
    expected = None if "\u00a0" in sql or "\u200b" in sql else duckdb_count(duck, sql)
    try:
        statements = split(sql)
    except StatementError:
        assert expected is None
        return
    counts = [duckdb_count(duck, statement.text) for statement in statements]
    assert set(counts) <= {1, None}
    assert expected is None or counts == [1] * expected


@examples(300)
@given(noise("\\\\", "\\'", "''", "\\n", "\\t", "\\v", "\\a", "\\x41", "\\101", "\\xc3\\xa9", "\\u", "\\x", "é", "\n"))
def test_escapes_decode_as_in_duckdb(duck, inside):
    (statement,) = split(f"select E'{inside}'")
    assert statement.tokens[1][:2] == (TokenKind.STRING, duck.execute(statement.text).fetchone()[0])


@examples(400)
@given(st.one_of(st.text(), noise(*MARKS, "(", ")", "0x", ".", "n", "\t", max_size=12)))
def test_any_text_gives_ordered_tokens_or_a_statement_error(sql):
    try:
        statements = split(sql)
    except StatementError as error:
        assert 1 <= error.position <= len(sql)
        return
    for statement in statements:
        edges = [edge for token in statement.tokens for edge in (token.start, token.end)]
        assert edges == sorted(edges)
        assert (edges[0], edges[-1]) == (0, len(statement.text))
        assert split(sql[statement.offset :])[0].tokens == statement.tokens


PIECES = [
    *(
        "a",
        "1e-5",
        "1.5",
        "'it''s, a b'",
        "E'\\' a b c'",
        '"a b"" c"',
        "$1",
        "$t$ a b c $t$",
        "$$ a b $$",
        "(1, 2),",
        "7,",
    ),
    *(
        "-- a b\n",
        "-- a\r'\n b c d '",
        "/* a /* b */ c d */",
        "/* a b */",
        "::",
        "`a b c`",
        "x'ab'",
        " ",
        "\n",
        "é",
        "a$b",
    ),
]


@pytest.mark.parametrize("seed", range(40))
def test_quick_count_never_refuses_a_text_that_is_within_the_limit(seed):
    rng = random.Random(seed)
    pieces = rng.choices(rng.sample(PIECES, 3), k=2500)
    sql = "INSERT INTO t VALUES " + rng.choice([" ", " " * 30]).join(pieces)
    scanner = tokenizer._Scanner(sql, 100, 10**9)
    scanner.split()
    assert not tokenizer._surely_has_more_tokens(sql, scanner._count)


def test_script_with_too_many_tokens_is_refused_before_it_is_scanned(monkeypatch):
    monkeypatch.setattr(tokenizer, "_Scanner", None)
    with pytest.raises(StatementError, match="may have 5000 tokens"):
        split_statements("INSERT INTO t VALUES (1, 'a'); -- one row\n" * 1000, 100, 5000)
