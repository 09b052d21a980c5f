"""Refuses to store what DuckDB's `read_csv` would misread.

DuckDB still runs the statement as written. This module asks its sniffer what it would guess, and checks each guess
that no option has settled against the whole file.
"""

import codecs
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from catalog.errors import Notice
from policy.rewrite.references import References
from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_literal
from policy.sql.tokenizer import tokens_of
from server.engine.duck.connection import Connection, Values
from server.engine.loading.errors import at_line, delimiter_sql, shown
from server.engine.loading.inputs import as_utf8, find_files, in_file, naming_file, read_file
from server.engine.loading.layout import (
    DELIMITERS,
    OPENING_LINES,
    check_order,
    names_columns,
    opening_lines,
    skip_lines,
)
from server.engine.loading.loader import target_columns
from server.engine.loading.read_csv.calls import CsvRead, find_csv_reads
from server.engine.loading.read_csv.stray_words import StrayWords
from server.engine.loading.read_csv.values import ValueCheck
from server.engine.loading.splitting import Dialect, Records, split_records
from server.engine.statement_context import StatementContext
from server.ipc.load_options import codec_name

# With these, the user has said that the file is untidy, or has described it in a way that only DuckDB can follow.
_UNCHECKED = ("ignore_errors", "store_rejects", "rejects_table", "strict_mode", "comment", "compression")
_NOT_FOR_THE_SNIFFER = re.compile(
    "filename|union_by_name|hive_.*|files_to_sniff|file_row_number|allow_empty|schema|auto_detect"
)
# A row of totals in each of a thousand files would give a warning for every column of each.
_MAX_WARNINGS = 10
_HEADER_HINT = "Give header = true or header = false."


@dataclass(frozen=True)
class Sniffed:
    """What DuckDB's sniffer makes of one file."""

    delimiter: str
    quote: str
    escape: str
    comment: str
    skip: int
    has_header: bool
    columns: list[Column]
    dateformat: str | None
    timestampformat: str | None


def check_csv_reads(
    references: References, values: Values, context: StatementContext, connection: Connection
) -> tuple[Notice, ...]:
    """Raises if a file would be misread. Returns warnings about values that are stored as written but look wrong."""
    warnings: list[Notice] = []
    for read in find_csv_reads(references):
        call = _Call(read, values, connection)
        if call.is_unchecked():
            continue
        for name in call.files():
            folder = context.config.files
            if os.path.getsize(os.path.join(folder, name)):
                blocks = as_utf8(read_file(name, folder), codec_name(call.value("encoding") or "utf-8"))
                with naming_file(name):
                    found = _FileCheck(call, call.sniff(name), context, connection).run(blocks)
                warnings += (replace(each, message=in_file(name, each.message)) for each in found)
    return tuple(warnings[:_MAX_WARNINGS])


