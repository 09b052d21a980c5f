"""Opens sessions for the wire, and knows which are open."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace

from catalog.credentials import Credential, LoginVerifiers, find_verifiers
from catalog.errors import FatalError, SqlState
from policy.enforce.access import require_admin
from policy.enforce.identity import Principal, load_principal
from server.base.logs import fields
from server.engine.pg_catalog.visible import Activity
from server.pgwire.contract import Client
from server.query.access.mounts import Mounts
from server.services import Services
from server.session.session import ClientSession

log = logging.getLogger(__name__)


class Sessions:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._lock = threading.Lock()
        self._open: set[ClientSession] = set()
        services.metrics.connections.set_function(lambda: len(self._open))
        self.on_account_change: Callable[[], None] = lambda: None
        """For logins that outlast their sessions, as a browser's do."""

    def find_verifiers(self, user_name: str) -> LoginVerifiers:
        self._services.store.generation()  # The quick way to learn that the catalog is down.
        with self._services.store.read() as catalog:
            return find_verifiers(catalog, user_name)

    def open_session(self, credential: Credential, startup: Mapping[str, str], client: Client) -> ClientSession:
        return self.open_as(credential.user_id, credential.token_id, startup, client)

    def open_as(self, user_id: str, token_id: str | None, startup: Mapping[str, str], client: Client) -> ClientSession:
        mounts = Mounts(self._services.store, user_id, token_id, self._services.replica)
        session = ClientSession(self._services, mounts, startup, client, self, self._forget)
        with self._lock:
            self._open.add(session)
        return session

    def end_invalid_logins(self) -> None:
        """End the connections of users and tokens that no longer hold, even idle ones or ones in mid-statement."""
        self.on_account_change()
        with self._lock:
            sessions = list(self._open)
        reasons: dict[tuple[str, str | None], FatalError | None] = {}
        with self._services.store.read() as catalog:
            for session in sessions:
                login = (session.mounts.principal.user.id, session.mounts.principal.token_id)
                if login not in reasons:
                    try:
                        load_principal(catalog, *login)
                        reasons[login] = None
                    except FatalError as error:
                        reasons[login] = error
                if reason := reasons[login]:
                    session.client.end(reason)

    def activity(self, viewer: Principal) -> list[Activity]:
        """Of others' connections an admin sees who and when, but not what: that would tell of their data."""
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
        log.info("terminated" if terminates else "canceled", extra=fields(target=process_id, user=sender.user.name))
        if terminates:
            reason = "terminating connection due to administrator command"
            session.client.end(FatalError(SqlState.ADMIN_SHUTDOWN, reason))
        session.cancel()
        return True

    def _visible_to(self, viewer: Principal) -> list[ClientSession]:
        with self._lock:
            return [session for session in self._open if viewer.is_admin or _is_own(session, viewer)]

    def _forget(self, session: ClientSession) -> None:
        with self._lock:
            self._open.discard(session)


def _is_own(session: ClientSession, viewer: Principal) -> bool:
    """A read-only token is lent to a dashboard, which has no business with what its user does otherwise."""
    holder = session.mounts.principal
    return holder.user.id == viewer.user.id and (not viewer.read_only or holder.token_id == viewer.token_id)
