"""Who is asking: what policies see of a user, and what the server lets that user do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from catalog.credentials import Credential
from catalog.errors import FatalError, SqlState
from catalog.records import ADMIN, BUILDER, PRESET_ROLES, Actor, Limit, LimitName, Role, User, now

if TYPE_CHECKING:
    from catalog.store.store import Catalog


@dataclass(frozen=True)
class Preview:
    """One of the login's own shares, and the user or the role as whom it is read."""

    share_id: str
    kind: Literal["USER", "ROLE"]
    name: str


@dataclass(frozen=True)
class Login:
    """Who proved a secret. The login owns the connection, and limits are counted against it."""

    user_id: str
    token_id: str | None = None  # This is None after a login by password.
    password_keys: frozenset[bytes] = field(default=frozenset(), repr=False)
    """The stored keys of the passwords that a login by password knows. It ends when the user's is none of these."""
    link_id: str | None = None  # This is set after a sign-in at the identity provider.
    expires_at: datetime | None = None  # This is set for a login by one of the provider's access tokens.
    read_only: bool = False  # The caller has asked for no more rights than a read-only token has.
    preview: Preview | None = None  # The caller has given up every right but to read this.

    @classmethod
    def of(cls, credential: Credential) -> "Login":
        keys = () if credential.token_id else (credential.verifier.stored_key,)
        return cls(credential.user_id, credential.token_id, frozenset(keys))


@dataclass(frozen=True)
class Identity:
    """Whom policies see: what the identity functions return."""

    name: str
    email: str | None
    roles: tuple[str, ...]  # The sorted names of all the roles held, directly or through other roles.
    attributes: tuple[tuple[str, str], ...] = ()

    def with_attributes(self, attributes: Mapping[str, str]) -> "Identity":
        return replace(self, attributes=tuple(sorted({**dict(self.attributes), **attributes}.items())))


@dataclass(frozen=True)
class Acting:
    """What a session asks for with SET ROLE, and by setting attributes. It grants nothing: `acting.act` decides."""

    name: str | None = None
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Principal:
    """A logged-in user, as of one generation of the catalog."""

    login: Login
    user: User
    """The account whose databases, shares and tokens the session has."""
    identity: Identity
    role_ids: frozenset[str]
    read_only: bool
    expires_at: datetime | None
    """When the token expires. That takes no write to the catalog, so whoever keeps a principal checks `holds_until`."""
    is_on_replica: bool = False
    limits: tuple[Limit, ...] = ()
    login_name: str = ""
    acting: Acting = Acting()
    reads_as: User | None = None
    """It is set if the session has this user's reading of shares, and nothing else."""
    vouched_until: datetime | None = None
    """For a user of the identity provider, when their access ends unless the provider confirms it again."""
    holds_audit: bool = False

    @property
    def holds_until(self) -> datetime | None:
        """Returns the moment from which this principal must be loaded again, even if the catalog has not changed."""
        return earliest(self.expires_at, self.vouched_until)

    def reading_as(self, reader: User, identity: Identity, role_ids: frozenset[str]) -> "Principal":
        """Its `user` is a guest with an id that no account has, so no lookup finds anything that it owns."""
        user = replace(reader, id=f"reader:{reader.id}", guest=True)
        return replace(self, user=user, identity=identity, role_ids=role_ids, read_only=True, reads_as=reader)

    @property
    def only_reads(self) -> bool:
        return self.reads_as is not None

    @property
    def reader(self) -> User:
        """Returns the user whose grants on shares count."""
        return self.reads_as or self.user

    @property
    def engine_owner_id(self) -> str:
        """Returns whose engine runs the statements that belong in no share's."""
        return self.login.user_id if self.only_reads else self.user.id

    @property
    def actor(self) -> Actor:
        return Actor(self.user.name, self.login_name)

    def limit(self, name: LimitName, most: float) -> float:
        """Returns the user's limit of this name. It is never above `most`, which is the server's own."""
        return min([most, *(limit.value for limit in self.limits if limit.name == name)])

    @property
    def is_admin(self) -> bool:
        return ADMIN in self.identity.roles and not self.only_reads

    @property
    def is_auditor(self) -> bool:
        """Whether the session may see every share's histories, policies and readers. That gives it no data."""
        return self.holds_audit and not self.only_reads

    @property
    def is_builder(self) -> bool:
        """Is false on a replica, which has no builder's databases or files, so builders are only readers there."""
        return BUILDER in self.identity.roles and not (self.is_on_replica or self.only_reads)


