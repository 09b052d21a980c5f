"""Records an account statement for the admins, and for each owner whose readers it changes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from catalog.names import name_key
from catalog.records import Actor, Role, ShareSummary, User
from catalog.store.store import Catalog, Store
from policy.enforce.access import may_read
from policy.enforce.identity import principal_of
from policy.sql.quoting import quote_literal
from policy.statements import accounts as statements
from policy.statements.accounts import AccountStatement, Grantee


@dataclass(frozen=True)
class _AccountAccess:
    facts: dict[str, object]
    """All that policies can ask about the user."""
    shares: frozenset[ShareSummary]


@contextmanager
def recording(catalog: Catalog, actor: Actor | None, statement: AccountStatement) -> Iterator[None]:
    """Surrounds the statement, inside its transaction. `actor` is None for an operator at the command line."""
    names, shares = _affected(catalog, statement), catalog.shares.all()
    before = {name: _access_of(catalog, name, shares) for name in names}
    roles = _affected_roles(catalog, statement)
    is_gain, readable_by = isinstance(statement, statements.GrantRole), catalog.roles.shares_readable_by_holders
    roles_before = {
        role: (catalog.roles.held_by(role), frozenset() if is_gain else readable_by(role)) for role in roles
    }
    yield
    action, detail = _describe(statement)
    entries: list[tuple[str, ShareSummary | None]] = [(detail, None)]
    # One row tells an owner of a change to a role, however many users hold it.
    share_ids: set[str] = set()
    for role, (held, readable) in roles_before.items():
        if isinstance(statement, statements.DropRole) or catalog.roles.held_by(role) != held:
            share_ids |= readable_by(role) if is_gain else readable
    if isinstance(statement, statements.ChangeIdentityGrants):
        share_ids |= _shares_within_reach(catalog, statement, shares)
    entries += ((detail, share) for share in shares if share.id in share_ids)
    # With a password or a link that they chose, an admin can log in as the reader.
    lends_login = getattr(statement, "password", None) is not None or isinstance(statement, statements.LinkUser)
    for name, old in before.items():
        new = _access_of(catalog, name, shares)
        changes = [
            f"{fact} {old.facts.get(fact)} → {value}"
            for fact, value in new.facts.items()
            if old.facts.get(fact) != value
        ]
        if (
            changes
            or new.shares != old.shares
            or (lends_login and not (actor and name_key(name) == name_key(actor.login_name)))
        ):
            summary = f"{name}: {'; '.join(changes)}" if changes else detail
            entries += ((summary, share) for share in old.shares | new.shares)
    catalog.history.record_changes(actor, action, entries)


def record_new_token(store: Store, catalog: Catalog, actor: Actor, statement: statements.CreateToken) -> None:
    """Records a token in its transaction. An admin who makes another's can log in as them, so owners are told too."""
    action, detail = _describe(statement)
    shares: frozenset[ShareSummary] = frozenset()
    if (account := statement.account) and name_key(account) != name_key(actor.login_name):
        # An app may make many tokens a second, and what its account can read stays the same until the catalog changes.
        shares = store.cached(("readable", account), lambda read: _access_of(read, account, read.shares.all()).shares)
    catalog.history.record_changes(actor, action, [(detail, share) for share in (None, *shares)])


def _affected(catalog: Catalog, statement: AccountStatement) -> list[str]:
    match statement:
        case statements.GrantRole() | statements.RevokeRole():
            return [grantee.name for grantee in statement.grantees if grantee.kind == "USER"]
        case (
            statements.CreateRole()
            | statements.DropRole()
            | statements.CreateToken()
            | statements.DropToken()
            | statements.ChangeIdentityGrants()
        ):
            return []
    return [getattr(statement, "name", "")]


def _affected_roles(catalog: Catalog, statement: AccountStatement) -> list[Role]:
    names = [statement.name] if isinstance(statement, statements.DropRole) else []
    if isinstance(statement, statements.GrantRole | statements.RevokeRole):
        names = [grantee.name for grantee in statement.grantees if grantee.kind == "ROLE"]
    return list(filter(None, map(catalog.roles.find, names)))


