"""What a replica says to someone who needs the primary."""

from catalog.errors import DuckshareError, SqlState, StatementError
from catalog.records import BUILDER
from catalog.store.store import Store
from policy.enforce.identity import Principal


def where_to_write(store: Store) -> str:
    address = store.cached("primary", lambda catalog: catalog.state.get().primary_address)
    return f"Changes, checks and your own databases are on the primary, at {address}."


def redirected(error: DuckshareError, principal: Principal, store: Store) -> DuckshareError:
    if not principal.is_on_replica:
        return error
    if error.sqlstate == SqlState.READ_ONLY_SQL_TRANSACTION:
        message = "this server is a read replica, and only reads shares"
        return StatementError(error.sqlstate, message, where_to_write(store))
    is_missing = error.sqlstate in (SqlState.INVALID_CATALOG_NAME, SqlState.INVALID_SCHEMA_NAME)
    if is_missing and BUILDER in principal.identity.roles:
        error.hint = where_to_write(store)
    return error
