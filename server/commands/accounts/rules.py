"""What the account statements share: whom a user may know of, and what must stay true after any change."""

from catalog.accounts.retired_names import NameKind
from catalog.errors import Notice, SqlState, StatementError
from catalog.records import ADMIN, EXPLORER
from catalog.store.store import Catalog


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
