"""Splits a message into statements and tokens, at the places where DuckDB would.

sqlglot's DuckDB tokenizer does the scanning, with its keywords taken away: it would merge some and skip the rest of
the statement after others. `_Scanner` mends the places where it and DuckDB disagree, since a semicolon that only one
of them sees would let two statements pass as one.
"""

import inspect
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenizerCore, TokenType
from sqlglot.trie import new_trie

from catalog.errors import ErrorCode, SqlState, StatementError

BLANKS = " \t\n\r\f\v"
# DuckDB reads these as spaces too, but not after every comment or string. A statement's text gets plain ones instead.
_ZERO_WIDTH_BLANKS = "\u200b\u2060\ufeff"
_WIDE_BLANKS = frozenset("\u00a0\u202f\u205f\u3000" + _ZERO_WIDTH_BLANKS).union(map(chr, range(0x2000, 0x200B)))

# These match plain values, which every parser reads alike. Each repeat is possessive, so a match takes linear time.
# Without `|(?!)`, which never matches, Debian 12's Python 3.11.2 would keep a part of the repetition that failed.
_GAP = r"[ \t\n\r]*+"
_STRING = r"'(?:[^'\0]++|'')*+'"
_PLAIN_TYPE = (
    "(?:bigint|boolean|bytea|date|double|float|integer|int|interval|numeric|text|timestamptz|timestamp|time|uuid)"
)
_VALUE = (
    rf"(?:(?:{_PLAIN_TYPE} )?{_STRING}|[-+]?[0-9]++(?:\.[0-9]++)?(?:e[-+]?[0-9]++)?|null|true|false)"
    rf"(?:::{_PLAIN_TYPE}\b)?{_GAP}"
)
_VALUE_RUN = re.compile(rf"(?:{_GAP}{_VALUE},|(?!))++", re.ASCII | re.IGNORECASE)
_ROW_RUN = re.compile(
    rf"(?:{_GAP}\({_GAP}{_VALUE}(?:,{_GAP}{_VALUE}|(?!))*+\){_GAP},|(?!))++", re.ASCII | re.IGNORECASE
)
# A shorter text costs little to read token by token.
_MIN_CHARS_FOR_RUNS = 64 * 1024
# Each alternative covers at least one token. None matches an escape string, a dollar quote or a nested comment.
_TOKENS_PER_MATCH = 1000
_TOKEN_FORMS = (
    r"[\w.]++(?:(?<=e)[-+]\w*+)?(?!['$])",
    rf",(?:{_ROW_RUN.pattern}|{_VALUE_RUN.pattern})?",
    _STRING,
    r'(?:"[^"]*+")++',
    r"--[^\n\r]*+(?=\r?\n)",
    r"/\*(?:(?!/\*).)*?\*/",
    r"\$[0-9]\w*+(?!\$)",
    r"(?!/\*|--)[-()\[\]{};:=<>+*/|%]",
)
_SOME_TOKENS = re.compile(rf"(?>\s*+(?:{'|'.join(_TOKEN_FORMS)})){{{_TOKENS_PER_MATCH}}}", re.IGNORECASE | re.DOTALL)
# Python gives a waiting thread its turn only after 5 ms, which would be most of another user's short statement.
_TOKENS_BETWEEN_PAUSES = 256


class TokenKind(Enum):
    WORD = auto()
    QUOTED_NAME = auto()
    STRING = auto()
    NUMBER = auto()
    PARAMETER = auto()
    SYMBOL = auto()
    LITERALS = auto()
    """In a long text, one such token covers the plain middle items of a VALUES, an IN or a list, with their commas."""


class Token(NamedTuple):
    """One token, whose source is `text[start:end]` of its statement."""

    kind: TokenKind
    value: str
    """The text, unquoted and unescaped. A parameter is as written (`$1`, `$name`, `?`); a symbol is one character."""
    start: int
    end: int

    def __repr__(self) -> str:
        return f"Token({self.kind.name}, {self.start}, {self.end})"  # The value may be a password.


