"""Who a session's user is, and which databases and shares it has, as of the store's latest state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise

from catalog.errors import FatalError, SqlState, StatementError
from catalog.records import SHARE_URL_PREFIX, Share, ShareSummary, now
from catalog.store.store import Catalog, Store
from policy.enforce.access import may_read
from policy.enforce.exposure import Policy
from policy.enforce.identity import Identity, Principal, identity_of_role, load_principal, principal_of
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold
from policy.sql.tokenizer import Token, TokenKind
from policy.statements.accounts import Grantee
from server.commands.accounts.rules import require_grantee
from server.ipc.requests import Mount, ShareKey, StaleError
from server.replication.redirects import where_to_write
from server.replication.snapshot_cache import SnapshotCache

NO_DATABASE = "postgres"

_RESERVED_NAMES = (NO_DATABASE, "main", "system", "temp", "information_schema", "md_information_schema", "pg_catalog")


@dataclass(frozen=True)
class _Attachment:
    alias: str
    share_id: str
    token: str | None = field(repr=False)
    """Of the URL by which it was attached."""
    preview: Grantee | None = None


class Mounts:
    def __init__(self, store: Store, user_id: str, token_id: str | None, replica: SnapshotCache | None) -> None:
        self._replica = replica
        self._store, self._user_id, self._token_id = store, user_id, token_id
        self._attachments: dict[str, _Attachment] = {}
        self._at_login: tuple[str | None, dict[str, _Attachment]] = (None, {})
        self._last_seen: dict[str, Mount] = {}
        self._draft: tuple[Mount, Policy] | None = None
        self._generation: tuple[int, int] | None = None
        self.principal: Principal
        self.all: tuple[Mount, ...] = ()
        self.current: str | None = None
        """The name of the chosen database."""
        self.refresh()

    def refresh(self, force: bool = False) -> None:
        """Before each statement. Raises FatalError once the login itself no longer holds."""
        generation = (self._store.generation(), self._replica.version if self._replica else 0)
        if not force and generation == self._generation:
            expires_at = self.principal.expires_at
            if expires_at is None or now() < expires_at:
                return
        key = (generation[1], self._user_id, self._token_id, self.current, *self._attachments.values())
        self.principal, mounts, self._last_seen = self._store.remembered(key, self._read)
        if (expires_at := self.principal.expires_at) and expires_at <= now():  # That takes no write.
            with self._store.read() as catalog:
                self._read(catalog)
        if self._draft and any(m.share is None and m.database_id == self._draft[0].database_id for m in mounts):
            mounts = (*mounts, self._draft[0])
        self.all, self._generation = (self.all if mounts == self.all else mounts), generation

    def find(self, name: str | None) -> Mount | None:
        return next((mount for mount in self.all if fold(mount.name) == fold(name or "")), None)

    def require(self, name: str) -> Mount:
        if mount := self.find(name):
            return mount
        if fold(name) in self._attachments:
            message = f'permission denied for "{name}": the share no longer exists, or you may no longer read it'
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
        raise StatementError(SqlState.INVALID_CATALOG_NAME, f'database "{name}" does not exist')

    def require_named(self, tokens: Sequence[Token]) -> None:
        """Say why a statement cannot run, when the share that it would read has been taken away."""
        if fold(self.current or "") in self._attachments:
            self.require(self.current or "")
        if lost := self._attachments.keys() - {fold(mount.name) for mount in self.all}:
            for token, following in pairwise(tokens):
                if token.kind is not TokenKind.STRING and fold(token.value) in lost and following.value == ".":
                    self.require(token.value)

    def last_seen(self, alias: str) -> Mount | None:
        """For the access history: an attached share, even if the user may no longer read it."""
        return self._last_seen.get(fold(alias))

    def is_attached(self, name: str) -> bool:
        return fold(name) in self._attachments

    def connect(self, name: str) -> None:
        """Choose the database that a startup packet names."""
        self._choose(name)
        self._at_login = (self.current, dict(self._attachments))

    def reset(self) -> None:
        self._attachments = dict(self._at_login[1])
        self.use(self._at_login[0])

    def _choose(self, name: str) -> None:
        if mount := self.find(name):
            return self.use(mount.name)
        if self._replica and self._store.remembered(
            ("own", self._user_id, name), lambda c: c.databases.find(self._user_id, name)
        ):
            message = f'your database "{name}" is not on this server, which is a read replica'
            raise FatalError(SqlState.INVALID_CATALOG_NAME, message, where_to_write(self._store))
        key = ("named", self._user_id, self.principal.role_ids, name)
        shares = self._store.remembered(key, lambda catalog: self._readable_by_name(catalog, name))
        if len(shares) > 1:
            with self._store.read() as catalog:
                owners = [user.name for share in shares for user in catalog.users.among([share.owner_id])]
            choices = " or ".join(
                sorted(f'"{owner}.{share.name}"' for owner, share in zip(owners, shares, strict=True))
            )
            message = f'more than one share is named "{name}": connect to {choices}, or to the share\'s URL'
            raise FatalError(SqlState.AMBIGUOUS_ALIAS, message)
        if shares:
            alias = shares[0].name if not is_reserved(shares[0].name) else f"{shares[0].name}_share"
            self._attachments[fold(alias)] = _Attachment(
                alias, shares[0].id, _token_in(name) if name.startswith(SHARE_URL_PREFIX) else None
            )
            return self.use(alias)
        if fold(name) not in (NO_DATABASE, "md:", fold(self.principal.user.name)):
            raise FatalError(SqlState.INVALID_CATALOG_NAME, f'database "{name}" does not exist')
        return None

    def use(self, name: str | None) -> None:
        self.current = name
        self.refresh(force=True)

    def attach(
        self, url: str, alias: str | None, if_not_exists: bool, limit: int, preview: Grantee | None = None
    ) -> None:
        with self._store.read() as catalog:
            share = readable_share(catalog, self.principal, url)
            if preview and share.owner_id != self._user_id:
                message = f'permission denied: only the owner of "{share.name}" can read it as someone else'
                raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
            if preview:
                require_grantee(catalog, self.principal, preview)
        alias = alias or share.name
        check_not_reserved(alias)
        attached = self._attachments.get(fold(alias))
        if self.find(alias) and not (attached and (attached.share_id, attached.preview) == (share.id, preview)):
            if if_not_exists:
                return
            message = f'a database named "{alias}" already exists'
            raise StatementError(SqlState.DUPLICATE_DATABASE, message, "Choose another name with ATTACH … AS alias.")
        if not attached and len(self._attachments) >= limit:
            message = f"too many shares attached to one connection: the limit is {limit}"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "DETACH one first.")
        self._attachments[fold(alias)] = _Attachment(alias, share.id, share.token, preview)
        self.refresh(force=True)

    @contextmanager
    def drafting(self, source: Mount, policy: Policy, reader: Grantee | None) -> Iterator[str]:
        """Mounts one of the user's own databases under a policy that is not saved, and gives its name."""
        assert source.share is None
        with self._store.read() as catalog:
            if reader:
                require_grantee(catalog, self.principal, reader)
            identity = _previewed(catalog, reader)
        key = ShareKey.of_draft(source.database_id)
        name = f"draft_{key.share_id[:8]}"
        self._draft = replace(source, name=name, share=key, listed=False, preview=identity), policy
        self.refresh(force=True)
        try:
            yield name
        finally:
            self._draft, self._generation = None, None

    def detach(self, alias: str, if_exists: bool) -> None:
        if not self.is_attached(alias) and self.find(alias):
            message = f'"{alias}" is one of your own databases, which are always attached'
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, message, "DROP DATABASE removes it.")
        if self._attachments.pop(fold(alias), None) is None and not if_exists:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, f'no share is attached as "{alias}"')
        self.use(None if fold(self.current or "") == fold(alias) else self.current)

    def policy_of(self, mount: Mount) -> Policy:
        """The very version that the mount names, or StaleError."""
        assert mount.share
        if self._draft and mount == self._draft[0]:
            return self._draft[1]
        with self._store.read() as catalog:
            share = catalog.shares.get(mount.share.share_id)
        if share is None or share.policy_version != mount.share.policy_version:
            raise StaleError
        return Policy(share.include_pattern, share.secure_views)

    def _read(self, catalog: Catalog) -> tuple[Principal, tuple[Mount, ...], dict[str, Mount]]:
        self.principal = load_principal(catalog, self._user_id, self._token_id)
        return self.principal, (*self._own(catalog), *self._shares(catalog)), self._last_seen

    def _own(self, catalog: Catalog) -> list[Mount]:
        user, chosen = self.principal.user, self.current
        return [
            Mount(d.name, user.id, user.name, d.id, None, listed=chosen is None or fold(chosen) == fold(d.name))
            for d in (catalog.databases.owned_by(user.id) if self.principal.is_builder else ())
            if not self.is_attached(d.name)
        ]

    def _shares(self, catalog: Catalog) -> list[Mount]:
        mounts, self._last_seen = [], {}
        grants = catalog.grants.held_by(self._user_id, self.principal.role_ids) if self._attachments else ()
        for attachment in self._attachments.values():
            share = catalog.shares.summary(attachment.share_id)
            owner = share and catalog.users.get(share.owner_id)
            if not (share and owner):
                continue
            preview = _previewed(catalog, attachment.preview) if owner.id == self._user_id else None
            mount = Mount(
                attachment.alias,
                owner.id,
                owner.name,
                share.database_id,
                self._key(catalog, share),
                True,
                share.name,
                preview,
            )
            self._last_seen[fold(attachment.alias)] = mount
            is_readable = may_read(self.principal, share, grants, has_url=attachment.token == share.token)
            if is_readable and (preview is None) == (attachment.preview is None):
                mounts.append(mount)
        return mounts

    def _key(self, catalog: Catalog, share: ShareSummary) -> ShareKey:
        database = catalog.databases.get(share.database_id)
        file_name = self._replica.choose(catalog, share) if self._replica else share.snapshot_file
        return replace(ShareKey.of(share), snapshot_file=file_name, database_name=database.name if database else "")

    def _readable_by_name(self, catalog: Catalog, name: str) -> list[ShareSummary]:
        grants = catalog.grants.held_by(self._user_id, self.principal.role_ids)
        is_url = name.startswith(SHARE_URL_PREFIX)

        def readable(shares: Sequence[ShareSummary | None]) -> list[ShareSummary]:
            return [share for share in shares if share and may_read(self.principal, share, grants, has_url=is_url)]

        if is_url:
            return readable([catalog.shares.by_token(_token_in(name))])
        splits = ((name[:index], name[index + 1 :]) for index, char in enumerate(name[:256]) if char == ".")
        owned = (catalog.shares.find(user.id, rest) for owner, rest in splits if (user := catalog.users.find(owner)))
        return readable(catalog.shares.named(name)) or readable(list(owned))


