"""A session's channels to the engines. Every request of the session's goes through `call`."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TypeVar

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold
from server.ipc.replies import Opened, ShareUsed, StaleError
from server.ipc.requests import ReadDefinitions, Request
from server.ipc.values import Mount, SessionInfo
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access.share_access import ShareAccess, SnapshotHolds, require_unchanged
from server.query.timer import StatementTimer
from server.query.variables import Variables, schemas_in
from server.replication.snapshot_files import SnapshotFiles
from server.supervisor.engine_client import Answer, EngineClient, OnMessage, ReplyHandler
from server.supervisor.supervisor import Supervisor

T = TypeVar("T")

# Each change that races with a statement costs it an attempt. Together these wait for about a second.
_MAX_ATTEMPTS = 20
# Once this much of a result has gone out, access is checked before each chunk. Until then, the check that the engine
# asked for when it pinned the data stands.
_STREAMING_BYTES = 32 * 1024


@dataclass
class EngineLinks:
    supervisor: Supervisor
    snapshot_files: SnapshotFiles
    mounts: Mounts
    variables: Variables
    holds: SnapshotHolds
    timer: StatementTimer
    process_id: int
    by_owner: dict[str, EngineClient] = field(default_factory=dict)
    _load_failure: StatementError | None = None
    """Why this replica failed to download a share. An engine reports a statement that needs the share as stale."""
    _info: tuple[tuple[object, ...], SessionInfo] | None = None

    def link(self, owner_id: str, keeps_dead: bool = False) -> EngineClient:
        self._prepare_for(owner_id, self.mounts.all)
        link = self.by_owner.get(owner_id)
        if link is None or not (link.is_usable or keeps_dead):
            if link:
                link.close()
            link = self.by_owner[owner_id] = self.supervisor.connect(owner_id)
        return link

    def call(
        self,
        link: EngineClient,
        request: Request[T],
        on_message: OnMessage,
        answer: Answer,
        accesses: list[ShareAccess] | None = None,
        session: SessionInfo | None = None,
    ) -> T:
        """Sends a request. A result adds the shares that it reads to `accesses`, which are checked as it streams."""
        sent, relied_on, passed_bytes = session or self.session_info(), [] if accesses is None else accesses, 0

        def watch(message: object) -> None:
            nonlocal passed_bytes
            if isinstance(message, ShareUsed):
                self.holds.note_read(sent, message.mount_name)
            elif isinstance(message, Opened) and not message.wrote:
                relied_on.extend(ShareAccess.each(sent, message.shares))
            elif isinstance(message, bytearray) and relied_on:
                if passed_bytes > _STREAMING_BYTES:
                    self.mounts.refresh()
                    self.holds.confirm()
                    require_unchanged(relied_on, self.mounts, "this statement began")
                passed_bytes += len(message)
            on_message(message)

        if isinstance(request, ReadDefinitions):
            self.holds.note_read(sent, request.mount_name)
        return link.call(request, sent, ReplyHandler(watch, answer, self.timer.reason_to_stop, sent.user_id))

    def call_on_new_channel(self, mount_name: str, request: Request[T], on_message: OnMessage, answer: Answer) -> T:
        """Asks about one mount on a new channel, since the session's own may be the one that waits for the answer."""
        self.holds.confirm()
        mount, session = self.mounts.require(mount_name), self.session_info()
        alone = replace(
            session,
            mounts=(mount,),
            database=mount.name,
            search_path=session.search_path if fold(mount.name) == fold(session.database) else (),
            is_builder=session.is_builder and mount.share is None,
            postgres_dialect=False,
        )
        self._prepare_for(mount.owner_id, (mount,))
        with closing(self.supervisor.connect(mount.owner_id)) as link:
            return self.call(link, request, on_message, answer, session=alone)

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
        basis = (principal, mounts.all, mounts.current, variables.state, self.holds.id)
        if self._info is None or self._info[0] != basis:
            info = SessionInfo(
                user_id=principal.login.user_id,
                identity=principal.identity,
                is_builder=principal.is_builder,
                read_only=principal.read_only or variables["transaction_read_only"] == "on",
                process_id=self.process_id,
                mounts=mounts.all,
                database=mounts.current or NO_DATABASE,
                search_path=schemas_in(variables["search_path"]),
                time_zone=variables["TimeZone"],
                postgres_dialect=variables["dialect"] == "postgres",
                settings=tuple(variables.all().items()),
                snapshot_id=self.holds.id,
            )
            self._info = basis, info
        return self._info[1]

    def close(self) -> None:
        self.holds.end()
        for link in self.by_owner.values():
            link.close()

    def _prepare_for(self, owner_id: str, mounts: Sequence[Mount]) -> None:
        self.supervisor.require_not_locked_out(self.mounts.login.user_id, owner_id)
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