def load_principal(catalog: "Catalog", login: Login) -> Principal:
    """Raises FatalError if the login no longer holds."""
    user = catalog.users.get(login.user_id)
    if user is None:
        raise _ended("the user has been dropped")
    if user.disabled:
        raise _ended(f'user "{user.name}" has been disabled')
    if login.password_keys and catalog.users.password_key(user.id) not in login.password_keys:
        raise _ended("the password has been changed")
    vouched_until = _vouched_until(catalog, user, login)
    read_only, expires_at, attributes = login.read_only, login.expires_at, dict[str, str]()
    if login.token_id is not None:
        token = catalog.tokens.get(login.token_id)
        if token is None or token.user_id != user.id:
            raise _ended("the token has been dropped")
        if token.is_expired(now()):
            raise _ended(f'token "{token.name}" has expired')
        read_only, expires_at, attributes = read_only or token.read_only, token.expires_at, dict(token.attributes)
    principal = principal_of(catalog, user)
    limits = catalog.limits.in_force(user.id, principal.role_ids)
    principal = replace(principal, holds_audit=holds_audit(catalog, principal))
    principal = replace(
        principal, read_only=read_only, expires_at=expires_at, login=login, limits=limits, vouched_until=vouched_until
    )
    if not attributes:
        return principal
    if lost := attributes.keys() - settable_attributes(catalog, principal):
        raise _ended(f'the token sets the attribute "{min(lost)}", which its user may no longer set')
    return principal.reading_as(user, principal.identity.with_attributes(attributes), principal.role_ids)


def settable_attributes(catalog: "Catalog", principal: Principal) -> set[str]:
    grants = () if principal.only_reads else catalog.identity_grants.held_by(principal.user.id, principal.role_ids)
    return {grant.attribute for grant in grants if grant.attribute is not None}


def holds_audit(catalog: "Catalog", principal: Principal) -> bool:
    return any(grant.is_audit for grant in catalog.identity_grants.held_by(principal.user.id, principal.role_ids))


def principal_of(catalog: "Catalog", user: User) -> Principal:
    """Returns the user's principal, without checking that they could log in."""
    roles = [role for role in catalog.roles.held_by(user) if counts_for(user.guest, role.name)]
    identity = Identity(
        user.name, user.email, tuple(sorted(role.name for role in roles)), tuple(sorted(user.attributes.items()))
    )
    role_ids = frozenset(role.id for role in roles)
    return Principal(Login(user.id), user, identity, role_ids, False, None, catalog.is_replica, login_name=user.name)


def counts_for(is_guest: bool, role_name: str) -> bool:
    """GRANT ROLE refuses to give a guest a preset role; one that got there another way still counts for nothing."""
    return not (is_guest and role_name in PRESET_ROLES)


def identity_of_role(catalog: "Catalog", role: Role) -> Identity:
    """Returns the identity of someone with just this role. Its name has a colon, so it matches no user's."""
    return Identity(f"role:{role.name}", None, tuple(sorted({r.name for r in (role, *catalog.roles.held_by(role))})))


def role_test(roles: str, wanted: str) -> str:
    """Returns the SQL of `is_role_in_session`, given that of the roles held and that of its argument."""
    holds_any = f"list_has_any({roles}, list_transform(TRY_CAST({wanted} AS VARCHAR[]), lambda r: lower(r)))"
    holds_one = f"list_contains({roles}, lower(CAST({wanted} AS VARCHAR)))"
    return f"if(suffix(typeof({wanted}), ']'), {holds_any}, {holds_one})"


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _vouched_until(catalog: "Catalog", user: User, login: Login) -> datetime | None:
    """Every login of a linked user passes here, so no token or open connection outlasts the provider's word."""
    link = catalog.links.get(user.id)
    if login.link_id is not None and (link is None or link.id != login.link_id):
        raise _ended(f'user "{user.name}" has been unlinked from the identity provider')
    if login.expires_at is not None and login.expires_at <= now():
        raise _ended("the access token has expired")
    if link is not None and link.vouched_until <= now():
        message = f'the identity provider no longer vouches for user "{user.name}"'
        hint = "Sign in again, in the console or with duckshare login."
        raise FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, message, hint)
    return link.vouched_until if link else None


def _ended(reason: str) -> FatalError:
    return FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, reason)
