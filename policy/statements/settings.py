"""SET, RESET and SHOW. A setting's name is in lower case, and the phrases of SQL become the setting that they mean."""

import re
from dataclasses import dataclass
from typing import Literal

from catalog.errors import SqlState
from policy.sql.quoting import fold, quote_literal
from policy.statements.token_reader import TokenReader

Scope = Literal["SESSION", "LOCAL", "GLOBAL"]

_PHRASES = (
    ("TIME ZONE", "timezone"),
    ("TRANSACTION ISOLATION LEVEL", "transaction_isolation"),
    ("SESSION AUTHORIZATION", "session_authorization"),
)
# A name is usually an extension's prefix and one word. This leaves room for the longer ones that applications make up.
_MAX_NAME_PARTS = 8


@dataclass(frozen=True)
class Set:
    name: str
    values: tuple[str, ...] | None
    """None means DEFAULT. A bare word is in lower case."""
    scope: Scope = "SESSION"


@dataclass(frozen=True)
class Reset:
    name: str | None  # None means ALL.
    scope: Scope = "SESSION"


@dataclass(frozen=True)
class Show:
    name: str | None  # None means ALL. To DuckDB, a name that is no setting's is a table to describe.


SettingStatement = Set | Reset | Show


def parse_setting_statement(reader: TokenReader) -> SettingStatement | None:
    if reader.at("VARIABLE", ahead=1) and reader.at_name(2) and not reader.at("TO", ahead=2):
        return None
    if reader.accept("SET"):
        return _set(reader)
    if reader.accept("RESET"):
        scope = _scope(reader)
        return Reset(None if reader.accept("ALL") else _name(reader), scope)
    if reader.at("SHOW") and not reader.at(".", ahead=2):
        reader.expect("SHOW")
        return Show(None if reader.accept("ALL") else _name(reader))
    return None


def _scope(reader: TokenReader) -> Scope:
    if not reader.at_name(1) or reader.at("SESSION", "AUTHORIZATION"):
        return "SESSION"
    scope: Scope | None = reader.accept_any("SESSION", "LOCAL", "GLOBAL")
    return scope or "SESSION"


def _name(reader: TokenReader) -> str:
    for phrase, name in _PHRASES:
        if reader.accept_any(phrase):
            return name
    return fold(".".join(reader.qualified_name("a setting's name", _MAX_NAME_PARTS)))


def _set(reader: TokenReader) -> Set:
    scope = _scope(reader)
    if reader.accept("TIME", "ZONE"):
        if reader.accept("INTERVAL"):
            return Set("timezone", (_interval(reader),), scope)
        return Set("timezone", None if reader.accept("LOCAL") else _one_value(reader), scope)
    if reader.accept("SESSION", "AUTHORIZATION"):
        return Set("session_authorization", _one_value(reader), scope)
    if reader.keyword(1) not in ("TO", "=", "."):
        if reader.accept("NAMES"):
            return Set("client_encoding", None if reader.at_end() else _one_value(reader), scope)
        if reader.accept("SCHEMA"):
            return Set("search_path", _one_value(reader), scope)
        if reader.accept("ROLE"):
            return Set("role", _one_value(reader), scope)
    name = _name(reader)
    reader.choose("TO", "=")
    return Set(name, None if reader.accept("DEFAULT") else reader.comma_list(lambda: reader.value("a value")), scope)


def _one_value(reader: TokenReader) -> tuple[str] | None:
    return None if reader.accept("DEFAULT") else (reader.value("a value"),)


def _interval(reader: TokenReader) -> str:
    """Reads Sequelize's `INTERVAL '+02:00' HOUR TO MINUTE`, and the like, into the form that `set_config` takes."""
    text = reader.string("an offset such as '+02:00'").strip()
    fields = reader.accept_any("HOUR TO MINUTE", "HOUR")
    if fields == "HOUR" and re.fullmatch(r"[+-]?\d+", text):
        text += ":00"
    elif fields and not re.fullmatch(r"[+-]?\d+:00" if fields == "HOUR" else r"[+-]?\d+:\d+", text):
        raise reader.error("a time zone's interval is written as '+HH:MM'", SqlState.INVALID_PARAMETER_VALUE, back=1)
    return f"INTERVAL {quote_literal(text)}"
