"""The statements that make and drop databases."""

from collections.abc import Callable
from pathlib import Path

from catalog.errors import Notice, SqlState, StatementError
from policy.access import require_builder
from policy.quoting import fold
from policy.statements.databases import CreateDatabase, DropDatabase, FromFile
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.file_intake import copy_database_file, require_database_file
from server.session.mounts import check_not_reserved
from server.storage import changing_holdings, file_errors, new_file, settle


def create_database(caller: Caller, statement: CreateDatabase) -> Reply:
    match statement.source:
        case None:
            return _install(caller, statement, lambda file: None)
        case FromFile(path):
            user, folder = caller.principal.user, caller.services.folder
            return install_database(
                caller, statement, lambda file: copy_database_file(folder.claim_files(user.name, user.id), path, file)
            )
    raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "a database can be made from a file only")


def install_database(caller: Caller, statement: CreateDatabase, fill: Callable[[Path], None]) -> Reply:
    """Make or swap a database from the file, and its `.wal` if any, that `fill` writes at the path it is given.

    `fill` is not called if the statement is refused or skipped from the start. Errors call the file by the path in
    `statement.source`.
    """

    def fill_and_check(file: Path) -> None:
        with file_errors():
            fill(file)
        source = statement.source
        require_database_file(file, f'"{source.path}"' if isinstance(source, FromFile) else "the file")

    return _install(caller, statement, fill_and_check)


def _install(caller: Caller, statement: CreateDatabase, fill: Callable[[Path], None]) -> Reply:
    require_builder(caller.principal, "CREATE DATABASE")
    services, owner_id, name = caller.services, caller.principal.user.id, statement.name
    check_not_reserved(name)
    if caller.mounts.is_attached(name):
        raise StatementError(SqlState.DUPLICATE_DATABASE, f'a share is attached as "{name}"', "DETACH it first.")
    with changing_holdings(services, owner_id):
        with services.store.read() as catalog:
            existing = catalog.databases.find(owner_id, name)
        if existing and statement.if_not_exists:
            return Reply("CREATE DATABASE", notices=[Notice(f'database "{name}" already exists, skipping')])
        if existing and not statement.or_replace:
            raise StatementError(SqlState.DUPLICATE_DATABASE, f'database "{name}" already exists')
        file = new_file(services.folder.databases(owner_id))
        fill(file)
        settle(caller.engines.ask_own, file, name)
        with services.store.write() as catalog:
            if existing:
                catalog.databases.set_file(existing.id, file.name)
            else:
                catalog.databases.create(owner_id, name, file.name)
    return Reply("CREATE DATABASE")


def drop_database(caller: Caller, statement: DropDatabase) -> Reply:
    require_builder(caller.principal, "DROP DATABASE")
    services, name = caller.services, statement.name
    with changing_holdings(services, caller.principal.user.id):
        if statement.if_exists and not caller.mounts.find(name):
            return Reply("DROP DATABASE", notices=[Notice(f'database "{name}" does not exist, skipping')])
        database = caller.own_database(name)
        with services.store.write() as catalog:
            shares = ", ".join(f'"{share.name}"' for share in catalog.shares.of_database(database.id))
            if shares and not statement.cascade:
                message = f'cannot drop database "{name}": it is shared as {shares}'
                hint = "DROP DATABASE … CASCADE drops its shares too."
                raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message, hint)
            catalog.databases.drop(database.id)
    if fold(caller.mounts.current or "") == fold(name):
        caller.mounts.use(None)
    return Reply("DROP DATABASE")
