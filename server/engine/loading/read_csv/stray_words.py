"""Warns of a column of numbers or dates that `read_csv` stores as text because of a few words in it."""

import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import Notice, SqlState
from server.engine.loading.columns import first_row, matching
from server.engine.loading.errors import shown
from server.engine.loading.splitting import Indexes

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_KINDS = {
    "numbers": r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*",
    "dates": r"\s*\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[+-][\d:]+)?)?\s*",
}
_NAMED_MONTH = rf"\s*(\d\d?\.?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ]\d{{4}}\s*"
# With more words than this for each number, the column is more likely one of codes.
_MAX_STRAY_RATIO = 0.5
# After so many values with no number or date among them, the rest is not looked at.
_TELLING_COUNT = 10_000


class StrayWords:
    def __init__(self, nulls: list[str]) -> None:
        self._nulls = pa.array(nulls, pa.string())
        self._count = 0
        self._fitting = dict.fromkeys(_KINDS, 0)
        self._first: dict[str, tuple[int, str]] = {}
        self._named_month: tuple[int, str] | None = None
        self._has_only_named_months = True

    def add(self, values: pa.Array, lines: Indexes) -> None:
        if self._is_plainly_text():
            return
        values = values.fill_null("")
        values = pc.if_else(pc.is_in(values, self._nulls), pa.scalar(None, pa.string()), values)
        self._count += len(values) - values.null_count
        for kind, pattern in _KINDS.items():
            fits = matching(values, pattern)
            self._fitting[kind] += fits.true_count
            if kind not in self._first and (row := first_row(pc.invert(fits))) is not None:
                self._first[kind] = lines[row], values[row].as_py()
        if self._has_only_named_months:
            fits = matching(values, _NAMED_MONTH)
            self._has_only_named_months = not fits.false_count
            if self._named_month is None and (row := first_row(fits)) is not None:
                self._named_month = lines[row], values[row].as_py()

    def warning(self, column: str) -> Notice | None:
        for kind, (line, value) in self._first.items():
            if self._count - self._fitting[kind] <= _MAX_STRAY_RATIO * self._fitting[kind]:
                hint = "If it stands for a missing value, give it as nullstr. If the line is no row, remove it."
                return _warning(line, column, f"{shown(value)} makes this column of {kind} a column of text", hint)
        if self._named_month and self._has_only_named_months:
            line, value = self._named_month
            hint = "Give dateformat, such as '%d %b %Y' for 31 Jan 2024."
            return _warning(line, column, f"dates such as {shown(value)} are stored as text", hint)
        return None

    def _is_plainly_text(self) -> bool:
        return self._count >= _TELLING_COUNT and not (self._has_only_named_months or any(self._fitting.values()))


def _warning(line: int, column: str, cause: str, hint: str) -> Notice:
    return Notice(f'line {line}, column "{column}": {cause}', "WARNING", SqlState.WARNING, hint)
