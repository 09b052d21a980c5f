"""A session's channels to the engines. Every request of the session's goes through `call`."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TypeVar

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold
from server.history.source_recorder import SourceRecorder
from server.ipc.callbacks import NeedHistory
from server.ipc.replies import Opened, ShareUsed, StaleError
from server.ipc.requests import ReadDefinitions, Request
from server.ipc.values import Mount, SessionInfo
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access.share_access import ShareAccess, SnapshotHolds, require_unchanged
from server.query.access.temporary_objects import TemporaryObjects
from server.query.attempts import QUEUED, Attempts
from server.query.timer import StatementTimer
from server.query.variable_values import schemas_in
from server.query.variables import Variables
from server.replication.snapshot_files import SnapshotFiles
from server.supervisor.engine_client import Answer, EngineClient, OnMessage, ReplyHandler
from server.supervisor.supervisor import Supervisor

T = TypeVar("T")

# Each change that races with a statement costs it an attempt. Together these wait for about a second.
_MAX_ATTEMPTS = 20
# The check that the engine asked for when it pinned the data covers this much of a result. Access is checked again
# before each chunk that goes beyond it, even the first, which can be a whole file that took a minute to make.
_STREAMING_BYTES = 32 * 1024


@dataclass
class EngineLinks:
    supervisor: Supervisor
    sources: SourceRecorder
    snapshot_files: SnapshotFiles
    mounts: Mounts
    variables: Variables
    holds: SnapshotHolds
    timer: StatementTimer
    process_id: int
    temporary: TemporaryObjects
    by_owner: dict[str, EngineClient] = field(default_factory=dict)
    _in_turn: set[str] = field(default_factory=set)
    """The owners in whose engines a request has its turn. What it asks of the same engine runs within that turn."""
    _load_failure: StatementError | None = None
    """Why this replica failed to download a share. An engine reports a statement that needs the share as stale."""
    _info: tuple[tuple[object, ...], SessionInfo] | None = None
    _digest: tuple[SessionInfo | None, bytes] = (None, b"")

    def link(self, owner_id: str, keeps_dead: bool = False) -> EngineClient:
        link = self.by_owner.get(owner_id)
        if link is None or not (link.is_usable or keeps_dead):
            if link:
                link.close()
            link = self.by_owner[owner_id] = self.supervisor.connect(owner_id)
            link.author, link.after_commit = lambda: self.mounts.principal.actor, lambda: self.sources.record(owner_id)
        return link

    def call(
        self,
        owner_id: str,
        connect: Callable[[], tuple[EngineClient, SessionInfo]],
        request: Request[T],
        handler: ReplyHandler,
        accesses: list[ShareAccess],
        undo: Callable[[EngineClient], bool],
    ) -> tuple[EngineClient, T]:
        """Sends a request in its turn. A result adds the shares that it reads to `accesses`, checked as it streams."""
        known_count, sessions = len(accesses), list[SessionInfo]()

        def prepare(has_waited: bool) -> EngineClient:
            if has_waited:  # A revoke holds for a statement that was waiting too.
                self.mounts.refresh()
            link, session = connect()
            sessions.append(session)
            del accesses[known_count:]
            return link

        def send(link: EngineClient, handler: ReplyHandler) -> T:
            return self._send(link, request, sessions[-1], handler, accesses)

        def may_undo(link: EngineClient) -> bool:
            return self.holds.id is None and undo(link)

        if owner_id in self._in_turn or not isinstance(request, QUEUED):
            return (link := prepare(False)), send(link, handler)
        queue, user_id = self.supervisor.queue(owner_id), self.mounts.login.user_id
        attempts = Attempts(queue, user_id, request, handler, self.timer.check, may_undo)
        self._in_turn.add(owner_id)
        try:
            return attempts.run(prepare, send)
        finally:
            self._in_turn.remove(owner_id)

    def call_on_new_channel(self, mount_name: str, request: Request[T], on_message: OnMessage, answer: Answer) -> T:
        """Asks about one mount on a new channel, since the session's own may be the one that waits for the answer."""

        def connect() -> tuple[EngineClient, SessionInfo]:
            self.holds.confirm()
            mount, session = self.mounts.require(mount_name), self.session_info()
            if mount.owner_id != owner_id:
                raise StaleError
            alone = replace(
                session,
                mounts=(mount,),
                database=mount.name,
                search_path=session.search_path if fold(mount.name) == fold(session.database) else (),
                is_builder=session.is_builder and mount.share is None,
                postgres_dialect=False,
                temporary=(),
            )
            self.prepare_for(owner_id, (mount,))
            return links.enter_context(closing(self.supervisor.connect(owner_id))), alone

        self.holds.confirm()
        owner_id = self.mounts.require(mount_name).owner_id
        with ExitStack() as links:
            handler = ReplyHandler(on_message, answer, self.timer.reason_to_stop)
            return self.call(owner_id, connect, request, handler, [], lambda link: True)[1]

    def retrying(self, attempt: Callable[[], T]) -> T:
        for number in range(_MAX_ATTEMPTS):
            self._load_failure = None
            try:
                return attempt()
            except StaleError:
                if self._load_failure and number:  # The first time, another share may just have changed.
                    raise self._load_failure from None
                time.sleep(0.005 * number)
                self.mounts.refresh()
        raise StatementError(SqlState.SERIALIZATION_FAILURE, "the database kept changing", "Run the statement again.")

    def session_info(self) -> SessionInfo:
        """Returns the same object for as long as nothing in it changes, so that it is sent only once."""
        mounts, variables, principal = self.mounts, self.variables, self.mounts.principal
        temporary = self.temporary.described
        basis = (
            principal,
            mounts.engine_owner_id,
            mounts.all,
            mounts.current,
            variables.state,
            self.holds.id,
            temporary,
        )
        if self._info is None or self._info[0] != basis:
            info = SessionInfo(
                user_id=mounts.engine_owner_id,
                identity=principal.identity,
                is_builder=principal.is_builder,
                read_only=principal.read_only or variables["transaction_read_only"] == "on",
                process_id=self.process_id,
                mounts=mounts.all,
                database=mounts.current or NO_DATABASE,
                search_path=schemas_in(variables["search_path"]),
                time_zone=variables["TimeZone"],
                postgres_dialect=variables["dialect"] == "postgres",
                settings=tuple(variables.given().items()),
                snapshot_id=self.holds.id,
                max_rows=principal.limit("max_rows", math.inf),
                only_reads=principal.only_reads,
                temporary=temporary,
            )
            self._info = basis, info
        return self._info[1]

    def session_digest(self) -> bytes:
        """Returns a digest of all that engines are told of the session, but for which connection it is."""
        if self._digest[0] is not (info := self.session_info()):
            self._digest = info, hashlib.sha256(repr(replace(info, process_id=0)).encode()).digest()
        return self._digest[1]

    def close(self) -> None:
        self.temporary.clear()
        self.holds.end()
        for link in self.by_owner.values():
            link.close()

    def prepare_for(self, owner_id: str, mounts: Sequence[Mount]) -> None:
        """Gets the snapshot files and the held snapshots of the owner's shares among `mounts` ready."""
        shares = [mount for mount in mounts if mount.share and mount.owner_id == owner_id]
        for mount in shares:
            try:
                self.snapshot_files.require(mount, self.timer.check)
            except StatementError as error:
                self.timer.check()
                if len(mounts) == 1:
                    raise
                self._load_failure = error
        if shares:
            self.holds.hold_in(owner_id)

    def _send(
        self,
        link: EngineClient,
        request: Request[T],
        session: SessionInfo,
        handler: ReplyHandler,
        accesses: list[ShareAccess],
    ) -> T:
        passed_bytes = 0
        # Histories and listings are read only in the user's own engine.
        may_audit = self.mounts.principal.is_auditor and link.engine.config.owner_id == self.mounts.engine_owner_id

        def watch(message: object) -> None:
            nonlocal passed_bytes
            if isinstance(message, ShareUsed):
                self.holds.note_read(session, message.mount_name)
            elif isinstance(message, Opened) and not message.wrote:
                accesses.extend(ShareAccess.each(session, message.shares))
                accesses.extend([ShareAccess.to_audit(session)] * may_audit)
            elif isinstance(message, bytearray) and accesses:
                passed_bytes += len(message)
                if passed_bytes > _STREAMING_BYTES:
                    self.mounts.refresh()
                    self.holds.confirm()
                    require_unchanged(accesses, self.mounts, "this statement began")
            handler.on_message(message)

        def answer(callback: object, send: OnMessage) -> object:
            # A share's engine is its owner's, who may not see all the history that the session's user may.
            if isinstance(callback, NeedHistory) and link.engine.config.owner_id != self.mounts.engine_owner_id:
                raise RuntimeError("another owner's engine asked for a session's history")
            return handler.answer(callback, send)

        if isinstance(request, ReadDefinitions):
            self.holds.note_read(session, request.mount_name)
        return link.call(request, session, ReplyHandler(watch, answer, handler.reason_to_stop))
