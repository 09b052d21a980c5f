"""What the writers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from policy.sql.definitions import Column
from server.pgtypes.codec import Style

# The front process holds a few chunks of each result, so this bounds its memory, however wide the rows are.
CHUNK_BYTES = 1024 * 1024


@dataclass(frozen=True)
class ResultFormat:
    """Asks for rows as the bytes of a file. JSON and Arrow lack their endings, which only a success may add."""

    name: Literal["json", "csv", "arrow", "parquet", "xlsx"]
    as_text: bool = False
    """If true, each value in JSON is PostgreSQL's text."""
    for_spreadsheet: bool = False
    """If true, CSV marks the text that a spreadsheet would run or reinterpret."""


@dataclass(frozen=True)
class Sink:
    """Where a writer's bytes go, and what it may use on the way."""

    send: Callable[[bytes | memoryview], object]
    check_running: Callable[[], None] = lambda: None
    """Raises if the statement must stop."""
    scratch: str | None = None
    """A folder for temporary files. Without one, they are kept in memory."""


class Writer(ABC):
    """Writes one result. Call `write` for each batch, `finish` if they all came, and `close` in any case."""

    def __init__(self, columns: Sequence[Column], result_format: ResultFormat, style: Style, sink: Sink) -> None:
        self.columns, self.format, self.style, self.sink = columns, result_format, style, sink
        self.start()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def write_part(self, batch: pa.RecordBatch) -> None:
        """Writes a batch that has at least one row."""

    def write(self, batch: pa.RecordBatch) -> None:
        for part in _parts(batch):
            self.sink.check_running()
            self.write_part(part)

    def finish(self) -> None:  # noqa: B027
        """Writes what follows the last row."""

    def close(self) -> None:  # noqa: B027
        """Frees what the writer holds, and sends nothing."""


def _parts(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cuts a batch into slices of about a chunk's size."""
    if batch.num_rows:
        count = max(round(batch.get_total_buffer_size() / CHUNK_BYTES), 1)
        rows = -(-batch.num_rows // count)
        yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))
