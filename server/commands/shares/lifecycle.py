"""The statements that make, change and drop shares."""

from collections.abc import Sequence

from catalog.errors import Notice, SqlState
from catalog.records import Database, SecureView, Share
from catalog.store.store import Catalog
from policy.authoring.share_edits import apply_actions
from policy.authoring.share_scripts import create_or_alter
from policy.enforce.access import require_builder
from policy.sql.definitions import Column
from policy.statements.shares import (
    AlterIncludePattern,
    AlterSecureViews,
    CreateShare,
    DropShare,
    GrantRead,
    RevokeRead,
    RotateUrl,
    UpdateShare,
)
from server.commands.accounts.rules import require_grantee
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.commands.shares.checks import warnings_after_change
from server.commands.shares.drafts import checked_views, draft_share
from server.replication.publisher import publish_first
from server.storage.files import changing_holdings, take_snapshot

URL_COLUMNS = (Column("share_url", "VARCHAR"),)


def create_share(caller: Caller, statement: CreateShare) -> Reply:
    require_builder(caller.principal, "CREATE SHARE")
    services = caller.services
    with changing_holdings(services, caller.principal.user.id):
        draft = draft_share(caller, statement)
        database, existing, altered = draft.database, draft.existing, draft.altered
        if existing and statement.if_not_exists:
            skipping = _skipping(f'share "{draft.name}" already exists')
            return Reply("CREATE SHARE", URL_COLUMNS, [[existing.url]], [skipping])
        snapshot = draft.snapshot_file
        if statement.update == "MANUAL" and not snapshot:
            snapshot = take_snapshot(services, caller.engines.ask_own, database)
        fresh = publish_first(services, database.id, snapshot)
        with services.store.write() as catalog:
            if existing and not altered:
                caller.record(catalog, "DROP SHARE", "by CREATE OR REPLACE", existing)
                catalog.shares.drop(existing.id)
            share = _save(catalog, statement, database, altered, draft.policy.secure_views, snapshot)
            catalog.publications.put(share.id, fresh.publication)
            caller.record(
                catalog, "ALTER SHARE" if altered else "CREATE SHARE", create_or_alter(share, database.name), share
            )
    return Reply(
        "CREATE SHARE", URL_COLUMNS, [[share.url]], [*fresh.notices, *warnings_after_change(caller, altered, share)]
    )


def _save(
    catalog: Catalog,
    statement: CreateShare,
    database: Database,
    altered: Share | None,
    views: Sequence[SecureView],
    snapshot: str | None,
) -> Share:
    """What the statement leaves out takes its default, also in a share that had something else."""
    access, visibility = statement.access or "RESTRICTED", statement.visibility or "DISCOVERABLE"
    update = statement.update or "AUTOMATIC"
    if altered:
        catalog.shares.set_options(altered.id, access, visibility, update, snapshot)
        return catalog.shares.set_policy(altered.id, statement.include_pattern, views)
    return catalog.shares.create(
        database,
        statement.name or database.name,
        access=access,
        visibility=visibility,
        update=update,
        include_pattern=statement.include_pattern,
        secure_views=views,
        snapshot_file=snapshot,
    )


def alter_share(caller: Caller, statement: AlterIncludePattern | AlterSecureViews) -> Reply:
    store = caller.services.store
    with caller.services.owner_lock(caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "ALTER SHARE", statement.if_exists)
        if share is None:
            return Reply("ALTER SHARE", notices=[_skipping(f'share "{statement.share}" does not exist')])
        pattern, views = share.include_pattern, share.secure_views
        if isinstance(statement, AlterIncludePattern):
            pattern = statement.include_pattern
            checked_views(caller, share.database_id, pattern, ())
        else:
            kept, added = apply_actions(views, statement.actions)
            views = kept + checked_views(caller, share.database_id, None, added)
        fresh = publish_first(caller.services, share.database_id, share.snapshot_file)
        with store.write() as catalog:
            catalog.publications.put(share.id, fresh.publication)
            changed, database = (
                catalog.shares.set_policy(share.id, pattern, views),
                catalog.databases.get(share.database_id),
            )
            assert database
            caller.record(catalog, "ALTER SHARE", create_or_alter(changed, database.name), changed)
    return Reply("ALTER SHARE", notices=[*fresh.notices, *warnings_after_change(caller, share, changed)])


