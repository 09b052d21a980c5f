"""One statement's exchange with the server.

It uses psycopg's libpq layer: a cursor must be told beforehand whether a statement is a COPY or returns rows, and it
turns the server's text into Python values.
"""

import select
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from server.cli.results import Page, Printer, write_data

# A result is never held whole. rich lays out this many rows in about a second.
_PAGE_ROWS = 1000
_CANCEL_SECONDS = 5


def run_statement(
    connection: psycopg.Connection[Any], sql: str, printer: Printer, copy_data: Iterable[bytes] | None
) -> None:
    """Raises psycopg.Error, or KeyboardInterrupt once the server has stopped. `copy_data` feeds a COPY FROM STDIN."""
    pgconn, row_count, is_copy_out = connection.pgconn, 0, False
    failure: psycopg.Error | None = None
    with _canceling_on_interrupt(connection) as interrupts:
        pgconn.send_query(sql.encode())
        pgconn.set_chunked_rows_mode(_PAGE_ROWS)
        while result := _next_result(pgconn):
            match result.status:
                case ExecStatus.TUPLES_CHUNK if not interrupts:
                    printer.page(Page.of(result, is_first=not row_count))
                    row_count += result.ntuples
                case ExecStatus.TUPLES_OK if not interrupts:
                    if not row_count:
                        printer.page(Page.of(result, is_first=True))
                    printer.summary("(1 row)" if row_count == 1 else f"({row_count} rows)")
                case ExecStatus.COMMAND_OK if not is_copy_out:
                    printer.summary((result.command_status or b"").decode())
                case ExecStatus.COPY_OUT:
                    is_copy_out = True
                    _copy_out(pgconn)
                case ExecStatus.COPY_IN:
                    _copy_in(pgconn, copy_data, interrupts)
                case ExecStatus.FATAL_ERROR:
                    failure = failure or error_from_result(result)
                    if failure.diag.severity_nonlocalized == "FATAL":
                        raise failure
    if failure:
        raise failure


@contextmanager
def _canceling_on_interrupt(connection: psycopg.Connection[Any]) -> Iterator[list[int]]:
    """The first Ctrl-C cancels. The second gives up on the server, and the connection with it."""
    interrupts: list[int] = []

    def cancel(number: int, frame: object) -> None:
        if interrupts:
            raise KeyboardInterrupt
        interrupts.append(number)
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=_CANCEL_SECONDS)

    previous = signal.signal(signal.SIGINT, cancel)
    try:
        yield interrupts
    except BaseException:
        connection.close()  # The rest of the reply is still on its way.
        raise
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupts:
        raise KeyboardInterrupt


def _next_result(pgconn: PGconn) -> PGresult | None:
    _flush(pgconn)
    while pgconn.is_busy():
        _read(pgconn)
    return pgconn.get_result()


def _copy_out(pgconn: PGconn) -> None:
    while True:
        size, data = pgconn.get_copy_data(1)
        if size < 0:
            return
        write_data(bytes(data)) if size else _read(pgconn)


def _copy_in(pgconn: PGconn, data: Iterable[bytes] | None, interrupts: list[int]) -> None:
    for chunk in data or ():
        if interrupts:
            break
        pgconn.put_copy_data(chunk)
        _flush(pgconn)
    if data is None:
        pgconn.put_copy_end(b"standard input holds the statements; give them with -c or -f, and pipe the data in")
    else:
        # Ctrl-C also ends the program that fills the pipe, so the data may only seem whole.
        pgconn.put_copy_end(b"canceled by the user" if interrupts else None)


def _read(pgconn: PGconn) -> None:
    select.select([pgconn.socket], [], [])
    pgconn.consume_input()


def _flush(pgconn: PGconn) -> None:
    while pgconn.flush():
        readable, _, _ = select.select([pgconn.socket], [pgconn.socket], [])
        if readable:
            pgconn.consume_input()
