"""Translates a statement and finds its names. sqlglot is spared the long runs of plain values, which hold none."""

import re
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from policy.postgres.surroundings import Surroundings
from policy.postgres.translate import translate
from policy.rewrite.references import References, find_references
from policy.sql.tokenizer import tokens_of

# sqlglot reads this many tokens in a fifth of a second, so fewer are not worth leaving out.
_FEW_TOKENS = 10_000
# A translation may have this many times the tokens that a statement may, since the gate must read it.
_MAX_GROWTH = 4
# Values that are too many to translate are read by DuckDB. So a type or an exponent on the first or the last of them
# must not count as a need for translation.
_TYPES = "(?:bigint|boolean|date|integer|int|interval|text|timestamptz|timestamp|time|uuid)"
_VALUE_SPELLING = re.compile(rf"(?i)\b{_TYPES} (?=')|(?:(?<=')::{_TYPES}|(?<=\d)e[-+]?\d+)(?=\s*[,)])")


def read_references(sql: str, postgres_dialect: bool, max_tokens: int, surroundings: Surroundings) -> References:
    outline, left_out = without_literals(sql)
    is_plain = not postgres_dialect or left_out > max_tokens  # PostgreSQL's meaning can change a value, too.
    bare = _VALUE_SPELLING.sub("", outline) if left_out > max_tokens else outline
    if left_out > _FEW_TOKENS and is_plain and (translation := translate(bare, postgres_dialect)).sql == bare:
        references = replace(find_references(outline), is_system_query=translation.is_system_query)
        return replace(references, sql=references.sql[:4] + sql[4:])  # `find_references` turns SHOW into DESC.
    if left_out > max_tokens:
        raise _too_many(max_tokens)
    translation = translate(sql, postgres_dialect, surroundings)
    translated = translation.sql
    if translated != sql:
        require_few_tokens(translated, _MAX_GROWTH * max_tokens)
    references = replace(
        find_references(translated),
        is_system_query=translation.is_system_query,
        prelude=translation.prelude,
    )
    # With PostgreSQL's meaning, the translator has given each column its name.
    if translated != sql and not translation.postgres and (written := find_references(sql)).problem is None:
        return replace(references, column_names=written.column_names)
    return references


def require_few_tokens(sql: str, max_tokens: int) -> None:
    """Limits the size of a query on a share, since the gate reads every value in an engine that others depend on."""
    if len(sql) > max_tokens and len((text := tokens_of(sql)).tokens) + text.without_literals()[1] > max_tokens:
        raise _too_many(max_tokens)


def without_literals(sql: str) -> tuple[str, int]:
    """Returns the text with blanks for its runs of plain values, and about how many tokens those held."""
    if len(sql) <= _FEW_TOKENS:
        return sql, 0
    text = tokens_of(sql)
    outline, left_out = text.without_literals()
    return sql[: text.offset] + outline + sql[text.offset + len(outline) :], left_out


def _too_many(max_tokens: int) -> StatementError:
    message = f"this statement may have {max_tokens} tokens, its lists of values included, and it has more"
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Pass a long list as one array parameter.")
