"""Checks the options of `COPY … TO STDOUT`, and encodes Arrow batches as CopyData messages."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.codec import Style
from server.pgtypes.encoder import CellEncoder
from server.pgtypes.framing import message, message_columns

Option = str | bool | tuple[str, ...]

COPY_DATA = b"d"
_BINARY_SIGNATURE = b"PGCOPY\n\xff\r\n\x00" + bytes(8)
_BINARY_TRAILER = b"\xff\xff"
_END_OF_DATA = b"\\."
_TEXT_ESCAPES = tuple(zip(b"\\\b\f\n\r\t\v", b"\\bfnrtv", strict=True))


@dataclass(frozen=True)
class CopyFormat:
    """The options of a COPY. The defaults are those of the text format, and `from_options` gives each its own."""

    format: Literal["text", "csv", "binary", "json", "parquet"] = "text"
    header: bool = False
    delimiter: str = "\t"
    null: str = "\\N"
    quote: str = '"'
    escape: str = '"'
    force_quote: tuple[str, ...] | Literal["*"] = ()

    @property
    def is_file(self) -> bool:
        """True for the formats that PostgreSQL's drivers do not split into columns. `server.formats` writes them."""
        return self.format in ("json", "parquet")

    @classmethod
    def from_options(cls, options: Mapping[str, Option]) -> "CopyFormat":
        """An option without a value is True. `force_quote` is a tuple of column names, or `"*"`."""
        _check_names(options)
        name = _string(options, "format", "text").lower()
        if name in ("json", "parquet"):
            if option := min(options.keys() - {"format", "encoding"}, default=""):
                raise StatementError(SqlState.SYNTAX_ERROR, f"cannot specify {option.upper()} in {name.upper()} mode")
            return cls("json" if name == "json" else "parquet")
        if name not in ("text", "csv", "binary"):
            raise _invalid(f'COPY format "{name}" not recognized')
        csv = name == "csv"
        quote = _string(options, "quote", '"')
        result = cls(
            format="csv" if csv else "text" if name == "text" else "binary",
            header=_header(options.get("header", False)),
            delimiter=_string(options, "delimiter", "," if csv else "\t"),
            null=_string(options, "null", "" if csv else "\\N"),
            quote=quote,
            escape=_string(options, "escape", quote),
            force_quote=_column_list(options.get("force_quote", ())),
        )
        _check_against_format(result, options)
        _check_characters(result)
        return result


def _check_names(options: Mapping[str, Option]) -> None:
    for name in options:
        if name in ("force_not_null", "force_null"):
            raise _unsupported(f"COPY {name.replace('_', ' ')} only available using COPY FROM")
        if name not in ("format", "header", "delimiter", "null", "quote", "escape", "force_quote", "encoding"):
            raise StatementError(SqlState.SYNTAX_ERROR, f'option "{name}" not recognized')
    if re.sub("[-_]", "", _string(options, "encoding", "utf8").lower()) not in ("utf8", "unicode"):
        raise _unsupported("COPY encoding must be UTF8")


def _check_against_format(result: CopyFormat, options: Mapping[str, Option]) -> None:
    if result.format == "binary":
        for name in ("delimiter", "null"):
            if name in options:
                raise StatementError(SqlState.SYNTAX_ERROR, f"cannot specify {name.upper()} in BINARY mode")
        if result.header:
            raise _unsupported("cannot specify HEADER in BINARY mode")
    for name in ("quote", "escape", "force_quote"):
        if name in options and result.format != "csv":
            raise _unsupported(f"COPY {name.replace('_', ' ')} available only in CSV mode")


def _check_characters(result: CopyFormat) -> None:
    for name, character in (("delimiter", result.delimiter), ("quote", result.quote), ("escape", result.escape)):
        if len(character) != 1 or not character.isascii():
            raise _unsupported(f"COPY {name} must be a single one-byte character")
    if result.delimiter in "\r\n":
        raise _invalid("COPY delimiter cannot be newline or carriage return")
    if "\r" in result.null or "\n" in result.null:
        raise _invalid("COPY null representation cannot use newline or carriage return")
    # After a backslash, these would read back as an escape sequence.
    if result.format == "text" and re.fullmatch(r"[\\.a-z0-9]", result.delimiter):
        raise _invalid(f'COPY delimiter cannot be "{result.delimiter}"')
    if result.format == "csv" and result.delimiter == result.quote:
        raise _invalid("COPY delimiter and quote must be different")
    if result.delimiter in result.null:
        raise _unsupported("COPY delimiter must not appear in the NULL specification")
    if result.format == "csv" and result.quote in result.null:
        raise _unsupported("CSV quote character must not appear in the NULL specification")


def _string(options: Mapping[str, Option], name: str, default: str) -> str:
    value = options.get(name, default)
    if not isinstance(value, str):
        raise StatementError(SqlState.SYNTAX_ERROR, f"{name} requires a parameter")
    return value


def _header(value: Option) -> bool:
    word = str(value).lower()
    if word == "match":
        raise _unsupported('cannot use "match" with HEADER in COPY TO')
    if word not in ("true", "on", "1", "false", "off", "0"):
        raise StatementError(SqlState.SYNTAX_ERROR, 'header requires a Boolean value or "match"')
    return word in ("true", "on", "1")


def _column_list(value: Option) -> tuple[str, ...] | Literal["*"]:
    if isinstance(value, tuple):
        return value
    if value == "*":
        return "*"
    raise _invalid('argument to option "force_quote" must be a list of column names')


