"""Decides which databases and shares a login has. Every mount that an engine is told of comes from here."""

import hmac
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from catalog.errors import SqlState, StatementError
from catalog.records import SHARE_URL_PREFIX, Share, ShareSummary
from catalog.store.store import Catalog
from policy.enforce.access import may_read
from policy.enforce.acting import act, nobody
from policy.enforce.identity import Acting, Identity, Login, Principal, identity_of_role, load_principal, principal_of
from policy.sql.quoting import fold
from policy.statements.accounts import Grantee
from server.base.logs import fields
from server.ipc.values import Mount, ShareKey
from server.replication.snapshot_files import SnapshotFiles

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attachment:
    """A share that a session has asked for. It grants nothing: `authorize` decides anew after each change."""

    alias: str
    share_id: str
    token: str | None = field(repr=False)
    """The token of the URL by which the share was attached."""
    preview: Grantee | None = None
    url_proof: str = field(default="", repr=False)
    """What a builder's view has in the place of the token."""


@dataclass(frozen=True)
class Authorized:
    principal: Principal
    mounts: tuple[Mount, ...]
    attached: tuple[Mount, ...]
    """Each attached share that still exists, whether or not the user may read it."""
    refusal: StatementError | None = None
    """Why the login may not act as it asks to. It has no mounts then."""


def authorize(
    catalog: Catalog,
    login: Login,
    acting: Acting,
    current: str | None,
    attachments: Sequence[Attachment],
    snapshot_files: SnapshotFiles,
) -> Authorized:
    own = load_principal(catalog, login)
    try:
        principal = act(catalog, own, acting)
    except StatementError as error:
        return Authorized(nobody(own), (), (), replace(error))
    user, aliases = principal.user, {fold(attachment.alias) for attachment in attachments}
    shared = catalog.shares.shared_databases(user.id) if principal.is_builder else ()
    mounts = [
        Mount(d.name, user.id, user.name, d.id, None, fold(current or d.name) == fold(d.name), is_shared=d.id in shared)
        for d in (catalog.databases.owned_by(user.id) if principal.is_builder else ())
        if fold(d.name) not in aliases
    ]
    grants, attached = catalog.grants.held_by(principal.reader.id, principal.role_ids) if attachments else (), []
    for attachment in attachments:
        share = catalog.shares.summary(attachment.share_id)
        owner = share and catalog.users.get(share.owner_id)
        if not (share and owner):
            continue
        database, file = catalog.databases.get(share.database_id), snapshot_files.choose(catalog, share)
        key = replace(ShareKey.of(share), snapshot_file=file, database_name=database.name if database else "")
        asked = Grantee(login.preview.kind, login.preview.name) if login.preview else attachment.preview
        previewer = principal.reader if login.preview else user
        preview = previewed(catalog, asked) if owner.id == previewer.id else None
        mount = Mount(attachment.alias, owner.id, owner.name, share.database_id, key, True, share.name, preview)
        attached.append(mount)
        has_url = attachment.token == share.token or attachment.url_proof == url_proof(share.token, user.id)
        is_readable = may_read(principal, share, grants, has_url=has_url)
        if is_readable and (preview is None) == (asked is None):
            mounts.append(mount)
    return Authorized(principal, tuple(mounts), tuple(attached))


def previewed(catalog: Catalog, who: Grantee | None) -> Identity | None:
    if who and who.kind == "ROLE":
        role = catalog.roles.find(who.name)
        return identity_of_role(catalog, role) if role else None
    user = catalog.users.find(who.name) if who else None
    return principal_of(catalog, user).identity if user else None


def readable_by_name(catalog: Catalog, principal: Principal, name: str) -> list[ShareSummary]:
    """Returns the readable shares that a name may mean. The name is a URL, a share's name, or `owner.share`."""
    if name.startswith(SHARE_URL_PREFIX):
        return _readable(catalog, principal, [catalog.shares.by_token(token_in(name))], has_url=True)
    found = _readable(catalog, principal, catalog.shares.named(name))
    return found or _readable(catalog, principal, catalog.shares.qualified(name))


def readable_share(catalog: Catalog, principal: Principal, url: str) -> Share:
    """A share that the user may not read fails like one that does not exist."""
    if not url.startswith(SHARE_URL_PREFIX):
        hint = (
            f"Give 'owner.share', or its URL: {SHARE_URL_PREFIX}<share>/<token>."
            " To use a DuckDB file, put it in your folder and run CREATE DATABASE name FROM 'file'."
        )
        message = "only a share can be attached, and none that you may read has this name"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, hint)
    share = catalog.shares.by_token(token_in(url))
    if share is None or not _readable(catalog, principal, [share], has_url=True):
        message = "the share at this URL does not exist, or you may not read it"
        raise StatementError(SqlState.INVALID_CATALOG_NAME, message)
    return share


def url_proof(token: str, user_id: str) -> str:
    """Returns what shows that this user had a share's URL. Neither the URL nor another user's proof follows from it."""
    return hmac.new(token.encode(), user_id.encode(), "sha256").hexdigest()


def token_in(url: str) -> str:
    return url.rpartition("/")[2]


def _readable(
    catalog: Catalog, principal: Principal, shares: Iterable[ShareSummary | None], has_url: bool = False
) -> list[ShareSummary]:
    grants, readable = catalog.grants.held_by(principal.reader.id, principal.role_ids), []
    for share in filter(None, shares):
        if decision := may_read(principal, share, grants, has_url=has_url):
            readable.append(share)
        else:
            log.info("share refused", extra=fields(user=principal.user.name, share=share.name, reason=decision.reason))
    return readable
