"""Prepares a column of text for DuckDB's cast. Usual spellings pass in bulk, and each other value is read once."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import Notice, SqlState, StatementError
from policy.sql.definitions import Column
from policy.sql.quoting import quote_literal
from server.engine.loading.errors import shown, warning
from server.engine.loading.splitting import Indexes, flags_of
from server.engine.loading.values import FRACTIONS, INTEGERS, NO_VALUE, from_text, is_cast_from_json, is_moment
from server.ipc.load_options import LoadOptions
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.mapping import pg_type

Evaluate = Callable[[str, pa.Array], pa.Array]
"""Runs a DuckDB expression of `c0` on each value."""

_DAY = r"\d{4,}-\d\d-\d\d( \(BC\))?"
_OFFSET = r"(Z|[+-]\d\d(:\d\d)?)?"
_TIMES_OF_DAY = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b(.*)")


class BadValueError(Exception):
    """The value at index `row` of a block cannot be read. The loader turns this into an error with its line."""

    def __init__(self, row: int, is_out_of_range: bool = False) -> None:
        self.row, self.is_out_of_range = row, is_out_of_range


def matching(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def first_row(flags: pa.Array) -> int | None:
    return int(flags_of(flags).argmax()) if pc.any(flags).as_py() else None


def read_distinct(values: pa.Array, read: Callable[[Any], str | None]) -> pa.Array:
    encoded, results = values.dictionary_encode(), []
    for value in encoded.dictionary.to_pylist():
        try:
            results.append(read(value))
        except (ValueError, struct.error, OverflowError) as error:
            raise BadValueError(values.index(value).as_py(), isinstance(error, OverflowError)) from None
    return pa.array(results, pa.string()).take(encoded.indices)


def cast_sql(column: Column, source: str, cast: str = "CAST") -> str:
    if is_cast_from_json(parse_type(column.type)):
        # Cast from JSON, a NULL would become a union that holds one.
        return f"CASE WHEN {source} IS NOT NULL THEN {cast}({cast}({source} AS JSON) AS {column.type}) END"
    return f"{cast}({source} AS {column.type})"


@dataclass
class TextColumn:
    column: Column
    options: LoadOptions
    is_file: bool
    evaluate: Evaluate
    notify: Callable[[Notice], None]
    has_warned: bool = False

    def read(self, values: pa.Array, lines: Indexes) -> pa.Array:
        kind = parse_type(self.column.type)
        if kind.name in ("VARCHAR", "ENUM", "JSON", "GEOMETRY") or (kind.name == "BLOB" and self.is_file):
            return values
        if kind.name in INTEGERS or kind.name in FRACTIONS:
            values = self._without_separators(values)
        elif is_moment(kind):
            values = by_format(values, self.options, self.evaluate)
        is_usual = matching(values, _usual(kind))
        if not pc.all(is_usual, min_count=0).as_py():
            unusual = pc.if_else(is_usual, pa.scalar(None, pa.string()), values)
            values = pc.if_else(is_usual, values, read_distinct(unusual, lambda text: from_text(text, kind)))
            if kind.name == "DECIMAL":
                self._warn_of_rounding(values, lines, kind.numbers[1])
        return values

    def _without_separators(self, values: pa.Array) -> pa.Array:
        point, thousands = self.options.decimal_separator or ".", self.options.thousands
        if thousands:
            mark = f"\\x{{{ord(thousands):x}}}"
            is_grouped = matching(values, rf"\s*[+-]?\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}}([{point}]\d*)?\s*")
            values = pc.if_else(is_grouped, pc.replace_substring(values, thousands, ""), values)
        if point == ",":
            if (row := first_row(pc.match_substring(values, "."))) is not None:
                raise BadValueError(row)
            values = pc.replace_substring(values, ",", ".")
        return values

    def _warn_of_rounding(self, values: pa.Array, lines: Indexes, scale: int) -> None:
        row = first_row(pc.match_substring_regex(values, rf"\.\d{{{scale}}}0*[1-9]"))
        if row is not None and not self.has_warned:
            self.has_warned = True
            message = f'line {lines[row]}, column "{self.column.name}": {shown(values[row].as_py())}'
            self.notify(warning(f"{message} was rounded to {self.column.type}"))


def by_format(values: pa.Array, options: LoadOptions, evaluate: Evaluate) -> pa.Array:
    """Respells the values that DATEFORMAT or TIMESTAMPFORMAT describes, and leaves the others."""
    day, moment = options.dateformat, options.timestampformat
    formats = {"DATE": [day], "": [moment, *(day and day + clock for clock in _TIMES_OF_DAY)]}
    cases = ""
    for kind, spellings in formats.items():
        if any(spellings):
            parsed = f"try_strptime(trim(c0), [{', '.join(quote_literal(text) for text in spellings if text)}])"
            is_day = kind and not re.search("%-?[HIXTc]", day or "")
            # %Y would read 24 as the year 24, so such a value is left as it was.
            cases += f" WHEN year({parsed}) >= 100 THEN CAST({f'CAST({parsed} AS DATE)' if is_day else parsed} AS TEXT)"
    return evaluate(f"CASE{cases} ELSE c0 END", values) if cases and len(values) else values


def _usual(kind: DuckType) -> str:
    if kind.name in INTEGERS:
        return r"-?\d+"
    if kind.name == "DECIMAL":
        return rf"-?\d+(\.\d{{0,{kind.numbers[1]}}})?"
    # DuckDB would cut a fraction that is too fine for the type, where PostgreSQL rounds it.
    clock = rf"\d\d:\d\d:[0-5]\d(\.\d{{1,{9 if kind.name.endswith('_NS') else 6}}})?"
    return {
        "float4": r"-?\d{1,18}(\.\d+)?",
        "float8": r"-?\d{1,99}(\.\d+)?(e[+-]?\d\d?)?",
        "bool": "t|f|true|false|TRUE|FALSE|0|1",
        "date": _DAY,
        "time": clock,
        "timestamp": f"{_DAY}([ T]{clock})?",
        "timestamptz": f"{_DAY}([ T]{clock}{_OFFSET})?",
        "uuid": "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    }.get(pg_type(kind).typname, r"[^\s\S]")


def bad_value(place: str, column: Column, value: str, is_out_of_range: bool, options: LoadOptions) -> StatementError:
    kind, where = parse_type(column.type), f'{place}, column "{column.name}"'
    if is_out_of_range or (kind.name in INTEGERS | FRACTIONS and re.fullmatch(r"-?\d+", value)):
        sqlstate = SqlState.DATETIME_FIELD_OVERFLOW if is_moment(kind) else SqlState.NUMERIC_VALUE_OUT_OF_RANGE
        message = f"{where}: {shown(value)} is out of range for type {column.type}"
        return StatementError(sqlstate, message, code="at a line")
    sqlstate = SqlState.INVALID_DATETIME_FORMAT if is_moment(kind) else SqlState.INVALID_TEXT_REPRESENTATION
    message = f"{where}: invalid input syntax for type {column.type}: {shown(value)}"
    hint = _advice(value, kind, place == f"line {(options.skip or 0) + 1}", options)
    return StatementError(sqlstate, message, hint, code="at a line")


def _advice(value: str, kind: DuckType, is_first_line: bool, options: LoadOptions) -> str | None:
    if not value and options.format == "csv":
        return "A quoted empty string is not NULL. Give FORCE_NULL (column, …) or FORCE_NULL * to read it as NULL."
    if NO_VALUE.fullmatch(value):
        return f"If it stands for no value, give NULL {quote_literal(value)}."
    if not re.search(r"\d", value):
        return "If this line is a header, give HEADER." if is_first_line else None
    if is_moment(kind):
        if choices := date_formats(value):
            return f"Give DATEFORMAT {choices}."
        if re.match(r"\d{4}-\d\d-\d\d[ T]\d", value) and pg_type(kind).typname != "timestamptz":
            return "A time of day needs a TIMESTAMP column, and an offset a TIMESTAMPTZ column."
        return "Write it as 2024-12-31, or describe it with DATEFORMAT or TIMESTAMPFORMAT."
    if kind.name in INTEGERS | FRACTIONS and re.fullmatch(r"[-+\d\s.,'\u2019]+", value):
        whole = "The column holds whole numbers. " * (kind.name in INTEGERS)
        return f"{whole}For 1.234,5 give DECIMAL_SEPARATOR ',' and THOUSANDS '.'; for 1,234.5 give THOUSANDS ','."
    return None


def date_formats(value: str) -> str | None:
    """Returns, for a hint, the formats that a date with its year at the end could have."""
    if not (match := _DAY_AND_MONTH.match(value)):
        return None
    first, mark, second, year, _ = match.groups()
    last = "%Y" if len(year) == 4 else "%y"
    orders = [("%d", "%m", last)] * (int(second) <= 12) + [("%m", "%d", last)] * (int(first) <= 12)
    orders += [("%y", "%m", "%d")] * (len(year) == 2 and int(second) <= 12)
    return " or ".join(f"'{mark.join(order)}'" for order in orders) or None
