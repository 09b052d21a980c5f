"""A session's way to the engines: it routes each statement, answers the engines' questions, and enforces deadlines."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError
from policy.enforce.access import require_builder
from policy.sql.definitions import Definitions
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText, split_statements
from server.engine.duck import errors
from server.ipc import requests
from server.ipc.requests import (
    Description,
    Fetch,
    Fetched,
    Mount,
    Opened,
    Output,
    Query,
    Redirect,
    SessionInfo,
    StaleError,
)
from server.pgwire.contract import Client
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access.share_access import ShareAccess, SnapshotHolds, require_unchanged
from server.query.access_log import AccessLog, LoggedStatement
from server.query.listings import listing_rows
from server.query.variables import Variables, milliseconds, schemas_in
from server.services import Services
from server.session.peers import Peers
from server.supervisor.engine_client import EngineClient, ReplyHandler

T = TypeVar("T")
OnMessage = Callable[[Any], object]

# Each change that races with a statement costs it an attempt. Together these wait for about a second.
_MAX_ATTEMPTS = 20
# A result counts as streaming once this much has gone out. A shorter one is as good as delivered when it is planned.
_STREAMING_BYTES = 32 * 1024


@dataclass
class RemoteCursor:
    link: EngineClient
    id: int
    opened: Opened
    is_exhausted: bool
    accesses: Sequence[ShareAccess]
    logged: LoggedStatement
    has_failed: bool = False


class Engines:
    def __init__(
        self,
        services: Services,
        mounts: Mounts,
        variables: Variables,
        client: Client,
        peers: Peers,
        is_in_block: Callable[[], bool],
    ) -> None:
        self._peers, self._is_in_block = peers, is_in_block
        self._holds = SnapshotHolds(services.supervisor, mounts)
        self._services, self._mounts, self._variables, self._client = services, mounts, variables, client
        self._log = AccessLog(services.recorder, mounts, client.address)
        self._links: dict[str, EngineClient] = {}
        self._load_failure: StatementError | None = None
        """Of a share that this replica lacks. An engine calls a statement that needs it stale."""
        self._cursor_ids = itertools.count(1)
        self._context: tuple[tuple[object, ...], SessionInfo] | None = None
        self._deadline = float("inf")
        self.is_canceled = self._has_committed = False
        self.holds_transaction = False
        """The user's own engine may have one open."""
        self.write_count = 0
        """Of that transaction."""
        self.has_failed = False
        """Since it first wrote. DuckDB has then given up on it."""
        self.has_queried = False
        """In the session's transaction."""

    @contextmanager
    def statement(self) -> Iterator[None]:
        limit = self._services.settings.max_statement_seconds
        own_limit = milliseconds(self._variables["statement_timeout"]) / 1000
        self._deadline, self.is_canceled = time.monotonic() + min(own_limit or limit, limit), False
        self._has_committed = False
        self._renew_holds()
        try:
            with self._services.running_statement(self._user_id):
                yield
        finally:
            self._renew_holds()

    def hold_snapshots(self) -> None:
        """From here on, the statement reads one snapshot of each share, whatever the isolation level."""
        self._holds.begin()

    def describe(self, query: Query, text: StatementText) -> Description:
        with self._log.noting(logged := LoggedStatement(text), only_failures=True):
            description: Description = self._route(requests.Describe(query), logged, lambda _: None)[1]
        return description

    def open(
        self,
        query: Query,
        text: StatementText,
        transaction: requests.Transaction,
        on_message: OnMessage,
        fetch: tuple[int, Output] | None,
        copy_data: Callable[[requests.NeedCopyData], bytes] | None = None,
    ) -> tuple[RemoteCursor, Fetched]:
        cursor_id, held = next(self._cursor_ids), self.holds_transaction
        opened: list[Opened] = []
        accesses: list[ShareAccess] = []

        def note(message: object) -> None:
            if isinstance(message, Opened):
                opened.append(message)
                self.holds_transaction = held or message.holds_transaction
                self.write_count += message.wrote and message.holds_transaction
                self._has_committed = message.wrote and not message.holds_transaction
                self.has_queried = True
                for notice in message.notices:
                    self._client.notice(notice)
            on_message(message)

        def answer(question: object, send: OnMessage) -> object:
            if copy_data and isinstance(question, requests.NeedCopyData):
                return copy_data(question)
            return self._answer(question, send)

        self.holds_transaction = held or (transaction != "single" and self._mounts.principal.is_builder)
        request = requests.Open(cursor_id, query, transaction, fetch and Fetch(cursor_id, *fetch))
        with self._log.noting(logged := LoggedStatement(text)):
            link, fetched = self._route(request, logged, note, answer, accesses)
            logged.row_count += fetched.row_count
        return RemoteCursor(link, cursor_id, opened[0], fetched.is_exhausted, accesses, logged), fetched

    def fetch(self, cursor: RemoteCursor, max_rows: int, output: Output, on_message: OnMessage) -> Fetched:
        with self._log.noting(cursor.logged):
            fetched = self._fetch(cursor, max_rows, output, cursor.logged.listening(on_message))
            cursor.logged.row_count += fetched.row_count
        return fetched

    def _fetch(self, cursor: RemoteCursor, max_rows: int, output: Output, on_message: OnMessage) -> Fetched:
        try:
            self._holds.confirm()
            require_unchanged(cursor.accesses, self._mounts, "this cursor was opened")
        except StatementError:
            self.close_cursor(cursor)
            cursor.has_failed = True
            raise
        if cursor.has_failed:  # Or its early end would pass for the end of the result.
            message = "the cursor cannot be read after an error"
            raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, "Run the query again.")
        if cursor.is_exhausted:
            return Fetched(0, is_exhausted=True)
        cursor.is_exhausted = cursor.has_failed = True
        request = Fetch(cursor.id, max_rows, output)
        fetched: Fetched = self._call(cursor.link, request, on_message, accesses=list(cursor.accesses))
        cursor.is_exhausted, cursor.has_failed = fetched.is_exhausted, False
        return fetched

    def close_cursor(self, cursor: RemoteCursor) -> None:
        if not cursor.is_exhausted and cursor.link.is_usable:
            cursor.is_exhausted = True
            cursor.link.call(requests.Close(cursor.id))

    def end_transaction(self, commit: bool) -> None:
        held, wrote = self.holds_transaction, self.write_count > 0
        if commit and wrote and not self._mounts.principal.is_builder:  # The role was revoked after the write.
            self.end_transaction(commit=False)
            require_builder(self._mounts.principal, "COMMIT")
        self.holds_transaction, self.write_count, self.has_failed = False, 0, False
        link = self._links.get(self._user_id)
        if held and link and (link.is_usable or (commit and wrote)):
            link.call(requests.EndTransaction(commit), self._current_context())

    def forget_queries(self) -> None:
        """When the session's transaction ends."""
        self.has_queried = False
        self._holds.end()

    def ask_own(self, request: object, answer: Callable[[Any, OnMessage], object] | None = None) -> Any:
        """A request to the user's own engine, on the channel that holds their transaction."""
        return self._call(self._link(self._user_id), request, lambda _: None, answer)

    def read_definitions(self, mount: Mount) -> Definitions:
        """What the user may see of it; of their own database, with what their open transaction changed."""
        request = requests.ReadDefinitions(mount.name)
        definitions: Definitions = self.retrying(
            lambda: self._call(self._link(mount.owner_id), request, lambda _: None)
        )[1]
        return definitions

    def check_running(self) -> None:
        """For a statement that waits on its client, and not on an engine."""
        if reason := self._reason_to_stop():
            raise reason

    def discard_temporary(self) -> None:
        if (link := self._links.get(self._user_id)) and link.is_usable:
            link.call(requests.DiscardTemporary())

    def interruption(self) -> StatementError | None:
        """None once the statement has committed, since an error would tell the client that it had not."""
        if self._has_committed:
            return None
        if time.monotonic() > self._deadline:
            return StatementError(SqlState.QUERY_CANCELED, "canceling statement due to statement timeout")
        return errors.canceled() if self.is_canceled else None

    def close(self) -> None:
        self._holds.end()
        for link in self._links.values():
            link.close()

    @property
    def _user_id(self) -> str:
        return self._mounts.principal.user.id

    def _renew_holds(self) -> None:
        """Lets go of what a single statement held. A transaction that needs one snapshot keeps its own."""
        if self._variables["transaction_isolation"] in ("repeatable read", "serializable") and self._is_in_block():
            self._holds.begin()
        else:
            self._holds.end()

    def _route(
        self,
        request: object,
        logged: LoggedStatement,
        on_message: OnMessage,
        answer: Callable[[Any, OnMessage], object] | None = None,
        accesses: list[ShareAccess] | None = None,
    ) -> tuple[EngineClient, Any]:
        text, on_message = logged.text, logged.listening(on_message)

        def attempt() -> tuple[EngineClient, Any]:
            self._renew_holds()
            self._holds.confirm()
            self._mounts.require_named(text.tokens)
            link = self._link(self._first_stop(text))
            reply = self._call(link, request, on_message, answer, accesses=accesses)
            if isinstance(reply, Redirect):
                if reply.owner_id not in (self._user_id, *(mount.owner_id for mount in self._mounts.all)):
                    raise RuntimeError("an engine named an owner whose shares the session does not have")
                logged.was_redirected = True
                link = self._link(reply.owner_id)
                reply = self._call(link, request, on_message, accesses=accesses)
            return link, reply

        return self.retrying(attempt)

    def retrying(self, attempt: Callable[[], T]) -> T:
        for number in range(_MAX_ATTEMPTS):
            self._load_failure = None
            try:
                return attempt()
            except StaleError:
                if self._load_failure and number:  # The first time, another share may just have changed.
                    raise self._load_failure from None
                time.sleep(0.005 * number)
                self._mounts.refresh()
        raise StatementError(SqlState.SERIALIZATION_FAILURE, "the database kept changing", "Run the statement again.")

    def _first_stop(self, text: StatementText) -> str:
        """A builder's text goes to another owner's engine only once their own has seen that it is about that share."""
        mounts = self._mounts
        if mounts.principal.is_builder or not mounts.all:
            return self._user_id
        if current := mounts.find(mounts.current):
            return current.owner_id
        words = {fold(token.value) for token in text.tokens}
        return next((mount.owner_id for mount in mounts.all if fold(mount.name) in words), self._user_id)

    def _link(self, owner_id: str) -> EngineClient:
        self._prepare_for(owner_id, self._mounts.all)
        link = self._links.get(owner_id)
        # A dead link that held writes is kept, so that each statement fails until the transaction is rolled back.
        if link is None or not (link.is_usable or (owner_id == self._user_id and self.write_count)):
            if link:
                link.close()
            link = self._links[owner_id] = self._services.supervisor.connect(owner_id)
        return link

    def _prepare_for(self, owner_id: str, mounts: Sequence[Mount]) -> None:
        self._services.supervisor.require_not_locked_out(self._user_id, owner_id)
        if replica := self._services.replica:
            for mount in (mount for mount in mounts if mount.owner_id == owner_id):
                try:
                    replica.require(mount, self.check_running)
                except StatementError as error:
                    self.check_running()
                    if len(mounts) == 1:
                        raise
                    self._load_failure = error
        if any(mount.share and mount.owner_id == owner_id for mount in mounts):
            self._holds.hold_in(owner_id)

    def _call(
        self,
        link: EngineClient,
        request: object,
        on_message: OnMessage,
        answer: Callable[[Any, OnMessage], object] | None = None,
        context: SessionInfo | None = None,
        accesses: list[ShareAccess] | None = None,
    ) -> Any:
        """`accesses` are those that the result rests on. A new result adds its own."""
        sent, relied_on, passed_bytes = context or self._current_context(), [] if accesses is None else accesses, 0

        def watch(message: object) -> None:
            nonlocal passed_bytes
            if isinstance(message, requests.Touched):
                self._holds.note_read(sent, message.mount_name)
            elif isinstance(message, Opened) and not message.wrote:
                relied_on.extend(ShareAccess.each(sent, message.shares))
            elif isinstance(message, bytearray) and relied_on:
                if passed_bytes > _STREAMING_BYTES:
                    self._mounts.refresh()
                    self._holds.confirm()
                    require_unchanged(relied_on, self._mounts, "this statement began")
                passed_bytes += len(message)
            on_message(message)

        if isinstance(request, requests.ReadDefinitions):
            self._holds.note_read(sent, request.mount_name)
        try:
            return link.call(
                request, sent, ReplyHandler(watch, answer or self._answer, self._reason_to_stop, self._user_id)
            )
        except StatementError:
            self.has_failed |= self.write_count > 0
            raise

    def _answer(self, question: object, send: OnMessage) -> object:
        match question:
            case requests.NeedPolicy(name):
                return self._mounts.policy_of(self._mounts.require(name))
            case requests.ConfirmAccess(mount, identity):
                self._mounts.refresh()
                if self._mounts.find(mount.name) != mount or self._mounts.principal.identity != identity:
                    raise StaleError
                return None
            case requests.NeedListing("activity"):
                return self._peers.activity(self._mounts.principal)
            case requests.NeedListing(name):
                if name.endswith("_history"):
                    self._services.recorder.flush()
                with self._services.store.read() as catalog:
                    return listing_rows(catalog, self._mounts.principal, name)
            case requests.ReadDefinitions(name):
                return self._aside(name, question, lambda _: None)
            case requests.NeedRows(name, path, columns_only, columns, condition, is_one_of_several):
                if is_one_of_several:
                    self.hold_snapshots()
                sql = f"SELECT {', '.join(map(quote_identifier, columns)) or '*'} FROM {quote_identifier(*path)}"
                sql += f" WHERE {condition}" * bool(condition) + " LIMIT 0" * columns_only
                query = Query(sql, is_query=True, with_collations=True)
                request = requests.Open(0, query, "single", Fetch(0, 0, requests.ArrowRows()))
                # The history shows this query, not the statement, which may tell of other owners' data.
                with self._log.noting(
                    logged := LoggedStatement(split_statements(sql, 1)[0]), only_failures=columns_only
                ):
                    fetched = self._aside(name, request, logged.listening(send))
                    logged.row_count += fetched.row_count
                return fetched
        raise RuntimeError(f"an engine asked {type(question).__name__}")

    def _aside(self, mount_name: str, request: object, on_message: OnMessage) -> Any:
        """On a channel of its own, since the session's may be the one that is asking."""
        self._holds.confirm()
        mount, context = self._mounts.require(mount_name), self._current_context()
        is_current = fold(mount.name) == fold(context.database)
        alone = replace(
            context,
            mounts=(mount,),
            database=mount.name,
            search_path=context.search_path if is_current else (),
            is_builder=context.is_builder and mount.share is None,
            postgres_dialect=False,
        )
        self._prepare_for(mount.owner_id, (mount,))
        with closing(self._services.supervisor.connect(mount.owner_id)) as link:
            return self._call(link, request, on_message, context=alone)

    def _reason_to_stop(self) -> DuckshareError | None:
        if self._client.is_gone():
            return FatalError(SqlState.CONNECTION_FAILURE, "the client has disconnected")
        return self.interruption()

    def _current_context(self) -> SessionInfo:
        """The same object for as long as nothing in it changes, so that it is sent once."""
        mounts, variables, principal = self._mounts, self._variables, self._mounts.principal
        basis = (principal, mounts.all, mounts.current, variables.state, self._holds.id)
        if self._context is None or self._context[0] != basis:
            self._context = (
                basis,
                SessionInfo(
                    user_id=principal.user.id,
                    identity=principal.identity,
                    is_builder=principal.is_builder,
                    read_only=principal.read_only or variables["transaction_read_only"] == "on",
                    process_id=self._client.process_id,
                    mounts=mounts.all,
                    database=mounts.current or NO_DATABASE,
                    search_path=schemas_in(variables["search_path"]),
                    time_zone=variables["TimeZone"],
                    postgres_dialect=variables["dialect"] == "postgres",
                    settings=tuple(variables.all().items()),
                    snapshot_id=self._holds.id,
                ),
            )
        return self._context[1]
