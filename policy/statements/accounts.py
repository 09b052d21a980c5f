"""Statements about users, tokens and roles. Names and emails keep the letter case that they were written in."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, get_args

from catalog.errors import SqlState
from catalog.names import lower_case
from catalog.records import LimitName
from policy.sql.quoting import fold
from policy.statements.lifetimes import read_duration
from policy.statements.token_reader import TokenReader


@dataclass(frozen=True)
class Grantee:
    kind: Literal["USER", "ROLE"]
    name: str


@dataclass(frozen=True)
class CreateUser:
    name: str
    if_not_exists: bool = False
    password: str | None = field(default=None, repr=False)
    email: str | None = None
    guest: bool = False


@dataclass(frozen=True)
class CreateServiceAccount:
    name: str
    if_not_exists: bool = False
    guest: bool = False


@dataclass(frozen=True)
class AlterUser:
    """A field that is None is left as it is. At least one is given."""

    name: str
    password: str | None = field(default=None, repr=False)
    email: str | None = None  # An empty one stands for `EMAIL NULL`, which removes it.
    disabled: bool | None = None


@dataclass(frozen=True)
class SetUserDialect:
    name: str
    dialect: Literal["duckdb", "postgres"] | None  # None resets the dialect.


@dataclass(frozen=True)
class SetUserAttribute:
    name: str
    attribute: str
    value: str | None  # None removes the attribute.


@dataclass(frozen=True)
class ShowAttributes:
    user: str | None = None


@dataclass(frozen=True)
class LinkUser:
    name: str
    issuer: str
    subject: str


@dataclass(frozen=True)
class UnlinkUser:
    name: str


@dataclass(frozen=True)
class ShowLinkedUsers:
    pass


@dataclass(frozen=True)
class SetLimit:
    holder: Grantee
    limit: str
    value: float | None  # None removes the limit.


@dataclass(frozen=True)
class ShowLimits:
    holder: Grantee


@dataclass(frozen=True)
class DropUser:
    name: str
    if_exists: bool = False
    service_account: bool = False  # True if the statement was written as `DROP SERVICE ACCOUNT`.


@dataclass(frozen=True)
class ShowUsers:
    pass


@dataclass(frozen=True)
class CreateToken:
    name: str
    account: str | None = None  # The service account named after `FOR`.
    read_only: bool = False
    expires_in: timedelta | None = None
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class DropToken:
    name: str
    account: str | None = None
    if_exists: bool = False


@dataclass(frozen=True)
class ShowTokens:
    account: str | None = None
    with_attributes: bool = False


@dataclass(frozen=True)
class CreateRole:
    name: str
    if_not_exists: bool = False


@dataclass(frozen=True)
class DropRole:
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class GrantRole:
    role: str
    grantees: tuple[Grantee, ...]


@dataclass(frozen=True)
class RevokeRole:
    role: str
    grantees: tuple[Grantee, ...]


@dataclass(frozen=True)
class ChangeIdentityGrants:
    """GRANT or REVOKE, of IMPERSONATE on users and roles, of SET on attributes, or of AUDIT, which has no subjects."""

    verb: Literal["GRANT", "REVOKE"]
    privilege: Literal["IMPERSONATE", "SET", "AUDIT"]
    subjects: tuple[Grantee | str, ...]
    grantees: tuple[Grantee, ...]


@dataclass(frozen=True)
class ShowIdentityGrants:
    pass


@dataclass(frozen=True)
class ShowAllRoles:
    pass


@dataclass(frozen=True)
class ShowUsersOfRole:
    role: str


@dataclass(frozen=True)
class ShowRolesOfRole:
    role: str


@dataclass(frozen=True)
class ShowRolesTo:
    grantee: Grantee


AccountStatement = (
    CreateUser
    | CreateServiceAccount
    | AlterUser
    | SetUserDialect
    | SetUserAttribute
    | ShowAttributes
    | LinkUser
    | UnlinkUser
    | ShowLinkedUsers
    | SetLimit
    | ShowLimits
    | DropUser
    | ShowUsers
    | CreateToken
    | DropToken
    | ShowTokens
    | CreateRole
    | DropRole
    | GrantRole
    | RevokeRole
    | ChangeIdentityGrants
    | ShowIdentityGrants
    | ShowAllRoles
    | ShowUsersOfRole
    | ShowRolesOfRole
    | ShowRolesTo
)


def parse_account_statement(reader: TokenReader) -> AccountStatement | None:
    change = _user_statement(reader) or _token_statement(reader) or _role_statement(reader) or _identity_grant(reader)
    return change or _listing(reader)


def read_grantee(reader: TokenReader) -> Grantee:
    """Reads one grantee. A name with no USER or ROLE before it is a user's, even after a role in the same list."""
    if reader.accept("ROLE"):
        return Grantee("ROLE", reader.name("a role name"))
    if reader.accept("USER"):
        return Grantee("USER", reader.name("a user name"))
    return Grantee("USER", reader.name("USER, ROLE or a user name"))


