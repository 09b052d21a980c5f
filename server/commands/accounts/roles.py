"""Creating, dropping, granting and revoking roles."""

from catalog.errors import Notice, SqlState
from catalog.store.store import Catalog
from policy.enforce.access import require_admin
from policy.enforce.identity import Principal
from policy.statements.accounts import CreateRole, DropRole, GrantRole, RevokeRole
from server.commands.accounts.rules import check_an_admin_remains, check_no_guest_holds_a_preset, reuse_warnings
from server.commands.reply import Reply
from server.query.access.accounts import require_grantee, require_role


def create_role(catalog: Catalog, principal: Principal, statement: CreateRole) -> Reply:
    require_admin(principal, "CREATE ROLE")
    if statement.if_not_exists and (existing := catalog.roles.find(statement.name)):
        return Reply("CREATE ROLE", notices=[Notice(f'role "{existing.name}" already exists, skipping')])
    role = catalog.roles.create(statement.name)
    return Reply("CREATE ROLE", notices=reuse_warnings(catalog, "role", role.name))


def drop_role(catalog: Catalog, principal: Principal, statement: DropRole) -> Reply:
    require_admin(principal, "DROP ROLE")
    if statement.if_exists and not catalog.roles.find(statement.name):
        return Reply("DROP ROLE", notices=[Notice(f'role "{statement.name}" does not exist, skipping')])
    catalog.roles.drop(require_role(catalog, principal, statement.name))
    check_an_admin_remains(catalog)
    return Reply("DROP ROLE")


def grant_role(catalog: Catalog, principal: Principal, statement: GrantRole) -> Reply:
    require_admin(principal, "GRANT ROLE")
    role = require_role(catalog, principal, statement.role)
    notices = []
    for grantee in statement.grantees:
        holder = require_grantee(catalog, principal, grantee)
        if not catalog.roles.grant(role, holder):
            notices.append(Notice(f'role "{role.name}" is already granted to "{holder.name}"'))
    check_no_guest_holds_a_preset(catalog)
    return Reply("GRANT ROLE", notices=notices)


def revoke_role(catalog: Catalog, principal: Principal, statement: RevokeRole) -> Reply:
    require_admin(principal, "REVOKE ROLE")
    role = require_role(catalog, principal, statement.role)
    holders = [require_grantee(catalog, principal, grantee) for grantee in statement.grantees]
    revoked = [catalog.roles.revoke(role, holder) for holder in holders]
    check_an_admin_remains(catalog)
    warnings = []
    for holder, was_granted in zip(holders, revoked, strict=True):
        # Silence would let the admin believe that the access is gone.
        if role in catalog.roles.held_by(holder):
            warnings.append(f'"{holder.name}" still holds role "{role.name}" through another role')
        elif not was_granted:
            warnings.append(f'role "{role.name}" was not granted to "{holder.name}"')
    return Reply("REVOKE ROLE", notices=[Notice(warning, "WARNING", SqlState.WARNING) for warning in warnings])