def _shares_within_reach(
    catalog: Catalog, statement: statements.ChangeIdentityGrants, shares: Sequence[ShareSummary]
) -> set[str]:
    """Returns the shares that can be read or changed as those acted for, with the attributes, or audited."""

    def find(who: Grantee) -> User | Role | None:
        return catalog.users.find(who.name) if who.kind == "USER" else catalog.roles.find(who.name)

    if statement.privilege == "AUDIT":
        return {share.id for share in shares}
    targets = [subject for subject in statement.subjects if isinstance(subject, Grantee)]
    readers = list(filter(None, map(find, targets or statement.grantees)))
    if not targets:  # An attribute can be set while acting for someone else too.
        acted_ids = {grant.target_id for grant in catalog.identity_grants.all() if grant.target_id}
        readers += (*catalog.users.among(acted_ids), *(role for role in catalog.roles.all() if role.id in acted_ids))
    found: set[str] = set()
    for reader in readers:
        if isinstance(reader, User):
            user_id, role_ids, is_member = reader.id, principal_of(catalog, reader).role_ids, not reader.guest
        else:
            holders = (reader, *catalog.roles.roles_holding(reader))
            role_ids = frozenset(role.id for each in holders for role in (each, *catalog.roles.held_by(each)))
            user_id, is_member = "", True
            found |= catalog.roles.shares_readable_by_holders(reader)
        found |= {grant.share_id for grant in catalog.grants.held_by(user_id, role_ids)}
        is_open = {"UNRESTRICTED": True, "ORGANIZATION": is_member}
        found |= {share.id for share in shares if share.owner_id == user_id or is_open.get(share.access)}
    return found


def _access_of(catalog: Catalog, name: str, shares: Sequence[ShareSummary]) -> _AccountAccess:
    user = catalog.users.find(name)
    if user is None or not shares:
        return _AccountAccess({}, frozenset())
    principal = principal_of(catalog, user)
    grants = catalog.grants.held_by(user.id, principal.role_ids)
    facts = {"email": user.email, "roles": list(principal.identity.roles), "attributes": dict(user.attributes)}
    readable = (s for s in shares if s.owner_id != user.id and may_read(principal, s, grants, has_url=True))
    return _AccountAccess({**facts, "disabled": user.disabled}, frozenset(readable))


def _describe(statement: AccountStatement) -> tuple[str, str]:
    """Returns the action and its detail. They are written afresh, since the statement's text may hold a password."""
    match statement:
        case statements.CreateUser() | statements.AlterUser():
            disabled = getattr(statement, "disabled", None)
            options = [
                statement.email is not None
                and f"EMAIL {quote_literal(statement.email) if statement.email else 'NULL'}",
                statement.password is not None and "PASSWORD",
                getattr(statement, "guest", False) and "GUEST",
                disabled is not None and ("DISABLE" if disabled else "ENABLE"),
            ]
            verb = "CREATE" if isinstance(statement, statements.CreateUser) else "ALTER"
            return f"{verb} USER", " ".join([statement.name, *(str(option) for option in options if option)])
        case statements.SetUserAttribute(name, attribute, value):
            if value is None:
                return "ALTER USER", f"{name} RESET ATTRIBUTE {attribute}"
            return "ALTER USER", f"{name} SET ATTRIBUTE {attribute} = {quote_literal(value)}"
        case statements.LinkUser(name, issuer, subject):
            return "ALTER USER", f"{name} LINK ISSUER {quote_literal(issuer)} SUBJECT {quote_literal(subject)}"
        case statements.UnlinkUser(name):
            return "ALTER USER", f"{name} UNLINK"
        case statements.SetLimit(holder, limit, amount):
            change = f"RESET LIMIT {limit}" if amount is None else f"SET LIMIT {limit} = {amount:.15g}"
            return f"ALTER {holder.kind}", f"{holder.name} {change}"
        case statements.SetUserDialect(name, dialect):
            return "ALTER USER", f"{name} SET dialect = {dialect or 'DEFAULT'}"
        case statements.GrantRole(role, grantees) | statements.RevokeRole(role, grantees):
            verb, word = ("GRANT", "TO") if isinstance(statement, statements.GrantRole) else ("REVOKE", "FROM")
            return f"{verb} ROLE", f"{role} {word} {', '.join(f'{each.kind} {each.name}' for each in grantees)}"
        case statements.ChangeIdentityGrants(change, privilege, subjects, grantees):
            on, to = (
                ", ".join(f"ATTRIBUTE {who}" if isinstance(who, str) else f"{who.kind} {who.name}" for who in names)
                for names in (subjects, grantees)
            )
            return f"{change} {privilege}", f"ON {on} " * bool(on) + f"{'TO' if change == 'GRANT' else 'FROM'} {to}"
        case statements.CreateToken(name, account) | statements.DropToken(name, account):
            verb = "CREATE" if isinstance(statement, statements.CreateToken) else "DROP"
            values = ", ".join(f"{key} = {quote_literal(value)}" for key, value in getattr(statement, "attributes", ()))
            return f"{verb} TOKEN", name + f" FOR {account}" * bool(account) + f" ATTRIBUTE {values}" * bool(values)
    actions: dict[type, str] = {
        statements.CreateServiceAccount: "CREATE SERVICE ACCOUNT",
        statements.DropUser: "DROP USER",
        statements.CreateRole: "CREATE ROLE",
        statements.DropRole: "DROP ROLE",
    }
    return actions[type(statement)], getattr(statement, "name", "")