@dataclass(frozen=True)
class StatementText:
    """One statement of a message. `text` runs from its first token to its last, without the semicolon."""

    text: str = field(repr=False)
    offset: int  # Where `text` starts in the message, in characters from 0.
    tokens: tuple[Token, ...] = field(repr=False)

    def without_literals(self) -> tuple[str, int]:
        """Returns the text with blanks of the same length for its LITERALS, and about how many tokens they held."""
        parts, at, commas = [], 0, 0
        for kind, _, start, end in self.tokens:
            if kind is TokenKind.LITERALS:
                parts += [self.text[at:start], " " * (end - start)]
                at, commas = end, commas + self.text.count(",", start, end)
        return "".join([*parts, self.text[at:]]), 2 * commas

    def part(self, first: int, stop: int) -> "StatementText":
        """Returns `tokens[first:stop]` as a statement, with its offset within this one's text."""
        tokens = self.tokens[first:stop]
        offset = tokens[0].start
        moved = tuple(Token(kind, value, start - offset, end - offset) for kind, value, start, end in tokens)
        return StatementText(self.text[offset : tokens[-1].end], offset, moved)


def split_statements(sql: str, max_depth: int, max_tokens: int = sys.maxsize) -> list[StatementText]:
    """Returns the statements that are not empty. An error's position counts from 1 within `sql`."""
    if len(sql) > max_tokens and _surely_has_more_tokens(sql, max_tokens):
        raise _too_many_tokens(max_tokens)
    return _Scanner(sql, max_depth, max_tokens).split()


def with_each_value(text: StatementText, max_tokens: int) -> StatementText:
    """Returns the statement with a token for each value, in place of its LITERALS."""
    if all(token.kind is not TokenKind.LITERALS for token in text.tokens):
        return text
    return _Scanner(text.text, sys.maxsize, max_tokens, takes_runs=False).split()[0]


def _surely_has_more_tokens(sql: str, limit: int) -> bool:
    """Counts far faster than the scanner. It may count too few, and stops where it could count too many."""
    at = 0
    for _ in range(limit // _TOKENS_PER_MATCH + 1):
        if not (match := _SOME_TOKENS.match(sql, at)):
            return False
        at = match.end()
        time.sleep(0)
    return True


def _too_many_tokens(limit: int, position: int | None = None) -> StatementError:
    message = f"the SQL of one message may have {limit} tokens, and this has more"
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, position=position)


