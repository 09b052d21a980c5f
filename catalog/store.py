"""The catalog store: transactions over accounts, databases and shares, safe to use from any thread."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from catalog import migrations, sqlite
from catalog.databases import Databases
from catalog.errors import SetupError
from catalog.grants import Grants
from catalog.history import History
from catalog.retired_names import RetiredNames
from catalog.roles import Roles
from catalog.shares import Shares
from catalog.tokens import Tokens
from catalog.users import Users

# After a write every session reads again. A reader holds two descriptors, so a thousand at once would run out of
# them, while each takes so little time that a short queue costs nothing.
_MAX_READERS = 16

# A few for each connection that a server can have.
_MAX_REMEMBERED = 4096

T = TypeVar("T")


class Catalog:
    """One transaction's view. Its writers keep names valid and unique; who may call them is the caller's business."""

    def __init__(self, connection: Connection) -> None:
        self.users = Users(connection)
        self.roles = Roles(connection)
        self.tokens = Tokens(connection)
        self.databases = Databases(connection)
        self.shares = Shares(connection)
        self.grants = Grants(connection)
        self.history = History(connection)
        self.retired_names = RetiredNames(connection)


class _ThreadState(threading.local):
    reading = False
    writing = False


class Store:
    def __init__(self, path: Path) -> None:
        """Open the catalog file, making it or bringing its format up to date."""
        path = path.absolute()
        self._writer = sqlite.open_engine(path, writing=True, pool_size=1)
        self._readers = sqlite.open_engine(path, writing=False, pool_size=_MAX_READERS)
        self._write_turn = threading.Lock()
        self._read_turn = threading.Semaphore(_MAX_READERS)
        self._thread = _ThreadState()
        self._generation = 0
        self._answers: tuple[int, dict[Hashable, Any]] = (0, {})
        try:
            self._prepare(path)
        except (DBAPIError, OSError) as error:
            self.close()
            cause = error.orig if isinstance(error, DBAPIError) else error.strerror
            raise SetupError(f"cannot open the catalog {path}: {cause}") from error

    def generation(self) -> int:
        """Moves with each committed write. Take it before a read: what was read holds for as long as it stays."""
        return self._generation

    def remembered(self, key: Hashable, read: Callable[[Catalog], T]) -> T:
        """What `read` gives, which must depend on `key` and the store alone. It is kept until the next write."""
        generation, answers = self._generation, self._answers
        if answers[0] != generation or len(answers[1]) > _MAX_REMEMBERED:
            answers = self._answers = (generation, {})
        if key not in answers[1]:
            with self.read() as catalog:
                answers[1][key] = read(catalog)
        answer: T = answers[1][key]
        return answer

    @contextmanager
    def read(self) -> Iterator[Catalog]:
        """One consistent snapshot, which never waits for a writer. Keep it short: readers take turns."""
        was_reading = self._thread.reading
        # A thread that others may be waiting for must not queue behind them.
        turn: AbstractContextManager[object] = nullcontext() if was_reading or self._thread.writing else self._read_turn
        with turn, _explained_failures(), self._readers.connect() as connection:
            self._thread.reading = True
            try:
                yield Catalog(connection)
            finally:
                self._thread.reading = was_reading

    @contextmanager
    def write(self, is_history: bool = False) -> Iterator[Catalog]:
        """One transaction, alone among writers. It is on disk when the block ends, or undone if the block raises.

        One that `is_history` changes nothing that a session has read, and leaves the generation alone.
        """
        if self._thread.writing:
            raise RuntimeError("a write inside a write would wait for itself")
        with self._write_turn, _explained_failures(), self._writer.connect() as connection:
            transaction = connection.begin()
            self._thread.writing = True
            try:
                yield Catalog(connection)
            finally:
                self._thread.writing = False
            try:
                transaction.commit()
            except BaseException:
                # SQLAlchemy would pool the connection as it is, where SQLite may have left the transaction open.
                connection.invalidate()
                raise
            finally:
                # A commit that reports an I/O error may have landed all the same.
                self._generation += not is_history

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prepare(self, path: Path) -> None:
        outdated = True
        if path.exists():
            with sqlite.open_untouched(path).connect() as connection:
                outdated = migrations.needs_upgrade(connection, str(path))
        sqlite.make_private(path)
        with self._writer.begin() as connection:
            if outdated:
                migrations.upgrade(connection)


@contextmanager
def _explained_failures() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        explained = sqlite.explain_failure(error)
        if explained is None:
            raise
        raise explained from error
