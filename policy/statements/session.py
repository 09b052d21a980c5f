"""Statements that the connection answers itself. The larger families have files of their own beside this one."""

from dataclasses import dataclass
from typing import Literal

from catalog.errors import SqlState, StatementError
from policy.sql.tokenizer import StatementText
from policy.statements.copying import CopyStatement, parse_copy_statement
from policy.statements.cursors import CursorStatement, parse_cursor_statement
from policy.statements.options import Options, read_options
from policy.statements.settings import SettingStatement, parse_setting_statement
from policy.statements.sql import starts_query
from policy.statements.token_reader import TokenReader
from policy.statements.transactions import TransactionStatement, parse_transaction_statement

_EXPLAIN_FLAGS = ("analyze", "analyse", "verbose", "costs", "settings", "buffers", "wal", "timing", "summary")


@dataclass(frozen=True)
class Discard:
    what: Literal["ALL", "PLANS", "SEQUENCES", "TEMP"]


@dataclass(frozen=True)
class Unlisten:
    pass


@dataclass(frozen=True)
class Explain:
    statement: StatementText
    analyze: bool = False
    format: str | None = None
    """The format is in lower case and not yet checked. Options other than it and ANALYZE are ignored."""


@dataclass(frozen=True)
class ShowTables:
    source: tuple[str, ...] = ()  # The name after FROM: a database, a schema, or both.


@dataclass(frozen=True)
class ShowAllTables:
    pass


@dataclass(frozen=True)
class ShowSchemas:
    pass


SessionStatement = (
    TransactionStatement
    | SettingStatement
    | CursorStatement
    | CopyStatement
    | Discard
    | Unlisten
    | Explain
    | ShowTables
    | ShowAllTables
    | ShowSchemas
)


def parse_session_statement(reader: TokenReader) -> SessionStatement | None:
    if reader.accept("EXPLAIN"):
        return _explain(reader)
    if reader.accept("DISCARD"):
        return Discard("TEMP" if reader.accept("TEMPORARY") else reader.choose("ALL", "PLANS", "SEQUENCES", "TEMP"))
    if reader.accept("UNLISTEN"):
        if not reader.accept("*"):
            reader.name("a channel name or *")
        return Unlisten()
    if word := reader.accept_any("LISTEN", "NOTIFY"):
        raise reader.error(f"{word} is not supported", SqlState.FEATURE_NOT_SUPPORTED, back=1)
    return (
        parse_transaction_statement(reader)
        or _listing(reader)
        or parse_setting_statement(reader)
        or parse_cursor_statement(reader)
        or parse_copy_statement(reader)
    )


def _listing(reader: TokenReader) -> ShowTables | ShowAllTables | ShowSchemas | None:
    if reader.at(".", ahead=2):
        return None
    if reader.accept("SHOW", "TABLES"):
        return ShowTables(reader.qualified_name("a database or schema", max_parts=2) if reader.accept("FROM") else ())
    if reader.accept("SHOW", "ALL", "TABLES"):
        return ShowAllTables()
    if reader.accept("SHOW", "SCHEMAS"):
        return ShowSchemas()
    return None


def _explain(reader: TokenReader) -> Explain:
    analyze = reader.accept_any("ANALYZE", "ANALYSE") is not None
    reader.accept("VERBOSE")
    position = reader.position
    options = read_options(reader) if reader.at("(") and not starts_query(reader, ahead=1) else {}
    flags, output_format = _explain_options(options, position)
    return Explain(reader.until("a statement"), analyze or "analyze" in flags or "analyse" in flags, output_format)


def _explain_options(options: Options, position: int) -> tuple[set[str], str | None]:
    flags, output_format = set(), None
    for name, value in options.items():
        if name == "format" and isinstance(value, str):
            output_format = value
        elif name not in _EXPLAIN_FLAGS:
            hint = f"The options are FORMAT with a name, and {', '.join(_EXPLAIN_FLAGS).upper()}."
            raise StatementError(SqlState.SYNTAX_ERROR, "unrecognized EXPLAIN option", hint, position=position)
        elif str(value).lower() in ("true", "on", "1"):
            flags.add(name)
        elif str(value).lower() not in ("false", "off", "0"):
            raise StatementError(SqlState.SYNTAX_ERROR, f"{name} requires a Boolean value", position=position)
    return flags, output_format
