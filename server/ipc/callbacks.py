"""What an engine asks the front process in the middle of a reply. The front answers as an engine would a request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from policy.enforce.exposure import Policy
from policy.enforce.identity import Identity
from server.ipc.replies import Fetched
from server.ipc.requests import Callback
from server.ipc.values import Holdings, Mount


@dataclass(frozen=True)
class NeedPolicy(Callback[Policy]):
    mount_name: str


@dataclass(frozen=True)
class ConfirmAccess(Callback[None]):
    """Answered with StaleError if the user's access to the share is no longer this."""

    mount: Mount
    identity: Identity


@dataclass(frozen=True)
class NeedRows(Callback[Fetched]):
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
class NeedListing(Callback[Sequence[Any]]):
    name: str


@dataclass(frozen=True)
class NeedCopyData(Callback[bytes]):
    """Answered with the next block of what the client sends, which is empty at the end."""

    column_count: int
    is_binary: bool


@dataclass(frozen=True)
class Paused(Callback[None]):
    """The engine commits nothing until the front has answered."""


@dataclass(frozen=True)
class ReadyToSwap(Callback[Holdings]):
    """The front names the new file in the store, and answers with the owner's holdings."""
