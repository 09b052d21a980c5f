"""What the front process and an engine say to each other.

The front sends a request. The engine answers with any number of raw chunks, `Opened` and questions, and ends with
`Done` or an error. The front answers a question in the same way.
"""

from dataclasses import dataclass, field
from typing import Literal

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import SecureView, ShareSummary, new_id
from policy.enforce.identity import Identity
from policy.sql.definitions import Column
from server.base.logs import LogFormat
from server.ipc.loads import Load
from server.pgtypes.copy_out import CopyFormat
from server.pgwire.contract import BoundValue


class Question:
    """From an engine to the front, in the middle of a reply."""


@dataclass(frozen=True)
class DatabaseFile:
    id: str
    name: str
    path: str


@dataclass(frozen=True)
class Holdings:
    """All that the catalog store says one owner has. An engine lets go of anything else."""

    databases: tuple[DatabaseFile, ...]
    share_ids: frozenset[str]
    snapshot_files: frozenset[str]


@dataclass(frozen=True)
class EngineConfig:
    owner_id: str
    files: str
    databases: str
    snapshots: str
    scratch: str
    memory_mib: int
    spill_mib: int
    disk_mib: int
    max_tokens: int
    log_format: LogFormat
    direct_path: bool


@dataclass(frozen=True)
class ShareKey:
    """Tells one state of a share's policy from every other."""

    share_id: str
    policy_version: int
    database_id: str
    snapshot_file: str | None
    database_name: str = field(default="", compare=False)
    """The name by which the share's views and macros know their database. Only a mount's key has it."""

    @classmethod
    def of(cls, share: ShareSummary) -> "ShareKey":
        return cls(share.id, share.policy_version, share.database_id, share.snapshot_file)

    @classmethod
    def of_draft(cls, database_id: str, snapshot_file: str | None = None) -> "ShareKey":
        """For a policy that is not saved. No holdings name it, so its catalog goes with the engine's next Hold."""
        return cls(new_id(), 0, database_id, snapshot_file)


@dataclass(frozen=True)
class Mount:
    """One of the user's own databases, or a share that they may read, under its name in this session."""

    name: str
    owner_id: str
    owner_name: str
    database_id: str
    share: ShareKey | None
    listed: bool
    share_name: str = ""
    preview: Identity | None = None
    """Whose identity the owner reads their share with."""


@dataclass(frozen=True)
class SessionInfo:
    """Who is asking, and their settings. Sent ahead of a request whenever it has changed."""

    user_id: str
    identity: Identity
    is_builder: bool
    read_only: bool
    process_id: int
    mounts: tuple[Mount, ...]
    database: str
    search_path: tuple[str, ...]
    time_zone: str
    postgres_dialect: bool
    settings: tuple[tuple[str, str], ...]
    snapshot_id: str | None
    """Statements with the same id read one snapshot of each share. It must have been named in a HoldSnapshots."""


@dataclass(frozen=True)
class Explanation:
    analyze: bool
    as_json: bool


@dataclass(frozen=True)
class Query:
    sql: str = field(repr=False)
    is_query: bool
    parameter_oids: tuple[int, ...] = ()
    values: tuple[BoundValue, ...] | None = field(default=(), repr=False)
    """None before Bind."""
    inferred_types: tuple[str | None, ...] | None = None
    """From an earlier Describe."""
    explanation: Explanation | None = None
    with_collations: bool = False
    load: Load | None = None
    """It runs in the place of `sql`, an INSERT into the same table, and sends Loaded."""


@dataclass(frozen=True)
class Rows:
    """DataRow messages."""

    binary: tuple[bool, ...]
    """Empty, one for all columns, or one for each."""


@dataclass(frozen=True)
class ArrowRows:
    """One Arrow IPC stream a chunk, for another engine."""


Output = Rows | CopyFormat | ArrowRows | None
"""None counts the rows and drops them."""

Transaction = Literal["single", "implicit", "explicit"]
"""A single statement commits by itself. The others leave a write uncommitted; `explicit` holds a read's view too."""


