"""Tells statements apart by all but their plain literals, so that `id = 7` can reuse what was learned of `id = 5`.

A shape keeps each literal's length, so every name stays where it is. The pattern may also match inside a quoted name
or a comment, so a shape may be trusted only once a parser has seen a literal at each of its spans.
"""

import re
from dataclasses import dataclass

_LITERAL = re.compile(
    r"""(?<=[\s(,=<>]) (?!(?<=\bLIMIT\ )0) \d{1,18} (?![\w.'"$])
    | (?: (?<=[=<>]) | (?<=[=<>]\ ) | (?<=\b(?:DATE|LIKE)\ ) ) '[\w\ %@.:/+-]*' (?!')""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class QueryShape:
    text: str
    spans: frozenset[tuple[int, int]]


def shape_of(sql: str) -> QueryShape:
    spans = []

    def blank(match: re.Match[str]) -> str:
        spans.append(match.span())
        return "1" * len(match[0]) if match[0].isdigit() else f"'{'x' * (len(match[0]) - 2)}'"

    # Non-ASCII text keeps its literals, because DuckDB's offsets count bytes and these spans count characters.
    return QueryShape(_LITERAL.sub(blank, sql) if sql.isascii() else sql, frozenset(spans))
