"""What the writers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa

from policy.sql.definitions import Column
from policy.sql.quoting import fold
from server.pgtypes.codec import Style

# The front process holds a few chunks of each result, so this bounds its memory, however wide the rows are.
# Each chunk costs about a millisecond of Python, so ordinary batches stay whole.
CHUNK_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class ResultFormat:
    """Asks for rows as the bytes of a file. `json` and `arrow` lack their endings, which only a success may add."""

    name: Literal["json", "json lines", "csv", "arrow", "parquet", "xlsx"]
    as_text: bool = False
    """If true, each value in JSON is PostgreSQL's text."""
    for_spreadsheet: bool = False
    """If true, CSV marks the text that a spreadsheet would run or reinterpret."""


@dataclass(frozen=True)
class Sink:
    """Where a writer's bytes go, and what it may use on the way."""

    send: Callable[[bytes | memoryview], object]
    stoppable: Callable[[Callable[[], None]], None] = lambda work: work()
    """Runs a long stretch of plain Python, and cuts it short if the statement must stop."""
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
    def write(self, batch: pa.RecordBatch) -> None:
        """Writes one of the batches that `in_chunks` gives."""

    def finish(self) -> None:  # noqa: B027
        """Writes what follows the last row."""

    def close(self) -> None:  # noqa: B027
        """Frees what the writer holds, and sends nothing."""


def in_chunks(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cuts a batch into slices of up to about a chunk's size. None is empty."""
    if batch.num_rows:
        count = 1 + batch.get_total_buffer_size() // CHUNK_BYTES
        rows = -(-batch.num_rows // count)
        yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def with_distinct_names(columns: Sequence[Column]) -> list[Column]:
    """Renames the second `a` to `a_1`, as DuckDB does, for a format whose readers would drop or refuse it."""
    taken, counts, renamed = {fold(column.name) for column in columns}, dict[str, int](), []
    for column in columns:
        name, key = column.name, fold(column.name)
        while key in counts and fold(name) in taken:
            counts[key] += 1
            name = f"{column.name}_{counts[key]}"
        counts.setdefault(key, 0)
        taken.add(fold(name))
        renamed.append(replace(column, name=name))
    return renamed