def _user_statement(reader: TokenReader) -> AccountStatement | None:
    if reader.accept("CREATE", "USER"):
        return _create_user(reader)
    if reader.accept("CREATE", "SERVICE"):
        reader.conceal()
        reader.expect("ACCOUNT")
        if_not_exists = reader.accept("IF", "NOT", "EXISTS")
        return CreateServiceAccount(reader.name("an account name"), if_not_exists, reader.accept("GUEST"))
    if reader.accept_any("ALTER USER", "ALTER SERVICE ACCOUNT"):
        return _alter_user(reader)
    if dropped := reader.accept_any("DROP USER", "DROP SERVICE ACCOUNT"):
        if_exists = reader.accept("IF", "EXISTS")
        return DropUser(reader.name("a user name"), if_exists, service_account=dropped != "DROP USER")
    if reader.at("LIMIT", ahead=4) and reader.accept("ALTER", "ROLE"):
        reader.conceal()
        return _limit(reader, Grantee("ROLE", reader.name("a role name")))
    # PostgreSQL's ways to set a password stop here, or they would travel on as SQL and be quoted in its errors.
    if refused := reader.accept_any("ALTER ROLE", "CREATE OR REPLACE USER"):
        hint = "Use CREATE USER, ALTER USER, GRANT ROLE, REVOKE ROLE or ALTER ROLE … SET LIMIT."
        raise reader.error(f"{refused} is not supported", SqlState.FEATURE_NOT_SUPPORTED, hint, back=1)
    return None


def _create_user(reader: TokenReader) -> CreateUser:
    reader.conceal()
    if_not_exists = reader.accept("IF", "NOT", "EXISTS")
    name = reader.name("a user name")
    options = {} if reader.at_end() else _user_options(reader, "GUEST")
    return CreateUser(name, if_not_exists, options.get("PASSWORD"), options.get("EMAIL") or None, "GUEST" in options)


def _alter_user(reader: TokenReader) -> AccountStatement:
    reader.conceal()
    name = reader.name("a user name")
    if reader.at("LIMIT", ahead=1):
        return _limit(reader, Grantee("USER", name))
    if reader.accept("LINK"):
        reader.expect("ISSUER")
        issuer = reader.string("the provider's URL")
        reader.expect("SUBJECT")
        return LinkUser(name, issuer, reader.string("the subject"))
    if reader.accept("UNLINK"):
        return UnlinkUser(name)
    if reader.accept("RESET", "ATTRIBUTE"):
        return SetUserAttribute(name, reader.name("an attribute's name"), None)
    if reader.accept("SET", "ATTRIBUTE"):
        attribute = reader.name("an attribute's name")
        reader.choose("TO", "=")
        return SetUserAttribute(name, attribute, reader.string("the value"))
    if reader.accept("RESET"):
        reader.choose("DIALECT", "ALL")
        return SetUserDialect(name, None)
    if reader.accept("SET", "DIALECT"):
        return SetUserDialect(name, _dialect(reader))
    if reader.accept("SET"):
        raise reader.expected("ATTRIBUTE, LIMIT, or dialect, the only setting that is kept for a user")
    options = _user_options(reader, "DISABLE", "ENABLE")
    if "DISABLE" in options and "ENABLE" in options:
        raise reader.error("DISABLE and ENABLE cannot be used together", back=1)
    disabled = True if "DISABLE" in options else False if "ENABLE" in options else None
    return AlterUser(name, options.get("PASSWORD"), options.get("EMAIL"), disabled)


