"""What the front process asks of an engine, apart from work on whole files.

The engine replies with any number of raw chunks, replies and callbacks, and ends with `Done` or an error.
"""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from catalog.errors import StatementError
from catalog.records import Policy, Rule, SecureView
from policy.authoring.outlines import Outline, RuleMatch
from policy.lint.exposure_rows import ExposedColumn
from policy.lint.finding import Finding
from policy.sql.definitions import Definitions, Key
from server.formats.writer import ResultFormat
from server.ipc.load_options import Load
from server.ipc.replies import Bound, Change, Description, Fetched, Loaded, Redirect
from server.ipc.values import Holdings, ShareKey, TemporaryObject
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
    """The parameters' values, or None before Bind."""
    inferred_types: tuple[str | None, ...] | None = None
    """The parameter types that an earlier Describe inferred."""
    explanation: Explanation | None = None
    with_collations: bool = False
    load: Load | None = None
    """If set, this load runs in place of `sql`, which fills or makes the same table. The engine sends Loaded."""
    rows: tuple[tuple[BoundValue, ...], ...] = field(default=(), repr=False)
    """If given, `sql` is an INSERT that runs once for each of these values. The engine sends RowsInserted."""


@dataclass(frozen=True)
class Rows:
    """Asks for rows as the wire's DataRow messages."""

    binary: tuple[bool, ...]
    """Which columns are binary: no flags if none is, one flag for all columns, or one for each."""


@dataclass(frozen=True)
class ArrowRows:
    """Asks for rows as one Arrow IPC stream a chunk, for another engine to read."""

    not_null: tuple[tuple[int, str], ...] = ()
    """The index and the name of each column in which a NULL is an error."""


@dataclass(frozen=True)
class Values:
    """Asks for rows as ValueRows messages, for a caller in the front process."""

    as_text: bool
    """If true, each value is PostgreSQL's text. Otherwise the columns must have the few types that listings use."""


Output = Rows | CopyFormat | ResultFormat | ArrowRows | Values | None
"""The form in which a Fetch sends rows. With None it counts the rows and drops them."""

Transaction = Literal["single", "implicit", "explicit"]
"""`single` commits by itself. The others leave a write uncommitted, and `explicit` also keeps a read's snapshot."""


@dataclass(frozen=True)
class Describe(Request[Description | Redirect]):
    query: Query


@dataclass(frozen=True)
class Fetch(Request[Fetched]):
    cursor_id: int
    max_rows: int
    """0 asks for all rows."""
    output: Output


@dataclass(frozen=True)
class Open(Request[Fetched | Redirect]):
    """The engine sends Opened and then runs `fetch`, if there is one. Or it returns Redirect, and runs nothing."""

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
class CheckSyntax(Request[tuple[int, StatementError] | None]):
    """Returns the index and the error of the first text that cannot be parsed."""

    texts: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class BindDefinition(Request[Bound]):
    """Readies the body of a temporary view or macro for the front to hold. It runs nothing."""

    sql: str = field(repr=False)
    name: str = ""
    is_macro: bool = False
    is_scalar: bool = False
    parameters: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    """The names that a view's columns have in a subquery. They are written into the text, so that they last."""


@dataclass(frozen=True)
class ReadCopyData(Request[Loaded]):
    """The engine reads the client's COPY data as rows of this table, and sends them as Arrow chunks."""

    load: Load
    table: TemporaryObject


@dataclass(frozen=True)
class DiscardTemporary(Request[None]):
    pass


@dataclass(frozen=True)
class ReadDefinitions(Callback[tuple[str, Definitions | None]]):
    """Returns a mount's version, and its definitions unless that is `known`. As a callback, it asks another engine."""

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
    """Validates what a policy gains against the live database, and returns its secure views with their columns."""

    database_id: str
    added: Policy


@dataclass(frozen=True)
class ComparePolicies(Request[tuple[frozenset[Key], list[Finding]]]):
    """Returns the live database's tables that `after` shows whole, and findings about what it uncovers."""

    database_id: str
    before: Policy | None
    after: Policy


@dataclass(frozen=True)
class Inspect(Request[list[Finding]]):
    """Returns the findings of CHECK SHARE. It reads what readers read."""

    share_name: str
    key: ShareKey
    policy: Policy
    roles: frozenset[str]
    """The names of all the roles that exist."""
    uncovered: frozenset[str] = frozenset()
    """The columns that commits have taken out of the reach of a rule since the policy was saved."""


@dataclass(frozen=True)
class FindTestedRoles(Request[list[str]]):
    """Returns those of the roles that the share tests, in its policy or in the views and macros that it reaches."""

    key: ShareKey
    policy: Policy
    roles: tuple[str, ...]


@dataclass(frozen=True)
class FindExposure(Request[list[list[ExposedColumn]]]):
    """Returns the rows of SHOW EXPOSURE for a reader with each set of roles. None stands for any reader."""

    key: ShareKey
    policy: Policy
    role_sets: tuple[frozenset[str] | None, ...] = (None,)
    tables: frozenset[Key] | None = None
    """The tables whose rows are wanted, or None for all."""


@dataclass(frozen=True)
class OutlinePolicy(Request[list[Outline]]):
    """Returns what a policy does to each table and view of the key's source. It compiles no secure view."""

    key: ShareKey
    policy: Policy


@dataclass(frozen=True)
class MatchRules(Request[list[list[RuleMatch]]]):
    """Returns what each rule matches in the live database."""

    database_id: str
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Watch(Request[list[Change]]):
    """Returns the changes that the live databases have made to the shares since the last Watch."""

    policies: frozenset[tuple[str, int]]
    """The id and the policy's version of each of the owner's shares that has secure views or rules."""


INSPECTIONS = (
    BindDefinition,
    CheckPolicy,
    CheckSyntax,
    ComparePolicies,
    FindExposure,
    Inspect,
    MatchRules,
    OutlinePolicy,
    ReadDefinitions,
    Watch,
)
"""These requests parse or bind a user's SQL, and change nothing."""
