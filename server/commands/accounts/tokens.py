"""Creating and dropping tokens."""

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import User, now
from catalog.store.store import Catalog
from policy.enforce.access import require_writable
from policy.enforce.identity import Principal
from policy.sql.definitions import Column
from policy.statements.accounts import CreateToken, DropToken
from server.commands.reply import Reply
from server.query.access.accounts import require_user

NEW_TOKEN_COLUMNS = (Column("token", "VARCHAR"),)


def create_token(catalog: Catalog, principal: Principal, statement: CreateToken) -> Reply:
    require_writable(principal, "CREATE TOKEN")
    holder = token_holder(catalog, principal, statement.account)
    expires_at = None if statement.expires_in is None else now() + statement.expires_in
    if principal.expires_at is not None and (expires_at is None or expires_at > principal.expires_at):
        message = "a token cannot create a token that outlives it"
        hint = f"Use EXPIRES IN to end the new one by {principal.expires_at:%Y-%m-%d %H:%M:%S} UTC."
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, hint)
    _, secret = catalog.tokens.create(holder.id, statement.name, read_only=statement.read_only, expires_at=expires_at)
    return Reply("CREATE TOKEN", NEW_TOKEN_COLUMNS, [(secret,)])


def drop_token(catalog: Catalog, principal: Principal, statement: DropToken) -> Reply:
    require_writable(principal, "DROP TOKEN")
    token = catalog.tokens.find(token_holder(catalog, principal, statement.account).id, statement.name)
    if token is not None:
        catalog.tokens.drop(token.id)
        return Reply("DROP TOKEN")
    missing = f'token "{statement.name}" does not exist'
    if not statement.if_exists:
        raise StatementError(SqlState.UNDEFINED_OBJECT, missing)
    return Reply("DROP TOKEN", notices=[Notice(f"{missing}, skipping")])


def token_holder(catalog: Catalog, principal: Principal, account: str | None) -> User:
    """Returns the user whose tokens are meant: the caller, or the service account that follows `FOR`."""
    if account is None:
        return principal.user
    if not principal.is_admin:
        message = "permission denied for the tokens of a service account"
        hint = 'FOR takes the role "admin". Leave it out for tokens of your own.'
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, hint)
    holder = require_user(catalog, principal, account)
    if holder.kind != "service account":
        message = f'"{holder.name}" is not a service account'
        raise StatementError(SqlState.WRONG_OBJECT_TYPE, message, "Users manage their own tokens.")
    return holder
