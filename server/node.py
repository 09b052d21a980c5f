"""One running server: its folder, its store, its engines and its listeners."""

import os
import secrets
import shutil
from contextlib import ExitStack
from typing import Self

from catalog.folder import DataFolder
from catalog.store import Store
from server.commands.account_effects import make_builders_folders
from server.commands.accounts import create_first_admin
from server.console.api import build_api
from server.console.listener import HttpListener
from server.engine.fork_server import start_fork_server
from server.engine.supervisor import Supervisor
from server.services import Services
from server.session.backend import Sessions
from server.settings import Settings
from server.storage import remove_unused_files
from server.throttle import LoginThrottle
from server.wire.listener import WireListener

# Under the ten seconds that container runtimes wait by default before they kill.
_DRAIN_SECONDS = 5


class Node:
    """Serves from the moment it is made until it is closed. What the operator must mend raises SetupError."""

    def __init__(self, settings: Settings) -> None:
        os.umask(0o077)
        with ExitStack() as stack:
            folder = stack.enter_context(DataFolder(settings.data_dir))
            store = stack.enter_context(Store(folder.catalog_file))
            supervisor = Supervisor(settings, folder, store)
            stack.callback(supervisor.close)
            self.services = Services(settings, folder, store, supervisor)
            self.sessions = Sessions(self.services)
            # Bound first: a generated password is shown once, so nothing may fail after it is stored.
            throttle = LoginThrottle(settings.max_failed_logins)
            listener = WireListener(settings, self.sessions, throttle)
            stack.callback(listener.stop, _DRAIN_SECONDS)
            http = HttpListener(settings, build_api(store, throttle))
            stack.callback(http.stop)
            self.port, self.http_url = listener.port, http.url
            start_fork_server()
            self._tidy_up()
            given = settings.admin_password and settings.admin_password.get_secret_value()
            password = given or secrets.token_urlsafe(18)
            self.generated_password = password if create_first_admin(store, password) and not given else None
            make_builders_folders(self.services)
            listener.start()
            http.start()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _tidy_up(self) -> None:
        """Remove what a crash left behind."""
        root = self.services.folder.path
        for scratch in (root / "scratch").iterdir():
            shutil.rmtree(scratch, ignore_errors=True)
        for owner_id in {
            path.name for area in ("databases", "snapshots") for path in (root / area).iterdir() if path.is_dir()
        }:
            remove_unused_files(self.services, owner_id)
