"""Finds the table in text or CSV: its delimiter, its header, and which lines are rows."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from catalog.errors import Notice, SqlState, StatementError
from policy.sql.definitions import Column
from policy.sql.quoting import fold
from server.engine.loading.errors import at_line, delimiter_sql, shown
from server.engine.loading.inputs import as_utf8
from server.engine.loading.splitting import Dialect, Records, split_records
from server.engine.loading.values import is_measure
from server.ipc.load_options import Load
from server.pgtypes.duck_type import parse_type

DELIMITERS = (",", ";", "\t", "|")
# This many lines cover a title and its notes, and show whether each line has the same delimiters.
OPENING_LINES = 20
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_EXCEL_DELIMITER = re.compile(rb'"?sep=([^\w\r\n"])"?[,;]*\r?\n')
_NO_NAME = re.compile(r".*\d.*|\W*|[+-]?(nan|inf|infinity)|n/?a|null|none", re.IGNORECASE)


def skip_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        at = 0
        while count and (match := _LINE.match(block, at)):
            at, count = match.end(), count - 1
        if not count:
            yield block[at:]


def opening_lines(block: bytes, quote: str) -> list[str]:
    """Returns the first few lines that are not blank, with each quoted value emptied."""
    text, mark = block[: 64 * 1024].decode(errors="ignore"), re.escape(quote)
    lines = re.split(r"[\r\n]+", re.sub(f"{mark}[^{mark}]*{mark}", 2 * quote, text) if quote else text)
    return [line for line in lines[:OPENING_LINES] if line.strip()]


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def names_columns(cells: Sequence[str], names: Sequence[str]) -> bool:
    return 2 * len({simplified(cell) for cell in cells} & {simplified(name) for name in names} - {""}) > len(names)


def check_order(header: Sequence[str], names: Sequence[str], line: int, hint: str) -> None:
    wanted = [simplified(name) for name in names]
    for place, (cell, name) in enumerate(zip(header, names, strict=False), 1):
        if simplified(cell) in wanted and simplified(cell) != simplified(name):
            raise at_line(line, f'the header has {shown(cell)} as column {place}, which would load into "{name}"', hint)


class Layout:
    """Finds the rows of one file, or of one COPY from a client."""

    def __init__(self, load: Load, columns: Sequence[Column], notify: Callable[[Notice], None]) -> None:
        self._options, self._is_file, self._columns, self._notify = load.options, load.file is not None, columns, notify
        self._is_csv = load.options.format == "csv"
        self._names = [column.name for column in columns]
        self._width = len(columns)
        self._may_be_spreadsheet = self._is_file
        self._has_warned = self._has_ended = self._is_padded = False

    def rows(self, blocks: Iterator[bytes]) -> Iterator[Records]:
        """Yields the rows, a block at a time. Each row has a field for every column."""
        options, blocks = self._options, as_utf8(blocks, self._options.encoding)
        first = next(blocks, b"")
        self._may_be_spreadsheet |= first.startswith(codecs.BOM_UTF8)
        first, skip, delimiter = first.removeprefix(codecs.BOM_UTF8), options.skip, options.delimiter
        if self._is_csv and (declared := _EXCEL_DELIMITER.match(first)) and declared[1].isascii():
            skip, delimiter = max(skip, 1), delimiter or declared[1].decode()
        blocks = skip_lines(chain([first], blocks), skip)
        first = next(blocks, b"")
        lines = opening_lines(first, options.quote if self._is_csv else "")
        delimiter = delimiter or (self._find_delimiter(lines, skip + 1) if self._is_csv else "\t")
        dialect = Dialect(self._is_csv, delimiter.encode(), options.quote.encode(), options.escape.encode())
        is_opening = True
        for records in split_records(chain([first], blocks), dialect, skip + 1):
            records = self._before_end_marker(records)
            if len(self._names) > 1:
                records = _without_blank_lines(records)
            if is_opening and len(records):
                self._may_be_spreadsheet |= records.data[records.bounds[2 * records.counts[0] - 1]] == ord("\r")
                records, is_opening = self._below_header(records), False
            if self._is_csv:
                records = self._without_empty_rows(records)
            self._check_widths(records)
            if len(records):
                yield records.without_padding() if self._is_padded else records

    def _find_delimiter(self, lines: Sequence[str], line: int) -> str:
        def counts(delimiter: str) -> set[int]:
            return {text.count(delimiter) + 1 for text in lines}

        width = self._width
        if not lines:
            return ","
        if width > 1 and lines[0].count(",") + 1 != width:
            fitting = (mark for text in lines for mark in DELIMITERS if text.rstrip(mark).count(mark) + 1 == width)
            return next(fitting, max(DELIMITERS, key=lines[0].count))
        for mark in DELIMITERS[1:]:
            is_regular = len(counts(mark)) == 1 and mark in lines[0] and mark not in "".join(self._names)
            has_decimal_commas = counts(mark) == {width} and all(re.search(r"\d,\d", text) for text in lines)
            if is_regular and (has_decimal_commas or (width == 1 and len(lines) > 1)):
                cause = f"each line is divided by {shown(mark)}, and the delimiter is a comma: {shown(lines[0])}"
                hint = f"Give DELIMITER {delimiter_sql(mark)}, or DELIMITER ',' if it is part of the values."
                raise at_line(line, cause, hint)
        return ","

    def _before_end_marker(self, records: Records) -> Records:
        if self._is_file:
            return records
        short = np.flatnonzero((records.counts == 1) & (records.sizes() == 2) & (b"\\." in records.data)).tolist()
        end = -1 if self._has_ended else next((row for row in short if records.source(row) == b"\\."), None)
        if end is None:
            return records
        self._has_ended = True
        if len(rest := _without_blank_lines(records.only(slice(end + 1, None)))):
            raise at_line(rest.lines[0], 'data follows the end-of-copy marker "\\."')
        return records.only(slice(max(end, 0)))

    def _below_header(self, records: Records) -> Records:
        header = self._options.header
        if header is False or not (header or self._is_csv):
            return records
        opening = [records.cells(row) for row in range(min(len(records), OPENING_LINES))]
        found = next((row for row, cells in enumerate(opening) if names_columns(cells, self._names)), None)
        # Further down, a row that names a lone column is more likely a value.
        if found and len(self._names) > 1:
            cause = f"the header is not the first line: {shown(records.source(0))} stands above it"
            raise at_line(records.lines[found], cause, f"Give SKIP {records.lines[found] - 1} and HEADER.")
        cells, line = opening[0], records.lines[0]
        if header is None and not self._is_file and found == 0:
            cause = f"this is a header, and would load as a row: {shown(records.source(0))}"
            raise at_line(line, cause, "Give HEADER, or HEADER false if it is a row.")
        if header is None and not (self._is_file and (found == 0 or self._is_unknown_header(records))):
            return records
        if header == "match":
            self._match(cells, line)
        if len(cells) > self._width and not any(cells[self._width :]):
            self._width = len(cells)  # A spreadsheet adds the empty columns that were once used.
        self._check_widths(records.only(slice(1)))
        if len(cells) > 2 and not any(cells[1:]):
            cause = f"this looks like a title, not a header: {shown(records.source(0))}"
            raise at_line(line, cause, "Give SKIP with the number of lines above the header.")
        hint = "List the columns in the data's order: COPY t (a, b) FROM …."
        check_order(cells, self._names, line, f"{hint} SKIP 1 with HEADER false ignores the header.")
        self._is_padded = self._is_csv and records.is_padded(0)
        return records.only(slice(1, None))

    def _is_unknown_header(self, records: Records) -> bool:
        """Whether the first row is a header: it has words in columns of numbers or dates. With only text, it raises."""
        pairs = zip(records.cells(0), self._columns, strict=False)
        measures = [cell for cell, column in pairs if is_measure(parse_type(column.type))]
        if not measures and records.counts[0] == self._width:
            cause = f"this could be a header or a row: {shown(records.source(0))}"
            raise at_line(records.lines[0], cause, "Give HEADER true or HEADER false.")
        return not any(_NO_NAME.fullmatch(cell.strip()) for cell in measures)

    def _match(self, cells: Sequence[str], line: int) -> None:
        if len(cells) != len(self._names):
            raise at_line(line, f"wrong number of fields in header line: got {len(cells)}, expected {len(self._names)}")
        for place, (cell, name) in enumerate(zip(cells, self._names, strict=True), 1):
            if fold(cell) != fold(name):
                cause = f'column name mismatch in header line field {place}: got {shown(cell)}, expected "{name}"'
                raise at_line(line, cause)

    def _without_empty_rows(self, records: Records) -> Records:
        """Applies EMPTY_ROWS. A spreadsheet writes its empty rows just as a database writes a row of NULLs."""
        is_empty, choice = records.sizes() == 0, self._options.empty_rows
        if choice == "keep" or not is_empty.any():
            return records
        if choice == "skip":
            return records.only(~is_empty)
        line = records.lines[is_empty.argmax()]
        hint = "Give EMPTY_ROWS 'skip' to leave such rows out, or EMPTY_ROWS 'keep' to load them as NULLs."
        if self._may_be_spreadsheet:
            raise at_line(line, "the row is empty", hint)
        if not self._has_warned:
            self._has_warned = True
            self._notify(Notice(f"line {line}: an empty row was loaded as NULLs", "WARNING", SqlState.WARNING, hint))
        return records

    def _check_widths(self, records: Records) -> None:
        is_wrong = records.counts != self._width
        if not is_wrong.any():
            for index in range(len(self._names), self._width):
                is_wrong |= np.diff(records.bounds)[2 * (records.firsts + index)] > 0
        if is_wrong.any():
            raise self._wrong_width(records, int(is_wrong.argmax()))

    def _wrong_width(self, records: Records, row: int) -> StatementError:
        count, source, names = int(records.counts[row]), records.source(row), self._names
        is_short = count < len(names)
        cause = f'missing data for column "{names[count]}"' if is_short else "extra data after last expected column"
        other = next((mark for mark in DELIMITERS if source.count(mark.encode()) + 1 == len(names) > count), None)
        hint = None
        if other and other.encode() != records.dialect.delimiter:
            hint = f"Give {'FORMAT csv and ' * (not self._is_csv)}DELIMITER {delimiter_sql(other)}."
        elif names_columns(records.cells(row), names):
            hint = "Each column of the data needs one in the table. To fill only some: COPY t (a, b) FROM …."
        elif count > len(names):
            hint = "A value that holds the delimiter must be quoted."
        elif records.lines[row] == self._options.skip + 1:
            hint = "If this is a title, give SKIP with the number of lines above the header."
        return at_line(records.lines[row], f"{cause} (found {count}, expected {self._width}): {shown(source)}", hint)


def _without_blank_lines(records: Records) -> Records:
    is_kept = records.counts > 1
    for row in np.flatnonzero(~is_kept).tolist():
        is_kept[row] = bool(records.source(row).strip(b" \t\x1a"))  # Old Windows programs end a file with Ctrl-Z.
    return records.only(is_kept)
