"""Turns the `params` of a request into the typed values that a Bind message would carry."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from server.ipc.requests import BoundValue
from server.pgtypes.mapping import PG_TYPES_BY_NAME
from server.pgtypes.parameters import ANY_ARRAY_OID

_NUMBER_TYPES = ("int4", "int8", "numeric", "float8")
# The front process, which serves everyone, spends microseconds and over a hundred bytes on each value.
_MAX_VALUES = 100_000


@dataclass(frozen=True)
class _Number:
    """A number as it was written, since a float would lose digits."""

    text: str


def read_parameters(parsed: Collection[object], body: bytes) -> list[tuple[int, BoundValue]]:
    """Returns the type and the value of each parameter. A string or a null has no type, and takes that of its place.

    `parsed` has them with floats for numbers, so they are read again from `body`.
    """
    _require_few(parsed)
    try:
        given = json.loads(body, parse_int=_Number, parse_float=_Number, parse_constant=_Number)["params"]
        return [(_oid(value), BoundValue(_bytes(value), binary=False)) for value in given]
    except UnicodeError:
        message = "a parameter holds half of a surrogate pair"
        raise StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message) from None
    except RecursionError:
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, "a parameter is nested too deeply") from None


def _require_few(params: Collection[object]) -> None:
    waiting, count = [params], 0
    while waiting:
        values = waiting.pop()
        if (count := count + len(values)) > _MAX_VALUES:
            hint = "Send a long list as one string, and cast it."
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"params has more than {_MAX_VALUES:,} values", hint)
        waiting += (v.values() if isinstance(v, dict) else v for v in values if isinstance(v, list | dict))


def _oid(value: object) -> int:
    if value == []:
        return ANY_ARRAY_OID
    name = _type_name(value)
    return PG_TYPES_BY_NAME[name].oid if name else 0


def _type_name(value: object) -> str | None:
    match value:
        case bool():
            return "bool"
        case _Number(text):
            digits = text.removeprefix("-")
            if digits.isdecimal():
                return "numeric" if len(digits) > 18 else "int8" if len(digits) > 9 else "int4"
            return "numeric" if digits.replace(".", "").isdecimal() else "float8"
        case list():
            return _array_type_name([item for item in value if item is not None])
        case dict():
            return "json"
    return None


def _array_type_name(items: Sequence[object]) -> str | None:
    """An array is a list if its items are plain values of one kind, and a JSON document otherwise."""
    names = {"text" if isinstance(item, str) else _type_name(item) for item in items}
    if not names:
        return "_text"
    if names <= set(_NUMBER_TYPES):
        return "_" + next(name for name in reversed(_NUMBER_TYPES) if name in names)
    return f"_{names.pop()}" if names in ({"text"}, {"bool"}) else "json"


def _bytes(value: object) -> bytes | None:
    if value is None:
        return None
    if isinstance(value, list) and _type_name(value) != "json":
        return ("{" + ",".join(map(_array_item, value)) + "}").encode()
    return (value if isinstance(value, str) else _as_json(value)).encode()


def _array_item(item: object) -> str:
    if isinstance(item, str):
        return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return _as_json(item)


def _as_json(value: object) -> str:
    match value:
        case _Number(text):
            return text
        case list():
            return f"[{','.join(map(_as_json, value))}]"
        case dict():
            return "{" + ",".join(f"{_as_json(key)}:{_as_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
