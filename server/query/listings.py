"""The rows of the system tables that come from the catalog: `md_information_schema`, databases and roles."""

from collections import defaultdict
from collections.abc import Sequence

from catalog.records import Grant, ShareSummary
from catalog.store.store import Catalog
from policy.enforce.access import is_listed, may_read
from policy.enforce.identity import Principal
from policy.sql.quoting import fold
from server.query.access.accounts import visible_roles, visible_users

Rows = Sequence[Sequence[object]]


def listing_rows(catalog: Catalog, principal: Principal, name: str) -> Rows:
    listings = {
        "owned_shares": owned_shares,
        "shared_with_me": _shared_with_me,
        "databases": _databases,
        "roles": _roles,
    }
    return listings[name](catalog, principal)


def owned_shares(catalog: Catalog, principal: Principal) -> Rows:
    grants = defaultdict(list)
    for grant in catalog.grants.of_owner(principal.user.id):
        grants[grant.share_id].append({"grantee_name": grant.grantee_name, "grantee_type": grant.grantee_type})
    return [
        (*describe_share(catalog, share), grants[share.id], share.include_pattern)
        for share in catalog.shares.owned_by(principal.user.id)
    ]


def describe_share(catalog: Catalog, share: ShareSummary) -> tuple[object, ...]:
    database = catalog.databases.get(share.database_id)
    source = (database and database.name, share.database_id)
    return (share.name, share.url, *source, share.access, share.visibility, share.update, share.created_at)


def _shared_with_me(catalog: Catalog, principal: Principal) -> Rows:
    grants = _grants(catalog, principal)
    shares = [share for share in catalog.shares.all() if is_listed(principal, share, grants)]
    owners = _owner_names(catalog, shares)
    return [
        (s.name, s.url, owners[s.owner_id], s.visibility, s.created_at, s.updated_at, s.update, s.access)
        for s in shares
    ]


def _databases(catalog: Catalog, principal: Principal) -> Rows:
    """Lists the user's databases and shares, each under a name that connects to it."""
    user, grants = principal.reader, _grants(catalog, principal)
    own = [database.name for database in catalog.databases.owned_by(user.id) if principal.is_builder]
    readable = [share for share in catalog.shares.all() if may_read(principal, share, grants, has_url=False)]
    names = [fold(name) for name in (*own, *(share.name for share in readable))]
    owners = _owner_names(catalog, readable)
    return [(name, user.name) for name in own] + [
        (s.name if names.count(fold(s.name)) == 1 else f"{owners[s.owner_id]}.{s.name}", owners[s.owner_id])
        for s in readable
        if s.owner_id == user.id or is_listed(principal, s, grants)
    ]


def _roles(catalog: Catalog, principal: Principal) -> Rows:
    users = [(user.name, True) for user in visible_users(catalog, principal)]
    return users + [(role.name, False) for role in visible_roles(catalog, principal)]


def _grants(catalog: Catalog, principal: Principal) -> list[Grant]:
    return catalog.grants.held_by(principal.reader.id, principal.role_ids)


def _owner_names(catalog: Catalog, shares: Sequence[ShareSummary]) -> dict[str, str]:
    return {user.id: user.name for user in catalog.users.among({share.owner_id for share in shares})}
