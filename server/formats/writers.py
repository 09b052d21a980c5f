"""Which writer each format has."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from policy.sql.definitions import Column
from server.formats.json_rows import JsonWriter
from server.formats.writer import ResultFormat, Sink, Writer
from server.pgtypes.codec import Style
from server.pgtypes.rows import batch_from_rows

_WRITERS: dict[str, type[Writer]] = {"json": JsonWriter}


def writer_for(columns: Sequence[Column], result_format: ResultFormat, style: Style, sink: Sink) -> Writer:
    return _WRITERS[result_format.name](columns, result_format, replace(style, allows_nul=True), sink)


def write_rows(
    columns: Sequence[Column], rows: Sequence[Sequence[object]], result_format: ResultFormat, style: Style, sink: Sink
) -> None:
    """Writes a whole result that the server has made itself, as Python values."""
    with closing(writer_for(columns, result_format, style, sink)) as writer:
        writer.write(batch_from_rows([column.type for column in columns], rows))
        writer.finish()
