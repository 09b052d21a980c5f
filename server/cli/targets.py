"""Where an import's statements run: on a running server, or in this process on a stopped one's folder."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from catalog.errors import FolderInUseError, SetupError, StatementError
from policy.enforce.identity import Login
from server.base.settings import Settings
from server.cli.connection import connect, one_line, report_diagnostic
from server.cli.exchange import run_statement
from server.cli.results import RowCollector
from server.cli.terminal import report

# The URL may name the very database that does not exist yet.
_NO_DATABASE = "postgres"


@dataclass
class Target:
    send: Callable[[str, Iterator[bytes] | None], RowCollector]
    tell: Callable[[str | None, str | None, str | None, str | None], None] = report
    """Is given each notice's severity, message, detail and hint."""

    def run(self, sql: str, copy_data: Iterator[bytes] | None = None) -> RowCollector:
        """Raises StatementError."""
        return self.send(sql, copy_data)


@contextmanager
def running_server(url: str) -> Iterator[Target]:
    def send(sql: str, copy_data: Iterator[bytes] | None) -> RowCollector:
        try:
            run_statement(connection, sql, result := RowCollector(), copy_data)
        except psycopg.Error as error:
            said = error.diag
            message = said.message_primary or one_line(error)
            raise StatementError(error.sqlstate, message, said.message_hint, said.message_detail) from None  # type: ignore[arg-type]
        return result

    target = Target(send)
    with closing(connect(url, database=_NO_DATABASE)) as connection:
        connection.remove_notice_handler(report_diagnostic)
        connection.add_notice_handler(
            lambda n: target.tell(n.severity, n.message_primary, n.message_detail, n.message_hint)
        )
        yield target


@contextmanager
def stopped_server(settings: Settings, owner: str | None, is_dry_run: bool) -> Iterator[Target]:
    # Loading the server takes over a second, which an import with --url need not wait for.
    from server.base.metrics import Metrics
    from server.cli.serve import set_up_process, show_generated_password
    from server.commands.accounts.dispatch import FIRST_ADMIN
    from server.history.source_recorder import SourceRecorder
    from server.mirrors.fetchers import Fetchers
    from server.mirrors.refresher import Refresher
    from server.node.startup import open_data, prepare_folder, require_own_folder
    from server.query.results import Result, ResultCollector
    from server.replication.snapshot_files import SnapshotFiles
    from server.session.sessions import Sessions
    from server.supervisor.fork_server import start_fork_server

    def send(sql: str, copy_data: Iterator[bytes] | None) -> RowCollector:
        client.copy_data, client.result = copy_data or iter(()), Result()
        try:
            session.run(sql)
        except BaseException:
            session.fail()
            raise
        return RowCollector(client.result.rows, client.last_tag)

    set_up_process("text")
    owner, target = FIRST_ADMIN if owner is None else owner, Target(send)
    with ExitStack() as stack:
        folder = settings.data_dir.expanduser()
        is_trial = is_dry_run and not (folder.exists() and any(folder.iterdir()))
        if is_trial:  # A dry run makes no data folder, and no admin whose password would be shown only now.
            trial = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = settings.model_copy(update={"data_dir": trial, "catalog_url": None})
        require_own_folder(settings.data_dir)
        try:
            store, files, supervisor, recorder = stack.enter_context(open_data(settings))
        except FolderInUseError as error:
            raise SetupError(f"{error}: to import into a running server, use --url") from None
        start_fork_server()
        password = prepare_folder(settings, store, files)
        show_generated_password(None if is_trial else password)
        with store.read() as catalog:
            user = catalog.users.find(owner) if owner.isprintable() else None
        if user is None:
            raise SetupError(f'user "{owner}" does not exist in {files.folder.path}')
        client = ResultCollector(lambda notice: target.tell(notice.severity, notice.message, None, notice.hint))
        metrics = Metrics()
        sources = SourceRecorder(store, supervisor)
        refresher = Refresher(Fetchers(settings, store, files), store, files, supervisor, metrics, sources.record)
        sessions = Sessions(
            settings, store, files, supervisor, recorder, sources, metrics, SnapshotFiles(), None, refresher
        )
        with closing(sessions.open(Login(user.id), {"database": _NO_DATABASE}, client)) as session:
            yield target
