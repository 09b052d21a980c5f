"""What the front process asks of an engine, apart from work on whole files.

The engine replies with any number of raw chunks, replies and callbacks, and ends with `Done` or an error.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.sql.definitions import Definitions
from server.ipc.load_options import Load
from server.ipc.replies import Change, Description, Fetched, Redirect
from server.ipc.values import Holdings, ShareKey
from server.pgtypes.copy_out import CopyFormat

T = TypeVar("T")


class Request(Generic[T]):
    """`T` is the type of the value in the `Done` that ends its reply."""


class Callback(Request[T]):
    """A request from an engine to the front, in the middle of a reply."""


@dataclass(frozen=True)
class BoundValue:
    data: bytes | None
    binary: bool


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


@dataclass(frozen=True)
class Values:
    """ValueRows messages, for a caller in the front process."""

    as_text: bool
    """If true, each value is PostgreSQL's text. Otherwise the columns must have the few types that listings use."""


Output = Rows | CopyFormat | ArrowRows | Values | None
"""None counts the rows and drops them."""

Transaction = Literal["single", "implicit", "explicit"]
"""A single statement commits by itself. The others leave a write uncommitted; `explicit` holds a read's view too."""


@dataclass(frozen=True)
class Describe(Request[Description | Redirect]):
    query: Query


@dataclass(frozen=True)
class Fetch(Request[Fetched]):
    cursor_id: int
    max_rows: int
    """0 for all."""
    output: Output


@dataclass(frozen=True)
class Open(Request[Fetched | Redirect]):
    """Sends Opened, then gives what its Fetch does. Or gives Redirect alone."""

    cursor_id: int
    query: Query
    transaction: Transaction
    fetch: Fetch | None


@dataclass(frozen=True)
class Close(Request[None]):
    cursor_id: int


@dataclass(frozen=True)
class EndTransaction(Request[None]):
    commit: bool


@dataclass(frozen=True)
class DiscardTemporary(Request[None]):
    pass


@dataclass(frozen=True)
class ReadDefinitions(Callback[tuple[str, Definitions | None]]):
    """Gives a version, and Definitions unless the version is `known`. Also a question, about another engine's mount."""

    mount_name: str
    known: str | None = None


@dataclass(frozen=True)
class SetHoldings(Request[None]):
    holdings: Holdings


@dataclass(frozen=True)
class HoldSnapshots(Request[None]):
    """The engine keeps the snapshots that statements take under this id, until this channel closes."""

    snapshot_id: str


@dataclass(frozen=True)
class CheckPolicy(Request[tuple[SecureView, ...]]):
    """Validates against the live database, and gives the views with their columns."""

    database_id: str
    include_pattern: tuple[str, ...] | None
    secure_views: tuple[SecureView, ...]


@dataclass(frozen=True)
class Inspect(Request[list[Any]]):
    """Gives findings if `roles` are given, and else the rows of SHOW EXPOSURE. It reads what consumers read."""

    share_name: str
    key: ShareKey
    policy: Policy
    roles: frozenset[str] | None


@dataclass(frozen=True)
class Watch(Request[list[Change]]):
    """Gives the Changes that the live databases have made to these secure views since the last Watch."""

    shares: Mapping[str, tuple[str, tuple[SecureView, ...]]]
    """By each share's id: its database's id, and its secure views."""
