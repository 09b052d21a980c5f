"""Puts each new session together, and knows which are open."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from catalog.errors import FatalError, SqlState, StatementError
from catalog.records import now
from catalog.store.store import Store
from policy.enforce.access import require_admin
from policy.enforce.identity import Acting, Login, Principal, load_principal
from server.base.logs import fields
from server.base.metrics import Metrics
from server.base.settings import MIB, Settings
from server.commands.caller import Caller
from server.commands.shares.definition_watch import DefinitionWatch
from server.history.recorder import Recorder
from server.history.refusals import Refusal
from server.history.source_recorder import SourceRecorder
from server.ipc.values import Activity
from server.mirrors.refresher import Refresher
from server.query.access.mounts import Mounts
from server.query.access.share_access import SnapshotHolds
from server.query.access.temporary_objects import TemporaryBudget, TemporaryObjects
from server.query.access_log import AccessLog
from server.query.attachments import Attachments
from server.query.callbacks import Callbacks
from server.query.engine_links import EngineLinks
from server.query.own_transaction import OwnTransaction
from server.query.result_cache import ResultCache
from server.query.results import Client
from server.query.temporary_dispatcher import TemporaryDispatcher
from server.query.timer import StatementTimer
from server.query.variables import Variables
from server.replication.publisher import Publisher
from server.replication.snapshot_files import SnapshotFiles
from server.session.executor import Executor
from server.session.portals import Portals
from server.session.session import Session
from server.session.session_commands import SessionCommands
from server.session.switches import Switches
from server.session.transaction import Transaction
from server.session.unwrap import Unwrapper
from server.session.user_limits import UserLimits
from server.storage.files import DatabaseFiles
from server.supervisor.supervisor import Supervisor

logger = logging.getLogger(__name__)

_NOT_SETTINGS = ("user", "database", "replication")


@dataclass
class Sessions:
    settings: Settings
    store: Store
    files: DatabaseFiles
    supervisor: Supervisor
    recorder: Recorder
    sources: SourceRecorder
    metrics: Metrics
    snapshot_files: SnapshotFiles
    publisher: Publisher | None
    refresher: Refresher
    on_account_change: Callable[[], None] = lambda: None
    """Is called to end the invalid logins that have no open session, such as a browser's."""

    def __post_init__(self) -> None:
        self._user_limits, self._lock, self._open = UserLimits(self.settings), threading.Lock(), set[Session]()
        self._results = ResultCache(self.settings.result_cache_mib * MIB, self.metrics)
        self._temporary = TemporaryBudget(self.settings.max_temporary_mib, self.settings.total_temporary_mib)
        self.metrics.connections.set_function(lambda: len(self._open))

    def open(self, login: Login, startup: Mapping[str, str], client: Client) -> Session:
        """`startup` names the database, and gives settings their first values."""
        settings, store = self.settings, self.store
        try:
            mounts, variables = self._start(login, startup)
        except FatalError as error:
            if error.sqlstate in (SqlState.INVALID_AUTHORIZATION_SPECIFICATION, SqlState.INSUFFICIENT_PRIVILEGE):
                self.refused(login, startup, client.address, error.sqlstate)
            raise
        temporary = TemporaryObjects(mounts, self._temporary)
        log = AccessLog(self.recorder, store, mounts, temporary, client.address)
        attachments = Attachments(store, mounts, log, settings.max_attached_shares)
        attachments.connect(startup.get("database") or mounts.principal.login_name)
        timer, portals = StatementTimer(client), Portals(settings, lambda: mounts.acting)
        holds = SnapshotHolds(self.supervisor, mounts, lambda: transaction.needs_one_snapshot)
        own_parts = (mounts, variables, holds, timer, client.process_id, temporary)
        links = EngineLinks(self.supervisor, self.sources, self.snapshot_files, *own_parts)
        answer = Callbacks(store, self.recorder, mounts, holds, links, log, self.activity, portals.listing).answer
        own = OwnTransaction(mounts, links)
        dispatcher = TemporaryDispatcher(
            client, mounts, holds, links, own, timer, log, answer, self._results, self.metrics
        )
        transaction: Transaction = Transaction(dispatcher, variables, portals)
        shared = (settings, store, self.files, self.supervisor, self.publisher, self.refresher, self.sources)
        caller = Caller(*shared, mounts, attachments, dispatcher, client, self.end_invalid_logins)
        unwrapper = Unwrapper(mounts, variables, portals, settings, dispatcher.read_definitions)
        statements = SessionCommands(mounts, variables, portals, dispatcher, transaction, attachments)
        executor = Executor(client, caller, dispatcher, variables, portals, transaction, unwrapper, statements, self)
        switches = Switches(mounts, variables, portals, attachments, own, transaction)
        parts = (client, mounts, variables, timer, holds, links, portals, transaction, switches, executor, caller)
        session = Session(*parts, DefinitionWatch(caller), self._user_limits, self.metrics, self._forget)
        with self._lock:
            self._open.add(session)
        return session

    def refused(self, login: Login, startup: Mapping[str, str], address: str, sqlstate: SqlState) -> None:
        """Records that someone who proved a secret of theirs was not let in."""
        self.recorder.record_refusal(Refusal("CONNECT", startup.get("database", ""), sqlstate, address, login.user_id))

    def principal_at_start(self, login: Login, startup: Mapping[str, str]) -> Principal:
        """Returns whom `open` would start a session as, or raises what would refuse it."""
        return self._start(login, startup)[0].principal

    def end_invalid_logins(self) -> None:
        """Ends the connections whose user, password or token is no longer valid, whether they are idle or running."""
        self.on_account_change()
        with self._lock:
            logins = [(session, session.mounts.login) for session in self._open]
        reasons: dict[Login, FatalError | None] = {}
        with self.store.read() as catalog:
            for session, login in logins:
                if login not in reasons:
                    try:
                        load_principal(catalog, login)
                        reasons[login] = None
                    except FatalError as error:
                        reasons[login] = error
                # A session that has just set its own password has another login by now.
                if (reason := reasons[login]) and session.mounts.login == login:
                    session.client.end(reason)

    def end_expired_logins(self) -> None:
        """Otherwise a short-lived token could keep a long statement running, and its user's connections taken."""
        with self._lock:
            times = [session.mounts.principal.expires_at for session in self._open]
        if min(filter(None, times), default=(moment := now())) < moment:
            self.end_invalid_logins()

    def activity(self, viewer: Principal) -> list[Activity]:
        """Lists connections. An admin sees who else is connected, but not their SQL, which would tell of their data."""
        found = []
        for session in self._visible_to(viewer):
            whole = session.activity()
            hidden = replace(whole, datname=None, application_name=None, query="<insufficient privilege>")
            found.append(whole if _is_own(session, viewer) else hidden)
        return sorted(found, key=lambda activity: activity.backend_start)

    def signal(self, sender: Principal, process_id: int, terminates: bool) -> bool:
        session = next((s for s in self._visible_to(sender) if s.client.process_id == process_id), None)
        if session is None:
            return False
        if not _is_own(session, sender):
            require_admin(sender, "a signal to another's connection")
        logger.info("terminated" if terminates else "canceled", extra=fields(target=process_id, user=sender.user.name))
        if terminates:
            reason = "terminating connection due to administrator command"
            session.client.end(FatalError(SqlState.ADMIN_SHUTDOWN, reason))
        session.cancel()
        return True

    def _start(self, login: Login, startup: Mapping[str, str]) -> tuple[Mounts, Variables]:
        mounts = Mounts(self.store, login, self.snapshot_files)
        user = mounts.principal.user
        try:
            initial = {name: value for name, value in startup.items() if name not in _NOT_SETTINGS}
            variables = Variables(user.name, {**user.settings, **initial})
            mounts.require_may_act(variables.acting)
        except StatementError as error:
            raise FatalError(error.sqlstate, error.message, error.hint) from None
        mounts.switch(variables.acting)
        return mounts, variables

    def _visible_to(self, viewer: Principal) -> list[Session]:
        with self._lock:
            return [session for session in self._open if viewer.is_admin or _is_own(session, viewer)]

    def _forget(self, session: Session) -> None:
        with self._lock:
            self._open.discard(session)


def _is_own(session: Session, viewer: Principal) -> bool:
    """A read-only token owns only its own connections: a dashboard must not see what else its user does.

    In the same way, one of a pool's tenants must not see the statements of the others.
    """
    login = session.mounts.login
    if session.mounts.acting != viewer.acting:
        return False
    is_narrow = viewer.read_only or viewer.acting != Acting()
    return login == viewer.login if is_narrow else login.user_id == viewer.login.user_id
