"""Sends each of a session's statements to the engine that can run it."""

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from catalog.errors import StatementError
from policy.sql.definitions import Definitions
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText
from server.base.metrics import Metrics
from server.formats.writer import ResultFormat
from server.ipc.callbacks import NeedCopyData
from server.ipc.replies import Description, Fetched, Opened, Redirect, StaleError
from server.ipc.requests import (
    CheckSyntax,
    Describe,
    Fetch,
    Open,
    Output,
    Query,
    ReadDefinitions,
    Request,
    Rows,
    Transaction,
)
from server.ipc.values import Mount, SessionInfo
from server.pgtypes.copy_out import CopyFormat
from server.query.access.mounts import Mounts
from server.query.access.share_access import ShareAccess, SnapshotHolds, require_unchanged
from server.query.access_log import AccessLog, LoggedStatement
from server.query.cursors import RemoteCursor
from server.query.engine_links import EngineLinks
from server.query.own_transaction import OwnTransaction
from server.query.result_cache import MAX_RESULT_BYTES, CachedResult, ResultCache, ResultKey
from server.query.results import Client
from server.query.timer import StatementTimer
from server.supervisor.engine_client import Answer, EngineClient, OnMessage, ReplyHandler

T = TypeVar("T")


@dataclass
class Dispatcher:
    client: Client
    mounts: Mounts
    holds: SnapshotHolds
    links: EngineLinks
    own: OwnTransaction
    timer: StatementTimer
    log: AccessLog
    answer: Answer
    results: ResultCache
    metrics: Metrics
    has_queried: bool = False
    """True once an engine has opened a statement in the session's transaction."""
    _cursor_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def describe(self, query: Query, text: StatementText) -> Description:
        with self.log.describing(logged := LoggedStatement(text)):
            return self._route(Describe(query), logged, lambda _: None, self.answer, [], self.own.may_be_open)[1]

    def open(
        self,
        query: Query,
        text: StatementText,
        transaction: Transaction,
        on_message: OnMessage,
        fetch: tuple[int, Output] | None,
        copy_data: Callable[[NeedCopyData], bytes] | None = None,
    ) -> tuple[RemoteCursor, Fetched]:
        own, cursor_id, was_open = self.own, next(self._cursor_ids), self.own.may_be_open
        opened, accesses, logged = list[Opened](), list[ShareAccess](), LoggedStatement(text, load=query.load)
        key, session = self._result_key(query, fetch), self.links.session_info()
        kept: bytearray | None = bytearray() if key else None

        def note(message: object) -> None:
            nonlocal kept
            if isinstance(message, bytearray):
                kept = kept + message if kept is not None and len(kept) + len(message) <= MAX_RESULT_BYTES else None
            elif isinstance(message, Opened):
                opened.append(message)
                self.metrics.count_slices(*message.stored_slices)
                own.may_be_open = was_open or message.holds_transaction
                own.write_count += message.wrote and message.holds_transaction
                self.timer.has_committed = message.wrote and not message.holds_transaction
                own.has_temporary_objects |= message.has_temporary_objects
                self.has_queried = True
                for notice in message.notices:
                    self.client.notice(notice)
            on_message(message)

        def answer(callback: object, send: OnMessage) -> object:
            if copy_data and isinstance(callback, NeedCopyData):
                return copy_data(callback)
            return self.answer(callback, send)

        def confirm_access() -> None:
            self.holds.confirm()
            require_unchanged(accesses, self.mounts, "this cursor was opened")

        def resume() -> EngineClient:
            confirm_access()
            return link

        def send(request: Fetch, on_message: OnMessage) -> Fetched:
            return self._call(link.engine.config.owner_id, request, on_message, self.answer, list(accesses), resume)[1]

        if key and (cached := self.results.get(key)):
            accesses += ShareAccess.each(session, cached.opened.shares)
            self._send_cached(cached, logged, on_message)
            return RemoteCursor(None, 0, cached.opened, True, self.log, logged, confirm_access, send), cached.fetched
        own.may_be_open = was_open or (transaction != "single" and self.mounts.principal.is_builder)
        request = Open(cursor_id, query, transaction, fetch and Fetch(cursor_id, *fetch))
        had_state, own.may_have_state = own.may_have_state, own.may_have_state or self.mounts.principal.is_builder
        with self.log.noting(logged):
            link, fetched = self._route(request, logged, note, answer, accesses, was_open)
            logged.row_count += fetched.row_count
        own.may_have_state &= had_state or logged.share_used is None
        # The statement may have been sent again, under other access than it began with.
        if key and opened[0].stamp is not None and logged.share_used and link.session is session:
            whole = None if kept is None or not fetched.is_exhausted else bytes(kept)
            result = CachedResult(weakref.ref(link.engine), logged.share_used, opened[0], whole or b"", fetched)
            self.results.put(key, None if whole is None else result)
        parts = (self.log, logged, confirm_access, send, accesses)
        return RemoteCursor(link, cursor_id, opened[0], fetched.is_exhausted, *parts), fetched

    def ask_own(self, request: Request[T], answer: Answer | None = None, on_message: OnMessage = lambda _: None) -> T:
        """Sends a request to the user's own engine, on the channel that holds their transaction."""
        return self._call(self.mounts.engine_owner_id, request, on_message, answer or self.answer)[1]

    def check_syntax(self, texts: Sequence[StatementText]) -> None:
        """Raises the first syntax error among the statements of one message."""
        if self.own.has_lost_writes:  # Nothing can run before the script's own ROLLBACK, not even this.
            return
        request = CheckSyntax(tuple(text.text for text in texts))
        if found := self._call(self._first_engine(texts[0]), request, lambda _: None, self.answer)[1]:
            index, error = found
            raise replace(error, position=error.position and error.position + texts[index].offset)

    def retrying(self, attempt: Callable[[], T]) -> T:
        return self.links.retrying(attempt)

    def read_definitions(self, mount: Mount) -> Definitions:
        """Returns what the user may see of a mount. Their own database shows what their open transaction changed."""
        request = ReadDefinitions(mount.name)
        _, found = self.retrying(lambda: self._call(mount.owner_id, request, lambda _: None, self.answer)[1])
        assert found is not None
        return found

    def _result_key(self, query: Query, fetch: tuple[int, Output] | None) -> ResultKey | None:
        """Returns None unless the cache may answer. A builder's temporary table can take the name of a shared one."""
        is_on = self.results.max_bytes and self.links.variables["duckshare.result_cache"] == "on"
        has_state = self.holds.id or self.own.may_be_open or self.own.has_temporary_objects
        is_bytes = fetch is not None and isinstance(fetch[1], Rows | CopyFormat | ResultFormat)
        if not (is_on and query.is_query and fetch and is_bytes) or has_state:
            return None
        return ResultKey(self.mounts.login, self.links.session_digest(), query, fetch)

    def _send_cached(self, cached: CachedResult, logged: LoggedStatement, on_message: OnMessage) -> None:
        """The key was made from the access that the session has now, so a revoke or a new policy finds nothing."""
        with self.log.noting(logged):
            self.mounts.require_named(logged.text.tokens)
            logged.share_used, self.has_queried = cached.share_used, True
            on_message(cached.opened)
            logged.row_count = cached.fetched.row_count
            on_message(cached.rows)

    def _route(
        self,
        request: Request[T | Redirect],
        logged: LoggedStatement,
        on_message: OnMessage,
        answer: Answer,
        accesses: list[ShareAccess],
        was_open: bool,
    ) -> tuple[EngineClient, T]:
        mounts, on_message = self.mounts, logged.listening(on_message)

        def call(owner_id: str, answer: Answer) -> tuple[EngineClient, Any]:
            def connect() -> EngineClient:
                confirm()
                return self._link(owner_id)

            confirm()
            return self._call(owner_id, request, on_message, answer, accesses, connect, was_open)

        def confirm() -> None:
            self.holds.confirm()
            mounts.require_named(logged.text.tokens)

        def attempt() -> tuple[EngineClient, Any]:
            self.holds.renew()
            link, reply = call(self._first_engine(logged.text), answer)
            if isinstance(reply, Redirect):
                if reply.owner_id not in (mounts.engine_owner_id, *(mount.owner_id for mount in mounts.all)):
                    raise RuntimeError("an engine named an owner whose shares the session does not have")
                logged.was_redirected = True
                link, reply = call(reply.owner_id, self.answer)
            if isinstance(reply, Redirect):  # The share changed hands while the statement waited.
                raise StaleError
            return link, reply

        return self.retrying(attempt)

    def _first_engine(self, text: StatementText) -> str:
        """Guesses the owner whose engine can run the text. A wrong guess is answered with a `Redirect`.

        A builder always starts in their own engine, so that SQL about their own data never enters another's process.
        """
        mounts, user_id = self.mounts, self.mounts.engine_owner_id
        if mounts.principal.is_builder or not mounts.all:
            return user_id
        if current := mounts.find(mounts.current):
            return current.owner_id
        words = {fold(token.value) for token in text.tokens}
        return next((mount.owner_id for mount in mounts.all if fold(mount.name) in words), user_id)

    def _link(self, owner_id: str) -> EngineClient:
        """A dead link that held writes is kept, so that each statement fails until the transaction is rolled back."""
        self.links.prepare_for(owner_id, self.mounts.all)
        return self.links.link(
            owner_id, keeps_dead=owner_id == self.mounts.engine_owner_id and self.own.write_count > 0
        )

    def _call(
        self,
        owner_id: str,
        request: Request[T],
        on_message: OnMessage,
        answer: Answer,
        accesses: list[ShareAccess] | None = None,
        find_link: Callable[[], EngineClient] | None = None,
        was_open: bool | None = None,
    ) -> tuple[EngineClient, T]:
        """`was_open` says whether the user's own transaction may have been open before this statement."""

        def connect() -> tuple[EngineClient, SessionInfo]:
            return find_link() if find_link else self._link(owner_id), self.links.session_info()

        def undo(link: EngineClient) -> bool:
            return owner_id != self.mounts.engine_owner_id or self.own.undo_attempt(link, had_transaction)

        had_transaction = self.own.may_be_open if was_open is None else was_open
        handler = ReplyHandler(on_message, answer, self.timer.reason_to_stop)
        try:
            return self.links.call(owner_id, connect, request, handler, [] if accesses is None else accesses, undo)
        except StatementError:
            self.own.has_failed |= self.own.write_count > 0
            raise
