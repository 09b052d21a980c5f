"""Reads a literal as PostgreSQL's input function for its type does, and writes it as DuckDB reads that value."""

import json
import math
import re
import struct
from dataclasses import replace
from decimal import Decimal

from catalog.errors import SqlState, StatementError
from policy.postgres.array_input import Elements, read_array
from policy.postgres.time_input import time_literal
from policy.postgres.typed.types import (
    FLOATS,
    INT4,
    INT8,
    INTEGER_DIGITS,
    MAX_DIGITS,
    SQL_NAMES,
    TEXT,
    Type,
    common_type,
    numeric,
)
from policy.postgres.typed.values import Value, constant, fill, listed, null, string
from policy.sql.quoting import fold, quote_literal
from policy.sql.tokenizer import BLANKS

TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")

_BITS = {"int2": 16, "int4": 32, "int8": 64}
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]{1,4})?")
_BYTES = re.compile(rb"\\(\\|[0-3][0-7][0-7]|)")


def number(text: str) -> Value:
    """Returns a number that stands in a statement without quotes. One that no DECIMAL holds is a `float8`."""
    for kind in (INT4, INT8):
        if re.fullmatch(r"-?[0-9]{1,19}", text) and _fits(int(text), kind):
            return _integer(int(text), kind)
    return _decimal(text) or replace(read(text, Type("float8")), text=text)


def read(text: str, kind: Type) -> Value:
    """Returns a value of the type, without the limits in its brackets. A `numeric` keeps the places that it has."""
    if kind.dimensions:
        return _array(text, kind)
    word, name = fold(text.strip(BLANKS)), kind.name
    if name in TIMES:
        return constant(time_literal(text, name), Type(name))
    if name in INTEGER_DIGITS and re.fullmatch(r"[-+]?[0-9]+", word):
        if len(word.lstrip("+-0")) > INTEGER_DIGITS[name] or not _fits(int(Decimal(word)), kind):
            raise _out_of_range(text, name)
        return _integer(int(Decimal(word)), Type(name))
    if name == "numeric" and (_NUMBER.fullmatch(word) or word.lstrip("+-") in ("nan", "inf", "infinity")):
        if not (_NUMBER.fullmatch(word) and (value := _decimal(word))):
            message = f'"{text}" does not fit a numeric, which has at most {MAX_DIGITS} digits here'
            raise StatementError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message, "Cast it to float8.")
        return value
    if name in ("text", "bpchar"):
        return replace(string(text), type=Type(name))
    try:
        return constant(f"CAST({_source(text, word, name)} AS {kind.sql})", Type(name))
    except ValueError:
        message = f'invalid input syntax for type {SQL_NAMES.get(name, name)}: "{text}"'
        raise StatementError(SqlState.INVALID_TEXT_REPRESENTATION, message) from None


def _source(text: str, word: str, name: str) -> str:
    if name == "bool":
        for truth, words in (("true", ("true", "yes", "on", "1")), ("false", ("false", "no", "off", "0"))):
            if word not in ("", "o") and any(each.startswith(word) for each in words):
                return truth
    elif name in FLOATS and word.lstrip("+-") in ("nan", "inf", "infinity") and not word.startswith(("--", "++")):
        return quote_literal(str(float(word)))
    elif name in FLOATS and _NUMBER.fullmatch(word):
        value = float(word)
        if name == "float4":
            value = struct.unpack("f", struct.pack("f", value))[0] if abs(value) < 3.4028235677e38 else math.inf
        if math.isinf(value) or (value == 0 and Decimal(word) != 0):
            raise _out_of_range(text, name)
        return quote_literal(word.removeprefix("+"))
    elif name == "bytea":
        data = bytes.fromhex(text[2:]) if text.startswith("\\x") else _BYTES.sub(_unescaped, text.encode())
        return f"unhex('{data.hex()}')"
    elif name == "uuid" and re.fullmatch(r"(\{)?(?:[0-9a-f]{4}-?){7}[0-9a-f]{4}(?(1)\})", fold(text)):
        return quote_literal(re.sub(r"[-{}]", "", text))
    elif name == "bit" and re.fullmatch(r"b?[01]+|x[0-9a-f]+", word):
        return quote_literal(f"{int(word[1:], 16):0{4 * len(word) - 4}b}" if word[0] == "x" else word.lstrip("b"))
    elif name == "json":
        json.loads(text, parse_constant=int, parse_int=float)
        return quote_literal(text)
    raise ValueError


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes([int(escape[1], 8)])


def _fits(value: int, kind: Type) -> bool:
    return bool(-(2 ** (_BITS[kind.name] - 1)) <= value < 2 ** (_BITS[kind.name] - 1))


def _integer(value: int, kind: Type) -> Value:
    # DuckDB gives a plain number the narrower of INTEGER and BIGINT that holds its digits.
    is_plain = kind.name == ("int4" if abs(value) < 2**31 else "int8") and abs(value) < 2**63
    return constant(str(value) if is_plain else f"CAST({value} AS {kind.sql})", kind, str(value))


def _decimal(text: str) -> Value | None:
    if len(text.lower().partition("e")[2]) > 5:  # Writing it out could fill the memory.
        return None
    digits = format(Decimal(text), "f")
    whole, _, fraction = digits.lstrip("-").partition(".")
    if max(1, len(whole)) + len(fraction) > MAX_DIGITS:
        return None
    kind = numeric(len(whole), len(fraction))
    return constant(digits if fraction else f"CAST('{digits}' AS {kind.sql})", kind, digits)


def _out_of_range(text: str, name: str) -> StatementError:
    message = f'value "{text}" is out of range for type {SQL_NAMES[name]}'
    return StatementError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)


def _array(text: str, kind: Type) -> Value:
    leaves: list[Value] = []

    def written(elements: Elements) -> str:
        parts = []
        for element in elements:
            if isinstance(element, list):
                parts.append(written(element))
            else:
                leaves.append(null(TEXT) if element is None else read(element, kind.element))
                parts.append("NULL" if element is None else listed(1, len(leaves)))
        return f"[{', '.join(parts)}]"

    elements, dimensions = read_array(text)
    layout = written(elements)
    types = [leaf.type for leaf in leaves if not leaf.is_null]
    element = common_type(types) if types else replace(Type(kind.name), digits=1 if kind.name == "numeric" else None)
    result = element.with_dimensions(dimensions)
    items = tuple(null(element) if leaf.is_null else leaf for leaf in leaves)
    return replace(fill(f"CAST({layout} AS {result.sql})", result, *leaves), items=items)
