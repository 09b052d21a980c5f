"""Cuts text and CSV into records and fields, a block at a time, with no Python object for a value.

DuckDB's and Arrow's readers cannot serve. Neither says on which line a row stood, knows the text format's escapes or
the end marker, and Arrow's takes an unclosed quote for the rest of the input.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from catalog.errors import SqlState
from server.engine.loading.errors import at_line, shown
from server.engine.loading.inputs import MAX_ROW_BYTES

Indexes = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LF, _CR, _BACKSLASH, _SPACE = b"\n\r\\ "
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_LETTERS = tuple(zip(b"nrtbfv", b"\n\r\t\b\f\v", strict=True))
_QUOTE_HINT = "Inside quotes, a quote is written twice. If the data puts a backslash before it, give ESCAPE '\\'."


@dataclass(frozen=True)
class Dialect:
    """The characters that divide, quote and escape the fields of text or CSV."""

    is_csv: bool
    delimiter: bytes
    quote: bytes = b'"'
    """Empty if nothing is quoted."""
    escape: bytes = b'"'


@dataclass(frozen=True)
class Records:
    """The complete rows of one block, as offsets into its bytes."""

    dialect: Dialect
    data: bytes
    bounds: NDArray[np.int32]
    """The start and the end of each field in `data`, alternating."""
    firsts: Indexes
    """The number of each record's first field."""
    counts: Indexes
    lines: Indexes

    def __len__(self) -> int:
        return len(self.firsts)

    def only(self, rows: Flags | slice) -> "Records":
        return replace(self, firsts=self.firsts[rows], counts=self.counts[rows], lines=self.lines[rows])

    def is_padded(self, row: int) -> bool:
        """Whether a space follows each delimiter, as when a person has typed the line."""
        starts = self.bounds[2 * (self.firsts[row] + np.arange(1, self.counts[row]))]
        has_spaces = len(starts) > 0 and all(self.data[start] == _SPACE for start in starts)
        return has_spaces and self.dialect.delimiter != b" "

    def without_padding(self) -> "Records":
        bounds = self.bounds.copy()
        is_padded = np.frombuffer(self.data, np.uint8)[bounds[:-1:2]] == _SPACE
        is_padded[self.firsts] = False
        bounds[:-1:2] += is_padded
        return replace(self, bounds=bounds)

    def sizes(self) -> Indexes:
        """Returns each record's size in bytes, without its delimiters."""
        spans = self.bounds[2 * (self.firsts + self.counts) - 1] - self.bounds[2 * self.firsts]
        return np.asarray(spans - (self.counts - 1))

    def source(self, row: int) -> bytes:
        first = self.firsts[row]
        return self.data[self.bounds[2 * first] : self.bounds[2 * (first + self.counts[row]) - 1]]

    def cells(self, row: int) -> list[str]:
        numbers = self.firsts[row] + np.arange(self.counts[row])
        cells: list[str] = self._plain(self._written(numbers), np.full(len(numbers), self.lines[row])).to_pylist()
        return cells

    def column(self, index: int, null: str | None, quoted_null: str | None = None) -> pa.Array:
        """Returns a column. `null` means NULL if written without quotes or escapes, and `quoted_null` if in quotes."""
        written = self._written(self.firsts + index)
        values, is_null = self._plain(written, self.lines), np.zeros(len(self), np.bool_)
        if null is not None:
            is_null = flags_of(pc.equal(written, pa.scalar(null.encode())))
        if quoted_null is not None:
            is_quoted = flags_of(pc.starts_with(written, self.dialect.quote))
            is_null = is_null | (is_quoted & flags_of(pc.equal(values, quoted_null)))
        return pc.if_else(is_null, pa.scalar(None, pa.string()), values) if is_null.any() else values

    def _written(self, numbers: Indexes) -> pa.Array:
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.binary(), len(self.bounds) - 1, buffers).take(2 * numbers)

    def _plain(self, written: pa.Array, lines: Indexes) -> pa.Array:
        quote, escape = self.dialect.quote, self.dialect.escape
        special = quote if self.dialect.is_csv else b"\\"
        if special and special in (written.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            marked = (pc.starts_with if self.dialect.is_csv else pc.match_substring)(written, special)
            values = written.filter(marked)
            if self.dialect.is_csv:
                escaped = re.escape(escape) + b"([%b])" % re.escape(quote + escape)
                values = pc.replace_substring_regex(pc.binary_slice(values, 1, -1), escaped, rb"\1")
            else:
                values = _unescaped(values, lines[flags_of(marked)])
            written = pc.replace_with_mask(written, marked, values)
        return written.view(pa.string())


def flags_of(flags: pa.Array) -> Flags:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def split_records(blocks: Iterator[bytes], dialect: Dialect, line: int) -> Iterator[Records]:
    pending = b""
    for block in blocks:
        pending += block
        # A CR at the very end may be half of a CRLF.
        whole_lines = pending[: max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1]
        records, used, line = _split(whole_lines, dialect, line)
        pending = pending[used:]
        if len(records):
            yield records
        if len(pending) > MAX_ROW_BYTES:
            cause = f"the row is longer than {MAX_ROW_BYTES // 2**20} MiB"
            raise at_line(line, cause, "A quote may be left open.", SqlState.PROGRAM_LIMIT_EXCEEDED)
    if pending:
        if not pending.endswith((b"\n", b"\r")):
            pending += b"\n"
        records, used, line = _split(pending, dialect, line)
        if len(records):
            yield records
        if used < len(pending):
            cause = "unterminated CSV quoted field" if dialect.is_csv else "the data ends with a backslash"
            raise at_line(line, f"{cause}: {shown(pending[used:].rstrip())}")


def _split(data: bytes, dialect: Dialect, line: int) -> tuple[Records, int, int]:
    """Returns the complete records, their size in bytes, and the next line's number. `data` ends with a line break."""
    content = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero((content == dialect.delimiter[0]) | (content == _LF) | (content == _CR))
    widths = np.ones(len(marks), np.int8)
    if b"\r\n" in data:
        halves = np.flatnonzero((content[marks] == _LF) & (content[marks - 1] == _CR) & (marks > 0))
        widths[halves - 1] = 2
        marks, widths = np.delete(marks, halves), np.delete(widths, halves)
    breaks = marks[content[marks] != dialect.delimiter[0]]
    protected = _in_quotes(data, marks, dialect, line) if dialect.is_csv else _after_backslash(data, marks)
    if protected is not None:
        marks, widths = marks[~protected], widths[~protected]
    lasts = np.flatnonzero(content[marks] != dialect.delimiter[0])
    field_count = int(lasts[-1]) + 1 if len(lasts) else 0
    bounds = np.zeros(2 * field_count + 1, np.int32)
    bounds[1::2] = marks[:field_count]
    bounds[2::2] = marks[:field_count] + widths[:field_count]
    counts = np.diff(lasts, prepend=-1)
    firsts = lasts + 1 - counts
    lines = line + np.searchsorted(breaks, bounds[2 * firsts])
    is_bare_cr = (content[marks[lasts]] == _CR) & (widths[lasts] == 1)
    if is_bare_cr.any() and not is_bare_cr.all():
        hint = "Put the value in quotes." if dialect.is_csv else 'Write it as "\\r".'
        raise at_line(lines[is_bare_cr.argmax()], "a carriage return stands in the middle of the line", hint)
    used = int(bounds[-1])
    return Records(dialect, data, bounds, firsts, counts, lines), used, line + int(np.searchsorted(breaks, used))


def _after_backslash(data: bytes, marks: Indexes) -> Flags | None:
    if b"\\" not in data:
        return None
    return np.asarray(np.frombuffer(data.replace(b"\\\\", b"__"), np.uint8)[marks - 1] == _BACKSLASH)


def _in_quotes(data: bytes, marks: Indexes, dialect: Dialect, line: int) -> Flags | None:
    if not dialect.quote or dialect.quote not in data:
        return None
    content = np.frombuffer(data, np.uint8)
    edges = np.flatnonzero(content == dialect.quote[0])
    neighbours = np.concatenate((content[edges[0::2] - 1], content[edges[1::2] + 1]))
    is_regular = np.isin(neighbours, list(dialect.delimiter + dialect.quote + b"\r\n")).all()
    if not is_regular or (dialect.escape != dialect.quote and (dialect.escape in data or 2 * dialect.quote in data)):
        edges = _quote_edges(data, dialect, line)
    return np.asarray(np.searchsorted(edges, marks) % 2 == 1)


def _quote_edges(data: bytes, dialect: Dialect, line: int) -> Indexes:
    """Finds the quotes the slow way, which handles escapes and a quote in an unquoted value, as in `5" nail`."""
    quote, escape, delimiter = map(re.escape, (dialect.quote, dialect.escape, dialect.delimiter))
    escaped = escape + (quote if escape == quote else b".")
    padding = b"" if dialect.delimiter == b" " else b" *"
    parts = (delimiter, padding, quote, quote + escape, escaped, quote)
    edges = []
    for match in re.finditer(rb"(?s)(?<![^%b\r\n])(%b)%b(?:[^%b]++|%b)*+(%b)?" % parts, data):
        start, end = match.span()
        if match[1] or (match[2] and data[end] not in dialect.delimiter + b"\r\n"):
            cause = f"text stands outside the quotes of a value: {shown(data[start : end + 20].splitlines()[0])}"
            hint = "Remove the space before the quote." if match[1] else _QUOTE_HINT
            raise at_line(line + data.count(b"\n", 0, start), cause, hint)
        edges += [start, end - 1] if match[2] else [start]
    return np.array(edges, np.intp)


def _unescaped(written: pa.Array, lines: Indexes) -> pa.Array:
    values = pc.replace_substring(written, b"\\\\", b"\xff")  # No UTF-8 has this byte.
    for letter, character in _LETTERS[:3]:
        values = pc.replace_substring(values, bytes([_BACKSLASH, letter]), bytes([character]))
    values = pc.replace_substring_regex(values, rb"^\\N$", b"N")
    is_rare = pc.match_substring(values, b"\\")
    rare = map(_unescape, written.filter(is_rare).to_pylist(), lines[flags_of(is_rare)])
    return pc.replace_with_mask(pc.replace_substring(values, b"\xff", b"\\"), is_rare, pa.array(rare, pa.binary()))


def _unescape(written: bytes, line: int) -> bytes:
    def character(match: re.Match[bytes]) -> bytes:
        if match[3] == b".":
            raise at_line(line, f"end-of-copy marker corrupt: {shown(written)}")
        if match[3]:
            return bytes([dict(_LETTERS).get(match[3][0], match[3][0])])
        return bytes([int(match[1], 8) & 0xFF if match[1] else int(match[2], 16)])

    try:
        return _ESCAPE.sub(character, written).decode().encode()
    except UnicodeError:
        cause = f'invalid byte sequence for encoding "UTF-8": {shown(written)}'
        raise at_line(line, cause, sqlstate=SqlState.CHARACTER_NOT_IN_REPERTOIRE) from None