def _invalid(text: str) -> StatementError:
    return StatementError(SqlState.INVALID_PARAMETER_VALUE, text)


def _unsupported(text: str) -> StatementError:
    return StatementError(SqlState.FEATURE_NOT_SUPPORTED, text)


class CopyEncoder:
    """Encodes one COPY: send `header()`, each batch's `encode()`, then `trailer()`. Any of them can be empty."""

    def __init__(self, names: Sequence[str], types: Sequence[str], copy_format: CopyFormat, style: Style) -> None:
        self._names = names
        self._format = copy_format
        self._binary = copy_format.format == "binary"
        self._cells = CellEncoder(types, [self._binary] * len(types), style)
        self._forced = _forced_columns(names, copy_format)
        self._delimiter, self._null = copy_format.delimiter.encode(), copy_format.null.encode()
        # PostgreSQL sends the signature in the first row's message, and ADBC fails on one that comes alone.
        self._unsent_signature = _BINARY_SIGNATURE if self._binary else b""
        self._reserved: tuple[bytes, ...]
        if copy_format.format == "csv":
            self._quote, escape = copy_format.quote.encode(), copy_format.escape.encode()
            self._special = self._delimiter + self._quote + b"\r\n"
            self._escapes = {character: escape + character for character in (escape, self._quote)}
            # Unquoted, these would read back as a NULL or as the end of the data.
            self._reserved = (self._null, _END_OF_DATA) if len(names) == 1 else (self._null,)
        else:
            self._escapes = {bytes([character]): bytes([ord("\\"), letter]) for character, letter in _TEXT_ESCAPES}
            self._escapes.setdefault(self._delimiter, b"\\" + self._delimiter)
            self._quote, self._special, self._reserved = b"", b"".join(self._escapes), ()
        self._find_special = re.compile(b"[%b]" % re.escape(self._special)).search

    def header(self) -> bytes:
        if not self._format.header:
            return b""
        return self._line([name.encode() for name in self._names], [False] * len(self._names))

    def encode(self, batch: pa.RecordBatch) -> bytes | memoryview:
        if self._binary:
            return self._with_signature(self._cells.row_messages(COPY_DATA, batch))
        if self._cells.prefers_rows(batch):
            return b"".join([self._line(row, self._forced) for row in self._cells.rows(batch)])
        try:
            fields = list(map(self.field_column, self._cells.columns(batch), self._forced))
            return message_columns(COPY_DATA, fields, self._delimiter, b"\n")
        except pa.ArrowCapacityError:
            raise buffers.too_large() from None

    def trailer(self) -> bytes:
        return bytes(self._with_signature(message(COPY_DATA, _BINARY_TRAILER))) if self._binary else b""

    def _with_signature(self, messages: bytes | memoryview) -> bytes | memoryview:
        if not (messages and self._unsent_signature):
            return messages
        signature, self._unsent_signature = self._unsent_signature, b""
        end = 1 + int.from_bytes(messages[1:5])
        return message(COPY_DATA, signature + messages[5:end]) + messages[end:]

    def _line(self, cells: Sequence[bytes | None], forced: Sequence[bool]) -> bytes:
        return message(COPY_DATA, self._delimiter.join(map(self._field, cells, forced)) + b"\n")

    def _field(self, cell: bytes | None, forced: bool) -> bytes:
        if cell is None:
            return self._null
        if not (forced or cell in self._reserved or self._find_special(cell)):
            return cell
        # The escape character comes first, or it would be doubled in what the others add.
        for character, escaped in self._escapes.items():
            cell = cell.replace(character, escaped)
        return self._quote + cell + self._quote

    def field_column(self, cells: pa.Array, forced: bool = False) -> pa.Array:
        protected = np.full(len(cells), forced)
        if not forced:
            protected[_rows_containing(cells, self._special)] = True
            sizes = buffers.lengths(cells)
            for word in self._reserved:
                if (sizes == len(word)).any():
                    protected |= buffers.flags(pc.equal(cells, buffers.constant(word)))
        cells = buffers.patched(cells, protected, cells, self._protect_column)
        return pc.coalesce(cells, buffers.constant(self._null)) if cells.null_count else cells

    def _protect_column(self, cells: pa.Array) -> pa.Array:
        for character, escaped in self._escapes.items():
            if len(_rows_containing(cells, character)):
                cells = pc.replace_substring(cells, character, escaped)
        return buffers.joined(self._quote, cells, self._quote) if self._quote else cells


def _forced_columns(names: Sequence[str], copy_format: CopyFormat) -> list[bool]:
    if copy_format.force_quote == "*":
        return [True] * len(names)
    folded = [fold(name) for name in names]
    for name in copy_format.force_quote:
        if fold(name) not in folded:
            raise StatementError(SqlState.UNDEFINED_COLUMN, f'column "{name}" does not exist')
    wanted = {fold(name) for name in copy_format.force_quote}
    return [name in wanted for name in folded]


def _rows_containing(cells: pa.Array, characters: bytes) -> buffers.Numbers:
    """Returns the rows that have any of the characters. One search of all the bytes is cheaper than one per cell."""
    bounds = buffers.offsets(cells)
    content = buffers.content(cells)[bounds[0] : bounds[-1]]
    searchable = content.tobytes()
    hits = [np.flatnonzero(content == character) for character in characters if character in searchable]
    if not hits:
        return np.empty(0, np.intp)
    return np.asarray(np.searchsorted(bounds[1:], np.concatenate(hits) + bounds[0], side="right"))
