"""Decides whether a login may act for someone else, or set an attribute, and what it can do then.

Only the login's own grants say whom it may act for, so acting never chains.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from catalog.errors import SqlState, StatementError
from catalog.records import Role, User, now
from policy.enforce.identity import (
    Acting,
    Identity,
    Principal,
    earliest,
    holds_audit,
    identity_of_role,
    load_principal,
    principal_of,
    settable_attributes,
)

if TYPE_CHECKING:
    from catalog.store.store import Catalog

# These limits bound what one reader gets, so they follow the reader. The others are counted against the login.
_READERS_LIMITS = ("max_rows", "max_statement_seconds")


def act(catalog: "Catalog", own: Principal, acting: Acting) -> Principal:
    """Returns the principal of a login that is acting so. `own` is what `load_principal` gave."""
    principal = _as_asked(catalog, own, acting)
    if own.login.preview is None:
        return principal
    return principal.reading_as(principal.reader, principal.identity, principal.role_ids)


def _as_asked(catalog: "Catalog", own: Principal, acting: Acting) -> Principal:
    if acting == Acting():
        return own
    if own.only_reads:
        message = "permission denied: a token with attributes can set no other, and act for nobody"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
    principal = own if acting.name is None else _acting_for(catalog, own, acting.name)
    settable = settable_attributes(catalog, own) | settable_attributes(catalog, principal)
    if refused := [name for name, _ in acting.attributes if name not in settable]:
        message, hint = f'permission denied to set attribute "{refused[0]}"', "It takes GRANT SET ON ATTRIBUTE."
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, hint)
    return with_attributes(principal, acting)


def with_attributes(principal: Principal, acting: Acting) -> Principal:
    """Gives the attributes their values. `act` must have allowed their names."""
    return replace(principal, acting=acting, identity=principal.identity.with_attributes(dict(acting.attributes)))


def reloaded(catalog: "Catalog", principal: Principal) -> Principal:
    """Returns the principal as this transaction of the catalog sees it, or raises if it no longer holds."""
    return act(catalog, load_principal(catalog, principal.login), principal.acting)


def nobody(own: Principal) -> Principal:
    """Returns what a session is while its way of acting is refused. It must not fall back to the login's own rights."""
    return own.reading_as(replace(own.user, id="", guest=True), Identity("", None, ()), frozenset())


def granted_target_ids(catalog: "Catalog", own: Principal) -> set[str]:
    """Returns the ids of the users and roles that the login's grants of IMPERSONATE name."""
    grants = () if own.only_reads else catalog.identity_grants.held_by(own.user.id, own.role_ids)
    return {grant.target_id for grant in grants if grant.target_id}


def _acting_for(catalog: "Catalog", own: Principal, name: str) -> Principal:
    granted_ids = granted_target_ids(catalog, own)
    named = (_principal_of(catalog, own, target) for target in _named(catalog, name))
    allowed = [other for other in named if other.user.id in granted_ids or other.role_ids & granted_ids]
    if not allowed:  # A name that does not exist gets the same answer.
        hint = "It takes GRANT IMPERSONATE, on a user who is enabled or on a role."
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, f'permission denied to set role "{name}"', hint)
    if len(allowed) > 1:
        hint = f'Write "user:{name}" or "role:{name}".'
        raise StatementError(SqlState.AMBIGUOUS_ALIAS, f'"{name}" is both a user and a role', hint)
    (other,) = allowed
    if link := catalog.links.get(other.user.id):
        if link.vouched_until <= now():
            message = f'permission denied to set role "{name}": the identity provider no longer vouches for that user'
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, "They must sign in again.")
        own = replace(own, vouched_until=earliest(own.vouched_until, link.vouched_until))
    theirs = catalog.limits.in_force(other.user.id, other.role_ids)
    limited = replace(own, limits=(*own.limits, *(limit for limit in theirs if limit.name in _READERS_LIMITS)))
    if other.user.kind == "service account" and other.user.id in granted_ids:
        limited = replace(limited, holds_audit=holds_audit(catalog, other))
        return replace(limited, user=other.user, identity=other.identity, role_ids=other.role_ids)
    return limited.reading_as(other.user, other.identity, other.role_ids)


def _named(catalog: "Catalog", name: str) -> list[User | Role]:
    """No user's name has a colon, so a prefix can say which kind is meant."""
    user = catalog.users.find(name.removeprefix("user:"))
    role = None if name.startswith("user:") else catalog.roles.find(name.removeprefix("role:"))
    return [each for each in (user if user and not user.disabled else None, role) if each]


def _principal_of(catalog: "Catalog", own: Principal, target: User | Role) -> Principal:
    if isinstance(target, User):
        return principal_of(catalog, target)
    # A role is neither a guest nor a member, so it is in the organization only if the login is.
    identity = identity_of_role(catalog, target)
    user = User(target.id, identity.name, None, "user", own.user.guest, False, {}, target.created_at)
    role_ids = frozenset(role.id for role in (target, *catalog.roles.held_by(target)))
    return replace(own, user=user, identity=identity, role_ids=role_ids)
