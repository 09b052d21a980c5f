"""Respells the lambdas in a definition that DuckDB printed.

DuckDB prints a lambda that version 1.x stored as `(x -> body)`, and refuses that form when it reads it back. The JSON
operator is printed in the same way, so an arrow counts only in the argument where a built-in takes a lambda.
"""

from collections.abc import Container, Iterator, Sequence

from catalog.errors import StatementError
from policy.sql.quoting import fold
from policy.sql.search_path import is_builtin_qualifier
from policy.sql.tokenizer import Token, TokenKind, tokens_of, top_level

_TAKE_A_LAMBDA = frozenset(
    f"{prefix}{name}" for prefix in ("", "list_", "array_") for name in ("apply", "filter", "reduce", "transform")
) - {"transform"}
_NAMES = (TokenKind.WORD, TokenKind.QUOTED_NAME)


def with_keyword_lambdas(sql: str, macro_names: Container[str]) -> str:
    """Respells `x -> …` as `lambda x: …`, except in calls of `macro_names`, the database's own folded macro names."""
    if " -> " not in sql:
        return sql
    try:
        statement = tokens_of(sql)
    except StatementError:
        return sql
    heads = (_head(argument) for argument in _lambda_arguments(statement.tokens, macro_names))
    for start, end, names in sorted(filter(None, heads), reverse=True):
        parameters = ", ".join(statement.text[name.start : name.end] for name in names)
        sql = f"{sql[: statement.offset + start]}lambda {parameters}:{sql[statement.offset + end :]}"
    return sql


def _lambda_arguments(tokens: Sequence[Token], macro_names: Container[str]) -> Iterator[Sequence[Token]]:
    for index, token in enumerate(tokens[:-1]):
        name = fold(token.value)
        if token.kind not in _NAMES or name not in _TAKE_A_LAMBDA or not _is_symbol(tokens[index + 1], "("):
            continue
        first = index
        while first >= 2 and _is_symbol(tokens[first - 1], "."):
            first -= 2
        qualifier = [part.value for part in tokens[first:index:2]]
        # In a method call, the list comes before the name.
        position = 0 if qualifier and not is_builtin_qualifier(qualifier) else 1
        if name not in macro_names:  # Such a macro replaces the built-in, and its arrow is the JSON operator.
            yield from _items(tokens[index + 2 :])[position : position + 1]


def _items(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    """Splits at the commas, up to the bracket that closes the list."""
    items, start, depth = [], 0, 0
    for index, token in enumerate(tokens):
        depth += _is_symbol(token, "([{") - _is_symbol(token, ")]}")
        if depth < 0 or (depth == 0 and _is_symbol(token, ",")):
            items.append(tokens[start:index])
            start = index + 1
        if depth < 0:
            break
    return items


def _head(argument: Sequence[Token]) -> tuple[int, int, Sequence[Token]] | None:
    """Returns the span before the body of `(x -> body)` or `(main."row"(x, i) -> body)`, and the parameters."""
    if not argument or not _is_symbol(argument[0], "(") or len(list(top_level(argument))) != 2:
        return None
    inside = argument[1:-1]
    arrow = next((index for index, token in top_level(inside) if _is_symbol(token, "-")), 0)
    if not arrow or not _is_symbol(inside[arrow + 1], ">") or _is_symbol(inside[arrow + 2], ">"):
        return None
    names = inside[:arrow]
    for opening in (["row", "("], ["main", ".", "row", "("]):
        if [token.value for token in names[: len(opening)]] == opening:
            names = names[len(opening) : -1]
    if all(name.kind in _NAMES for name in names[::2]) and all(_is_symbol(comma, ",") for comma in names[1::2]):
        return inside[0].start, inside[arrow + 1].end, names[::2]
    return None


def _is_symbol(token: Token, symbols: str) -> bool:
    return token.kind is TokenKind.SYMBOL and token.value in symbols
