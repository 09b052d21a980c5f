"""The statements that make, change and drop shares."""

from collections.abc import Sequence

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import SecureView, Share
from catalog.store import Catalog
from policy.access import require_builder
from policy.definitions import Column
from policy.share_edits import apply_actions
from policy.statements.shares import (
    AddSecureView,
    AlterIncludePattern,
    AlterSecureViews,
    CreateShare,
    DropShare,
    GrantRead,
    RevokeRead,
    UpdateShare,
)
from server.commands.account_rules import require_grantee
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.engine.messages import CheckPolicy
from server.storage import changing_holdings, take_snapshot

URL_COLUMNS = (Column("share_url", "VARCHAR"),)


def create_share(caller: Caller, statement: CreateShare) -> Reply:
    require_builder(caller.principal, "CREATE SHARE")
    services, owner_id = caller.services, caller.principal.user.id
    if statement.access == "UNRESTRICTED" and statement.visibility == "DISCOVERABLE":
        message = "an UNRESTRICTED share is always HIDDEN: listing it would hand its URL to everyone"
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message)
    with changing_holdings(services, owner_id):
        database = caller.own_database(statement.database)
        name = statement.name or database.name
        with services.store.read() as catalog:
            existing = catalog.shares.find(owner_id, name)
        if existing and statement.if_not_exists:
            return Reply("CREATE SHARE", URL_COLUMNS, [[existing.url]], [_skipping(f'share "{name}" already exists')])
        if existing and not statement.or_replace:
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'share "{name}" already exists')
        _, added = apply_actions((), [AddSecureView(view) for view in statement.secure_views])
        views = _checked(caller, database.id, statement.include_pattern, added)
        snapshot = take_snapshot(services, caller.engines.ask_own, database) if statement.update == "MANUAL" else None
        with services.store.write() as catalog:
            if existing:
                catalog.shares.drop(existing.id)
            share = catalog.shares.create(
                database,
                name,
                access=statement.access or "RESTRICTED",
                visibility=statement.visibility or "DISCOVERABLE",
                update=statement.update or "AUTOMATIC",
                include_pattern=statement.include_pattern,
                secure_views=views,
                snapshot_file=snapshot,
            )
    return Reply("CREATE SHARE", URL_COLUMNS, [[share.url]])


def alter_share(caller: Caller, statement: AlterIncludePattern | AlterSecureViews) -> Reply:
    store = caller.services.store
    with caller.services.owner_turn(caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "ALTER SHARE", statement.if_exists)
        if share is None:
            return Reply("ALTER SHARE", notices=[_skipping(f'share "{statement.share}" does not exist')])
        pattern, views = share.include_pattern, share.secure_views
        if isinstance(statement, AlterIncludePattern):
            pattern = statement.include_pattern
            _checked(caller, share.database_id, pattern, ())
        else:
            kept, added = apply_actions(views, statement.actions)
            views = kept + _checked(caller, share.database_id, None, added)
        with store.write() as catalog:
            catalog.shares.set_policy(share.id, pattern, views)
    return Reply("ALTER SHARE")


def update_share(caller: Caller, statement: UpdateShare) -> Reply:
    services = caller.services
    with changing_holdings(services, caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "UPDATE SHARE")
        assert share
        if share.update == "AUTOMATIC":
            return Reply("UPDATE SHARE", notices=[Notice(f'share "{share.name}" is automatic, and always up to date')])
        with services.store.read() as catalog:
            database = catalog.databases.get(share.database_id)
        assert database
        snapshot = take_snapshot(services, caller.engines.ask_own, database)
        with services.store.write() as catalog:
            catalog.shares.set_snapshot(share.id, snapshot)
    return Reply("UPDATE SHARE")


def drop_share(caller: Caller, statement: DropShare) -> Reply:
    with changing_holdings(caller.services, caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "DROP SHARE", statement.if_exists)
        if share is None:
            return Reply("DROP SHARE", notices=[_skipping(f'share "{statement.share}" does not exist')])
        with caller.services.store.write() as catalog:
            catalog.shares.drop(share.id)
    return Reply("DROP SHARE")


def change_grants(caller: Caller, statement: GrantRead | RevokeRead) -> Reply:
    is_grant, notices = isinstance(statement, GrantRead), []
    tag = "GRANT" if is_grant else "REVOKE"
    with caller.services.store.write() as catalog:
        share = owned_share(catalog, caller, statement.share)
        require_builder(caller.principal, tag)
        for written in statement.grantees:
            grantee = require_grantee(catalog, caller.principal, written)
            if is_grant:
                catalog.grants.add(share.id, grantee)
            elif not catalog.grants.remove(share.id, grantee):
                notices.append(
                    Notice(f'"{grantee.name}" held no grant of its own on "{share.name}"', "WARNING", SqlState.WARNING)
                )
    if not is_grant and share.access != "RESTRICTED":
        notices.append(
            Notice(
                f'"{share.name}" has ACCESS {share.access}, so it can be read without a grant',
                "WARNING",
                SqlState.WARNING,
            )
        )
    return Reply(tag, notices=notices)


def owned_share(catalog: Catalog, caller: Caller, name: str) -> Share:
    share = catalog.shares.find(caller.principal.user.id, name)
    if share is None:
        raise StatementError(SqlState.UNDEFINED_OBJECT, f'No share named "{name}" is owned by current user')
    return share


def _share_to_change(caller: Caller, name: str, action: str, if_exists: bool = False) -> Share | None:
    with caller.services.store.read() as catalog:
        if if_exists and catalog.shares.find(caller.principal.user.id, name) is None:
            return None
        share = owned_share(catalog, caller, name)
    require_builder(caller.principal, action)
    return share


def _checked(
    caller: Caller, database_id: str, pattern: tuple[str, ...] | None, views: Sequence[SecureView]
) -> tuple[SecureView, ...]:
    """Taking something out of a policy needs no engine, and so works even when the database does not open."""
    if not pattern and not views:
        return ()
    checked: tuple[SecureView, ...] = caller.engines.ask_own(CheckPolicy(database_id, pattern, tuple(views)))
    return checked


def _skipping(reason: str) -> Notice:
    return Notice(f"{reason}, skipping")