def _limit(reader: TokenReader, holder: Grantee) -> SetLimit:
    is_reset = reader.choose("SET LIMIT", "RESET LIMIT") == "RESET LIMIT"
    name = reader.choose(*map(str.upper, get_args(LimitName))).lower()
    if is_reset:
        return SetLimit(holder, name, None)
    reader.choose("TO", "=")
    is_count = name != "max_statement_seconds"
    text = reader.value("a number")
    if not re.fullmatch(r"[0-9]{1,15}" + r"(\.[0-9]{1,3})?" * (not is_count), text) or not float(text):
        message = f"{name} must be a {'whole ' * is_count}number above 0"
        raise reader.error(message, SqlState.INVALID_PARAMETER_VALUE, "RESET LIMIT removes a limit.", back=1)
    return SetLimit(holder, name, float(text))


def _user_options(reader: TokenReader, *flags: str) -> dict[str, str]:
    options: dict[str, str] = {}
    seen: set[str] = set()
    reader.accept("WITH")
    while not options or not reader.at_end():
        option = "PASSWORD" if reader.accept("ENCRYPTED", "PASSWORD") else reader.choose("PASSWORD", "EMAIL", *flags)
        reader.once(seen, option)
        is_bare = option in flags or (option == "EMAIL" and reader.accept("NULL"))
        options[option] = "" if is_bare else reader.string(f"the {option.lower()}")
        if option == "EMAIL" and not (is_bare or options[option]):
            hint = "Write it as name@domain, or write EMAIL NULL for none."
            raise reader.error("invalid email address", SqlState.INVALID_PARAMETER_VALUE, hint, back=1)
    return options


def _dialect(reader: TokenReader) -> Literal["duckdb", "postgres"] | None:
    reader.choose("TO", "=")
    if reader.accept("DEFAULT"):
        return None
    match fold(reader.value("a dialect")):
        case "duckdb":
            return "duckdb"
        case "postgres":
            return "postgres"
    raise reader.error("dialect must be 'duckdb' or 'postgres'", SqlState.INVALID_PARAMETER_VALUE, back=1)


def _token_statement(reader: TokenReader) -> CreateToken | DropToken | None:
    if reader.accept("DROP", "TOKEN"):
        if_exists = reader.accept("IF", "EXISTS")
        return DropToken(reader.name("a token name"), _account(reader), if_exists)
    if not reader.accept("CREATE", "TOKEN"):
        return None
    name = reader.name("a token name")
    account = expires_in = None
    attributes: dict[str, str] = {}
    seen: set[str] = set()
    while not reader.at_end():
        option = reader.choose("FOR", "READ ONLY", "EXPIRES IN", "ATTRIBUTE")
        reader.once(seen, option)
        if option == "FOR":
            account = reader.name("a service account")
        elif option == "EXPIRES IN":
            expires_in = read_duration(reader, "token", "lifetime", "30 days")
        elif option == "ATTRIBUTE":
            reader.comma_list(lambda: _add_attribute(reader, attributes))
    return CreateToken(name, account, "READ ONLY" in seen, expires_in, tuple(attributes.items()))


