"""The statements that make and drop databases."""

from catalog.errors import Notice, SqlState, StatementError
from policy.access import require_builder
from policy.quoting import fold
from policy.statements.databases import CreateDatabase, DropDatabase
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.session.mounts import check_not_reserved
from server.storage import changing_holdings, new_file, settle


def create_database(caller: Caller, statement: CreateDatabase) -> Reply:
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
        file = new_file(services.folder.databases(owner_id))
        settle(caller.engines.ask_own, file, name)
        with services.store.write() as catalog:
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
