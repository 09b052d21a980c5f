"""One running server: it makes each part, and hands it to the parts that need it."""

from contextlib import ExitStack, closing
from typing import Self

from server.backup.control_socket import ControlListener, ControlRequests
from server.base.metrics import Metrics
from server.base.settings import Settings
from server.base.throttle import LoginThrottle
from server.history.json_lines import JsonLines
from server.history.source_recorder import SourceRecorder
from server.http.app import build_api
from server.http.listener import HttpListener
from server.http.logins import Logins
from server.http.middleware import HttpApp
from server.mirrors.fetchers import Fetchers
from server.mirrors.refresher import Refresher
from server.mirrors.schedule import Schedule
from server.node.catch_up import CatchUp
from server.node.expiry_watch import ExpiryWatch
from server.node.replication import record_primary, replication
from server.node.sso import single_sign_on
from server.node.startup import open_data, prepare_folder
from server.node.token_sweeper import TokenSweeper
from server.pgwire.listener import WireListener
from server.pgwire.session import WireBackend
from server.session.sessions import Sessions
from server.sso.config import read_config
from server.supervisor.fork_server import start_fork_server
from server.supervisor.supervisor import Supervisor

# This is under the ten seconds that container runtimes wait by default before they kill.
_DRAIN_SECONDS = 5


class Node:
    """Serves from the moment it is made until it is closed. What the operator must mend raises SetupError."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as stack:
            self.settings, sso_config = settings, read_config(settings)
            lines = stack.enter_context(closing(JsonLines(settings.history_log))) if settings.history_log else None
            store, files, supervisor, recorder = stack.enter_context(open_data(settings, lines))
            metrics = _metrics(supervisor)
            snapshot_files, publisher = stack.enter_context(replication(settings, store, files, supervisor, metrics))
            throttle = LoginThrottle(settings.max_failed_logins, on_failure=recorder.record_failed_login)
            logins = Logins(store, throttle)
            sources = SourceRecorder(store, supervisor)
            refresher = Refresher(Fetchers(settings, store, files), store, files, supervisor, metrics, sources.record)
            parts = (
                settings,
                store,
                files,
                supervisor,
                recorder,
                sources,
                metrics,
                snapshot_files,
                publisher,
                refresher,
            )
            sessions = Sessions(*parts, logins.end_invalid)
            sign_ins = stack.enter_context(single_sign_on(sso_config, store, sessions.end_invalid_logins))
            # The ports are bound first: a generated password is shown once, so nothing may fail after it is stored.
            listener = WireListener(settings, WireBackend(store, sessions), throttle, metrics.count_refused_connection)
            stack.callback(listener.stop, _DRAIN_SECONDS)
            app = HttpApp(settings, store, files, metrics, sessions, logins, sign_ins, listener.port)
            http = HttpListener(settings, build_api(app))
            stack.callback(http.stop)
            self.port, self.http_url = listener.port, http.url
            start_fork_server()
            record_primary(settings, store, listener.port)
            catch_up = CatchUp(files.folder, sources)
            self.generated_password = prepare_folder(settings, store, files)
            if not settings.replica:
                timeout = settings.max_statement_seconds
                requests = ControlRequests(store, files, supervisor, sessions.end_invalid_logins, timeout)
                stack.callback(ControlListener(files.folder.path, requests).stop)
                catch_up.start()
                stack.callback(catch_up.stop)
                stack.callback(TokenSweeper(store).close)
                stack.callback(Schedule(refresher, store, metrics, timeout).close)
            (expiry_watch := ExpiryWatch(sessions)).start()
            stack.callback(expiry_watch.stop)
            snapshot_files.start(sessions.end_invalid_logins)
            if publisher:
                publisher.start()
            listener.start()
            http.start()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _metrics(supervisor: Supervisor) -> Metrics:
    metrics, sizes = Metrics(), supervisor.memory_bytes
    metrics.gauge("engines", "Running engine processes.", lambda: len(sizes()))
    metrics.gauge("engine_memory_bytes", "Resident memory of all engines.", lambda: sum(sizes()))
    metrics.gauge("largest_engine_memory_bytes", "That of the largest.", lambda: max([0, *sizes()]))
    metrics.gauge("stored_slices", "Slices that engines keep.", lambda: sum(n for n, _ in supervisor.stored_slices()))
    metrics.gauge("stored_slice_bytes", "Their size on disk.", lambda: sum(n for _, n in supervisor.stored_slices()))
    metrics.gauge("engine_deaths", "Engines that crashed or were killed.", supervisor.death_count)
    return metrics