def _add_attribute(reader: TokenReader, attributes: dict[str, str]) -> None:
    if (name := _attribute_name(reader)) in attributes:
        raise reader.error(f'the attribute "{name}" is given twice', back=1)
    reader.expect("=")
    attributes[name] = reader.string("the value")


def _attribute_name(reader: TokenReader) -> str:
    return lower_case(reader.name("an attribute's name"))


def _identity_grant(reader: TokenReader) -> ChangeIdentityGrants | None:
    if words := reader.accept_any("GRANT AUDIT", "REVOKE AUDIT"):
        is_grant = words.startswith("GRANT")
        reader.expect("TO" if is_grant else "FROM")
        grantees = reader.comma_list(lambda: read_grantee(reader))
        return ChangeIdentityGrants("GRANT" if is_grant else "REVOKE", "AUDIT", (), grantees)
    if not (words := reader.accept_any("GRANT IMPERSONATE", "REVOKE IMPERSONATE", "GRANT SET", "REVOKE SET")):
        return None
    is_grant, is_set = words.startswith("GRANT"), words.endswith("SET")
    reader.expect(*("ON", "ATTRIBUTE") if is_set else ("ON",))
    subjects = reader.comma_list(lambda: _attribute_name(reader) if is_set else read_grantee(reader))
    reader.expect("TO" if is_grant else "FROM")
    grantees = reader.comma_list(lambda: read_grantee(reader))
    return ChangeIdentityGrants(
        "GRANT" if is_grant else "REVOKE", "SET" if is_set else "IMPERSONATE", subjects, grantees
    )


def _account(reader: TokenReader) -> str | None:
    return reader.name("a service account") if reader.accept("FOR") else None


def _role_statement(reader: TokenReader) -> AccountStatement | None:
    if reader.accept("CREATE", "ROLE"):
        reader.conceal()
        if_not_exists = reader.accept("IF", "NOT", "EXISTS")
        return CreateRole(reader.name("a role name"), if_not_exists)
    if reader.accept("DROP", "ROLE"):
        if_exists = reader.accept("IF", "EXISTS")
        return DropRole(reader.name("a role name"), if_exists)
    if verb := reader.accept_any("GRANT ROLE", "REVOKE ROLE"):
        role = reader.name("a role name")
        reader.expect("TO" if verb == "GRANT ROLE" else "FROM")
        grantees = reader.comma_list(lambda: read_grantee(reader))
        return GrantRole(role, grantees) if verb == "GRANT ROLE" else RevokeRole(role, grantees)
    return None


def _listing(reader: TokenReader) -> AccountStatement | None:
    if reader.at(".", ahead=2):
        return None  # `SHOW users.emails` describes a table.
    if members := reader.accept_any("SHOW USERS OF", "SHOW ROLES OF"):
        reader.expect("ROLE")
        role = reader.name("a role name")
        return ShowUsersOfRole(role) if members == "SHOW USERS OF" else ShowRolesOfRole(role)
    if reader.accept("SHOW", "ROLES", "TO"):
        return ShowRolesTo(read_grantee(reader))
    if reader.accept_any("SHOW ALL ROLES", "SHOW ROLES"):
        return ShowAllRoles()
    if reader.accept_any("SHOW ALL USERS", "SHOW USERS"):
        return ShowUsers()
    if reader.accept("SHOW", "LINKED", "USERS"):
        return ShowLinkedUsers()
    if reader.accept("SHOW", "ATTRIBUTES"):
        return ShowAttributes(reader.name("a user name") if reader.accept("OF", "USER") else None)
    if reader.accept("SHOW", "LIMITS", "OF"):
        return ShowLimits(read_grantee(reader))
    if reader.accept("SHOW", "TOKENS"):
        return ShowTokens(_account(reader), reader.accept("WITH", "ATTRIBUTES"))
    if reader.accept("SHOW", "IDENTITY", "GRANTS"):
        return ShowIdentityGrants()
    return None
