"""Who may read a share, and who may change things. An `action` is a phrase such as `CREATE SHARE`."""

from collections.abc import Iterable

from catalog.errors import SqlState, StatementError
from catalog.records import Grant, ShareSummary
from policy.enforce.identity import Principal


def may_read(principal: Principal, share: ShareSummary, grants: Iterable[Grant], *, has_url: bool) -> bool:
    """Being an admin counts for nothing. Grants on other shares are ignored.

    A grant opens a share of any access mode: it is how a guest gets to read one of the organization's.
    """
    if share.owner_id == principal.user.id:
        return True
    if share.access == "ORGANIZATION" and not principal.user.guest:
        return True
    if share.access == "UNRESTRICTED" and has_url:
        return True
    return any(grant.share_id == share.id and _is_grantee(principal, grant) for grant in grants)


def is_listed(principal: Principal, share: ShareSummary, grants: Iterable[Grant]) -> bool:
    """Whether the share is in the user's `shared_with_me`, which shows its URL. Their own shares are not."""
    return (
        share.owner_id != principal.user.id
        and share.visibility == "DISCOVERABLE"
        and may_read(principal, share, grants, has_url=False)
    )


def require_writable(principal: Principal, action: str) -> None:
    if principal.read_only:
        raise StatementError(
            SqlState.READ_ONLY_SQL_TRANSACTION,
            f"cannot execute {action} with a read-only token",
            hint="Log in with a password or a read-write token.",
        )


def require_builder(principal: Principal, action: str) -> None:
    """For a change to databases, shares or files. 25006 is what tools that probe for temporary tables expect."""
    require_writable(principal, action)
    if not principal.is_builder:
        raise StatementError(
            SqlState.READ_ONLY_SQL_TRANSACTION,
            f'cannot execute {action}: user "{principal.user.name}" has read-only access',
            hint='It takes the role "builder", which an admin can grant.',
        )


def require_admin(principal: Principal, action: str) -> None:
    """For a change to accounts or roles."""
    require_writable(principal, action)
    if not principal.is_admin:
        raise StatementError(
            SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied for {action}", hint='It takes the role "admin".'
        )


def _is_grantee(principal: Principal, grant: Grant) -> bool:
    if grant.grantee_type == "user":
        return grant.grantee_id == principal.user.id
    return grant.grantee_id in principal.role_ids
