"""Refreshes one mirror, and records how that went.

A fetcher first reads all that has changed into a folder, while nothing waits for it. Only then does the owner's engine
open the one transaction that stores it. So a source that is slow, or that fails half way, leaves the mirror as it was.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from catalog.errors import DuckshareError, SqlState, StatementError
from catalog.records import Actor, Database, Share, User, now
from catalog.sharing.mirrors import Mirror, Source
from catalog.store.store import Catalog, Store
from policy.enforce.identity import principal_of
from policy.lint.changes import uncovered_columns
from server.base.bug_reports import presentable
from server.base.logs import fields
from server.base.metrics import Metrics
from server.ipc.mirror_requests import Progress, ReadMirror, Updated, UpdateMirror
from server.ipc.replies import StaleError
from server.mirrors.fetchers import Fetchers, ReasonToStop, waiting_for
from server.storage.files import DatabaseFiles
from server.supervisor.engine_client import ReplyHandler
from server.supervisor.supervisor import Supervisor

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Run:
    """A first reading, or a refresh, that is under way."""

    owner_id: str
    database_name: str
    source: Source
    step: str = "waiting for its turn"

    def report(self, step: str) -> None:
        self.step = step


class Refresher:
    def __init__(
        self,
        fetchers: Fetchers,
        store: Store,
        files: DatabaseFiles,
        supervisor: Supervisor,
        metrics: Metrics,
        after_commit: Callable[[str], None],
    ) -> None:
        """`after_commit` is given the owner's id."""
        self._after_commit = after_commit
        self.fetchers, self._store, self._files, self._supervisor = fetchers, store, files, supervisor
        self._lock, self._runs = threading.Lock(), list[Run]()
        self._turns = defaultdict[str, threading.Lock](threading.Lock)
        self._outcomes = metrics.counter("source_refreshes", "Refreshes of mirrors.", "outcome")

    def runs_of(self, owner_id: str) -> list[Run]:
        with self._lock:
            return [run for run in self._runs if run.owner_id == owner_id]

    @contextmanager
    def running(self, run: Run) -> Iterator[Run]:
        with self._lock:
            self._runs.append(run)
        try:
            yield run
        finally:
            with self._lock:
                self._runs.remove(run)

    def refresh(self, database_id: str, actor: Actor | None, force: bool, reason_to_stop: ReasonToStop) -> Updated:
        """Waits for a refresh of the same mirror that is under way. The schedule's own has no `actor`."""
        with self._lock:
            turn = self._turns[database_id]
        with waiting_for(turn, reason_to_stop):
            with self._store.read() as catalog:
                database, mirror = catalog.databases.get(database_id), catalog.mirrors.get(database_id)
            if database is None or mirror is None:
                raise _gone()
            started = now()
            try:
                with self.running(Run(database.owner_id, database.name, mirror.source)) as run:
                    self._note(database, lambda catalog: catalog.mirrors.set_started(database_id))
                    updated = self._update(database, mirror, run, actor, force, reason_to_stop)
                    has_changed = updated.changed_count > 0
                    self._note(database, lambda c: c.mirrors.set_refreshed(database_id, started, now(), has_changed))
            except Exception as raised:
                error = _gone() if isinstance(raised, StaleError) else presentable(raised)
                self._fail(database, error)
                raise error from None
        self._outcomes.labels("changed" if has_changed else "unchanged").inc()
        return updated

    def _update(
        self, database: Database, mirror: Mirror, run: Run, actor: Actor | None, force: bool, stop: ReasonToStop
    ) -> Updated:
        with self._store.read() as catalog:
            owner = entitled_owner(catalog, database, mirror)
        known = self._supervisor.ask(owner.id, ReadMirror(database.id, database.file_name))
        shares: dict[str, Share] = {}

        def note(message: Progress) -> None:
            run.report(message.step)

        def hold_shares(callback: object, send: object) -> object:
            held.enter_context(self._files.owner_lock(owner.id))
            with self._store.read() as catalog:
                found = (catalog.shares.get(summary.id) for summary in catalog.shares.of_database(database.id))
                shares.update({share.id: share for share in found if share})
            return [(share.id, share.name, share.policy) for share in shares.values() if share.policy.restricts]

        with (
            self.fetchers.fetched(owner, mirror.source, database.name, known, run.report, stop) as fetched,
            closing(self._supervisor.connect(owner.id)) as engine,
            ExitStack() as held,
        ):
            author = actor or Actor(owner.name, "schedule")
            engine.author, engine.after_commit = lambda: author, lambda: self._after_commit(owner.id)
            request = UpdateMirror(database.id, database.file_name, fetched.relations, force)
            updated = engine.call(request, None, ReplyHandler(note, hold_shares, stop))
            if shares:
                self._record(database, shares, updated, author, force)
        return replace(updated, notices=(*fetched.notices, *updated.notices))

    def _record(
        self, database: Database, shares: dict[str, Share], updated: Updated, actor: Actor, force: bool
    ) -> None:
        """The refresh has committed, so nothing here may fail it."""
        with suppress(StatementError), self._store.write() as catalog:
            detail = database.name + " FORCE" * force
            catalog.history.record_changes(actor, "REFRESH DATABASE", [(detail, share) for share in shares.values()])
            for effect in updated.effects or ():
                share = shares[effect.share_id]
                catalog.history.record_uncovered(actor, share, uncovered_columns(effect.findings))
                if share.reviewed_tables is None:
                    catalog.shares.set_first_review(share.id, effect.raw_before)

    def _fail(self, database: Database, error: DuckshareError) -> None:
        self._outcomes.labels("failed").inc()
        log.warning("a refresh failed", extra=fields(database=database.id, sqlstate=error.sqlstate.value))
        self._note(database, lambda catalog: catalog.mirrors.set_failed(database.id, error, now()))

    def _note(self, database: Database, write: Callable[[Catalog], None]) -> None:
        """No session has read a mirror's state, so none has to look at the catalog again, and caches stay warm."""
        with suppress(StatementError), self._store.write(keeps_generation=True) as catalog:
            if catalog.databases.get(database.id) == database:
                write(catalog)


def entitled_owner(catalog: Catalog, database: Database, mirror: Mirror) -> User:
    """Raises if the mirror is paused.

    A new owner must state the source again. Otherwise whoever handed the database over, with a share that they can
    read, would choose what the new owner's files and secrets put into it.
    """
    if mirror.source.builder_id != database.owner_id:
        message = f'"{database.name}" has a new owner, who has not confirmed its source'
        hint = "Run ALTER DATABASE … SET SOURCE (URL '…'), with a SECRET of your own if it needs one."
        raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, hint)
    owner = catalog.users.get(database.owner_id)
    if owner is None or owner.disabled or not principal_of(catalog, owner).is_builder:
        message = f'the owner of "{database.name}" is disabled, or is no longer a builder'
        raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
    return owner


def _gone() -> StatementError:
    return StatementError(SqlState.SERIALIZATION_FAILURE, "the database was dropped, replaced or handed over meanwhile")