# Requests, each with the value of its Done.


@dataclass(frozen=True)
class Describe:
    """Gives Description or Redirect."""

    query: Query


@dataclass(frozen=True)
class Fetch:
    """Gives Fetched."""

    cursor_id: int
    max_rows: int
    """0 for all."""
    output: Output


@dataclass(frozen=True)
class Open:
    """Sends Opened, then gives what its Fetch does. Or gives Redirect alone."""

    cursor_id: int
    query: Query
    transaction: Transaction
    fetch: Fetch | None


@dataclass(frozen=True)
class Close:
    cursor_id: int


@dataclass(frozen=True)
class EndTransaction:
    commit: bool


@dataclass(frozen=True)
class DiscardTemporary:
    pass


@dataclass(frozen=True)
class ReadDefinitions(Question):
    """Gives a version, and Definitions unless the version is `known`. Also a question, about another engine's mount."""

    mount_name: str
    known: str | None = None


@dataclass(frozen=True)
class SetHoldings:
    holdings: Holdings


@dataclass(frozen=True)
class HoldSnapshots:
    """The engine keeps the snapshots that statements take under this id, until this channel closes."""

    snapshot_id: str


@dataclass(frozen=True)
class CheckPolicy:
    """Validates against the live database, and gives the views with their columns."""

    database_id: str
    include_pattern: tuple[str, ...] | None
    secure_views: tuple[SecureView, ...]


@dataclass(frozen=True)
class Description:
    parameter_types: tuple[str | None, ...]
    columns: tuple[Column, ...] | None


@dataclass(frozen=True)
class Redirect:
    """The statement belongs in this owner's engine."""

    owner_id: str


@dataclass(frozen=True)
class Opened:
    columns: tuple[Column, ...] | None
    command: str = "SELECT"
    """The tag, less the count of rows if there are columns."""
    shares: tuple[str, ...] = ()
    """The names of the mounts whose policies the result depends on."""
    holds_transaction: bool = False
    wrote: bool = False
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Touched:
    """For the access history: the statement was put to this share, whatever came of it."""

    mount_name: str
    relations: tuple[str, ...]


@dataclass(frozen=True)
class CutShort:
    """Ahead of the error that ends a Fetch: the rows that it had sent."""

    row_count: int


@dataclass(frozen=True)
class Fetched:
    row_count: int
    is_exhausted: bool


@dataclass(frozen=True)
class Done:
    value: object = None


@dataclass(frozen=True)
class Dying:
    """Ahead of a reply: the engine cannot go on, and exits once the reply is sent."""


class StaleError(Exception):
    """What the statement was planned on changed before it could start. Nothing has run, so it can be tried again."""


def snapshot_lost(cause: str) -> StatementError:
    message = f"this transaction cannot go on: {cause}"
    return StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the whole transaction again.")


# Questions.


@dataclass(frozen=True)
class NeedPolicy(Question):
    mount_name: str


@dataclass(frozen=True)
class ConfirmAccess(Question):
    """Answered with StaleError if the user's access to the share is no longer this."""

    mount: Mount
    identity: Identity


@dataclass(frozen=True)
class NeedRows(Question):
    """Answered with Opened and Arrow chunks, which the share's own engine makes as for any consumer."""

    mount_name: str
    path: tuple[str, ...]
    columns_only: bool
    columns: tuple[str, ...] = ()
    """Empty for all."""
    condition: str = field(default="", repr=False)
    is_one_of_several: bool = False
    """Whether the statement reads more of the share, all of which must come from one snapshot."""


@dataclass(frozen=True)
class NeedListing(Question):
    name: str


@dataclass(frozen=True)
class NeedCopyData(Question):
    """Answered with the next block of what the client sends, which is empty at the end."""

    column_count: int
    is_binary: bool


# On an engine's control socket.


@dataclass(frozen=True)
class Interrupt:
    channel_id: int
    request_number: int


@dataclass(frozen=True)
class NewChannel:
    """Comes with the channel's descriptor."""

    channel_id: int


@dataclass(frozen=True)
class Stop:
    pass
