"""The statements that make, clone and drop databases."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Policy
from policy.enforce.access import require_builder
from policy.sql.quoting import fold, quote_identifier
from policy.statements.databases import CopyDatabase, CreateDatabase, DropDatabase, FromDatabase, FromFile, FromUrl
from server.base.file_errors import file_errors
from server.commands.caller import Caller
from server.commands.databases.copies import recorded, share_source
from server.commands.databases.install import find_existing, install, policy_of, skipped
from server.commands.reply import Reply
from server.ipc.file_requests import CopyToFile, CreateFile, ImportFile
from server.storage.files import new_file, with_wal
from server.storage.intake import Reserve, copy_database_file, require_database_file


def create_database(caller: Caller, statement: CreateDatabase) -> Reply:
    source = statement.source
    if isinstance(source, FromFile):

        def fill(file: Path, reserve: Reserve) -> None:
            copy_database_file(caller.files.folder_of(caller.principal.user), source.path, file, reserve)

        return install_database(caller, statement, fill)

    def make(file: Path, name: str) -> Sequence[Notice]:
        match source:
            case FromUrl(url):
                return _clone_url(caller, url, file)
            case FromDatabase(alias) if caller.mounts.is_attached(alias):
                return _clone_share(caller, alias, file)
            case FromDatabase(original):
                return _clone_own(caller, original, file, name)
        caller.dispatcher.ask_own(CreateFile(str(file)))
        return ()

    return install(caller, statement, make)


def copy_database(caller: Caller, statement: CopyDatabase) -> Reply:
    reply = create_database(caller, CreateDatabase(statement.target, source=FromDatabase(statement.source)))
    return Reply("COPY", notices=reply.notices)


def install_database(caller: Caller, statement: CreateDatabase, fill: Callable[[Path, Reserve], None]) -> Reply:
    """Makes or swaps a database from the file, and its `.wal` if any, that `fill` writes at the path it is given.

    `fill` is not called if the statement is refused or skipped from the start. It runs outside the owner's lock, so a
    slow upload holds up no change to a policy. Errors call the file by the path in `statement.source`.
    """
    if find_existing(caller, statement) and statement.if_not_exists:
        return skipped(statement)
    policy_of(caller, statement)  # A mistyped policy is refused before the upload, which can take long.
    label = f'"{statement.source.path}"' if isinstance(statement.source, FromFile) else "the file"
    # The owner's scratch folder would not do: it is removed whenever their engine stops.
    with tempfile.TemporaryDirectory(dir=caller.files.folder.scratch("incoming")) as folder, ExitStack() as room:
        incoming = new_file(Path(folder))
        with file_errors():
            fill(incoming, lambda size: room.enter_context(caller.files.receiving(caller.principal.user.id, size)))
        require_database_file(incoming, label)

        def adopt(file: Path, name: str) -> Sequence[Notice]:
            with file_errors():
                for source, target in with_wal(incoming, file):
                    shutil.move(source, target)
            return caller.dispatcher.ask_own(ImportFile(str(file), name, label))

        caller.mounts.refresh()
        return install(caller, statement, adopt)


def drop_database(caller: Caller, statement: DropDatabase) -> Reply:
    require_builder(caller.principal, "DROP DATABASE")
    name = statement.name
    with caller.files.changing_holdings(caller.principal.user.id):
        if statement.if_exists and not caller.mounts.find(name):
            return Reply("DROP DATABASE", notices=[Notice(f'database "{name}" does not exist, skipping')])
        database = caller.own_database(name)
        with caller.store.write() as catalog:
            shares = ", ".join(f'"{share.name}"' for share in catalog.shares.of_database(database.id))
            if shares and not statement.cascade:
                message = f'cannot drop database "{name}": it is shared as {shares}'
                hint = "DROP DATABASE … CASCADE drops its shares too."
                raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message, hint)
            for share in catalog.shares.of_database(database.id):
                caller.record(catalog, "DROP SHARE", "by DROP DATABASE", share)
            catalog.databases.drop(database.id)
    if fold(caller.mounts.current or "") == fold(name):
        caller.mounts.use(None)
    return Reply("DROP DATABASE")


def _clone_own(caller: Caller, original_name: str, file: Path, name: str) -> Sequence[Notice]:
    original = caller.own_database(original_name)
    text = f"CREATE DATABASE {quote_identifier(name)} FROM {quote_identifier(original.name)}"
    with recorded(caller, text, original.name):
        caller.files.copy_live(caller.dispatcher.ask_own, original, file)
    return caller.dispatcher.ask_own(ImportFile(str(file), name, f'"{original.name}"', original.name))


def _clone_url(caller: Caller, url: str, file: Path) -> Sequence[Notice]:
    alias = f"clone_{uuid.uuid4().hex}"
    caller.attachments.attach(url, alias, if_not_exists=False)
    try:
        return _clone_share(caller, alias, file)
    finally:
        caller.attachments.detach(alias, if_exists=True)


def _clone_share(caller: Caller, alias: str, file: Path) -> Sequence[Notice]:
    """Clones object by object. The share's file also holds deleted rows, nested schemas and the values of sequences."""
    key = caller.mounts.require(alias).share
    with caller.store.read() as catalog:
        share = catalog.shares.get(key.share_id) if key else None
    if share and share.policy != Policy():
        pattern = "an include pattern" if share.include_pattern is not None else "an exclude pattern"
        filters = "secure views" if share.secure_views else "rules" if share.rules else pattern
        message = f'share "{share.name}" has {filters}, so it cannot be cloned: a clone would carry what it hides'
        hint = "To copy what it exposes, use COPY FROM DATABASE <share> TO <your_database>."
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint)
    return caller.dispatcher.ask_own(CopyToFile(share_source(caller, alias), str(file)))
