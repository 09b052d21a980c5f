"""`SELECT set_config(…)`, which is how a driver writes a SET that takes parameters.

Only a query of nothing but such calls, on plain values, changes the session. Inside any other query the optimizer
would decide whether a call runs, and how often. pgAdmin's form is one more: it reads the row of one setting, so that
the calls run only on a server that has it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from policy.sql.tokenizer import StatementText, TokenKind
from policy.statements.token_reader import TokenReader
from server.ipc.requests import BoundValue
from server.pgtypes.parameters import decode_parameter
from server.query.variables import asks_for_rights

_Argument = str | int | None
"""A text, a parameter's number, or NULL."""

_ARGUMENT_TYPES = ("VARCHAR", "VARCHAR", "BOOLEAN")


@dataclass(frozen=True)
class _Call:
    arguments: tuple[_Argument, ...]
    column: str


@dataclass(frozen=True)
class SetConfig:
    calls: tuple[_Call, ...]
    required_setting: str | None = None

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(Column(call.column, "VARCHAR") for call in self.calls)

    def parameter_types(self, count: int) -> tuple[str | None, ...]:
        pairs = (pair for call in self.calls for pair in zip(call.arguments, _ARGUMENT_TYPES, strict=True))
        return tuple(map(dict(pairs).get, range(1, count + 1)))

    def assignments(self, oids: Sequence[int], values: Sequence[BoundValue]) -> list[tuple[str, str | None, bool]]:
        """Returns each setting's name, its value or None for the default, and whether it is transaction-local."""

        def read(argument: _Argument, kind: str) -> str | None:
            if not isinstance(argument, int):
                sent, oid = BoundValue(None if argument is None else argument.encode(), binary=False), 0
            elif 0 < argument <= len(values):
                sent, oid = values[argument - 1], oids[argument - 1]
            else:
                raise StatementError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${argument}")
            value = decode_parameter(sent.data, sent.binary, oid, kind).value
            return None if value is None else str(value)

        rows = (map(read, call.arguments, _ARGUMENT_TYPES) for call in self.calls)
        return [(name or "", value, (local or "").lower() in ("true", "t", "on", "1")) for name, value, local in rows]


def find_set_config(text: StatementText) -> SetConfig | None:
    """Refuses any other query that may mean to switch, since it would run as the identity that it meant to leave."""
    if "set_config" not in text.text.lower():
        return None
    if found := _plain_calls(text):
        return found
    for call, bracket, name in zip(text.tokens, text.tokens[1:], text.tokens[2:], strict=False):
        may_switch = name.kind is TokenKind.PARAMETER or asks_for_rights(name.value, "")
        if (call.value.lower(), bracket.value) == ("set_config", "(") and may_switch:
            message = "set_config must be in a SELECT of its own, with plain values or parameters"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    return None


def _plain_calls(text: StatementText) -> SetConfig | None:
    reader = TokenReader(text)
    try:
        reader.expect("SELECT")
        calls = reader.comma_list(lambda: _call(reader))
        required = _one_setting(reader) if reader.accept("FROM") else None
        reader.finish()
    except StatementError:
        return None
    return SetConfig(calls, required) if all(len(call.arguments) == len(_ARGUMENT_TYPES) for call in calls) else None


def _one_setting(reader: TokenReader) -> str:
    reader.accept("PG_CATALOG", ".")
    if not reader.accept("PG_SETTINGS"):
        reader.expect("PG_SHOW_ALL_SETTINGS", "(", ")")
    reader.expect("WHERE", "NAME", "=")
    return reader.string("a setting's name")


def _call(reader: TokenReader) -> _Call:
    reader.accept("PG_CATALOG", ".")
    reader.expect("SET_CONFIG")
    arguments = reader.bracketed_list(lambda: _argument(reader))
    return _Call(arguments, reader.folded_name("a column name") if reader.accept("AS") else "set_config")


def _argument(reader: TokenReader) -> _Argument:
    argument: _Argument
    if word := reader.accept_any("TRUE", "FALSE", "NULL"):
        argument = None if word == "NULL" else word.lower()
    elif (token := reader.take("a value", TokenKind.STRING, TokenKind.PARAMETER)).kind is TokenKind.STRING:
        argument = token.value
    elif token.value[1:].isdecimal():
        argument = int(token.value[1:10])
    else:
        raise reader.expected("a numbered parameter")
    if reader.accept(":", ":"):
        reader.choose("TEXT", "VARCHAR", "BOOLEAN", "BOOL")
    return argument