class _Call:
    def __init__(self, read: CsvRead, values: Values, connection: Connection) -> None:
        self.given, self.target = read.options, read.target
        self._files, self._values, self._connection = read.files, values, connection

    def value(self, option: str) -> Any:
        return self._run(f"SELECT {self.given[option]}")[0][0] if option in self.given else None

    def is_off(self, option: str) -> bool:
        return str(self.value(option)).lower() in ("false", "0")

    def is_unchecked(self) -> bool:
        return any(name in self.given and self.is_off(name) == (name == "strict_mode") for name in _UNCHECKED)

    def files(self) -> list[str]:
        return find_files(self._connection, self._files, self._used(self._files))

    def sniff(self, name: str) -> Sniffed:
        options = {n: v for n, v in self.given.items() if not _NOT_FOR_THE_SNIFFER.fullmatch(n)}
        if self.is_off("auto_detect"):
            defaults = {"delimiter": "','", "quote": "'\"'", "escape": "'\"'", "comment": "''", "skip": "0"}
            options = defaults | {"header": "false"} | options
        if "union_by_name" in self.given:  # A column that it names need not be in each file.
            options.pop("types", None)
        if declared := options.pop("columns", None):  # The sniffer refuses columns that are not of its own types.
            options |= {"names": f"[{', '.join(map(quote_literal, self.value('columns')))}]", "types": declared}
        arguments = "".join(f', "{option}" := {value}' for option, value in options.items())
        wanted = "Delimiter, Quote, Escape, Comment, SkipRows, HasHeader, Columns, DateFormat, TimestampFormat"
        [row] = self._run(f"SELECT {wanted} FROM system.main.sniff_csv({quote_literal(name)}{arguments})")
        delimiter, quote, escape, comment = ("" if text == "(empty)" else text for text in row[:4])
        columns = [Column(column["name"], column["type"]) for column in row[6]]
        return Sniffed(delimiter, quote, escape, comment, row[4], row[5], columns, row[7], row[8])

    def _run(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.run(sql, self._used(sql))

    def _used(self, sql: str) -> Mapping[str, object]:
        """Returns the values of the parameters that `sql` has. DuckDB refuses a value for any other."""
        words = {token.value for token in tokens_of(sql).tokens}
        return {name: value for name, value in self._values.items() if f"${name}" in words}


class _FileCheck:
    def __init__(self, call: _Call, sniffed: Sniffed, context: StatementContext, connection: Connection) -> None:
        self._call, self._given, self._sniffed = call, call.given, sniffed
        self._context, self._connection = context, connection
        self._targets = target_columns(call.target.table, connection) if call.target else ()
        self._is_by_position = call.target is not None and not call.target.by_name

    def run(self, blocks: Iterator[bytes]) -> list[Notice]:
        sniffed, first = self._sniffed, next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        self._check_dialect(first)
        marks = [text.encode() for text in (sniffed.delimiter, sniffed.quote, sniffed.escape or sniffed.quote)]
        if any(len(mark) > 1 for mark in marks):
            return []  # The sniffer never guesses these, so the user has described the file.
        checks: list[ValueCheck] | None = None
        lines = skip_lines(chain([first], blocks), sniffed.skip)
        for records in split_records(lines, Dialect(True, *marks), sniffed.skip + 1):
            self._context.connections.check_interrupt()
            records = records.only((records.counts > 1) | (records.sizes() > 0))
            if checks is None and len(records):
                self._check_header(records)
                checks, records = self._value_checks(), records.only(slice(int(sniffed.has_header), None))
            records = self._full_rows(records)
            for index, check in enumerate(checks or () if len(records) else ()):
                check.add(records, index)
        return [warning for check in checks or () if (warning := check.finish())]

    def _check_dialect(self, first: bytes) -> None:
        sniffed, given, lines = self._sniffed, self._given, first.splitlines()
        skipped = [(number, line) for number, line in enumerate(lines[: sniffed.skip], 1) if line.strip()]
        if skipped and "skip" not in given:
            cause = f"{shown(skipped[0][1])} would be left out, as it does not fit line {sniffed.skip + 1}"
            hint = f"If the table starts there, give skip = {sniffed.skip}."
            raise at_line(skipped[0][0], cause, f"{hint} Or else mend the lines that differ in length.")
        special = ((sniffed.comment, "comment", "start a comment"), (sniffed.quote, "quote", "be a quote"))
        for mark, option, fate in special:
            if mark not in ("", '"') and option not in given:
                number, line = next(((n, text) for n, text in enumerate(lines, 1) if mark.encode() in text), (1, b""))
                hint = f"Give {option} = {quote_literal(mark)} if it is, or {option} = '' if it is part of the values."
                raise at_line(number, f"{shown(mark)} would {fate} in {shown(line)}", hint)
        if len(sniffed.columns) == 1 and "delimiter" not in given and not self._call.is_off("auto_detect"):
            self._check_one_column(b"\n".join(lines[sniffed.skip : sniffed.skip + OPENING_LINES]), first)

    def _check_one_column(self, opening: bytes, first: bytes) -> None:
        """When rows differ in length, the sniffer settles for a delimiter that is nowhere in the file."""
        lines, skip = opening_lines(opening, '"'), self._sniffed.skip
        for mark in DELIMITERS:
            if lines and (mark in lines[0] or 2 * sum(mark in line for line in lines) > len(lines)):
                whole = first[: first.rfind(b"\n") + 1] or first
                records = next(split_records(skip_lines(iter([whole]), skip), Dialect(True, mark.encode()), skip + 1))
                row = int(((records.counts != records.counts[0]) & (records.sizes() > 0)).argmax())
                source = shown(records.source(row))
                cause = f"each line would land whole in one column, as {source} does not fit the rest"
                hint = f"Mend the line, or give delim = {delimiter_sql(mark)} and null_padding = true."
                hint += " For one column, name a delim that is not in the file."
                raise at_line(records.lines[row], cause, hint)

    def _check_header(self, records: Records) -> None:
        sniffed, given, cells, line = self._sniffed, self._given, records.cells(0), records.lines[0]
        source = shown(records.source(0))
        is_title = 2 * cells[1:].count("") >= len(cells) or cells[0].startswith("sep=")
        if is_title and given.keys().isdisjoint(("skip", "header", "names", "columns")):
            hint = "Give skip = the number of lines above it."
            raise at_line(line, f"{source} looks like a title, not a header", hint)
        if sniffed.has_header and records.is_padded(0) and "delimiter" not in given:
            hint = f"Give delim = {quote_literal(sniffed.delimiter + ' ')}, or load it with COPY."
            raise at_line(line, f"the space after each delimiter in {source} would become part of the values", hint)
        names = [column.name for column in (self._targets if self._is_by_position else sniffed.columns)]
        for row in range(int(sniffed.has_header), min(len(records), OPENING_LINES) if len(names) > 1 else 1):
            if names_columns(records.cells(row), names) and not self._call.is_off("header"):
                hint = f"Give header = true{f' and skip = {records.lines[row] - 1}' * bool(row)}."
                raise at_line(records.lines[row], f"{shown(records.source(row))} is a header, and would be a row", hint)
        if self._is_by_position and sniffed.has_header:
            check_order(cells, names, line, "Write INSERT INTO … BY NAME, or list the columns in the SELECT.")
        if "header" in given or self._call.is_off("auto_detect"):
            return
        is_text = [column.type in ("VARCHAR", "BOOLEAN") for column in sniffed.columns]
        is_named = self._is_by_position or "names" in given or "columns" in given
        if sniffed.has_header and not names_columns(cells, names if is_named else ()):
            # Unless the header is thrown away, a row that was taken for it shows in the columns' names.
            if (is_named and all(is_text)) or any(re.fullmatch(r"[-\d.,/: ]+", cell) for cell in cells):
                raise at_line(line, f"{source} would be taken for a header, and may be a row", _HEADER_HINT)
        elif not sniffed.has_header and any(is_text) and not is_named:
            raise at_line(line, f"{source} would be taken for a row, and may be a header", _HEADER_HINT)

    def _full_rows(self, records: Records) -> Records:
        """Leaves out the rows that are too short. DuckDB refuses those itself, unless it was told to pad them."""
        records = records.only(records.counts >= len(self._sniffed.columns))
        is_empty = records.sizes() == 0
        if is_empty.any() and "null" not in self._given:
            hint = "Load it with COPY … (EMPTY_ROWS 'skip'), or give nullstr = '' to keep such rows."
            raise at_line(records.lines[is_empty.argmax()], "the row is empty, and would be a row of NULLs", hint)
        return records

    def _value_checks(self) -> list[ValueCheck]:
        sniffed, checks = self._sniffed, []
        by_name = {fold(column.name): column for column in self._targets}
        typed = self._call.value("columns") or self._call.value("types") or ()
        nulls = self._call.value("null") or ""
        for index, column in enumerate(sniffed.columns):
            by_position = self._targets[index] if index < len(self._targets) else None
            is_declared = fold(column.name) in map(fold, typed) if isinstance(typed, dict) else index < len(typed)
            checks.append(
                ValueCheck(
                    column,
                    by_position if self._is_by_position else by_name.get(fold(column.name)),
                    is_declared or "all_varchar" in self._given or "auto_type_candidates" in self._given,
                    sniffed.dateformat if column.type == "DATE" else sniffed.timestampformat,
                    frozenset(self._given),
                    StrayWords(nulls if isinstance(nulls, list) else [nulls]),
                )
            )
        return checks