def _previewed(catalog: Catalog, who: Grantee | None) -> Identity | None:
    if who and who.kind == "ROLE":
        role = catalog.roles.find(who.name)
        return identity_of_role(catalog, role) if role else None
    user = catalog.users.find(who.name) if who else None
    return principal_of(catalog, user).identity if user else None


def readable_share(catalog: Catalog, principal: Principal, url: str) -> Share:
    """One that the user may not read fails like one that does not exist."""
    if not url.startswith(SHARE_URL_PREFIX):
        hint = "To use a DuckDB file, put it in your folder and run CREATE DATABASE name FROM 'file'."
        message = f"only a share can be attached, by its URL: {SHARE_URL_PREFIX}<share>/<token>"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, hint)
    share = catalog.shares.by_token(_token_in(url))
    if share is None or not may_read(principal, share, catalog.grants.of_share(share.id), has_url=True):
        raise StatementError(
            SqlState.INVALID_CATALOG_NAME, "the share at this URL does not exist, or you may not read it"
        )
    return share


def is_reserved(name: str) -> bool:
    return fold(name) in _RESERVED_NAMES or fold(name).startswith((GENERATED_PREFIX, "md:"))


def check_not_reserved(name: str) -> None:
    if is_reserved(name):
        raise StatementError(SqlState.RESERVED_NAME, f'the name "{name}" is reserved')


def _token_in(url: str) -> str:
    return url.rpartition("/")[2]
