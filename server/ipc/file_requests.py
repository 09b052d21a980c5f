"""The requests that make, copy or replace whole databases."""

from collections.abc import Mapping
from dataclasses import dataclass

from catalog.errors import Notice
from policy.enforce.exposure import Policy
from policy.sql.definitions import Definitions
from policy.statements.databases import Part
from policy.statements.options import Options
from server.ipc.requests import Request

OUTGOING_PREFIX = "outgoing-"
"""Of a copy among the snapshots that is on its way to replicas. It is the server's, and does not count."""


@dataclass(frozen=True)
class PauseCommits(Request[None]):
    """The engine asks Paused, and commits nothing until it has the answer."""


@dataclass(frozen=True)
class SettleFile(Request[None]):
    """Make the file if there is none, and fold its WAL into it."""

    path: str
    name: str
    needs_room: bool = True


@dataclass(frozen=True)
class AdoptFile(Request[list[Notice]]):
    """Folds its WAL in, and points what names its old catalog at the new one."""

    path: str
    name: str
    label: str
    """What errors call it."""
    former_name: str | None = None
    """Known for a clone, whose rows need no check either."""


@dataclass(frozen=True)
class SwapFile(Request[list[Notice]]):
    database_id: str
    name: str
    path: str
    keep_schemas: tuple[str, ...]
    guarded: Mapping[str, Policy]
    """The shares that the swap must not break or widen, by name."""


@dataclass(frozen=True)
class OwnSource:
    database_id: str


@dataclass(frozen=True)
class ShareSource:
    mount_name: str
    database_name: str
    """By which the share's views and macros may name their catalog."""
    visible: Definitions


@dataclass(frozen=True)
class CopyToDatabase(Request[list[Notice]]):
    """In one transaction. Like the next two, it gives notices of what was left out."""

    source: OwnSource | ShareSource
    database_id: str
    only: Part | None


@dataclass(frozen=True)
class CopyToFile(Request[list[Notice]]):
    source: ShareSource
    path: str


@dataclass(frozen=True)
class CopyToFolder(Request[list[Notice]]):
    source: OwnSource | ShareSource
    folder: str
    options: Options
