"""Gives a size to each `numeric` that has none and becomes the type of a temporary table's column.

PostgreSQL's dialect sizes a cast to such a type by its value, which would leave no room for the table's later rows.
"""

import re
from dataclasses import replace

from policy.sql.tokenizer import StatementText, Token, TokenKind, tokens_of

_SIZED = "numeric(38, 10)"
# Each token is read as one letter, so that a pattern can match a run of them. `w` is any other name or value.
_LETTERS = {
    **dict.fromkeys(("NUMERIC", "DECIMAL", "DEC"), "n"),
    **dict.fromkeys(("SELECT", ","), ","),
    **dict.fromkeys(("FROM", "INTO", "WHERE", "GROUP", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT"), ";"),
    **dict.fromkeys(("AND", "OR", "NOT", "IS", "IN", "BETWEEN", "ISNULL", "NOTNULL"), "+"),
    "CAST": "c",
    "AS": "a",
    "PG_CATALOG": "p",
    **{symbol: symbol for symbol in "()[].-:"},
}
_TYPE = r"(?:p\.)?(n)(?:\[w?\])*"
_CAST = re.compile(rf"(?:w?-?[^-+]*::{_TYPE}|w?c\([^(]*a{_TYPE}\))(?:a.|w)?")


def sized_type(sql: str) -> str:
    text = tokens_of(sql)
    found = re.fullmatch(_TYPE, "".join(map(_letter, text.tokens)))
    return _sized(text, [found.start(1)]).text if found else sql


def with_sized_casts(query: StatementText) -> StatementText:
    """Changes each item of the outermost select lists that is such a cast."""
    letters = "".join(map(_letter, query.tokens))
    outermost = len(letters) - len(letters.lstrip("("))
    depth, item, indexes = 0, list[int](), list[int]()
    in_list = False
    for index, letter in enumerate(letters + ";"):
        depth -= letter in ")]"
        if depth < outermost or (depth == outermost and letter in ",;"):
            # Of what is in brackets, only a type is kept.
            if in_list and (found := _CAST.fullmatch("".join(letters[each] for each in item))):
                indexes.append(item[found.start(found.lastindex or 0)])
            in_list, item = letter == "," and (in_list or query.tokens[index].value != ","), []
        elif depth == outermost or (depth == outermost + 1 and letter in "ap.n[]"):
            item.append(index)
        depth += letter in "(["
    return _sized(query, indexes) if indexes else query


def _letter(token: Token) -> str:
    if token.kind is TokenKind.SYMBOL:
        return _LETTERS.get(token.value, "+")
    return _LETTERS.get(token.value.upper(), "w") if token.kind is TokenKind.WORD else "w"


def _sized(text: StatementText, indexes: list[int]) -> StatementText:
    parts, at = list[str](), 0
    for token in (text.tokens[index] for index in indexes):
        parts += [text.text[at : token.start], _SIZED]
        at = token.end
    return replace(tokens_of("".join([*parts, text.text[at:]])), offset=text.offset)
