"""Cursors and prepared statements. Their names are in lower case unless quoted, as the protocol's own names are."""

from dataclasses import dataclass

from catalog.errors import SqlState
from policy.sql.tokenizer import StatementText, TokenKind
from policy.statements.token_reader import TokenReader

# PostgreSQL's row counts are 64-bit, which is 19 digits.
_MAX_COUNT_DIGITS = 19


@dataclass(frozen=True)
class Declare:
    name: str
    query: StatementText
    binary: bool = False
    scroll: bool | None = None
    hold: bool = False


@dataclass(frozen=True)
class Fetch:
    name: str
    count: int | None = 1  # The count is above zero. None means ALL.


@dataclass(frozen=True)
class Move:
    name: str
    count: int | None = 1  # The count is zero or more. None means ALL.


@dataclass(frozen=True)
class Close:
    name: str | None  # None means ALL.


@dataclass(frozen=True)
class Prepare:
    name: str
    statement: StatementText
    types: tuple[str, ...] = ()  # The source text of each parameter type, not yet checked.


@dataclass(frozen=True)
class Execute:
    name: str
    arguments: tuple[str, ...] = ()
    """The source text of each argument, which may be any expression and is not yet checked."""


@dataclass(frozen=True)
class Deallocate:
    name: str | None  # None means ALL.


CursorStatement = Declare | Fetch | Move | Close | Prepare | Execute | Deallocate


def parse_cursor_statement(reader: TokenReader) -> CursorStatement | None:
    if reader.accept("DECLARE"):
        return _declare(reader)
    if verb := reader.accept_any("FETCH", "MOVE"):
        count = _count(reader)
        if count == 0 and verb == "FETCH":
            raise _forward_only(reader)  # It would read the current row again.
        reader.accept_any("FROM", "IN")
        name = reader.folded_name("a cursor name")
        return Fetch(name, count) if verb == "FETCH" else Move(name, count)
    if reader.accept("CLOSE"):
        return Close(None if reader.accept("ALL") else reader.folded_name("a cursor name or ALL"))
    if reader.at("PREPARE", "TRANSACTION") and reader.at_kind(TokenKind.STRING, ahead=2):
        raise reader.error("two-phase commit is not supported", SqlState.FEATURE_NOT_SUPPORTED)
    if reader.accept("PREPARE"):
        name = reader.folded_name("a statement name")
        types = _texts(reader, "a type")
        reader.expect("AS")
        return Prepare(name, reader.until("a statement"), types)
    if reader.accept("EXECUTE"):
        return Execute(reader.folded_name("a statement name"), _texts(reader, "an argument"))
    if reader.accept("DEALLOCATE"):
        reader.accept_before_name("PREPARE")
        return Deallocate(None if reader.accept("ALL") else reader.folded_name("a statement name or ALL"))
    return None


def _texts(reader: TokenReader, what: str) -> tuple[str, ...]:
    if reader.accept("(", ")") or not reader.at("("):
        return ()
    return reader.bracketed_list(lambda: reader.until(what, ",", ")").text)


def _declare(reader: TokenReader) -> Declare:
    name = reader.folded_name("a cursor name")
    options = set()
    while (word := reader.choose("CURSOR", "BINARY", "SCROLL", "NO SCROLL", "INSENSITIVE", "ASENSITIVE")) != "CURSOR":
        options.add(word)
    if {"SCROLL", "NO SCROLL"} <= options:
        raise reader.error("cannot specify both SCROLL and NO SCROLL", SqlState.INVALID_CURSOR_DEFINITION, back=1)
    scroll = True if "SCROLL" in options else False if "NO SCROLL" in options else None
    hold = reader.accept_any("WITH HOLD", "WITHOUT HOLD") == "WITH HOLD"
    reader.expect("FOR")
    return Declare(name, reader.until("a query"), "BINARY" in options, scroll, hold)


def _count(reader: TokenReader) -> int | None:
    # A last word is the cursor's name, even one such as `next`.
    if reader.at_end(1) or reader.accept("NEXT"):
        return 1
    if reader.accept_any("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD"):
        raise _forward_only(reader)
    reader.accept("FORWARD")
    if reader.accept("ALL"):
        return None
    if reader.accept("-"):
        raise _forward_only(reader)
    if not reader.accept("+") and not reader.at_kind(TokenKind.NUMBER):
        return 1
    digits = reader.take("a number of rows", TokenKind.NUMBER).value
    if not digits.isdigit():
        raise reader.error("syntax error: expected a whole number of rows", back=1)
    if len(digits) > _MAX_COUNT_DIGITS or int(digits) >= 2**63:
        raise reader.error("the number of rows is out of range", SqlState.NUMERIC_VALUE_OUT_OF_RANGE, back=1)
    return int(digits)


def _forward_only(reader: TokenReader) -> Exception:
    hint = "Use NEXT, FORWARD, ALL or a number of rows above zero."
    return reader.error("cursor can only scan forward", SqlState.FEATURE_NOT_SUPPORTED, hint, back=1)
