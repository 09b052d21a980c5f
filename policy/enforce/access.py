"""Who may read a share, and who may change things. An `action` is a phrase such as `CREATE SHARE`."""

from collections.abc import Iterable
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import Access, Grant, ShareSummary
from policy.enforce.identity import Principal


@dataclass(frozen=True)
class Decision:
    """Whether a user may read a share, and why."""

    is_allowed: bool
    reason: str
    """This is only for the operator's log: to the user, a refusal must look like a share that does not exist."""

    def __bool__(self) -> bool:
        return self.is_allowed


def may_read(principal: Principal, share: ShareSummary, grants: Iterable[Grant], *, has_url: bool) -> Decision:
    """Decides whether the user may read the share. Admins get no exception, and grants on other shares are ignored.

    A grant opens a share of any access mode: it is how a guest gets to read one of the organization's.
    """
    reader, preview = principal.reader, principal.login.preview
    if preview and preview.share_id != share.id:
        return Decision(False, "the session only previews another share")
    if reason := reason_without_grant(share.access, share.owner_id == reader.id, reader.guest, has_url=has_url):
        return Decision(True, reason)
    if grant := next((g for g in grants if g.share_id == share.id and _is_grantee(principal, g)), None):
        return Decision(True, f"it is granted to the {grant.grantee_type} {grant.grantee_name}")
    lack = {"ORGANIZATION": "is a guest and ", "UNRESTRICTED": "gave no URL and "}.get(share.access, "")
    return Decision(False, f"the user {lack}holds no grant")


def reason_without_grant(access: Access, is_owner: bool, is_guest: bool, *, has_url: bool) -> str | None:
    """Returns why a user may read a share without a grant, if they may."""
    if is_owner:
        return "the user owns it"
    if access == "ORGANIZATION" and not is_guest:
        return "the user is in the organization"
    return "the user has its URL" if access == "UNRESTRICTED" and has_url else None


def is_listed(principal: Principal, share: ShareSummary, grants: Iterable[Grant]) -> bool:
    """Returns whether the share is in the user's `shared_with_me`, which shows its URL. Their own shares are not."""
    return (
        share.owner_id != principal.reader.id
        and share.visibility == "DISCOVERABLE"
        and may_read(principal, share, grants, has_url=False).is_allowed
    )


def may_audit(principal: Principal, owner_id: str) -> bool:
    """Returns whether the session may see the histories, the policy and the readers of a share with this owner."""
    return principal.is_auditor or principal.user.id == owner_id


def require_more_than_reading(principal: Principal, action: str) -> None:
    if principal.only_reads:
        how = f'while acting for "{principal.user.name}"' if principal.acting.name else "with a token with attributes"
        how = "in a session that reads as someone else" if principal.login.preview else how
        message = f"cannot execute {action} {how}, which only reads shares"
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)


def require_writable(principal: Principal, action: str) -> None:
    require_more_than_reading(principal, action)
    if principal.read_only:
        raise StatementError(
            SqlState.READ_ONLY_SQL_TRANSACTION,
            f"cannot execute {action} with a read-only token",
            hint="Log in with a password or a read-write token.",
        )


def require_builder(principal: Principal, action: str) -> None:
    """Guards a change to databases, shares or files. Tools that probe for temporary tables expect SQLSTATE 25006."""
    require_writable(principal, action)
    if not principal.is_builder:
        raise StatementError(
            SqlState.READ_ONLY_SQL_TRANSACTION,
            f'cannot execute {action}: user "{principal.user.name}" has read-only access',
            hint='It takes the role "builder", which an admin can grant.',
        )


def require_admin(principal: Principal, action: str) -> None:
    """Guards a change to accounts or roles."""
    require_writable(principal, action)
    if not principal.is_admin:
        raise StatementError(
            SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied for {action}", hint='It takes the role "admin".'
        )


def _is_grantee(principal: Principal, grant: Grant) -> bool:
    if grant.grantee_type == "user":
        return grant.grantee_id == principal.reader.id
    return grant.grantee_id in principal.role_ids
