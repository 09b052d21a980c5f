"""GRANT READ and REVOKE READ."""

from catalog.errors import Notice, SqlState
from policy.enforce.access import require_builder
from policy.statements.shares import GrantRead, RevokeRead
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.commands.shares.lifecycle import publish_to_replicas, share_to_change
from server.query.access.accounts import require_grantee


def change_grants(caller: Caller, statement: GrantRead | RevokeRead) -> Reply:
    is_grant, notices = isinstance(statement, GrantRead), list[Notice]()
    tag = "GRANT" if is_grant else "REVOKE"
    if is_grant and caller.publisher:  # A revoke does not wait for a publication.
        with caller.files.owner_lock(caller.principal.user.id):
            granted = share_to_change(caller, statement.share, tag)
            assert granted
            notices += publish_to_replicas(caller, granted)
    with caller.store.write() as catalog:
        share = caller.own_share(catalog, statement.share)
        require_builder(caller.principal, tag)
        for written in statement.grantees:
            grantee = require_grantee(catalog, caller.principal, written)
            if (catalog.grants.add if is_grant else catalog.grants.remove)(share.id, grantee):
                caller.record(catalog, tag, f"{written.kind} {grantee.name}", share)
            elif not is_grant:
                message = f'"{grantee.name}" held no grant of its own on "{share.name}"'
                notices.append(Notice(message, "WARNING", SqlState.WARNING))
    if not is_grant and share.access != "RESTRICTED":
        message = f'"{share.name}" has ACCESS {share.access}, so it can be read without a grant'
        notices.append(Notice(message, "WARNING", SqlState.WARNING))
    return Reply(tag, notices=notices)
