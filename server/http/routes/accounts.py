"""Users, their attributes, and roles."""

from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from catalog.records import GranteeType, UserKind
from policy.sql.quoting import quote_identifier, quote_literal
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Done, Name, Record, Text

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
    email: Text | None = None
    password: Text | None = Field(default=None, repr=False)

    @property
    def options(self) -> str:
        given = {"EMAIL": self.email, "PASSWORD": self.password}
        return "".join(f" {word} {quote_literal(value)}" for word, value in given.items() if value is not None)


class NewUser(_Login):
    user_name: Name
    user_type: UserKind = "user"
    guest: bool = False

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.user_type == "service account" and self.options:
            raise ValueError("a service account has no email and no password")
        return self


class UserChange(_Login):
    disabled: bool | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.disabled is None and not self.options:
            raise ValueError("give an email, a password or disabled")
        return self


class Attribute(Record):
    attribute: str
    value: str


class AttributeValue(Body):
    value: Text


class Role(Record):
    role_name: str
    role_type: str
    included_roles: list[str]
    created_at: datetime


class NewRole(Body):
    role_name: Name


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
def alter_user(user: PathName, change: UserChange, session: TheSession) -> Done:
    """`ALTER USER`. A new password ends the user's browser logins."""
    state = {None: "", True: " DISABLE", False: " ENABLE"}[change.disabled]
    return session.run(f"ALTER USER {quote_identifier(user)}{change.options}{state}")


@router.delete("/users/{user}")
def drop_user(user: PathName, session: TheSession) -> Done:
    """`DROP USER`."""
    return session.run(f"DROP USER {quote_identifier(user)}")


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
