"""One running server: its services, and its listeners."""

from contextlib import ExitStack
from typing import Self

from server.backup.control_socket import ControlListener
from server.base.settings import Settings
from server.base.throttle import LoginThrottle
from server.http.app import build_api
from server.http.listener import HttpListener
from server.http.logins import Logins
from server.http.middleware import HttpApp
from server.node.replication import record_primary, replication
from server.node.startup import open_services, prepare_folder
from server.pgwire.listener import WireListener
from server.session.sessions import Sessions
from server.supervisor.fork_server import start_fork_server

# Under the ten seconds that container runtimes wait by default before they kill.
_DRAIN_SECONDS = 5


class Node:
    """Serves from the moment it is made until it is closed. What the operator must mend raises SetupError."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as stack:
            self.services = stack.enter_context(open_services(settings))
            self.sessions = Sessions(self.services)
            start_replicating = stack.enter_context(replication(self.services, self.sessions.end_invalid_logins))
            # Bound first: a generated password is shown once, so nothing may fail after it is stored.
            throttle = LoginThrottle(settings.max_failed_logins, on_failure=self.services.recorder.record_failed_login)
            listener = WireListener(settings, self.sessions, throttle, self.services.metrics.count_refused_connection)
            stack.callback(listener.stop, _DRAIN_SECONDS)
            logins = Logins(self.services.store, throttle)
            self.sessions.on_account_change = logins.end_invalid
            http = HttpListener(settings, build_api(HttpApp(self.services, self.sessions, logins, listener.port)))
            stack.callback(http.stop)
            self.port, self.http_url = listener.port, http.url
            start_fork_server()
            record_primary(self.services, listener.port)
            self.generated_password = prepare_folder(self.services)
            if not settings.replica:
                stack.callback(ControlListener(self.services, self.sessions.end_invalid_logins).stop)
            start_replicating()
            listener.start()
            http.start()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