def rotate_url(caller: Caller, statement: RotateUrl) -> Reply:
    with caller.services.owner_lock(caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "ALTER SHARE", statement.if_exists)
        if share is None:
            return Reply("ALTER SHARE", URL_COLUMNS, notices=[_skipping(f'share "{statement.share}" does not exist')])
        with caller.services.store.write() as catalog:
            share = catalog.shares.rotate_token(share.id)
            caller.record(catalog, "ROTATE URL", "", share)
    return Reply("ALTER SHARE", URL_COLUMNS, [[share.url]])


def update_share(caller: Caller, statement: UpdateShare) -> Reply:
    services = caller.services
    with changing_holdings(services, caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "UPDATE SHARE")
        assert share
        if share.update == "AUTOMATIC":
            notice = Notice(f'share "{share.name}" is automatic, and always up to date')
            return Reply("UPDATE SHARE", notices=[notice, *_bring_replicas_up(caller, share)])
        with services.store.read() as catalog:
            database = catalog.databases.get(share.database_id)
        assert database
        snapshot = take_snapshot(services, caller.engines.ask_own, database)
        fresh = publish_first(services, database.id, snapshot)
        with services.store.write() as catalog:
            catalog.publications.put(share.id, fresh.publication)
            caller.record(catalog, "UPDATE SHARE", "", catalog.shares.set_snapshot(share.id, snapshot))
    return Reply("UPDATE SHARE", notices=fresh.notices)


def _bring_replicas_up(caller: Caller, share: Share) -> Sequence[Notice]:
    """The caller has the owner's turn."""
    if caller.services.publisher is None:
        return ()
    fresh = publish_first(caller.services, share.database_id, share.snapshot_file)
    with caller.services.store.write() as catalog:
        catalog.publications.put(share.id, fresh.publication)
    return fresh.notices


def drop_share(caller: Caller, statement: DropShare) -> Reply:
    with changing_holdings(caller.services, caller.principal.user.id):
        share = _share_to_change(caller, statement.share, "DROP SHARE", statement.if_exists)
        if share is None:
            return Reply("DROP SHARE", notices=[_skipping(f'share "{statement.share}" does not exist')])
        with caller.services.store.write() as catalog:
            caller.record(catalog, "DROP SHARE", "", share)
            catalog.shares.drop(share.id)
    return Reply("DROP SHARE")


def change_grants(caller: Caller, statement: GrantRead | RevokeRead) -> Reply:
    is_grant, notices = isinstance(statement, GrantRead), list[Notice]()
    tag = "GRANT" if is_grant else "REVOKE"
    if is_grant and caller.services.publisher:  # A revoke waits for nothing.
        with caller.services.owner_lock(caller.principal.user.id):
            granted = _share_to_change(caller, statement.share, tag)
            assert granted
            notices += _bring_replicas_up(caller, granted)
    with caller.services.store.write() as catalog:
        share = caller.own_share(catalog, statement.share)
        require_builder(caller.principal, tag)
        for written in statement.grantees:
            grantee = require_grantee(catalog, caller.principal, written)
            if (catalog.grants.add if is_grant else catalog.grants.remove)(share.id, grantee):
                caller.record(catalog, tag, f"{written.kind} {grantee.name}", share)
            elif not is_grant:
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


def _share_to_change(caller: Caller, name: str, action: str, if_exists: bool = False) -> Share | None:
    with caller.services.store.read() as catalog:
        if if_exists and catalog.shares.find(caller.principal.user.id, name) is None:
            return None
        share = caller.own_share(catalog, name)
    require_builder(caller.principal, action)
    return share


def _skipping(reason: str) -> Notice:
    return Notice(f"{reason}, skipping")
