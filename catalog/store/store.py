"""The catalog store: transactions over accounts, databases and shares, safe to use from any thread."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from catalog.accounts.retired_names import RetiredNames
from catalog.accounts.roles import Roles
from catalog.accounts.tokens import Tokens
from catalog.accounts.users import Users
from catalog.errors import SetupError, SqlState, StatementError
from catalog.sharing.databases import Databases
from catalog.sharing.grants import Grants
from catalog.sharing.history import History
from catalog.sharing.publications import Publications
from catalog.sharing.shares import Shares
from catalog.store import migrations
from catalog.store.sqlite import SqliteBackend
from catalog.store.state import State

log = logging.getLogger(__name__)

# A few for each connection that a server can have.
_MAX_REMEMBERED = 4096
# While the catalog is down, every statement fails for the same cause.
_COMPLAINT_SECONDS = 10

T = TypeVar("T")


class Backend(Protocol):
    location: str
    max_readers: int
    writer: Engine
    readers: Engine

    def needs_upgrade(self) -> bool: ...

    def generation(self) -> int: ...

    def begin_read(self, connection: Connection) -> None:
        """Raises if what it would read must not be believed."""

    def begin_change(self, connection: Connection) -> int:
        """Gives the generation that its commit will bring."""

    def end_change(self, generation: int | None) -> None:
        """None if the commit failed, or may have."""

    def settle(self, connection: Connection) -> None:
        """Waits until a commit whose outcome is unknown has landed, or never will."""

    def explain_failure(self, error: SQLAlchemyError) -> StatementError | None:
        """The error for a fault of the machine. None means that the fault is ours."""

    def close(self) -> None: ...


class Catalog:
    """One transaction's view. Its writers keep names valid and unique; who may call them is the caller's business."""

    def __init__(self, connection: Connection, is_replica: bool) -> None:
        self.connection, self.is_replica = connection, is_replica
        self.users = Users(connection)
        self.roles = Roles(connection)
        self.tokens = Tokens(connection)
        self.databases = Databases(connection)
        self.shares = Shares(connection)
        self.grants = Grants(connection)
        self.history = History(connection)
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
        """Opens a SQLite file, or PostgreSQL by its URL. If it may, it makes the catalog or updates its format.

        That is undone if `admit` then raises.
        """
        self._backend = _backend_for(location)
        self.location, self.is_replica = self._backend.location, is_replica
        self.on_change: Callable[[int], None] = lambda generation: None
        self._write_lock = threading.Lock()
        self._read_lock = threading.Semaphore(self._backend.max_readers)
        self._thread = _ThreadState()
        self._answers: tuple[int, dict[Hashable, Any]] = (-1, {})
        self._is_in_doubt = False
        self._complain_at = 0.0
        try:
            self._prepare(may_upgrade, admit)
        except BaseException as error:
            self.close()
            if not isinstance(error, DBAPIError | OSError):
                raise
            raise SetupError(f"cannot open the catalog {self.location}: {_cause_of(error)}") from None

    def generation(self) -> int:
        """Moves with each committed write. Take it before a read: what was read holds for as long as it stays."""
        try:
            return self._backend.generation()
        except SQLAlchemyError:
            with self._explained_failures():
                raise

    def remembered(self, key: Hashable, read: Callable[[Catalog], T]) -> T:
        """What `read` gives, which must depend on `key` and the store alone. It is kept until the next write."""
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
        """One consistent snapshot, which waits for no writer. Keep it short: readers take turns."""
        was_reading = self._thread.reading
        if self._is_in_doubt and not (was_reading or self._thread.writing):
            with self.write(is_history=True) as catalog:  # Or a file that such a commit names would look unused.
                self._backend.settle(catalog.connection)
                self._is_in_doubt = False
        # A thread that others may be waiting for must not queue behind them.
        turn: AbstractContextManager[object] = nullcontext() if was_reading or self._thread.writing else self._read_lock
        with turn, self._explained_failures(), self._backend.readers.connect() as connection:
            self._backend.begin_read(connection)
            self._thread.reading = True
            try:
                yield Catalog(connection, self.is_replica)
            finally:
                self._thread.reading = was_reading

    @contextmanager
    def write(self, is_history: bool = False) -> Iterator[Catalog]:
        """One transaction, alone among writers. It is on disk when the block ends, or undone if the block raises.

        One that `is_history` changes nothing that a session has read, and leaves the generation alone.
        """
        if self._thread.writing:
            raise RuntimeError("a write inside a write would wait for itself")
        if self.is_replica and not is_history:
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "a replica cannot change the catalog")
        with self._write_lock, self._explained_failures(), self._backend.writer.connect() as connection:
            transaction = connection.begin()
            generation = None if is_history else self._backend.begin_change(connection)
            self._thread.writing = True
            try:
                yield Catalog(connection, self.is_replica)
            finally:
                self._thread.writing = False
            try:
                transaction.commit()
            except BaseException:
                # SQLAlchemy would pool the connection as it is, where SQLite may have left the transaction open.
                connection.invalidate()
                if generation is not None:
                    self._is_in_doubt = True
                    self._backend.end_change(None)
                raise
            if generation is not None:
                self._backend.end_change(generation)
                self.on_change(generation)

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
                migrations.upgrade(connection)
                admit(Catalog(connection, self.is_replica))

    @contextmanager
    def _explained_failures(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            explained = self._backend.explain_failure(error)
            if explained is None:
                raise
            if time.monotonic() >= self._complain_at:
                self._complain_at = time.monotonic() + _COMPLAINT_SECONDS
                log.error("%s: %s", explained.message, _cause_of(error))
            raise explained from error


def _backend_for(location: Path | str) -> Backend:
    if isinstance(location, Path):
        return SqliteBackend(location)
    from catalog.store.postgres import PostgresBackend

    return PostgresBackend(location)


def _cause_of(error: Exception) -> str:
    """Only the first line: PostgreSQL's further ones can quote a row."""
    cause = error.orig if isinstance(error, DBAPIError) else error.strerror if isinstance(error, OSError) else error
    return str(cause).partition("\n")[0]
