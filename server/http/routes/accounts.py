"""Users, their attributes, and roles."""

from contextlib import suppress
from datetime import datetime
from typing import Self

from fastapi import Request, Response
from pydantic import Field, model_validator

from catalog.errors import SqlState, StatementError
from catalog.records import GranteeType, UserKind
from policy.sql.quoting import quote_identifier, quote_literal
from server.commands.accounts.role_uses import shares_testing
from server.http.api_session import PathName, TheSession
from server.http.middleware import TheApp, TheRequester, address_of, guarded_router, set_login_cookie
from server.http.models import Body, Done, Name, Record, Text
from server.query.access.accounts import require_user

router = guarded_router("Accounts")


class User(Record):
    user_name: str
    email: str | None
    user_type: UserKind
    guest: bool
    disabled: bool
    roles: list[str] = Field(description="Those granted to the user directly.")
    created_at: datetime


class _Login(Body):
    email: Text | None = Field(default=None, description="An empty one removes it.")
    password: Text | None = Field(
        default=None, repr=False, description="Without one, a new user cannot log in by password."
    )

    @property
    def options(self) -> str:
        email = "" if self.email is None else f" EMAIL {quote_literal(self.email) if self.email else 'NULL'}"
        return email + ("" if self.password is None else f" PASSWORD {quote_literal(self.password)}")


class NewUser(_Login):
    user_name: Name = Field(description="The name to log in with.")
    user_type: UserKind = Field(default="user", description="A service account logs in only with tokens.")
    guest: bool = Field(default=False, description="A guest reads only what is granted to them.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.user_type == "service account" and self.options:
            raise ValueError("a service account has no email and no password")
        return self


class UserChange(_Login):
    disabled: bool | None = Field(
        default=None, description="True ends their connections and refuses new ones. Null changes nothing."
    )
    current_password: Text | None = Field(
        default=None, repr=False, description="The caller's own. If it is given and wrong, nothing is changed."
    )

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.disabled is None and not self.options:
            raise ValueError("give an email, a password or disabled")
        return self


class OwnedDatabase(Body):
    name: str
    share_count: int


class NewOwner(Body):
    user_name: Name = Field(description="The new owner, who must be a builder.")


class Attribute(Record):
    attribute: str
    value: str


class AttributeValue(Body):
    value: Text = Field(description="What `current_attribute` then gives.")


class Role(Record):
    role_name: str
    role_type: str
    included_roles: list[str]
    created_at: datetime


class RoleUse(Body):
    owner: str
    name: str
    roles: list[str] = Field(description="The role, or those that its holders have through it.")


class NewRole(Body):
    role_name: Name = Field(description="The name that grants and policies use.")


@router.get("/users")
def list_users(session: TheSession) -> list[User]:
    """`SHOW USERS`."""
    return [User(**record) for record in session.records("SHOW USERS")]


@router.post("/users")
def create_user(user: NewUser, session: TheSession) -> Done:
    """`CREATE USER` or `CREATE SERVICE ACCOUNT`."""
    name = quote_identifier(user.user_name)
    return session.run(f"CREATE {user.user_type} {name}{user.options}{' GUEST' * user.guest}")


@router.patch("/users/{user}")
def alter_user(
    user: PathName,
    change: UserChange,
    request: Request,
    response: Response,
    app: TheApp,
    requester: TheRequester,
    session: TheSession,
) -> Done:
    """`ALTER USER`. A new password ends the logins of the old one. A browser that sets its own gets a new cookie."""
    if change.current_password is not None:
        app.logins.confirm_password(requester.principal.login_name, change.current_password, address_of(request))
    state = {None: "", True: " DISABLE", False: " ENABLE"}[change.disabled]
    done = session.run(f"ALTER USER {quote_identifier(user)}{change.options}{state}")
    with suppress(StatementError):  # The change has committed, so it must not be reported as failed.
        if requester.browser and (cookie := app.logins.renew(requester.browser, session.mounts.login)):
            set_login_cookie(request, response, cookie)
    return done


@router.delete("/users/{user}")
def drop_user(user: PathName, session: TheSession) -> Done:
    """`DROP USER`."""
    return session.run(f"DROP USER {quote_identifier(user)}")


@router.get("/users/{user}/databases")
def list_owned_databases(user: PathName, app: TheApp, session: TheSession) -> list[OwnedDatabase]:
    """For an admin: the databases that keep a user from being dropped."""
    principal = session.mounts.principal
    if not principal.is_admin:
        message = "permission denied for a user's databases"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, 'It takes the role "admin".')
    with app.store.read() as catalog:
        owned = catalog.databases.owned_by(require_user(catalog, principal, user).id)
        return [OwnedDatabase(name=each.name, share_count=len(catalog.shares.of_database(each.id))) for each in owned]


