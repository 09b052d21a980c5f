"""What an engine asks the front process in the middle of a reply. The front answers as an engine would a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from catalog.records import Policy
from policy.enforce.identity import Identity
from policy.sql.definitions import SavedShare
from server.ipc.replies import Fetched
from server.ipc.requests import Callback
from server.ipc.values import Mount


@dataclass(frozen=True)
class NeedPolicy(Callback[Policy]):
    mount_name: str


@dataclass(frozen=True)
class NeedPolicies(Callback[Mapping[str, tuple[str, Policy]]]):
    """Asks for the database's id and the policy of each share that is watched, by the share's id."""


@dataclass(frozen=True)
class ConfirmAccess(Callback[None]):
    """The front answers with StaleError if the user's mount or identity is no longer the one given here."""

    mount: Mount
    identity: Identity


@dataclass(frozen=True)
class NeedRows(Callback[Fetched]):
    """Asks for a shared table's rows. The share's engine makes Opened and Arrow chunks, as it would for any reader."""

    mount_name: str
    path: tuple[str, ...]
    columns_only: bool
    columns: tuple[str, ...] = ()
    """An empty tuple asks for all columns."""
    condition: str = field(default="", repr=False)
    is_one_of_several: bool = False
    """True if the statement reads more of the share, all of which must come from one snapshot."""


@dataclass(frozen=True)
class NeedSavedShare(Callback[SavedShare]):
    """Asks how a view can name an attached share in later connections."""

    mount_name: str


@dataclass(frozen=True)
class NeedShares(Callback[None]):
    """Asks that the shares of a view be mounted from now on. The front refuses if the user may not read one."""

    shares: tuple[SavedShare, ...]


@dataclass(frozen=True)
class NeedTemporary(Callback[tuple[bytes, ...]]):
    """Asks for the Arrow chunks of a temporary table, or for a view's or a macro's text and its `inputs`."""

    name: str
    is_macro: bool


@dataclass(frozen=True)
class NeedListing(Callback[Sequence[Any]]):
    name: str


@dataclass(frozen=True)
class NeedHistory(Callback[None]):
    """Asks for a history's rows, which come as lists. They include all that pass these conditions, and perhaps more."""

    name: str
    columns: tuple[str, ...]
    start: datetime | None = None
    end: datetime | None = None
    among: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that a column of names must have one of."""

    def allows(self, column: str, value: str | None) -> bool:
        return column not in self.among or value in self.among[column]


@dataclass(frozen=True)
class NeedCopyData(Callback[bytes]):
    """Asks for the next block of the client's COPY data. An empty block marks the end."""

    column_count: int
    is_binary: bool


@dataclass(frozen=True)
class Paused(Callback[None]):
    """The engine commits nothing to the database until the front has answered."""
