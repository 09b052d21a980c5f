"""Which writer each format has."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from policy.sql.definitions import Column
from server.formats.arrow_stream import ArrowWriter
from server.formats.csv_rows import CsvWriter
from server.formats.json_rows import JsonLinesWriter, JsonWriter
from server.formats.writer import ResultFormat, Sink, Writer, in_chunks
from server.pgtypes.codec import Style
from server.pgtypes.copy_out import COPY_DATA, CopyFormat
from server.pgtypes.framing import message
from server.pgtypes.rows import batch_from_rows


def writer_for(columns: Sequence[Column], result_format: ResultFormat, style: Style, sink: Sink) -> Writer:
    return _writer_class(result_format.name)(columns, result_format, replace(style, allows_nul=True), sink)


def copy_writer_for(columns: Sequence[Column], copy_format: CopyFormat, style: Style, sink: Sink) -> Writer:
    """Returns the writer of a COPY that `is_file`. It sends CopyData messages."""
    if copy_format.format == "json":
        return writer_for(columns, ResultFormat("json lines"), style, sink)
    framed = replace(sink, send=lambda chunk: sink.send(message(COPY_DATA, bytes(chunk))))
    return writer_for(columns, ResultFormat("parquet"), style, framed)


def write_rows(
    columns: Sequence[Column], rows: Sequence[Sequence[object]], result_format: ResultFormat, style: Style, sink: Sink
) -> None:
    """Writes a whole result that the server has made itself, as Python values."""
    with closing(writer_for(columns, result_format, style, sink)) as writer:
        for part in in_chunks(batch_from_rows([column.type for column in columns], rows)) if rows else ():
            writer.write(part)
        writer.finish()


def _writer_class(name: str) -> type[Writer]:
    """The libraries for Parquet and xlsx are loaded on first use, since each adds over 10 MiB to a process."""
    if name == "parquet":
        from server.formats.parquet_file import ParquetWriter

        return ParquetWriter
    if name == "xlsx":
        from server.formats.workbook import WorkbookWriter

        return WorkbookWriter
    writers: dict[str, type[Writer]] = {
        "json": JsonWriter,
        "json lines": JsonLinesWriter,
        "csv": CsvWriter,
        "arrow": ArrowWriter,
    }
    return writers[name]
