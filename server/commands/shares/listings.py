"""The statements that list and describe shares."""

from collections.abc import Mapping, Sequence

from catalog.store.store import Catalog
from policy.authoring.share_scripts import create_or_alter, grant_read
from policy.sql.definitions import Column, key_of
from policy.statements import shares as statements
from server.commands.audit.shares import audited_share
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.ipc.listings import LISTINGS
from server.query.access.authorize import readable_share
from server.query.listings import Rows, describe_share, owned_shares

ShareListing = (
    statements.ListShares
    | statements.DescribeShare
    | statements.ShowGrants
    | statements.ShowSecureViews
    | statements.ShowRules
    | statements.ShowCreateShare
    | statements.ShowVersion
)


def _text(*names: str) -> tuple[Column, ...]:
    return tuple(Column(name, "VARCHAR") for name in names)


COLUMNS: Mapping[type, Sequence[Column]] = {
    statements.ListShares: LISTINGS["owned_shares"],
    statements.DescribeShare: LISTINGS["owned_shares"][:8],
    statements.ShowCreateShare: _text("statement"),
    statements.ShowVersion: _text("version"),
    statements.ShowGrants: (
        *_text("share_owner", "grantee_name", "grantee_type", "privilege"),
        Column("granted_at", "TIMESTAMP WITH TIME ZONE"),
    ),
    statements.ShowRules: (*_text("rule_name", "action"), Column("patterns", "VARCHAR[]"), *_text("tag", "expression")),
    statements.ShowSecureViews: (
        *_text("schema_name", "view_name", "sql"),
        Column("replaces_table", "BOOLEAN"),
        Column("columns", "VARCHAR[]"),
    ),
}


def list_shares(caller: Caller, statement: ShareListing) -> Reply:
    with caller.store.read() as catalog:
        rows = _rows(catalog, caller, statement)
    return Reply(f"SELECT {len(rows)}", COLUMNS[type(statement)], rows)


def _rows(catalog: Catalog, caller: Caller, statement: ShareListing) -> Rows:
    match statement:
        case statements.ListShares():
            return owned_shares(catalog, caller.principal)
        case statements.DescribeShare(name, url):
            share = readable_share(catalog, caller.principal, url) if url else caller.own_share(catalog, name or "")
            return [describe_share(catalog, share)]
        case statements.ShowCreateShare(name, owner):
            share = audited_share(catalog, caller, owner, name)
            database = catalog.databases.get(share.database_id)
            assert database
            granting = [grant_read(share.name, grant) for grant in catalog.grants.of_share(share.id)]
            return [(f"{sql};",) for sql in (create_or_alter(share, database.name), *granting)]
        case statements.ShowRules(name, owner):
            rules = audited_share(catalog, caller, owner, name).rules
            return [(rule.name, rule.action, rule.patterns or None, rule.tag, rule.expression) for rule in rules]
        case statements.ShowVersion(name):
            return [(caller.own_share(catalog, name).version,)]
        case statements.ShowGrants(name, owner):
            share = audited_share(catalog, caller, owner, name)
            grants, user = catalog.grants.of_share(share.id), catalog.users.get(share.owner_id)
            return [(user and user.name, g.grantee_name, g.grantee_type, "READ", g.granted_at) for g in grants]
        case statements.ShowSecureViews(name, owner):
            views = sorted(
                audited_share(catalog, caller, owner, name).secure_views, key=lambda v: key_of(v.schema, v.name)
            )
            return [(view.schema, view.name, view.sql, view.replaces, view.columns) for view in views]
