"""`duckshare import`."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from catalog.errors import FolderInUseError, SetupError, SqlState, StatementError
from policy.enforce.identity import Login
from policy.sql.quoting import quote_identifier
from server.base.metrics import Metrics
from server.base.settings import Settings
from server.cli.connection import connect, one_line
from server.cli.exchange import run_statement
from server.cli.progress import showing_progress
from server.cli.results import CsvPrinter
from server.cli.serve import set_up_process, show_generated_password
from server.cli.source_file import open_upload
from server.cli.terminal import report
from server.commands.accounts.dispatch import FIRST_ADMIN
from server.node.startup import open_data, prepare_folder, require_own_folder
from server.query.access.mounts import NO_DATABASE
from server.query.results import ResultCollector
from server.replication.snapshot_files import SnapshotFiles
from server.session.sessions import Sessions
from server.supervisor.fork_server import start_fork_server


def upload_statement(name: str, replace: bool, keep_schemas: Sequence[str], force: bool) -> str:
    if not all(text and text.isprintable() for text in (name, *keep_schemas)):
        raise SetupError("the name of a database or a schema must be printable text")
    keeping = f" KEEP SCHEMA {', '.join(map(quote_identifier, keep_schemas))}" if keep_schemas else ""
    return f"CREATE{' OR REPLACE' * replace} DATABASE {quote_identifier(name)} FROM STDIN{keeping}{' FORCE' * force}"


def import_to_server(file: Path, statement: str, url: str) -> None:
    # The URL may name the very database that does not exist yet.
    with open_upload(file) as upload, closing(connect(url, database=NO_DATABASE)) as connection:
        try:
            with showing_progress(upload) as chunks:
                run_statement(connection, statement, CsvPrinter(), chunks)
        except psycopg.Error as error:
            said, message = error.diag, error.diag.message_primary or one_line(error)
            raise _refusal(said.sqlstate, message, said.message_detail, said.message_hint) from None


def import_to_folder(file: Path, statement: str, settings: Settings, owner: str | None) -> None:
    set_up_process("text")
    owner = FIRST_ADMIN if owner is None else owner
    with open_upload(file) as upload, ExitStack() as stack:
        require_own_folder(settings.data_dir)
        try:
            store, files, supervisor, recorder = stack.enter_context(open_data(settings))
        except FolderInUseError as error:
            raise SetupError(f"{error}: to import into a running server, use --url") from None
        start_fork_server()
        show_generated_password(prepare_folder(settings, store, files))
        with store.read() as catalog:
            user = catalog.users.find(owner) if owner.isprintable() else None
        if user is None:
            raise SetupError(f'user "{owner}" does not exist in {files.folder.path}')
        client = ResultCollector(
            lambda notice: report(notice.severity, notice.message, None, notice.hint),
            copy_data=stack.enter_context(showing_progress(upload)),
        )
        sessions = Sessions(settings, store, files, supervisor, recorder, Metrics(), SnapshotFiles(), None)
        session = sessions.open(Login(user.id), {"database": NO_DATABASE}, client)
        try:
            session.run(statement)
        except StatementError as error:
            raise _refusal(error.sqlstate, error.message, error.detail, error.hint) from None
        finally:
            session.close()


def _refusal(sqlstate: str | None, message: str, detail: str | None, hint: str | None) -> SetupError:
    if sqlstate == SqlState.DUPLICATE_DATABASE:
        hint = "Swap its data with --replace, or choose another --name."
    return SetupError(" ".join(filter(None, (f"{message.removesuffix('.')}.", detail, hint))))
