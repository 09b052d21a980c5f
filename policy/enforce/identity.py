"""Who is asking: what policies see of a user, and what the server lets that user do."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from catalog.errors import FatalError, SqlState
from catalog.records import ADMIN, BUILDER, Limit, LimitName, Role, User, now

if TYPE_CHECKING:
    from catalog.store.store import Catalog


@dataclass(frozen=True)
class Login:
    """Who proved a secret. The login owns the connection, and limits are counted against it."""

    user_id: str
    token_id: str | None = None  # This is None after a login by password.


@dataclass(frozen=True)
class Identity:
    """Whom policies see: what the identity functions return."""

    name: str
    email: str | None
    roles: tuple[str, ...]  # The sorted names of all the roles held, directly or through other roles.
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Principal:
    """A logged-in user, as of one generation of the catalog."""

    login: Login
    user: User
    identity: Identity
    role_ids: frozenset[str]
    read_only: bool
    expires_at: datetime | None
    """When the token expires. That takes no write to the catalog, so whoever keeps a principal must check it."""
    is_on_replica: bool = False
    limits: tuple[Limit, ...] = ()

    def limit(self, name: LimitName, most: float) -> float:
        """Returns the user's limit of this name. It is never above `most`, which is the server's own."""
        return min([most, *(limit.value for limit in self.limits if limit.name == name)])

    @property
    def is_admin(self) -> bool:
        return ADMIN in self.identity.roles

    @property
    def is_builder(self) -> bool:
        """Is false on a replica, which has no builder's databases or files, so builders are only readers there."""
        return BUILDER in self.identity.roles and not self.is_on_replica


def load_principal(catalog: "Catalog", login: Login) -> Principal:
    """Raises FatalError if the login no longer holds."""
    user = catalog.users.get(login.user_id)
    if user is None:
        raise _ended("the user has been dropped")
    if user.disabled:
        raise _ended(f'user "{user.name}" has been disabled')
    read_only, expires_at = False, None
    if login.token_id is not None:
        token = catalog.tokens.get(login.token_id)
        if token is None or token.user_id != user.id:
            raise _ended("the token has been dropped")
        if token.is_expired(now()):
            raise _ended(f'token "{token.name}" has expired')
        read_only, expires_at = token.read_only, token.expires_at
    principal = principal_of(catalog, user)
    limits = catalog.limits.in_force(user.id, principal.role_ids)
    return replace(principal, read_only=read_only, expires_at=expires_at, login=login, limits=limits)


def principal_of(catalog: "Catalog", user: User) -> Principal:
    """Returns the user's principal, without checking that they could log in."""
    # GRANT ROLE refuses to give a guest a preset role; one that got there another way still counts for nothing.
    roles = [role for role in catalog.roles.held_by(user) if not (user.guest and role.preset)]
    identity = Identity(
        user.name, user.email, tuple(sorted(role.name for role in roles)), tuple(sorted(user.attributes.items()))
    )
    role_ids = frozenset(role.id for role in roles)
    return Principal(
        Login(user.id), user, identity, role_ids, read_only=False, expires_at=None, is_on_replica=catalog.is_replica
    )


def identity_of_role(catalog: "Catalog", role: Role) -> Identity:
    """Returns the identity of someone with just this role. Its name has a colon, so it matches no user's."""
    return Identity(f"role:{role.name}", None, tuple(sorted({r.name for r in (role, *catalog.roles.held_by(role))})))


def _ended(reason: str) -> FatalError:
    return FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, reason)
