"""Reads the value in a SET into the form that SHOW prints."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.calendar import SECOND, offset_text
from policy.postgres.time_input.intervals import read_interval
from policy.postgres.time_input.zones import FULL_NAMES
from policy.sql.quoting import fold
from policy.sql.tokenizer import TokenKind, split_statements
from server.ipc.quantities import quantity_text, read_quantity
from server.ipc.variables import Variable
from server.pgtypes.zones import find_zone

_TRUTH = {"1": "on", "0": "off", "of": "off"} | {
    word[:length]: truth
    for word, truth in (("true", "on"), ("yes", "on"), ("false", "off"), ("no", "off"))
    for length in range(1, len(word) + 1)
}
_DATE_ORDERS = {"ymd": "YMD", "dmy": "DMY", "euro": "DMY", "european": "DMY"}
_DATE_ORDERS |= dict.fromkeys(("mdy", "us", "noneuro", "noneuropean", "default"), "MDY")


def read_value(variable: Variable, value: str, current: str) -> str:
    try:
        if variable.name == "DateStyle":
            return _date_style(value, current)
        if variable.choices:
            choices = {fold(choice): choice for choice in variable.choices}
            return choices[_TRUTH.get(fold(value), fold(value))]
        if variable.kind in ("integer", "real"):
            return _number(variable, value)
        return _READERS.get(variable.name, str)(value)
    except (KeyError, ValueError, OverflowError):
        if variable.otherwise == "keep":
            return value
        message = f'invalid or unsupported value for parameter "{variable.name}": "{value}"'
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message, _hint(variable)) from None


def _hint(variable: Variable) -> str | None:
    if variable.kind in ("integer", "real"):
        return f"Give a number from {variable.low:.10g} to {variable.high:.10g} {variable.unit}".rstrip() + "."
    return f"Available values: {', '.join(map(repr, variable.choices))}." if variable.choices else None


def _number(variable: Variable, value: str) -> str:
    number = read_quantity(value, variable.unit)
    number = round(number) if variable.kind == "integer" else number
    if variable.otherwise == "clamp":
        number = min(max(number, variable.low), variable.high)
    if not variable.low <= number <= variable.high:
        raise ValueError
    return quantity_text(number, variable.unit)


def _date_style(value: str, current: str) -> str:
    """Dates are written in ISO's style only. The order has no effect, since a date that needs one is refused."""
    orders = {_DATE_ORDERS[word] for part in fold(value).split(",") if (word := part.strip()) != "iso"}
    if len(orders) > 1:
        raise ValueError
    return f"ISO, {orders.pop()}" if orders else current


def _encoding(value: str) -> str:
    """Reads client_encoding. psql asks for SQL_ASCII, or raw bytes, in the C locale, and asyncpg sends quotes."""
    return {"utf8": "UTF8", "unicode": "UTF8", "sqlascii": "SQL_ASCII"}[re.sub(r"[^a-z0-9]", "", fold(value))]


def _time_zone(value: str) -> str:
    """A number or an interval counts east of Greenwich. POSIX zones such as `GMT+5`, which pgJDBC sends, count west."""
    if interval := re.fullmatch(r"interval\s*'([^']*)'", value, re.IGNORECASE):
        months, days, microseconds = read_interval(interval[1])
        if months or days:
            raise ValueError
        value = _posix_zone(int(microseconds / SECOND))
    elif re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value, re.ASCII):
        value = _posix_zone(int(float(value) * 3600))
    find_zone(value)
    return FULL_NAMES.get(fold(value), value.upper())


def _posix_zone(seconds_east: int) -> str:
    offset = offset_text(seconds_east).decode()
    return f"<{offset}>{'+' if seconds_east < 0 else '-'}{offset[1:]}"


def _role(value: str) -> str:
    return "none" if fold(value) == "none" else value


@lru_cache
def schemas_in(search_path: str) -> tuple[str, ...]:
    statements = split_statements(search_path, 1)
    tokens = statements[0].tokens if statements else ()
    return tuple(token.value for token in tokens if token.kind is not TokenKind.SYMBOL and token.value != "$user")


def _search_path(value: str) -> str:
    schemas_in(value)
    return value


_READERS: Mapping[str, Callable[[str], str]] = {
    "client_encoding": _encoding,
    "role": _role,
    "search_path": _search_path,
    "session_authorization": _role,
    "TimeZone": _time_zone,
}