def top_level(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """Yields the tokens outside all brackets, with their indexes. The outermost brackets count as outside."""
    depth = 0
    for index, token in enumerate(tokens):
        symbol = token.value if token.kind is TokenKind.SYMBOL else "?"
        depth -= symbol in ")]}"
        if depth == 0:
            yield index, token
        depth += symbol in "([{"


def _scanner_rules() -> dict[str, Any]:
    duckdb = DuckDB().tokenizer()._core
    rules = {name: getattr(duckdb, name) for name in inspect.signature(TokenizerCore).parameters}
    return rules | {
        "keywords": {},
        "keyword_trie": new_trie(opening.upper() for opening in ("--", "/*", *duckdb.quotes, *duckdb.format_strings)),
        "identifiers": {'"': '"', "`": "`"},
        "single_tokens": duckdb.single_tokens | dict.fromkeys(_ZERO_WIDTH_BLANKS, TokenType.SPACE),
        "unescaped_sequences": {r"\b": "\b", r"\f": "\f", r"\n": "\n", r"\r": "\r", r"\t": "\t"},
    }


_RULES = MappingProxyType(_scanner_rules())
_KINDS = MappingProxyType(
    {
        TokenType.VAR: TokenKind.WORD,
        TokenType.IDENTIFIER: TokenKind.QUOTED_NAME,
        TokenType.NUMBER: TokenKind.NUMBER,
        TokenType.PLACEHOLDER: TokenKind.PARAMETER,
        TokenType.STRING: TokenKind.STRING,
        TokenType.BYTE_STRING: TokenKind.STRING,
        TokenType.NATIONAL_STRING: TokenKind.STRING,
    }
)


class _Scanner(TokenizerCore):
    """sqlglot calls `_add` with each token, which lies at `sql[_start:_current]`."""

    def __init__(self, sql: str, max_depth: int, max_tokens: int, takes_runs: bool = True) -> None:
        super().__init__(**_RULES)
        self.sql, self.size, self._takes_runs = sql, len(sql), takes_runs and len(sql) >= _MIN_CHARS_FOR_RUNS
        self._max_depth, self._max_tokens, self._count = max_depth, max_tokens, 0
        self._runs: list[re.Pattern[str] | None] = [None]
        """For the statement and each open bracket: the kind of run that may follow a comma there."""
        self._statements: list[StatementText] = []
        self._found: list[Token] = []
        self._wide_blanks: list[int] = []
        self._offset = self._gap_start = 0

    def split(self) -> list[StatementText]:
        try:
            self._scan()
        except (TokenError, IndexError):  # sqlglot reads past the end when a quote is the last character.
            what = "identifier" if self.sql[self._start] in self.identifiers else "string"
            raise self._error(f"unterminated quoted {what}", code="open quote") from None
        self._check_gap(self.size)
        self._end_statement()
        return self._statements

    def _add(self, token_type: TokenType, text: str | None = None) -> None:
        self._count_token()
        if token_type is TokenType.SPACE:
            return
        start, found, kind = self._start, self._found, _KINDS.get(token_type, TokenKind.SYMBOL)
        adjoins = start == self._gap_start
        if not adjoins:
            self._check_gap(start)
        if text is None:
            text = self.sql[start : self._current]
        if kind is TokenKind.NUMBER and text[-1] in "eE":  # To DuckDB, an `e` with no exponent starts the next token.
            self._advance(-1)
            text = text[:-1]
        self._gap_start = self._current
        if kind is TokenKind.SYMBOL:
            if text == ";":
                self._semicolon()
                return
            self._nest(text)
        elif kind is TokenKind.QUOTED_NAME and not text:
            raise self._error("zero-length delimited identifier")
        elif kind is TokenKind.STRING:
            if "\0" in text:
                raise self._error("a string cannot hold the character 0x00", SqlState.CHARACTER_NOT_IN_REPERTOIRE)
        elif adjoins and kind in (TokenKind.NUMBER, TokenKind.WORD) and self._follows_dollar():
            kind, text, start = TokenKind.PARAMETER, "$" + text, start - 1
            found.pop()
        if not found:
            self._offset = start
        found.append(Token(kind, text, start - self._offset, self._current - self._offset))
        if self._takes_runs:
            self._take_run(kind, text)

    def _count_token(self) -> None:
        self._count += 1
        if self._count > self._max_tokens:
            raise _too_many_tokens(self._max_tokens, self._start + 1)
        if not self._count % _TOKENS_BETWEEN_PAUSES:
            time.sleep(0)

    def _take_run(self, kind: TokenKind, text: str) -> None:
        """Reads a run of values as one token. A bulk INSERT's millions would take a gigabyte and half a minute."""
        if kind is TokenKind.WORD:
            self._runs[-1] = _ROW_RUN if text.upper() == "VALUES" else None
        run = self._runs[-1] if kind is TokenKind.SYMBOL and text == "," else None
        if run and (match := run.match(self.sql, self._current)):
            self._found.append(Token(TokenKind.LITERALS, "", self._current - self._offset, match.end() - self._offset))
            self._advance(match.end() - self._current)
            self._gap_start = self._current

    def _follows_dollar(self) -> bool:
        last = self._found[-1] if self._found else None
        return last is not None and last[:2] == (TokenKind.SYMBOL, "$") and self._offset + last.end == self._start

    def _nest(self, symbol: str) -> None:
        if symbol in "([{":
            follows_in = any(last.kind is TokenKind.WORD and last.value.upper() == "IN" for last in self._found[-1:])
            self._runs.append(_VALUE_RUN if follows_in or symbol == "[" else None)
            if len(self._runs) - 1 > self._max_depth:
                message = f"brackets are nested more than {self._max_depth} deep"
                raise self._error(message, SqlState.STATEMENT_TOO_COMPLEX)
        elif symbol in ")]}" and len(self._runs) > 1:
            self._runs.pop()

    def _semicolon(self) -> None:
        if len(self._runs) > 1:
            raise self._error('syntax error at or near ";": expected a closing bracket', code="semicolon in brackets")
        self._end_statement()

    def _end_statement(self) -> None:
        if self._found:
            text = self.sql[self._offset : self._offset + self._found[-1].end]
            if self._wide_blanks:
                blanks = set(self._wide_blanks)
                text = "".join(" " if index in blanks else char for index, char in enumerate(text, self._offset))
            self._statements.append(StatementText(text, self._offset, tuple(self._found)))
        self._found, self._wide_blanks, self._runs = [], [], [None]

    def _check_gap(self, end: int) -> None:
        """Checks the text between two tokens: sqlglot skips some Unicode spaces that are part of a name to DuckDB."""
        gap = self.sql[self._gap_start : end]
        if not gap.strip(BLANKS):
            return
        for index, char in enumerate(gap, self._gap_start):
            if char in _WIDE_BLANKS:
                self._count_token()
                self._wide_blanks.append(index)
            elif char not in BLANKS:
                message = f"invalid character U+{ord(char):04X} outside quotes"
                raise StatementError(SqlState.SYNTAX_ERROR, message, position=index + 1)

    def _scan_comment(self, comment_start: str) -> bool:
        """Skips a comment. sqlglot's own method loses count of nested comments whose marks touch, as in `/*/* */*/`."""
        self._count_token()
        self._check_gap(self._start)
        if comment_start == "/*":
            self._advance(self._comment_end() - self._current)
        else:
            super()._scan_comment(comment_start)
            self._comments.clear()
        self._gap_start = self._current
        return True

    def _comment_end(self) -> int:
        index, depth, close = self._start + 2, 1, -1
        while depth:
            if close < index and (close := self.sql.find("*/", index)) < 0:
                raise self._error("unterminated /* comment", code="open comment")
            opening = self.sql.find("/*", index, close + 1)
            index, depth = (close + 2, depth - 1) if opening < 0 else (opening + 2, depth + 1)
        return index

    def _scan_string(self, start: str) -> bool:
        """Reads a dollar quote. sqlglot would compare its tag at every character, quadratic for a long tag."""
        if start != "$":
            return super()._scan_string(start)
        match = self.heredoc_tag_pattern.match(self.sql, self._current) if self.heredoc_tag_pattern else None
        tag = match[0] if match else ""
        quote = f"${tag}$"
        if not self.sql.startswith(quote, self._start):
            self._add(TokenType.DOLLAR)
            return True
        if not _WIDE_BLANKS.isdisjoint(tag):
            raise self._error("a dollar quote's tag cannot hold a space", code="dollar tag")
        body = self._start + len(quote)
        end = self.sql.find(quote, body)
        if end < 0:
            raise self._error("unterminated dollar-quoted string", code="open dollar quote")
        self._advance(end + len(quote) - self._current)
        self._add(TokenType.STRING, self.sql[body:end])
        return True

    def _error(
        self, message: str, sqlstate: SqlState = SqlState.SYNTAX_ERROR, code: ErrorCode | None = None
    ) -> StatementError:
        return StatementError(sqlstate, message, position=self._start + 1, code=code)


def tokens_of(sql: str) -> StatementText:
    """Returns the first statement of a text that DuckDB wrote or accepted, whose depth is therefore bounded."""
    return split_statements(sql, sys.maxsize)[0]
