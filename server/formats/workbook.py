"""Results as an xlsx workbook with one sheet. Nothing is sent until all rows are known to fit.

A value is a number, a date or a boolean only where a spreadsheet holds it exactly. Any other is PostgreSQL's text, in a
cell that is never a formula.
"""

import io
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from catalog.errors import SqlState, StatementError
from server.formats.spreadsheet_values import TOO_MANY_DIGITS, family_of, matching
from server.formats.writer import CHUNK_BYTES, Writer
from server.pgtypes.encoder import CellEncoder

# These are Excel's limits. The first row holds the columns' names.
_MAX_ROWS = 2**20 - 1
_MAX_COLUMNS = 2**14
_MAX_CELL_CHARS = 2**15 - 1
_MAX_DECIMAL_PLACES = 30
# The sheet waits on disk, as XML. This is about twenty million cells.
_MAX_SHEET_BYTES = 2**30
# No disk quota counts those files, so all the workbooks that one engine is making have a limit too.
_MAX_TOTAL_BYTES = 2 * _MAX_SHEET_BYTES

# Excel takes 1900 for a leap year, so spreadsheets agree on a day's number only from March of that year.
_DAY_ZERO, _FIRST_DAY = datetime(1899, 12, 30), datetime(1900, 3, 1)
# A spreadsheet keeps milliseconds.
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)? ?((?:[01]\d|2[0-3]):\d\d:\d\d(\.\d{1,3})?)?([-+][\d:]+)?")
_TO_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_WIDTHS = {"boolean": 10, "exact number": 18, "float": 14, "moment": 28, "text": 20}


class _Sheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(data: object) -> str:
        """XlsxWriter's own misses the second of two escapes that share an underscore, as in `_x0041_x0042_`."""
        return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(data))


class _AllDigits(float):
    def __format__(self, _: str) -> str:
        """XlsxWriter asks for 16 digits, and a double can need 17."""
        return repr(float(self)).removesuffix(".0")


