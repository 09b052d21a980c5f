"""Finds the values of one column that `read_csv`, or the cast into a table after it, would change."""

from dataclasses import dataclass
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import Notice, SqlState, StatementError
from policy.sql.definitions import Column
from server.engine.loading.columns import date_formats, doubtful_thousands, first_row, matching
from server.engine.loading.errors import shown
from server.engine.loading.read_csv.stray_words import StrayWords
from server.engine.loading.splitting import Records
from server.engine.loading.values import FRACTIONS, INTEGERS, is_moment
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.mapping import pg_type

_SHORT_YEAR = r"\s*\d\d?[-/. ]\d\d?[-/. ]\d\d?(\D.*)?"
_YEAR_LAST = r"\s*\d\d?[-/. ]\d\d?[-/. ]\d{4}.*"
_UP_TO_TWELVE = r"(0?[1-9]|1[0-2])"
_EITHER_ORDER = rf"\s*{_UP_TO_TWELVE}[-/. ]{_UP_TO_TWELVE}[-/. ]\d{{4}}.*"
_DIGITS = r"(\d+|\d{1,3}([,.' \x{a0}\x{202f}\x{2019}]\d{3})+)([.,]\d+)?"
_LOCAL_NUMBER = rf"\s*[-+(\x{{2212}}]?\p{{Sc}}? ?-?{_DIGITS}[ \x{{a0}}]?[-)%\p{{Sc}}]?\s*"
# Without one of these, digits that were left as text are more likely a code or a telephone number.
_NUMBER_MARK = r"[,%\p{Sc}\x{2212}]|\.\d+[-)]"
_RESPELLED = MappingProxyType({"BOOLEAN": "(?i:yes|no|y|n|t|f)|T.*|F.*", "DOUBLE": r"[^.]+|.*\.\d+0|.*\d{16}.*"})
_NUMBER_HINT = "For 1.234,5 give decimal_separator = ',' and thousands = '.'; for 1,234.5 give thousands = ','."


@dataclass
class ValueCheck:
    column: Column
    target: Column | None
    is_declared: bool
    """True if the user has chosen the column's type."""
    guessed_format: str | None
    given: frozenset[str]
    strays: StrayWords
    doubt: StatementError | None = None
    """An error that `finish` raises, unless another value has settled the doubt."""
    is_settled: bool = False

    def add(self, records: Records, index: int) -> None:
        kind = parse_type(self.column.type)
        stored = parse_type(self.target.type) if self.target else kind
        values = records.column(index, "", "")
        for wanted in {kind, stored}:
            self._check_fits(records, values, wanted)
        respelled = _RESPELLED.get(kind.name) if stored.name == "VARCHAR" and not self.is_declared else None
        if respelled and (row := first_row(matching(values, respelled))) is not None:
            cause = f"would be read as {kind.name}, and stored as other text"
            raise self._error(records, values, row, cause, "Give all_varchar = true, or name its type in types.")
        if kind.name == "VARCHAR" and not (self.is_declared or self.target):
            self.strays.add(values, records.lines)
        has_separators = not self.given.isdisjoint(("decimal_separator", "thousands"))
        if is_moment(kind) and not self._has_format():
            self._check_order(records, values)
        elif kind.name in FRACTIONS and records.dialect.delimiter == b";" and not has_separators:
            row = doubtful_thousands(values)
            self.is_settled |= row is None and first_row(pc.match_substring(values, ".")) is not None
            hint = "Give decimal_separator = '.', or decimal_separator = ',' and thousands = '.'."
            self._doubt(records, values, row, "has a point that may mark thousands", hint)
        elif stored.name == "VARCHAR" and not (self.is_declared or self.target or has_separators or self.is_settled):
            self.is_settled = first_row(pc.invert(matching(values, _LOCAL_NUMBER))) is not None
            hint = f"{_NUMBER_HINT} To keep it as text, or to clean it in the SELECT, say VARCHAR in types."
            row = first_row(pc.match_substring_regex(values, _NUMBER_MARK))
            self._doubt(records, values, row, "would be stored as text", hint)

    def finish(self) -> Notice | None:
        if self.doubt and not self.is_settled:
            raise self.doubt
        return self.strays.warning(self.column.name)

    def _has_format(self) -> bool:
        kind = parse_type(self.column.type)
        return is_moment(kind) and _format_option(kind) in self.given

    def _check_fits(self, records: Records, values: pa.Array, kind: DuckType) -> None:
        rules = []
        retype = "Give the column a type that holds it, with types = {…} or in the table, or cast it in the SELECT."
        if kind.name in INTEGERS and "thousands" not in self.given:
            fraction = r"\s*[+-]?\d*[.,](\d*[1-9]\d*|000)\s*|.*\d[eE]-\d.*"
            rules.append((fraction, f"would be rounded to {kind.name}", retype))
        elif kind.name in INTEGERS:
            point = "," if "decimal_separator" in self.given else r"\."
            rules.append((rf".*{point}\d*[1-9]\d*\s*", f"would be rounded to {kind.name}", retype))
        if kind.name == "DATE":
            rules.append((r".*\d[ T](0*[1-9]\d*:|\d+:[0:.]*[1-9]).*", "would lose its time of day", retype))
        if is_moment(kind) and not self._has_format():
            rules.append((_SHORT_YEAR, "has a year of two digits, which could be any of its parts", ""))
            if "%p" not in (self.guessed_format or ""):
                hint = "Give timestampformat with %I and %p, such as '%Y-%m-%d %I:%M %p'."
                rules.append((r".*\d\s*[AaPp][Mm]\s*", "would lose its AM or PM", hint))
        if pg_type(kind).typname == "timestamp":
            rules.append((r".*:\d\d(\.\d+)? ?[+-][0:]*[1-9][\d:]*\s*", "would lose its offset", retype))
        for pattern, cause, hint in rules:
            if (row := first_row(matching(values, pattern))) is not None:
                raise self._error(records, values, row, cause, hint or _format_hint(values[row].as_py(), kind))

    def _check_order(self, records: Records, values: pa.Array) -> None:
        is_doubtful = matching(values, _EITHER_ORDER)
        self.is_settled |= first_row(pc.and_not(matching(values, _YEAR_LAST), is_doubtful)) is not None
        if (row := first_row(is_doubtful)) is not None:
            hint = _format_hint(values[row].as_py(), parse_type(self.column.type))
            self._doubt(records, values, row, "could have the day or the month first", hint)

    def _doubt(self, records: Records, values: pa.Array, row: int | None, cause: str, hint: str) -> None:
        if row is not None and self.doubt is None:
            self.doubt = self._error(records, values, row, cause, hint)

    def _error(self, records: Records, values: pa.Array, row: int, cause: str, hint: str) -> StatementError:
        message = f'line {records.lines[row]}, column "{self.column.name}": {shown(values[row].as_py())} {cause}'
        return StatementError(SqlState.BAD_COPY_FILE_FORMAT, message, hint, code="at a line")


def _format_option(kind: DuckType) -> str:
    return "dateformat" if kind.name == "DATE" else "timestampformat"


def _format_hint(value: str, kind: DuckType) -> str:
    choices = date_formats(value) or "the format"
    return f"Give {_format_option(kind)} = {choices}{', with the time of day after it' * (kind.name != 'DATE')}."
