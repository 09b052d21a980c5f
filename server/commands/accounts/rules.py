"""What the account statements share: whom a user may know of, and what must stay true after any change."""

from catalog.accounts.retired_names import NameKind
from catalog.errors import Notice, SqlState, StatementError
from catalog.records import ADMIN, EXPLORER, Role, User
from catalog.store.store import Catalog
from policy.enforce.identity import Principal
from policy.statements.accounts import Grantee


def visible_users(catalog: Catalog, principal: Principal) -> list[User]:
    return [principal.user] if principal.user.guest else catalog.users.all()


def visible_roles(catalog: Catalog, principal: Principal) -> list[Role]:
    """A guest sees only the roles they hold: the others may be named after other partners."""
    return [role for role in catalog.roles.all() if _sees_role(principal, role)]


def require_user(catalog: Catalog, principal: Principal, name: str) -> User:
    user = catalog.users.find(name)
    if user is None or (principal.user.guest and user.id != principal.user.id):
        raise StatementError(SqlState.UNDEFINED_OBJECT, f'user "{name}" does not exist')
    return user


def require_role(catalog: Catalog, principal: Principal, name: str) -> Role:
    role = catalog.roles.find(name)
    if role is None or not _sees_role(principal, role):
        raise StatementError(SqlState.UNDEFINED_OBJECT, f'role "{name}" does not exist')
    return role


def require_grantee(catalog: Catalog, principal: Principal, grantee: Grantee) -> User | Role:
    if grantee.kind == "ROLE":
        return require_role(catalog, principal, grantee.name)
    return require_user(catalog, principal, grantee.name)


def check_an_admin_remains(catalog: Catalog) -> None:
    """Called after the change, which the error undoes, so it need not foresee the ways in which a role is lost."""
    admins = catalog.users.among(catalog.roles.user_ids_holding(catalog.roles.preset(ADMIN)))
    if all(admin.disabled for admin in admins):
        raise StatementError(
            SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
            "cannot remove the last admin",
            hint='Grant the role "admin" to another enabled user first.',
        )


def check_no_guest_holds_a_preset(catalog: Catalog) -> None:
    """Called after the change, too. Every preset role holds `explorer`."""
    for user in catalog.users.among(catalog.roles.user_ids_holding(catalog.roles.preset(EXPLORER))):
        if user.guest:
            raise StatementError(
                SqlState.INVALID_GRANT_OPERATION,
                f'guest "{user.name}" cannot hold a preset role, directly or through another role',
            )


def reuse_warnings(catalog: Catalog, kind: NameKind, name: str | None) -> list[Notice]:
    if name is None or not catalog.retired_names.contains(kind, name):
        return []
    return [
        Notice(
            f'{kind} "{name}" was used before, and secure views that compare it will match its new holder',
            "WARNING",
            SqlState.WARNING,
            hint="No grant, role or token is inherited. Check the policies and mapping tables that name it.",
        )
    ]


def _sees_role(principal: Principal, role: Role) -> bool:
    return not principal.user.guest or role.id in principal.role_ids
