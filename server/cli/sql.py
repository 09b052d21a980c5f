"""`duckshare sql`."""

import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from catalog.errors import SetupError, StatementError
from policy.sql.tokenizer import StatementText
from server.cli.connection import connect, one_line, report_diagnostic
from server.cli.exchange import run_statement
from server.cli.results import CsvPrinter, Printer, TablePrinter
from server.cli.scripts import Script
from server.cli.terminal import complain, report, visible

_COPY_CHUNK_BYTES = 64 * 1024
_QUIT = ("\\q", "quit", "exit")


def run_client(url: str | None, sources: Sequence[str | Path], as_csv: bool) -> bool:
    """Returns whether every statement succeeded. With no sources, the SQL comes from standard input."""
    is_interactive = not sources and sys.stdin.isatty()
    sources = sources or [Path("-")]
    scripts = [] if is_interactive else [_load(source) for source in sources]
    copy_data = None if Path("-") in sources else iter(lambda: os.read(0, _COPY_CHUNK_BYTES), b"")
    with closing(connect(url)) as connection:
        client = _Client(connection, CsvPrinter() if as_csv else TablePrinter(), copy_data)
        if is_interactive:
            client.ask_in_parts()
        elif not all(client.run(script) for script in scripts):
            return False
        if connection.info.transaction_status is not TransactionStatus.IDLE:
            complain("WARNING: the transaction that was left open is rolled back")
    return True


def _load(source: str | Path) -> Script:
    return Script.read(source) if isinstance(source, Path) else Script.decode(os.fsencode(source))


@dataclass(frozen=True)
class _Client:
    connection: psycopg.Connection[Any]
    printer: Printer
    copy_data: Iterable[bytes] | None

    def run(self, script: Script) -> bool:
        """Runs statements up to the first error, and returns whether there was none."""
        try:
            statements = script.statements()
        except StatementError as error:
            place = script.point_at(error.position - 1, script.text) if error.position else ""
            report("ERROR", error.message, error.detail, error.hint, place)
            return False
        return all(self._run_one(script, statement) for statement in statements)

    def ask_in_parts(self) -> None:
        with suppress(ImportError):
            importlib.import_module("readline")  # Loading it gives `input` line editing, and a history in memory.
        print("End each statement with a semicolon. Ctrl-C cancels one, and Ctrl-D or \\q quits.")
        while not self.connection.closed:
            try:
                if (script := self._read()) is None:
                    return
                self.run(script)
            except KeyboardInterrupt:
                complain("\nCanceled.")
            except SetupError as error:
                complain(f"ERROR: {error}")
        raise SetupError("the connection to the server has ended")

    def _run_one(self, script: Script, statement: StatementText) -> bool:
        try:
            run_statement(self.connection, statement.text, self.printer, self.copy_data)
        except psycopg.Error as error:
            if position := error.diag.statement_position:
                place = script.point_at(statement.offset + int(position) - 1, statement.text)
            else:
                place = script.place(statement.offset) if script.file_name else ""
            if error.diag.sqlstate:
                report_diagnostic(error.diag, place)
            else:
                report("ERROR", one_line(error), None, None, place)
            return False
        return True

    def _read(self) -> Script | None:
        info, typed = self.connection.info, b""
        mark = {TransactionStatus.INTRANS: "*", TransactionStatus.INERROR: "!"}.get(info.transaction_status, "")
        while True:
            try:
                line = input(f"{visible(info.user)}{'-' if typed else '='}{mark}> ")
            except EOFError:
                print()
                return None
            if not typed and line.strip().removesuffix(";").lower() in _QUIT:
                return None
            if not typed and line.lstrip().startswith("\\"):
                raise SetupError("the only backslash command is \\q; try SHOW DATABASES, SHOW TABLES or DESCRIBE")
            typed += os.fsencode(line) + b"\n"
            if (script := Script.decode(typed)).is_complete():
                return script
