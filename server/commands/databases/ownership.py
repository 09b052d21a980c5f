"""ALTER DATABASE … OWNER TO."""

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import BUILDER, Database, User
from catalog.store.store import Catalog
from policy.enforce.access import require_admin, require_writable
from policy.enforce.identity import Principal
from policy.sql.quoting import fold
from policy.statements.databases import AlterDatabaseOwner
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.query.access.accounts import require_user

_TAG = "ALTER DATABASE"


def alter_database_owner(caller: Caller, statement: AlterDatabaseOwner) -> Reply:
    """Links the files into the new owner's folders, commits in the catalog, and only then removes the old names."""
    require_writable(caller.principal, _TAG)
    with caller.store.read() as catalog:
        database, new_owner = _allowed_move(catalog, caller.principal, statement)
    if new_owner.id == database.owner_id:
        return Reply(_TAG, notices=[Notice(f'"{new_owner.name}" already owns "{database.name}"')])
    first, second = sorted((database.owner_id, new_owner.id))  # Unsorted, two opposite moves would deadlock.
    with caller.files.changing_holdings(first), caller.files.changing_holdings(second):
        with caller.store.read() as catalog:
            _require_unchanged(catalog, caller.principal, statement, (database, new_owner))
            catalog.databases.check_move(database, new_owner.id)  # Fail now, before the engine is stopped for nothing.
        with caller.supervisor.stopped(database.owner_id):
            with caller.store.write() as catalog:
                _require_unchanged(catalog, caller.principal, statement, (database, new_owner))
                snapshots = [s.snapshot_file for s in catalog.shares.of_database(database.id) if s.snapshot_file]
                caller.files.link(database, snapshots, new_owner.id)
                catalog.databases.move(database.id, new_owner.id)
                for share in catalog.shares.of_database(database.id):
                    catalog.history_shares.set_owner(share.id, new_owner.id)
                    caller.record(catalog, "OWNER TO", new_owner.name, share)
            caller.files.remove_unused(database.owner_id)
    current = caller.mounts.find(caller.mounts.current)
    if current and current.share is None and current.database_id == database.id:
        caller.mounts.use(None)
    return Reply(_TAG)


def _allowed_move(catalog: Catalog, principal: Principal, statement: AlterDatabaseOwner) -> tuple[Database, User]:
    """The database is looked up last, so that no refusal tells whether it exists."""
    owner = principal.user
    if statement.owner is not None and fold(statement.owner) != fold(owner.name):
        require_admin(principal, f"{_TAG} on another user's database")
        owner = require_user(catalog, principal, statement.owner)
        if not owner.disabled:
            message = f'permission denied: only "{owner.name}" can move their databases, unless they are disabled'
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
    new_owner = require_user(catalog, principal, statement.new_owner)
    if new_owner.disabled or new_owner.guest or all(role.name != BUILDER for role in catalog.roles.held_by(new_owner)):
        rule = 'the new owner must be an enabled user with the role "builder"'
        message = f'"{new_owner.name}" cannot own a database: {rule}'
        raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
    database = catalog.databases.find(owner.id, statement.name)
    if database is None:
        raise StatementError(SqlState.INVALID_CATALOG_NAME, f'database "{statement.name}" does not exist')
    return database, new_owner


def _require_unchanged(
    catalog: Catalog, principal: Principal, statement: AlterDatabaseOwner, seen: tuple[Database, User]
) -> None:
    if _allowed_move(catalog, principal, statement) != seen:
        message = "the database or its new owner changed meanwhile"
        raise StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the statement again.")
