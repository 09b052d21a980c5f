"""Granting, revoking and listing the rights to act for others, to set attributes and to audit."""

from collections.abc import Sequence

from catalog.accounts.identity_grants import IdentityGrant
from catalog.errors import Notice
from catalog.names import check_name
from catalog.store.store import Catalog
from policy.enforce.access import require_admin
from policy.enforce.identity import Principal
from policy.sql.definitions import Column
from policy.statements.accounts import ChangeIdentityGrants, Grantee
from server.commands.reply import Reply
from server.query.access.accounts import require_grantee

GRANT_COLUMNS = tuple(
    Column(name, "VARCHAR") for name in ("grantee_name", "grantee_type", "privilege", "object_name", "object_type")
)


def change_identity_grants(catalog: Catalog, principal: Principal, statement: ChangeIdentityGrants) -> Reply:
    require_admin(principal, f"{statement.verb} {statement.privilege}")
    is_grant, notices = statement.verb == "GRANT", []
    change = catalog.identity_grants.add if is_grant else catalog.identity_grants.remove
    for each in statement.subjects or (None,):
        subject = require_grantee(catalog, principal, each) if isinstance(each, Grantee) else each
        if isinstance(subject, str):
            check_name("attribute", subject)
        for holder in (require_grantee(catalog, principal, grantee) for grantee in statement.grantees):
            if not change(holder, subject):
                state, name = "already has" if is_grant else "has no direct grant of", getattr(subject, "name", subject)
                on = f' on "{name}"' if subject else ""
                notices.append(Notice(f'"{holder.name}" {state} {statement.privilege}{on}, skipping'))
    return Reply(statement.verb, notices=notices)


def identity_grant_rows(catalog: Catalog, principal: Principal) -> Sequence[Sequence[str]]:
    """An admin sees all grants. Anyone else sees those that they hold."""
    grants = catalog.identity_grants
    found = grants.all() if principal.is_admin else grants.held_by(principal.user.id, principal.role_ids)
    users = catalog.users.among({each for grant in found for each in (grant.holder_id, grant.target_id) if each})
    names = {user.id: (user.name, "user") for user in users} | {r.id: (r.name, "role") for r in catalog.roles.all()}

    def privilege(grant: IdentityGrant) -> tuple[str, ...]:
        if grant.target_id:
            return "IMPERSONATE", *names[grant.target_id]
        return ("AUDIT", "*", "share") if grant.is_audit else ("SET", grant.attribute or "", "attribute")

    return sorted((*names[grant.holder_id], *privilege(grant)) for grant in (() if principal.only_reads else found))
