"""The values that describe an engine and a session, which several messages carry."""

import math
from dataclasses import dataclass, field
from datetime import datetime

from catalog.records import ShareSummary, new_id
from policy.enforce.identity import Identity
from policy.sql.definitions import Column, Constraint
from policy.statements.temporary import Kind
from server.base.logs import LogFormat
from server.ipc.variables import style_of
from server.pgtypes.codec import Style

SAVED_SHARE_PREFIX = "md:"
"""The name of a share that is mounted only for a builder's views starts with this. No listing shows such a mount."""


@dataclass(frozen=True)
class DatabaseFile:
    id: str
    name: str
    path: str
    is_mirror: bool = False


@dataclass(frozen=True)
class Holdings:
    """All that the catalog says one owner has. An engine lets go of anything else."""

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
    fetched: str
    memory_mib: int
    spill_mib: int
    disk_mib: int
    max_tokens: int
    log_format: LogFormat
    direct_path: bool
    slices_mib: int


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
        """Returns a key for an unsaved policy. No holdings name it, so SetHoldings closes its share catalog."""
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
    """The identity with which an owner previews their own share."""
    is_shared: bool = False
    """True for a database of the user's own that has a share, whose history then shows the user's statements."""


@dataclass(frozen=True)
class TemporaryObject:
    """A table, view or macro that the front holds for a session. An engine asks for its rows or its text."""

    id: str
    kind: Kind
    name: str
    columns: tuple[Column, ...]
    """A macro has its parameters here."""
    is_scalar: bool = False
    shares: tuple[str, ...] = ()
    """The names of the mounts whose policies a table's rows depend on."""
    engines: tuple[str, ...] = ()
    """The owners whose engines made those rows. They go to no other engine but the user's own."""
    keys: tuple[Constraint, ...] = ()


@dataclass(frozen=True)
class SessionInfo:
    """The user who is asking, and their settings. The front sends it ahead of a request whenever it has changed."""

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
    """The settings whose values may differ from those in `variables.DEFAULTS`."""
    snapshot_id: str | None
    """Statements with the same id read one snapshot of each share. It must have been named in a HoldSnapshots."""
    max_rows: float = math.inf
    only_reads: bool = False
    """True if the session reads as someone else, or with a token's attributes. It then counts as no share's owner."""
    temporary: tuple[TemporaryObject, ...] = ()

    @property
    def style(self) -> Style:
        return style_of(dict(self.settings))

    def owns(self, mount: Mount) -> bool:
        return mount.owner_id == self.user_id and not self.only_reads


@dataclass(frozen=True)
class Activity:
    """One connection, in the columns of `pg_stat_activity`. What the viewer may not see is None."""

    pid: int
    usename: str
    client_addr: str
    backend_start: datetime
    state: str
    query_start: datetime | None
    datname: str | None = None
    application_name: str | None = None
    query: str | None = None


@dataclass(frozen=True)
class PreparedRow:
    """One of a session's prepared statements, in the columns of `pg_prepared_statements`."""

    name: str
    statement: str
    prepare_time: datetime
    parameter_types: tuple[int, ...]
    from_sql: bool


@dataclass(frozen=True)
class CursorRow:
    """One of a session's cursors, in the columns of `pg_cursors`."""

    name: str
    statement: str
    is_holdable: bool
    is_binary: bool
    creation_time: datetime
