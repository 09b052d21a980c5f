"""Opens transactions on the catalog. A `Store` is safe to use from any thread."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from catalog.accounts.identity_grants import IdentityGrants
from catalog.accounts.limits import Limits
from catalog.accounts.links import Links
from catalog.accounts.retired_names import RetiredNames
from catalog.accounts.roles import Roles
from catalog.accounts.saved_queries import SavedQueries
from catalog.accounts.tokens import Tokens
from catalog.accounts.users import Users
from catalog.errors import SetupError, SqlState, StatementError
from catalog.past.states import PastStates
from catalog.records import now
from catalog.repository import Noted
from catalog.sharing.access_search import AccessSearch
from catalog.sharing.accesses import Accesses
from catalog.sharing.databases import Databases
from catalog.sharing.grants import Grants
from catalog.sharing.history import History
from catalog.sharing.history_shares import HistoryShares
from catalog.sharing.mirrors import Mirrors
from catalog.sharing.publications import Publications
from catalog.sharing.secrets import Secrets
from catalog.sharing.shares import Shares
from catalog.store import migrations
from catalog.store.sqlite import SqliteBackend
from catalog.store.state import State

log = logging.getLogger(__name__)

# This allows a few cached results for each connection that a server can have.
_MAX_REMEMBERED = 4096
# While the catalog is down every statement fails for the same cause, so the cause is logged only this often.
_LOG_INTERVAL_SECONDS = 10

T = TypeVar("T")


class Backend(Protocol):
    """What `Store` needs from SQLite or PostgreSQL."""

    location: str
    max_readers: int
    writer: Engine
    readers: Engine

    def needs_upgrade(self) -> bool: ...

    def begin_upgrade(self, connection: Connection) -> None:
        """Lifts any limit on the transaction's time."""

    def generation(self) -> int: ...

    def begin_read(self, connection: Connection) -> None:
        """Raises if the catalog has gone back to an earlier state, so that the read must not be trusted."""

    def begin_change(self, connection: Connection) -> int:
        """Returns the generation that the catalog will have once this change commits."""

    def end_change(self, generation: int | None) -> None:
        """Records the new generation, which is None if the commit failed or may have failed."""

    def settle(self, connection: Connection) -> None:
        """Waits until a commit whose outcome is unknown has landed, or never will."""

    def explain_failure(self, error: SQLAlchemyError) -> StatementError | None:
        """Returns the client's error for a fault such as a full disk, or None if the fault is our own bug."""

    def close(self) -> None: ...


class Catalog:
    """The catalog as one transaction sees it. Its methods keep names valid and unique, but check no permissions."""

    def __init__(self, connection: Connection, is_replica: bool, token_room: dict[str, int]) -> None:
        self.connection, self.is_replica = connection, is_replica
        self.users = Users(connection)
        self.roles = Roles(connection)
        self.limits = Limits(connection)
        self.identity_grants = IdentityGrants(connection)
        self.tokens = Tokens(connection, token_room)
        self.links = Links(connection)
        self.saved_queries = SavedQueries(connection)
        self.databases = Databases(connection)
        self.mirrors = Mirrors(connection)
        self.secrets = Secrets(connection)
        self.shares = Shares(connection)
        self.grants = Grants(connection)
        self.accesses = Accesses(connection)
        self.access_search = AccessSearch(connection)
        self.history = History(connection)
        self.history_shares = HistoryShares(connection)
        self.past = PastStates(connection)
        self.retired_names = RetiredNames(connection)
        self.publications = Publications(connection)
        self.state = State(connection)


class _ThreadState(threading.local):
    reading = False
    writing = False


