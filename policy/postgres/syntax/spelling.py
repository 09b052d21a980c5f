"""Respells the tokens that DuckDB's scanner or grammar would refuse or misread. No tree is needed for these."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold, quote_identifier, quote_literal

Edit = tuple[int, int, str]
Respelling = Callable[[str, Sequence[Token]], Iterator[Edit]]

# DuckDB reserves these words, and PostgreSQL takes them as names. The second set can also start a statement.
_NAMES = frozenset(
    {"anti", "asof", "at", "by", "columns", "generated", "glob", "lambda", "map", "positional", "qualify", "semi"}
    | {"struct", "try_cast", "tuple", "unpack"}
)
_STATEMENT_NAMES = frozenset({"describe", "pivot", "pivot_longer", "pivot_wider", "show", "summarize", "unpivot"})
_BEFORE_OPERAND = re.compile(
    r"[-+*/<>=~%^&|(,.\[]+|!=|select|distinct|where|and|or|not|on|as|when|then|else|case|\w+ by|having|set|between"
    r"|returning|from|join|into|column|like|ilike"
)
_AFTER_OPERAND = re.compile(r"[-+*/<>=~%^&|),.\[\]:!]+|from|as|is|in|not|and|or|then|end|between|like|asc|desc|")
_ESCAPE = re.compile(
    r"\\([0-7]{1,3})|\\x([0-9a-fA-F]{1,2})|((?:\\u[0-9a-fA-F]{4})+)|\\U([0-9a-fA-F]{8})|\\(.)|''", re.S
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_LINE_BREAK = re.compile(r"[ \t]*[\r\n]\s*")


def respell(sql: str, tokens: Sequence[Token], respellings: Sequence[Respelling]) -> str:
    at, pieces = 0, []
    for start, end, text in sorted(edit for respelling in respellings for edit in respelling(sql, tokens)):
        if start >= at:
            pieces += [sql[at:start], text]
            at = end
    return "".join([*pieces, sql[at:]])


def _word(sql: str, tokens: Sequence[Token], at: int) -> str:
    """Returns a token as written, in lower case and with its quotes. Beyond either end it is empty."""
    return " ".join(fold(sql[tokens[at].start : tokens[at].end + 1]).split()) if 0 <= at < len(tokens) else ""


def _words(sql: str, tokens: Sequence[Token], at: int, count: int) -> list[str]:
    return [_word(sql, tokens, each) for each in range(at, at + count)]


def _replaced(first: Token, last: Token, text: str) -> Edit:
    return first.start, last.end + 1, text


def names_pg_catalog(sql: str, tokens: Sequence[Token]) -> bool:
    return any(_qualifies(sql, tokens, at) for at, token in enumerate(tokens) if fold(token.text) == "pg_catalog")


def _qualifies(sql: str, tokens: Sequence[Token], at: int) -> bool:
    return _words(sql, tokens, at, 2) in (["pg_catalog", "."], ['"pg_catalog"', "."])


def drop_qualifiers(sql: str, tokens: Sequence[Token]) -> Iterator[Edit]:
    """Drops `pg_catalog.` from calls and collations, and `OPERATOR(…)` from around operators."""
    for at, token in enumerate(tokens):
        if token.token_type == TokenType.OPERATOR and ")" in (words := _words(sql, tokens, at, 8)) and words[1] == "(":
            first, end = 4 if _qualifies(sql, tokens, at + 2) else 2, words.index(")")
            if first < end and not any(word[0].isalnum() for word in words[first:end]):
                yield _replaced(token, tokens[at + end], f" {''.join(words[first:end])} ")
        elif fold(token.text) == "pg_catalog" and _qualifies(sql, tokens, at):
            is_call = _word(sql, tokens, at + 3) == "("
            if is_call or _word(sql, tokens, at - 1) == "collate":
                yield _replaced(token, tokens[at + 1], "")


def quote_names(sql: str, tokens: Sequence[Token]) -> Iterator[Edit]:
    """Quotes the words that DuckDB reserves, where they can only be names. Metabase also writes `AS select`."""
    # A word that qualifies a column is a table's alias too, as in pgAdmin's `pg_attribute at`.
    qualifiers = {fold(token.text) for token, dot in pairwise(tokens) if dot.token_type == TokenType.DOT}
    for at, token in enumerate(tokens):
        word = fold(token.text)
        if (word in _NAMES or word in _STATEMENT_NAMES or word == "select") and _word(sql, tokens, at) == word:
            before, _, after, then = _words(sql, tokens, at - 1, 4)
            if word == "select":
                is_name = before == "as" and after in (",", "from", ")")
            elif word in _STATEMENT_NAMES or before == "*":
                is_name = bool(_AFTER_OPERAND.fullmatch(after)) and [before, after] != ["(", "from"]
            else:
                is_name = after not in ("(", "{") and not (word == "lambda" and _starts_lambda(after, then))
            is_alias = word in _NAMES and after != "time" and word in qualifiers
            if is_name and (is_alias or _BEFORE_OPERAND.fullmatch(before)):
                yield _replaced(token, token, quote_identifier(word))


def _starts_lambda(after: str, then: str) -> bool:
    return not _AFTER_OPERAND.fullmatch(after) and then in (":", ",")


def simplify_clauses(sql: str, tokens: Sequence[Token]) -> Iterator[Edit]:
    """Drops words that change nothing, fills a subquery's empty select list, and makes a sample's size a percentage."""
    for at, token in enumerate(tokens):
        if token.token_type == TokenType.ONLY and _word(sql, tokens, at - 1) in ("from", "join", "update", ","):
            yield _replaced(token, token, "")
        elif fold(token.text) == "position" and _words(sql, tokens, at - 1, 2) == ["by", "position"]:
            yield _replaced(tokens[at - 1], token, "")
        elif token.token_type == TokenType.LATERAL and _word(sql, tokens, at + 1) != "(":
            yield _replaced(token, token, "")  # With it, DuckDB cannot bind some functions WITH ORDINALITY.
        elif token.token_type == TokenType.SELECT and _words(sql, tokens, at - 1, 3) == ["(", "select", "from"]:
            yield _replaced(token, token, "SELECT 1")
        elif token.token_type == TokenType.TABLE_SAMPLE and (words := _words(sql, tokens, at + 1, 5))[1] == "(":
            size = "".join(words[2 : words.index(")")]) if ")" in words else ""
            if words[0] in ("system", "bernoulli") and re.fullmatch(r"[\d.]+", size):
                # DuckDB's `system` takes 2,048 rows at a time, which is all or nothing of a small table.
                yield _replaced(tokens[at + 1], tokens[at + 1 + words.index(")")], f"bernoulli ({size} PERCENT)")


def read_strings(sql: str, tokens: Sequence[Token]) -> Iterator[Edit]:
    """Makes plain strings of those with escapes, a prefix, or parts on several lines."""
    for at, token in enumerate(tokens):
        kind = token.token_type
        if kind not in (TokenType.STRING, TokenType.BYTE_STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER):
            continue
        last = at
        while kind != TokenType.IDENTIFIER and _continues(sql, tokens, last):
            last += 1
        bodies = [sql[each.start : each.end + 1].partition("'")[2][:-1] for each in tokens[at : last + 1]]
        text = token.text if kind == TokenType.IDENTIFIER else "".join(bodies).replace("''", "'")
        prefix = _prefix(sql, tokens, at)
        if kind == TokenType.BYTE_STRING:
            yield _replaced(token, tokens[last], quote_literal(_unescaped("".join(bodies))))
        elif prefix == "u&":
            escape = tokens[last + 2].text if _word(sql, tokens, last + 1) == "uescape" and tokens[last + 2 :] else ""
            quote = quote_identifier if kind == TokenType.IDENTIFIER else quote_literal
            yield _replaced(tokens[at - 2], tokens[last + 2 * bool(escape)], quote(_unicode(text, escape or "\\")))
        elif prefix and kind == TokenType.STRING:
            yield _replaced(tokens[at - 1], tokens[last], f"CAST({quote_literal(prefix + text)} AS varbit)")
        elif last > at or kind == TokenType.NATIONAL_STRING:
            yield _replaced(token, tokens[last], quote_literal(text))


def _continues(sql: str, tokens: Sequence[Token], at: int) -> bool:
    if at + 1 == len(tokens) or tokens[at + 1].token_type != TokenType.STRING:
        return False
    return _LINE_BREAK.fullmatch(sql, tokens[at].end + 1, tokens[at + 1].start) is not None


def _prefix(sql: str, tokens: Sequence[Token], at: int) -> str:
    start = tokens[at].start
    for prefix in ("u&", "b", "x"):
        if at >= len(prefix) and fold(sql[tokens[at - len(prefix)].start : start]) == prefix:
            return prefix
    return ""


def _unescaped(body: str) -> str:
    data, at = bytearray(), 0
    for match in _ESCAPE.finditer(body):
        octal, byte, units, point, other = match.groups()
        data += body[at : match.start()].encode()
        at = match.end()
        if octal or byte:
            data.append((int(octal, 8) if octal else int(byte, 16)) % 256)
        elif units or point:
            data += _characters(units.split("\\u")[1:] if units else [point]).encode()
        elif other in ("u", "U"):
            raise _bad_escape()
        else:
            data += _CONTROLS.get(other, other or "'").encode()
    try:
        return _without_nul((data + body[at:].encode()).decode())
    except UnicodeError:
        raise _bad_bytes() from None


def _unicode(text: str, escape: str) -> str:
    mark = re.escape(escape)

    def read(match: re.Match[str]) -> str:
        if match[1]:
            return _characters(match[1].split(escape)[1:])
        if match[0] != escape * 2:
            raise _bad_escape()
        return escape

    return _without_nul(re.sub(rf"((?:{mark}(?:\+[0-9a-fA-F]{{6}}|[0-9a-fA-F]{{4}}))+)|{mark}.?", read, text))


def _characters(codes: Sequence[str]) -> str:
    """Returns the characters with these hexadecimal codes. Two surrogates make one."""
    try:
        return "".join(chr(int(code, 16)) for code in codes).encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        raise _bad_escape() from None


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise _bad_bytes()
    return text


def _bad_escape() -> StatementError:
    return StatementError(SqlState.SYNTAX_ERROR, "invalid Unicode escape")


def _bad_bytes() -> StatementError:
    return StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, 'invalid byte sequence for encoding "UTF8"')
