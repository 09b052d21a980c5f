"""What an engine sends in reply to a request, apart from raw chunks of rows and its callbacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from catalog.errors import Notice, SqlState, StatementError
from policy.lint.finding import Finding
from policy.sql.definitions import Column, Key
from server.ipc.data_versions import Stamp


@dataclass(frozen=True)
class Description:
    parameter_types: tuple[str | None, ...]
    columns: tuple[Column, ...] | None


@dataclass(frozen=True)
class Bound:
    """The text of a temporary view or macro, in DuckDB's dialect and with the full name of what it names."""

    sql: str = field(repr=False)
    inputs: bytes = field(repr=False)
    """The types of the columns that it was translated for, and what its other names meant. Only an engine reads it."""
    reads_share: bool
    """True if it names a share's relation, or a temporary object that the front holds."""
    refusal: StatementError | None
    """Why the front cannot hold it, if it cannot."""
    share_used: "ShareUsed | None"
    """The share in whose engine the text would run as a query, if there is one."""


@dataclass(frozen=True)
class Redirect:
    """The statement belongs in this owner's engine."""

    owner_id: str


@dataclass(frozen=True)
class Opened:
    """Says that a statement has started, and describes its result. It comes before any row."""

    columns: tuple[Column, ...] | None
    command: str = "SELECT"
    """The command tag. If there are columns, the front appends the count of rows."""
    shares: tuple[str, ...] = ()
    """The names of the mounts whose policies the result depends on."""
    holds_transaction: bool = False
    wrote: bool = False
    notices: tuple[Notice, ...] = ()
    has_temporary_objects: bool = False
    stamp: Stamp | None = None
    """If set, the same statement of the same session gives the same result for as long as this holds."""
    stored_slices: tuple[int, int] = (0, 0)
    """How many stored slices the statement reads, and how many it could."""


@dataclass(frozen=True)
class ValueRows:
    rows: Sequence[Sequence[Any]] = field(repr=False)


@dataclass(frozen=True)
class Loaded:
    row_count: int
    notices: tuple[Notice, ...]


@dataclass
class FileFacts:
    """What a load has found out about a file. For a preview, the engine sends it even if the load fails."""

    format: str | None = None
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    header_line: int | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowsInserted:
    """An INSERT has run for `count` more sets of values, and inserted `each` rows each time."""

    count: int
    each: int


@dataclass(frozen=True)
class ShareUsed:
    """Tells the access history that the statement was aimed at this share, whether or not it then succeeded."""

    mount_name: str
    relations: tuple[str, ...]
    clear_columns: tuple[str, ...] = ()
    masked_columns: tuple[str, ...] = ()
    is_catalog_query: bool = False
    """True if it passed the gate, and reads no rows of the share or of a temporary table."""


@dataclass(frozen=True)
class DatabaseUsed:
    """Tells the access history that a builder's statement is about to run on a shared database of their own."""

    database_id: str
    relations: tuple[str, ...] = ()
    clear_columns: tuple[str, ...] = ()
    masked_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class CutShort:
    """Comes before the error that ends a Fetch, and counts the rows that had been sent by then."""

    row_count: int


@dataclass(frozen=True)
class Fetched:
    row_count: int
    is_exhausted: bool


@dataclass(frozen=True)
class Change:
    """What an owner's DDL did to one share."""

    share_id: str
    findings: tuple[Finding, ...]
    first_review: frozenset[Key] | None
    """The tables that were readable whole before, if the share has no record of that."""


@dataclass(frozen=True)
class Done:
    value: object = None


@dataclass(frozen=True)
class Dying:
    """Comes before a reply if the engine cannot go on. The engine exits once the reply is sent."""


class StaleError(Exception):
    """What the statement was planned on changed before it could start. Nothing has run, so it can be tried again."""


def snapshot_lost(cause: str) -> StatementError:
    message = f"this transaction cannot go on: {cause}"
    return StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the whole transaction again.")