@router.put("/users/{user}/databases/{database}/owner")
def hand_over_database(user: PathName, database: PathName, owner: NewOwner, session: TheSession) -> Done:
    """`ALTER DATABASE … OWNER TO`. Another user's database can be moved by an admin, once that user is disabled."""
    name = quote_identifier(user, database)
    return session.run(f"ALTER DATABASE {name} OWNER TO {quote_identifier(owner.user_name)}")


@router.get("/users/{user}/attributes")
def list_attributes(user: PathName, session: TheSession) -> list[Attribute]:
    """`SHOW ATTRIBUTES`."""
    return [Attribute(**record) for record in session.records(f"SHOW ATTRIBUTES OF USER {quote_identifier(user)}")]


@router.put("/users/{user}/attributes/{attribute}")
def set_attribute(user: PathName, attribute: PathName, given: AttributeValue, session: TheSession) -> Done:
    """`ALTER USER … SET ATTRIBUTE`."""
    assignment = f"{quote_identifier(attribute)} = {quote_literal(given.value)}"
    return session.run(f"ALTER USER {quote_identifier(user)} SET ATTRIBUTE {assignment}")


@router.delete("/users/{user}/attributes/{attribute}")
def reset_attribute(user: PathName, attribute: PathName, session: TheSession) -> Done:
    """`ALTER USER … RESET ATTRIBUTE`."""
    return session.run(f"ALTER USER {quote_identifier(user)} RESET ATTRIBUTE {quote_identifier(attribute)}")


@router.get("/roles")
def list_roles(session: TheSession) -> list[Role]:
    """`SHOW ALL ROLES`."""
    return [Role(**record) for record in session.records("SHOW ALL ROLES")]


@router.post("/roles")
def create_role(role: NewRole, session: TheSession) -> Done:
    """`CREATE ROLE`."""
    return session.run(f"CREATE ROLE {quote_identifier(role.role_name)}")


@router.get("/roles/{role}/shares")
def list_role_uses(role: PathName, session: TheSession) -> list[RoleUse]:
    """The shares that `DROP ROLE` would warn of, because they test for the role."""
    with session.as_statement() as caller:
        return [RoleUse(**vars(use)) for use in shares_testing(caller, role)]


@router.delete("/roles/{role}")
def drop_role(role: PathName, session: TheSession) -> Done:
    """`DROP ROLE`."""
    return session.run(f"DROP ROLE {quote_identifier(role)}")


@router.put("/roles/{role}/holders/{type}/{name}")
def grant_role(role: PathName, type: GranteeType, name: PathName, session: TheSession) -> Done:
    """`GRANT ROLE`."""
    return session.run(f"GRANT ROLE {quote_identifier(role)} TO {type} {quote_identifier(name)}")


@router.delete("/roles/{role}/holders/{type}/{name}")
def revoke_role(role: PathName, type: GranteeType, name: PathName, session: TheSession) -> Done:
    """`REVOKE ROLE`."""
    return session.run(f"REVOKE ROLE {quote_identifier(role)} FROM {type} {quote_identifier(name)}")