class Store:
    def __init__(
        self,
        location: Path | str,
        *,
        may_upgrade: bool = True,
        is_replica: bool = False,
        admit: Callable[[Catalog], None] = lambda catalog: None,
    ) -> None:
        """Opens a SQLite file or a PostgreSQL URL. Creating or upgrading the catalog is undone if `admit` raises."""
        self._backend = _backend_for(location)
        self.location, self.is_replica = self._backend.location, is_replica
        self.on_change: Callable[[int], None] = lambda generation: None
        self.on_history: Callable[[list[dict[str, Any]]], None] = lambda rows: None
        """It is called with the rows that a transaction added to the policy history, once they are committed."""
        self._write_lock = threading.Lock()
        self._read_lock = threading.Semaphore(self._backend.max_readers)
        self._thread = _ThreadState()
        self._answers: tuple[int, dict[Hashable, Any]] = (-1, {})
        self._token_room: dict[str, int] = {}
        self._is_in_doubt = False
        self._next_log_at = 0.0
        try:
            self._prepare(may_upgrade, admit)
        except BaseException as error:
            self.close()
            if not isinstance(error, DBAPIError | OSError):
                raise
            raise SetupError(f"cannot open the catalog {self.location}: {_cause_of(error)}") from None

    def generation(self) -> int:
        """Returns a number that grows with each change. Take it before a read, which is current until it grows."""
        try:
            return self._backend.generation()
        except SQLAlchemyError:
            with self._explained_failures():
                raise

    def cached(self, key: Hashable, read: Callable[[Catalog], T]) -> T:
        """Returns what `read` returns, cached until the next change. It must depend only on `key` and the catalog."""
        generation, answers = self.generation(), self._answers
        if answers[0] != generation or len(answers[1]) > _MAX_REMEMBERED:
            answers = self._answers = (generation, {})
        if key not in answers[1]:
            with self.read() as catalog:
                answers[1][key] = read(catalog)
        answer: T = answers[1][key]
        return answer

    @contextmanager
    def read(self) -> Iterator[Catalog]:
        """Opens one consistent snapshot, which waits for no writer. Keep it short: only a few can be open at once."""
        was_reading = self._thread.reading
        if self._is_in_doubt and not (was_reading or self._thread.writing):
            # Wait for a commit whose outcome is unknown. Otherwise a file that it names could look unused.
            with self.write(keeps_generation=True) as catalog:
                self._backend.settle(catalog.connection)
                self._is_in_doubt = False
        # A thread that others may be waiting for must not queue behind them.
        lock: AbstractContextManager[object] = nullcontext() if was_reading or self._thread.writing else self._read_lock
        with lock, self._explained_failures(), self._backend.readers.connect() as connection:
            self._backend.begin_read(connection)
            self._thread.reading = True
            try:
                yield Catalog(connection, self.is_replica, self._token_room)
            finally:
                self._thread.reading = was_reading

    @contextmanager
    def write(self, keeps_generation: bool = False) -> Iterator[Catalog]:
        """Opens the only write transaction. It is on disk when the block ends, or undone if the block raises.

        Set `keeps_generation` if the write changes nothing that a session has read. The generation then stays the same.
        """
        if self._thread.writing:
            raise RuntimeError("a write inside a write would wait for itself")
        if self.is_replica and not keeps_generation:
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "a replica cannot change the catalog")
        with self._write_lock, self._explained_failures(), self._backend.writer.connect() as connection:
            transaction = connection.begin()
            generation = None if keeps_generation else self._backend.begin_change(connection)
            self._thread.writing, connection.info[Noted], started = True, Noted(), now()
            try:
                yield (catalog := Catalog(connection, self.is_replica, self._token_room))
                catalog.past.record_noted(started)
            finally:
                self._thread.writing = False
            try:
                transaction.commit()
            except BaseException as error:
                # SQLAlchemy would pool the connection as it is, where SQLite may have left the transaction open.
                connection.invalidate()
                if generation is not None:
                    self._is_in_doubt = True
                    self._backend.end_change(None)
                    self._raise_if_outcome_unknown(error)
                raise
            if generation is not None:
                self._backend.end_change(generation)
                self.on_change(generation)
            if catalog.history.added:
                self.on_history(catalog.history.added)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prepare(self, may_upgrade: bool, admit: Callable[[Catalog], None]) -> None:
        if self._backend.needs_upgrade():
            if not may_upgrade:
                message = f"the catalog {self.location} is empty, or of an older format"
                raise SetupError(f"{message}: start this version's primary on it first")
            with self._backend.writer.begin() as connection:
                self._backend.begin_upgrade(connection)
                migrations.upgrade(connection)
                admit(Catalog(connection, self.is_replica, self._token_room))

    def _raise_if_outcome_unknown(self, error: BaseException) -> None:
        """A full disk or a lock refuses a commit. A lost connection or a failed write can come after it."""
        explained = self._backend.explain_failure(error) if isinstance(error, SQLAlchemyError) else None
        if explained and explained.sqlstate in (SqlState.CANNOT_CONNECT_NOW, SqlState.IO_ERROR):
            log.error("a commit to the catalog may or may not have taken place: %s", explained.message)
            message = f"it is not known whether the change was committed: {explained.message}"
            raise StatementError(SqlState.TRANSACTION_RESOLUTION_UNKNOWN, message, "Look before you try again.")

    @contextmanager
    def _explained_failures(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            explained = self._backend.explain_failure(error)
            if explained is None:
                raise
            if time.monotonic() >= self._next_log_at:
                self._next_log_at = time.monotonic() + _LOG_INTERVAL_SECONDS
                log.error("%s: %s", explained.message, _cause_of(error))
            raise explained from error


def _backend_for(location: Path | str) -> Backend:
    if isinstance(location, Path):
        return SqliteBackend(location)
    from catalog.store.postgres import PostgresBackend

    return PostgresBackend(location)


def _cause_of(error: Exception) -> str:
    """Returns only the first line of the cause, because PostgreSQL's further lines can quote a row."""
    cause = error.orig if isinstance(error, DBAPIError) else error.strerror if isinstance(error, OSError) else error
    return str(cause).partition("\n")[0]
