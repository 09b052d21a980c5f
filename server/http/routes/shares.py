"""Shares as they are saved: listing, publishing, granting and dropping them."""

from datetime import datetime
from uuid import UUID

from pydantic import Field

from catalog.records import Access, GranteeType, Update, Visibility
from policy.sql.quoting import quote_identifier
from server.http.api_session import PathName, TheSession
from server.http.middleware import READING_ROUTE, TheApp, TheRequester, guarded_router
from server.http.models import Body, Done, Record
from server.ipc.listings import LISTINGS
from server.query.listings import listing_rows

router = guarded_router("Shares")


class Grantee(Record):
    grantee_name: str
    grantee_type: GranteeType


class Grant(Grantee):
    granted_at: datetime


class _Share(Record):
    name: str
    url: str = Field(description="What `ATTACH` takes, and a database name to connect to.")
    access: Access
    visibility: Visibility
    update: Update
    created_ts: datetime


class OwnedShare(_Share):
    id: str = Field(description="It stays when the share changes hands, and no later share has it.")
    source_db_name: str
    source_db_uuid: UUID
    grants: list[Grantee]
    include_pattern: list[str] | None = Field(description="Null includes everything, and an empty list nothing.")
    filtered: bool = Field(description="Whether it has a pattern, a rule or a secure view.")
    updated_ts: datetime


class ReceivedShare(_Share):
    owner: str
    updated_ts: datetime


class Shares(Body):
    owned_shares: list[OwnedShare]
    shared_with_me: list[ReceivedShare] = Field(description="Those that the caller may read, except hidden ones.")


class Finding(Record):
    severity: str
    code: str
    object: str
    message: str
    fix: str | None = Field(description="A statement that mends it.")


class ShareUrl(Record):
    share_url: str


@router.get("/shares", openapi_extra=READING_ROUTE)
def list_shares(app: TheApp, requester: TheRequester) -> Shares:
    """The caller's own shares, and those shared with them, as in `md_information_schema`."""
    principal = requester.principal
    with app.store.read() as catalog:
        listings = {
            name: [
                dict(zip((column.name for column in LISTINGS[name]), row, strict=True))
                for row in listing_rows(catalog, principal, name)
            ]
            for name in Shares.model_fields
        }
        owned, secured = catalog.shares.owned_by(principal.user.id), catalog.shares.restricting(principal.user.id)
    for listed, share in zip(listings["owned_shares"], owned, strict=True):
        is_filtered = share.include_pattern is not None or bool(share.exclude_pattern) or share.id in secured
        listed |= {"id": share.id, "filtered": is_filtered, "updated_ts": share.updated_at}
    return Shares.model_validate(listings)


@router.delete("/shares/{share}")
def drop_share(share: PathName, session: TheSession) -> Done:
    """`DROP SHARE`."""
    return session.run(f"DROP SHARE {quote_identifier(share)}")


@router.get("/shares/{share}/findings")
def check_share(share: PathName, session: TheSession) -> list[Finding]:
    """`CHECK SHARE`."""
    return [Finding(**record) for record in session.records(f"CHECK SHARE {quote_identifier(share)}")]


@router.get("/shares/{share}/publish-findings")
def check_publishing(share: PathName, session: TheSession) -> list[Finding]:
    """What `CHECK UPDATE SHARE` finds and `CHECK SHARE` does not: what publishing now would bring about."""
    present = session.records(f"CHECK SHARE {quote_identifier(share)}")
    known = {(record["code"], record["object"]) for record in present}
    coming = session.records(f"CHECK UPDATE SHARE {quote_identifier(share)}")
    return [Finding(**record) for record in coming if (record["code"], record["object"]) not in known]


@router.post("/shares/{share}/publish")
def publish_share(share: PathName, session: TheSession) -> Done:
    """`UPDATE SHARE`: gives a manual share the database's present data."""
    return session.run(f"UPDATE SHARE {quote_identifier(share)}")


@router.post("/shares/{share}/rotate-url")
def rotate_url(share: PathName, session: TheSession) -> ShareUrl:
    """`ALTER SHARE … ROTATE URL`."""
    return ShareUrl(share_url=session.value(f"ALTER SHARE {quote_identifier(share)} ROTATE URL"))


@router.get("/shares/{share}/grants")
def list_grants(share: PathName, session: TheSession) -> list[Grant]:
    """`SHOW GRANTS ON SHARE`."""
    return [Grant(**record) for record in session.records(f"SHOW GRANTS ON SHARE {quote_identifier(share)}")]


@router.put("/shares/{share}/grants/{type}/{name}")
def grant_read(share: PathName, type: GranteeType, name: PathName, session: TheSession) -> Done:
    """`GRANT READ ON SHARE`."""
    return session.run(f"GRANT READ ON SHARE {quote_identifier(share)} TO {type} {quote_identifier(name)}")


@router.delete("/shares/{share}/grants/{type}/{name}")
def revoke_read(share: PathName, type: GranteeType, name: PathName, session: TheSession) -> Done:
    """`REVOKE READ ON SHARE`."""
    return session.run(f"REVOKE READ ON SHARE {quote_identifier(share)} FROM {type} {quote_identifier(name)}")
