"""The databases and snapshot files that an engine has attached, and the moments at which their definitions change."""

import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import Actor
from policy.enforce.redact import unreadable_definitions
from policy.lint.mentions import ANYTHING
from policy.secure_views.compiler import Source
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import quote_identifier, quote_literal
from server.engine.duck.connection import Connection
from server.engine.duck.definitions_reader import read_definitions
from server.engine.duck.stand_ins import MARK
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.sources.authors import Authors
from server.engine.sources.column_tracker import Scratch
from server.ipc.data_versions import ALL_TABLES, DEFINITIONS, DataVersions
from server.ipc.replies import StaleError
from server.ipc.values import DatabaseFile, Holdings

# The engine of a killed server takes a moment to die, and holds its files' locks until then.
_LOCK_WAIT_SECONDS = 5
_MAX_REDEFINED_NAMES = 10_000


@dataclass(frozen=True)
class VersionedSource:
    source: Source
    version: str
    """The version stays the same for as long as the definitions do."""
    epoch: int


class Sources:
    """The attached files. Compiled definitions are valid only if `epoch` did not move between reading and pinning."""

    def __init__(
        self, connection: Connection, databases_folder: str, snapshots_folder: str, versions: DataVersions
    ) -> None:
        self.versions = versions
        self.connection = connection
        """Only the holder of `lock` may use this connection."""
        self.lock = threading.RLock()
        """While it is held, no definition changes."""
        self.scratch = Scratch(Connection(connection.raw))
        self.epoch = 0
        self._has_seen_triggers, self._triggers_epoch = False, -1
        self.has_seen_views_over_shares, self._views_epoch = False, -1
        self.commits = 0
        self.write_counts = Counter[str]()
        """For each database's id, how many commits that may have changed it have ended."""
        self.authors = Authors()
        self.detachments = 0
        self.committing_since: float | None = None
        self._commit_lock = threading.RLock()
        self._file_locks: dict[str, threading.RLock] = {}
        self._redefined_names: set[str] = set()
        self._detached_at: dict[str, int] = {}
        self.databases_folder, self._snapshots_folder = databases_folder, snapshots_folder
        self._databases: dict[str, DatabaseFile] = {}
        self._failures: dict[str, StatementError] = {}
        self._snapshots: dict[str, VersionedSource] = {}
        self._live: dict[str, VersionedSource] = {}

    def set_holdings(self, holdings: Holdings) -> None:
        wanted = {database.id: database for database in holdings.databases}
        if wanted != self._databases or self._failures:
            leaving = [database.id for database in self.databases if wanted.get(database.id) != database]
            with self.committing({ANYTHING}, leaving):
                self._hold_databases(wanted)
        with self.lock:
            for file_name in self._snapshots.keys() - holdings.snapshot_files:
                self.connection.detach(self._snapshots.pop(file_name).source.catalog)

    @property
    def databases(self) -> list[DatabaseFile]:
        return list(self._databases.values())

    def were_detached(self, database_ids: Iterable[str], since: int) -> bool:
        """`since` is an earlier value of `detachments`."""
        return any(self._detached_at.get(database_id, 0) > since for database_id in database_ids)

    def take_redefined_names(self) -> set[str]:
        """Returns the names whose definitions may have changed since the last call."""
        with self.lock:
            names, self._redefined_names = self._redefined_names, set()
        return names

    def database(self, database_id: str) -> DatabaseFile:
        if failure := self._failures.get(database_id):
            raise StatementError(failure.sqlstate, failure.message)
        if (database := self._databases.get(database_id)) is None:
            raise StaleError
        return database

    def live(self, database_id: str) -> VersionedSource:
        known = self._live.get(database_id)
        if known and known.epoch == self.epoch:
            return known
        with self.lock:
            known = self._live.get(database_id)
            if not known or known.epoch != self.epoch:
                name = self.database(database_id).name
                source = self._read(name, name)
                is_same = known is not None and known.source == source
                kept = (known.source, known.version) if known and is_same else (source, uuid.uuid4().hex)
                known = self._live[database_id] = VersionedSource(*kept, self.epoch)
            return known

    def snapshot(self, file_name: str, database_name: Callable[[], str]) -> VersionedSource:
        if known := self._snapshots.get(file_name):
            return known
        with self.lock:
            if file_name not in self._snapshots:
                path, version = os.path.join(self._snapshots_folder, file_name), uuid.uuid4().hex
                name, catalog = database_name(), f"{GENERATED_PREFIX}{version}"
                try:
                    self._attach_snapshot(path, catalog, name)
                except StatementError as error:  # A newer snapshot can replace the file at any moment until it is open.
                    raise (unreadable_definitions(error) if os.path.exists(path) else StaleError) from None
                self._snapshots[file_name] = VersionedSource(self._read(catalog, name), version, self.epoch)
            return self._snapshots[file_name]

    @property
    def settled_commits(self) -> int | None:
        """A count that moves with each commit, or None while one is under way."""
        commits = self.commits
        return commits if self.committing_since is None else None

    @contextmanager
    def pausing(self) -> Iterator[None]:
        """Holds back every commit, and so every change of definitions."""
        with self._commit_lock, self.lock:
            yield

    @contextmanager
    def holding_files(
        self, database_ids: Iterable[str] | None, check_interrupt: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """Holds back the commits to these databases, and to no others. None stands for all that are attached."""
        with ExitStack() as held:
            for database_id in sorted(self._databases if database_ids is None else database_ids):
                lock = self._file_locks.setdefault(database_id, threading.RLock())
                while not lock.acquire(timeout=0.05):
                    check_interrupt()
                held.callback(lock.release)
            yield

    @contextmanager
    def committing(
        self,
        redefined_names: Collection[str] = (),
        database_ids: Iterable[str] | None = None,
        check_interrupt: Callable[[], None] = lambda: None,
        table_slots: Collection[int] = (ALL_TABLES,),
        author: Actor | None = None,
    ) -> Iterator[None]:
        """Wrap every write to the databases' files in this. It pauses all other commits, but no reader.

        `table_slots` are those of the tables whose rows may change, if no trigger changes others.
        """
        database_ids = list(self._databases if database_ids is None else database_ids)
        with self.holding_files(database_ids, check_interrupt), self._commit_lock, ExitStack() as changing:
            if author:
                for each in database_ids:
                    self.authors.note(each, self.write_counts[each], author, redefined_names, table_slots)
            changing.callback(self.write_counts.update, database_ids if table_slots or redefined_names else ())
            changing.enter_context(self.versions.changing([*table_slots, *[DEFINITIONS] * bool(redefined_names)]))
            if table_slots and self._may_have_triggers():
                changing.enter_context(self.versions.changing([ALL_TABLES]))
            self.commits += 1
            outer, self.committing_since = self.committing_since, self.committing_since or time.monotonic()
            try:
                if redefined_names:
                    with self.lock:
                        is_full = len(self._redefined_names) > _MAX_REDEFINED_NAMES
                        self._redefined_names.update([ANYTHING] if is_full else redefined_names)
                        self.epoch += 1
                        yield
                else:
                    yield
            finally:
                self.commits += 1
                self.committing_since = outer

    def attach(self, path: str, catalog: str, read_only: bool = False, is_hidden: bool = False) -> None:
        options = "TYPE duckdb" + ", READ_ONLY" * read_only + ", HIDDEN true" * is_hidden
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                self.connection.use(EMPTY_CATALOG)
                self.connection.run(f"ATTACH {quote_literal(path)} AS {quote_identifier(catalog)} ({options})")
                return
            except StatementError as error:
                if "Could not set lock" not in error.message or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def may_have_views_over_shares(self) -> bool:
        """Without any, a builder's statement need not read the definitions. Once it is true it stays true."""
        if not self.has_seen_views_over_shares and self._views_epoch != self.epoch:
            with self.lock, self.connection.undisturbed():
                found = self.connection.run(f"FROM system.main.duckdb_views() WHERE contains(sql, '{MARK}') LIMIT 1")
                self.has_seen_views_over_shares |= bool(found)
                self._views_epoch = self.epoch
        return self.has_seen_views_over_shares

    def _attach_snapshot(self, path: str, catalog: str, name: str) -> None:
        if os.path.exists(f"{path}.wal") and not self._databases:
            # A replica's file has a WAL, whose DDL may name the database. There, that name is free.
            self.connection.detach(name)
            self.attach(path, name, read_only=True)
            self.connection.run(f"ALTER DATABASE {quote_identifier(name)} SET ALIAS TO {quote_identifier(catalog)}")
        else:
            self.attach(path, catalog, read_only=True)

    def _may_have_triggers(self) -> bool:
        """Once it is true it stays true, since a transaction can fire a trigger that has been dropped meanwhile."""
        if not self._has_seen_triggers and self._triggers_epoch != self.epoch:
            with self.lock:
                self._has_seen_triggers = bool(self.connection.run("FROM system.main.duckdb_triggers() LIMIT 1"))
            self._triggers_epoch = self.epoch
        return self._has_seen_triggers

    def _read(self, catalog: str, database_name: str) -> Source:
        self.connection.use(EMPTY_CATALOG)
        try:
            with self.connection.undisturbed():
                return Source(catalog, database_name, read_definitions(self.connection, catalog))
        except StatementError as error:  # A reader may be the one who asked, and DuckDB's text may name anything.
            raise unreadable_definitions(error) from None

    def _hold_databases(self, wanted: dict[str, DatabaseFile]) -> None:
        self._failures.clear()
        for database in list(self._databases.values()):
            if wanted.get(database.id) != database:
                self.detachments = self._detached_at[database.id] = self.detachments + 1
                self._live.pop(database.id, None)
                self.connection.detach(self._databases.pop(database.id).name)
        for database in wanted.values():
            if database.id not in self._databases:
                try:
                    # ATTACH would create an empty database, and so hide the loss.
                    if not os.path.exists(database.path):
                        raise StatementError(SqlState.UNDEFINED_FILE, "its file is missing")
                    self.attach(database.path, database.name)
                    self._databases[database.id] = database
                except StatementError as error:  # The owner's other databases still serve.
                    message = f'database "{database.name}" cannot be opened: {error.message}'
                    self._failures[database.id] = StatementError(SqlState.DATA_CORRUPTED, message)
