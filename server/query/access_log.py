"""Notes what one session's statements do on shares, and on the databases that its user shares."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from catalog.errors import DuckshareError, SqlState, StatementError
from catalog.records import ShareSummary, now
from catalog.sharing.accesses import Access
from catalog.store.store import Store
from policy.enforce.identity import Principal
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, TokenKind
from server.history.recorder import Recorder
from server.history.refusals import Attempt, Refusal
from server.ipc.load_options import Load
from server.ipc.replies import CutShort, DatabaseUsed, Loaded, Opened, RowsInserted, ShareUsed, StaleError
from server.ipc.values import Mount
from server.query.access.mounts import Mounts
from server.query.access.temporary_objects import TemporaryObjects
from server.query.history_text import load_text, without_secrets, without_values

NO_POLICY = 0
"""The `policy_version` of an owner's own statement. A share's versions start at 1."""

# This is enough to recognise any query by. Without a bound, one reader could fill the disk in minutes.
_MAX_TEXT_CHARS = 16 * 1024

_NOTHING_USED = ShareUsed("", ())
_NOT_PERMITTED = (SqlState.INSUFFICIENT_PRIVILEGE, SqlState.READ_ONLY_SQL_TRANSACTION)


@dataclass
class LoggedStatement:
    """One statement, from its start until its last row."""

    text: StatementText
    share_used: ShareUsed | None = None
    """It is set once an engine has said which share the statement reads."""
    databases: dict[str, DatabaseUsed] = field(default_factory=dict)
    """The user's own shared databases that it runs on, by id."""
    accesses: list[Access] = field(default_factory=list)
    """Its rows in the history, once it has any."""
    row_count: int = 0
    was_redirected: bool = False
    load: Load | None = None
    """If it is a load, `text` is only the statement in whose place the load runs."""

    def listening(self, on_message: Callable[[Any], object]) -> Callable[[Any], None]:
        """Wraps `on_message`, and takes the messages that are meant for the history out of an engine's reply."""

        def listen(message: object) -> None:
            if isinstance(message, ShareUsed):
                self.share_used = message
            elif isinstance(message, DatabaseUsed):
                self.databases[message.database_id] = message
            elif isinstance(message, CutShort):
                self.row_count += message.row_count
            else:
                self.row_count += _rows_written(message) if self.databases else 0
                on_message(message)

        return listen


