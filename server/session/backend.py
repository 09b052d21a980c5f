"""Opens sessions for the wire, and knows which are open."""

import threading
from collections.abc import Callable, Mapping

from catalog.credentials import Credential, Login, find_login
from catalog.errors import FatalError
from policy.identity import load_principal
from server.services import Services
from server.session.mounts import Mounts
from server.session.session import ClientSession
from server.wire.backend import Client


class Sessions:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._lock = threading.Lock()
        self._open: set[ClientSession] = set()
        self.on_account_change: Callable[[], None] = lambda: None
        """For logins that outlast their sessions, as a browser's do."""

    def find_login(self, user_name: str) -> Login:
        with self._services.store.read() as catalog:
            return find_login(catalog, user_name)

    def open_session(self, credential: Credential, startup: Mapping[str, str], client: Client) -> ClientSession:
        return self.open_as(credential.user_id, credential.token_id, startup, client)

    def open_as(self, user_id: str, token_id: str | None, startup: Mapping[str, str], client: Client) -> ClientSession:
        mounts = Mounts(self._services.store, user_id, token_id)
        session = ClientSession(self._services, mounts, startup, client, self.end_invalid_logins, self._forget)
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

    def _forget(self, session: ClientSession) -> None:
        with self._lock:
            self._open.discard(session)