class WorkbookWriter(Writer):
    def start(self) -> None:
        if len(self.columns) > _MAX_COLUMNS:
            raise _too_large(f"more than {_MAX_COLUMNS:,} columns")
        self._cells = CellEncoder([column.type for column in self.columns], [False] * len(self.columns), self.style)
        self._families = [family_of(column.type) for column in self.columns]
        self._row_count = 0
        with ExitStack() as resources, _disk_errors():
            folder = self.sink.scratch and tempfile.TemporaryDirectory(prefix="xlsx-", dir=self.sink.scratch)
            self._folder = Path(resources.enter_context(folder)) if folder else None
            self._file = self._folder / "result.xlsx" if self._folder else io.BytesIO()
            options = {"constant_memory": True, "tmpdir": self._folder} if self._folder else {"in_memory": True}
            self._book = Workbook(self._file, options)
            self._sheet = self._book.add_worksheet("Result", _Sheet)
            if self._folder:
                resources.callback(self._sheet.row_data_fh.close)
            self._style: Callable[[str], Any] = cache(lambda code: self._book.add_format({"num_format": code}))
            self._write_header()
            self._resources = resources.pop_all()

    def write(self, batch: pa.RecordBatch) -> None:
        if self._row_count + batch.num_rows > _MAX_ROWS:
            raise _too_large(f"more than {_MAX_ROWS:,} rows")
        columns = list(map(self._with_writers, self._cells.columns(batch), self._families))
        with _disk_errors():
            self.sink.stoppable(partial(self._write_rows, columns))
            if self._folder and _bytes_in(self._folder) > _MAX_SHEET_BYTES:
                raise _too_large("more than 1 GiB of cells")
            if self._folder and sum(map(_bytes_in, self._folder.parent.glob("xlsx-*"))) > _MAX_TOTAL_BYTES:
                message, hint = "too many large workbooks are being made", "Try again later, or ask for CSV or Parquet."
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, hint)
        self._row_count += batch.num_rows

    def finish(self) -> None:
        with _disk_errors():
            self.sink.stoppable(self._book.close)
        with self._file.open("rb") if isinstance(self._file, Path) else self._file as file:
            file.seek(0)
            while chunk := file.read(CHUNK_BYTES):
                self.sink.send(chunk)

    def close(self) -> None:
        with _disk_errors():
            self._resources.close()

    def _write_header(self) -> None:
        bold = self._book.add_format({"bold": True, "num_format": "@"})
        self._sheet.freeze_panes(1, 0)
        for index, (column, family) in enumerate(zip(self.columns, self._families, strict=True)):
            self._sheet.set_column(index, index, max(_WIDTHS[family], min(len(column.name) + 2, 50)))
            self._write_text(0, index, column.name, bold)

    def _with_writers(self, cells: pa.Array, family: str) -> Iterator[tuple[str | None, Callable[..., None]]]:
        """Returns each value's text, with the method that writes it."""
        texts = cells.view(pa.string()).to_pylist()
        if family == "exact number":
            is_long = matching(cells, TOO_MANY_DIGITS).tolist()
            return zip(texts, (self._write_text if each else self._write_decimal for each in is_long), strict=True)
        write = {"boolean": self._write_boolean, "float": self._write_float, "moment": self._write_moment}
        return zip(texts, [write.get(family, self._write_text)] * len(texts), strict=True)

    def _write_rows(self, columns: Sequence[Iterator[tuple[str | None, Callable[..., None]]]]) -> None:
        for row, cells in enumerate(zip(*columns, strict=True), self._row_count + 1):
            for column, (text, write) in enumerate(cells):
                if text is not None:
                    write(row, column, text)

    def _write_text(self, row: int, column: int, text: str, style: Any = None) -> None:
        if self._sheet.write_string(row, column, text, style or self._style("@")):  # It has cut the text.
            raise _too_large(f"a value of more than {_MAX_CELL_CHARS:,} characters, in column {column + 1}")

    def _write_boolean(self, row: int, column: int, text: str) -> None:
        self._sheet.write_boolean(row, column, text == "t")

    def _write_decimal(self, row: int, column: int, text: str) -> None:
        places = min(len(text.partition(".")[2]), _MAX_DECIMAL_PLACES)
        self._sheet.write_number(row, column, _AllDigits(text), self._style(f"0.{'0' * places}".rstrip(".")))

    def _write_float(self, row: int, column: int, text: str) -> None:
        """Excel has no NaN, no infinity, and none of the smallest doubles."""
        if not (number := _AllDigits(text)) or 2.3e-308 < abs(number) < 1e308:
            self._sheet.write_number(row, column, number)
        else:
            self._write_text(row, column, text)

    def _write_moment(self, row: int, column: int, text: str) -> None:
        """A cell has no time zone. So it holds the local time, and its format shows the offset."""
        match = _MOMENT.fullmatch(text)
        day, clock, fraction, offset = match.groups() if match else (None,) * 4
        moment = datetime.fromisoformat(f"{day or _DAY_ZERO.date()} {clock or '00:00'}")
        if not match or (day and moment < _FIRST_DAY):
            return self._write_text(row, column, text)
        code = f"{'yyyy-mm-dd' * bool(day)} {'hh:mm:ss' * bool(clock)}{'.000' * bool(fraction)}".strip()
        days = _AllDigits((moment - _DAY_ZERO) / timedelta(days=1))
        self._sheet.write_number(row, column, days, self._style(f'{code}"{offset}"' if offset else code))
        return None


def _bytes_in(folder: Path) -> int:
    try:
        return sum(file.stat().st_size for file in folder.iterdir())
    except FileNotFoundError:  # Another statement has just finished its workbook.
        return 0


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, FileCreateError):
        raise StatementError(SqlState.DISK_FULL, "the server has no room on its disk to make the workbook") from None


def _too_large(what: str) -> StatementError:
    message = f"the result does not fit a sheet: it has {what}"
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Ask for less, or for CSV or Parquet.")