class _Stretch:
    """One stretch of a statement's work, such as one fetch of a cursor."""

    def __init__(self, log: "AccessLog", logged: LoggedStatement, only_failures: bool) -> None:
        self._log, self._logged, self._only_failures = log, logged, only_failures
        self._started_at, self._principal = now(), log.mounts.principal
        self._lock, self._has_ended = threading.Lock(), False
        self.started = time.perf_counter()

    def __enter__(self) -> None:
        self._log.recorder.running.add(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_bug = not isinstance(error, DuckshareError | StaleError | None)
        failure = StatementError(SqlState.INTERNAL_ERROR, "") if is_bug else error
        try:
            with self._lock:
                self._has_ended = True
                self._record(failure if isinstance(failure, DuckshareError) else None)
        finally:
            self._log.recorder.running.discard(self)

    def record_unfinished(self, is_stopping: bool) -> None:
        if self._lock.acquire(blocking=False):  # Otherwise the statement is ending, and may be waiting for the caller.
            try:
                if not self._has_ended and (is_stopping or not self._logged.accesses):
                    self._record(StatementError(SqlState.ADMIN_SHUTDOWN, "") if is_stopping else None)
            finally:
                self._lock.release()

    def _record(self, failure: DuckshareError | None) -> None:
        logged = self._logged
        if not logged.accesses and (failure or not self._only_failures):
            logged.accesses = self._log.new_rows(logged, failure, self._principal, self._started_at)
        if not logged.accesses:
            return
        earlier, self.started = self.started, time.perf_counter()
        for access in logged.accesses:
            access.row_count = logged.row_count
            access.duration_ms += (self.started - earlier) * 1000
            if failure:
                access.outcome, access.sqlstate = _outcome(failure.sqlstate), failure.sqlstate
                access.is_catalog_query &= access.outcome != "refused"
            self._log.recorder.record_access(access)


@dataclass
class AccessLog:
    recorder: Recorder
    store: Store
    mounts: Mounts
    temporary: TemporaryObjects
    client_address: str
    _is_internal: bool = False
    _shares: dict[str, list[ShareSummary]] = field(default_factory=dict)

    def noting(self, logged: LoggedStatement, only_failures: bool = False) -> AbstractContextManager[None]:
        """Surrounds each stretch of a statement's work, and records it in the history if it concerns a share."""
        return _Stretch(self, logged, only_failures)

    @contextmanager
    def describing(self, logged: LoggedStatement) -> Iterator[None]:
        """Records a Describe if it fails, or if it reads rows, as it does to name the columns of a PIVOT."""
        with self.noting(logged, only_failures=True):
            yield
        self.note_description(logged)

    def note_description(self, logged: LoggedStatement) -> None:
        """Records a Describe that has succeeded, if it read rows."""
        if (used := logged.share_used) and (used.clear_columns or used.masked_columns):
            with self.noting(logged):
                pass

    @contextmanager
    def internal(self) -> Iterator[None]:
        """Surrounds a query of the server's own that shows an owner no values, such as a count of a table's rows."""
        self._is_internal = True
        try:
            yield
        finally:
            self._is_internal = False

    def refused(self, attempt: Attempt, name: str, sqlstate: SqlState) -> None:
        principal, login_id = self.mounts.principal, self.mounts.login.user_id
        self.recorder.record_refusal(Refusal(attempt, name, sqlstate, self.client_address, login_id, principal))

    def new_rows(
        self, logged: LoggedStatement, failure: DuckshareError | None, principal: Principal, ts: datetime
    ) -> list[Access]:
        """Returns a row for the share that the statement reads, and one for each share of the user's own databases."""
        new_row = partial(
            Access,
            ts=ts,
            user_name=principal.user.name,
            client_address=self.client_address,
            login_name=principal.login_name,
            roles=principal.identity.roles,
            attributes=dict(principal.identity.attributes),
        )
        rows, used, draft = [], logged.share_used or _NOTHING_USED, self.mounts.draft and self.mounts.draft[0]
        if (mount := self._mount(logged, failure)) and mount.share:
            row = new_row(
                owner_id=mount.owner_id,
                share_id=mount.share.share_id,
                share_name=mount.share_name,
                query_text=self._shown_text(logged, mount, failure)[:_MAX_TEXT_CHARS],
                policy_version=mount.share.policy_version,
                preview_as=mount.preview.name if mount.preview else None,
                relations=used.relations,
                clear_columns=used.clear_columns,
                masked_columns=used.masked_columns,
                is_catalog_query=used.is_catalog_query,
            )
            rows.append(row)
        databases = list(logged.databases.values())
        if draft and draft.name == used.mount_name:  # The owner is trying a policy that is not saved.
            databases.append(DatabaseUsed(draft.database_id, used.relations, used.clear_columns, used.masked_columns))
        if databases and not self._is_internal:
            text = (load_text(logged.load) if logged.load else without_values(logged.text))[:_MAX_TEXT_CHARS]
            rows += (
                new_row(
                    owner_id=share.owner_id,
                    share_id=share.id,
                    share_name=share.name,
                    query_text=text,
                    policy_version=NO_POLICY,
                    relations=database.relations,
                    clear_columns=database.clear_columns,
                    masked_columns=database.masked_columns,
                )
                for database in databases
                for share in self._shares_of(database.database_id, principal.user.id)
            )
        return rows

    def _shares_of(self, database_id: str, owner_id: str) -> list[ShareSummary]:
        """An engine runs its owner's own SQL, so it is not trusted to name only that owner's databases."""
        with suppress(StatementError):  # While the catalog is down, the shares are taken to be the same as before.
            found = self.store.cached(("shares", database_id), lambda catalog: catalog.shares.of_database(database_id))
            self._shares[database_id] = [share for share in found if share.owner_id == owner_id]
        return self._shares.get(database_id, [])

    def _mount(self, logged: LoggedStatement, failure: DuckshareError | None) -> Mount | None:
        if logged.share_used:
            return self.mounts.last_seen(logged.share_used.mount_name)
        # It was refused early, or its engine died. A builder's other mistakes may be about their own data.
        may_be_private = self.mounts.principal.is_builder and not logged.was_redirected
        if failure is None or (may_be_private and failure.sqlstate not in _NOT_PERMITTED):
            return None
        shares = filter(None, map(self.mounts.last_seen, self._names(logged)))
        # A refusal that a share causes names that share. Any other is about the builder's own files or transaction.
        return next((s for s in shares if not may_be_private or f'"{fold(s.name)}"' in fold(failure.message)), None)

    def _shown_text(self, logged: LoggedStatement, mount: Mount, failure: DuckshareError | None) -> str:
        """Returns the text for the share's owner: only the verb, if it read nothing and may tell of others' data."""
        is_malformed = failure is not None and failure.sqlstate == SqlState.SYNTAX_ERROR
        has_failed_early, may_be_private = is_malformed or not logged.share_used, False
        if has_failed_early:
            named = (self.mounts.last_seen(name) or self.mounts.find(name) for name in self._names(logged))
            reader = self.mounts.principal
            # A builder's text may name their files, or hold the rows that the owner meant to insert.
            may_be_private = reader.is_builder and (not logged.share_used or reader.user.id == mount.owner_id)
            # A query of the histories may tell whom an auditor is looking into, and in whose share.
            may_be_private |= "md_information_schema" in map(fold, self._names(logged))
            may_be_private |= any(other and other.owner_id != mount.owner_id for other in named)
        if has_failed_early or (logged.share_used or _NOTHING_USED).is_catalog_query:
            may_be_private |= self._names_others_temporary(logged, mount.owner_id)
        if may_be_private:
            first = logged.text.tokens[0]
            return f"{first.value} …" if first.value.isalpha() and first.kind is TokenKind.WORD else "…"
        return without_secrets(logged.text, is_malformed)

    def _names_others_temporary(self, logged: LoggedStatement, owner_id: str) -> bool:
        """Whether it names a table that another engine filled, a listing, or a view or a macro, which can read any."""
        others = {fold(t.name) for t in self.temporary.described if t.kind != "table" or set(t.engines) - {owner_id}}
        return bool(others) and not others.isdisjoint(map(fold, self._names(logged)))

    def _names(self, logged: LoggedStatement) -> list[str]:
        """Returns each word of the statement that may name a database, and the chosen database's name."""
        written = (token.value for token in logged.text.tokens if token.kind is not TokenKind.STRING)
        return list(dict.fromkeys((*written, self.mounts.current or "")))


def _rows_written(message: object) -> int:
    if isinstance(message, Opened) and (count := message.command.removeprefix("INSERT 0").rpartition(" ")[2]).isdigit():
        return int(count)
    if isinstance(message, RowsInserted):
        return message.count * message.each
    return message.row_count if isinstance(message, Loaded) else 0


def _outcome(sqlstate: SqlState) -> str:
    if sqlstate in (SqlState.QUERY_CANCELED, SqlState.CONNECTION_FAILURE, SqlState.ADMIN_SHUTDOWN):
        return "canceled"
    return "refused" if sqlstate in (*_NOT_PERMITTED, SqlState.FEATURE_NOT_SUPPORTED) else "error"
