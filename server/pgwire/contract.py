"""The contract between the wire and the sessions behind it.

The wire frames messages and logs users in. Prepared statements, portals and transactions belong to the session,
since SQL (`PREPARE`, `DECLARE`, `DISCARD ALL`) reaches them too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from catalog.credentials import Credential, LoginVerifiers
from catalog.errors import StatementError
from catalog.token_index import FirstFit
from policy.sql.definitions import Column
from server.ipc.requests import BoundValue
from server.pgtypes.encoder import formats_for
from server.pgtypes.mapping import wire_type
from server.query import results
from server.session.transaction import TransactionStatus


@dataclass(frozen=True)
class Field:
    """One column of a RowDescription."""

    name: str
    type_oid: int
    type_size: int = -1
    type_modifier: int = -1
    binary: bool = False


class ResultChangedError(StatementError):
    """A prepared statement no longer has the columns that its client was told of."""


class Client(results.Client, Protocol):
    """The peer, with the replies that only the wire has. Writes are buffered."""

    def row_description(self, fields: Sequence[Field] | None) -> None:
        """None sends NoData."""

    def suspended(self) -> None: ...

    def empty_query(self) -> None: ...


class Session(Protocol):
    """Any method may raise StatementError or FatalError. After any error the wire calls `fail`."""

    @property
    def transaction_status(self) -> TransactionStatus: ...

    def reported_parameters(self) -> Mapping[str, str]:
        """The wire sends a ParameterStatus for each one that changed, before ReadyForQuery."""

    def query(self, sql: str) -> None:
        """Runs a simple Query message, and sends all its replies except errors and ReadyForQuery."""

    def parse(self, name: str, sql: str, parameter_oids: Sequence[int]) -> None: ...

    def bind(self, portal: str, statement: str, values: Sequence[BoundValue], binary_results: Sequence[bool]) -> None:
        """`binary_results` is as sent: empty, one for all columns, or one for each."""

    def start_portal(self, name: str) -> None:
        """Is called after a Bind that no Execute follows at once."""

    def describe_statement(self, name: str) -> tuple[Sequence[int], Sequence[Field] | None]:
        """Returns the OIDs of the statement's parameters, and its columns."""

    def describe_portal(self, name: str) -> Sequence[Field] | None: ...

    def execute(self, portal: str, max_rows: int, describe: bool, is_last: bool) -> None:
        """`describe` stands for a Describe of this portal just before, and `is_last` says that a Sync comes next."""

    def is_repeatable(self, statement: str) -> bool:
        """Whether `insert_rows` may stand for several rounds of Bind and Execute of this prepared statement."""

    def insert_rows(self, statement: str, rows: Sequence[tuple[BoundValue, ...]], tags: list[str]) -> None:
        """Sends no reply, but adds each row's command tag to `tags`, up to one that fails."""

    def close_statement(self, name: str) -> None: ...

    def close_portal(self, name: str) -> None: ...

    def sync(self) -> None:
        """Ends the implicit transaction, if there is one."""

    def fail(self) -> None:
        """Aborts the transaction, because an error is going to the client. It never raises."""

    def reason_to_stop(self) -> StatementError | None:
        """Returns the running statement's cancel or timeout, if any. The wire asks while it waits for the client."""

    def idle_transaction_seconds(self) -> float:
        """Returns the client's own limit on the time that its transaction may sit idle, or 0 if it has set none."""

    def cancel(self) -> None:
        """Stops the running statement, if there is one. Any thread may call it."""

    def close(self) -> None: ...


class Backend(Protocol):
    def find_verifiers(self, user_name: str) -> LoginVerifiers:
        """Returns a user's verifiers. A name that cannot log in gets a stable made-up salt and no user."""

    def find_token(self, user_id: str, first_fit: FirstFit) -> Credential | None:
        """Returns the credential of the user's token that fits, which may have expired."""

    def note_expired(self, credential: Credential, startup: Mapping[str, str], address: str) -> None:
        """Tells of a login that is refused because its token has expired."""

    def open_session(self, credential: Credential, startup: Mapping[str, str], client: Client) -> Session:
        """`startup` holds the startup packet's parameters, with `options` unpacked into it."""


def fields_of(columns: Sequence[Column] | None, binary: Sequence[bool] = ()) -> list[Field] | None:
    if columns is None:
        return None
    types = (wire_type(column.type) for column in columns)
    described = zip(columns, types, formats_for(binary, len(columns)), strict=True)
    return [Field(column.name, kind.oid, kind.size, kind.modifier, is_binary) for column, kind, is_binary in described]
