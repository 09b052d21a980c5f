"""Chooses a session's first database, and attaches and detaches shares. What may be read is decided in `access`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from catalog.errors import FatalError, SqlState, StatementError
from catalog.records import SHARE_URL_PREFIX, Policy, ShareSummary
from catalog.store.store import Store
from policy.enforce.identity import Acting, Preview
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold
from policy.statements.accounts import Grantee
from server.history.refusals import MAX_NAME_CHARS
from server.ipc.values import Mount, ShareKey
from server.query.access.accounts import require_grantee
from server.query.access.authorize import Attachment, previewed, readable_by_name, readable_share, token_in
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.access.saved_shares import saved_aliases
from server.query.access_log import AccessLog
from server.replication.redirects import where_to_write

_RESERVED_NAMES = (NO_DATABASE, "main", "system", "temp", "information_schema", "md_information_schema", "pg_catalog")


class Attachments:
    def __init__(self, store: Store, mounts: Mounts, log: AccessLog, limit: int) -> None:
        self._store, self._mounts, self._log, self._limit = store, mounts, log, limit
        self._at_login: tuple[str | None, dict[str, Attachment]] = (None, {})
        self._made_for_another: dict[str, Acting] = {}
        self._own_choice: str | None = None
        self._others_choice: tuple[Acting, str | None] | None = None
        self._current_at_switch: str | None = None

    def connect(self, name: str) -> None:
        """Chooses the database that a startup packet names."""
        self._choose(name)
        self._at_login = (self._mounts.current, dict(self._mounts.attachments))
        self._own_choice = self._current_at_switch = self._mounts.current

    def reset(self) -> None:
        self._made_for_another.clear()
        self._others_choice, self._own_choice, self._current_at_switch = None, self._at_login[0], self._at_login[0]
        self._mounts.attachments = dict(self._at_login[1])
        self._mounts.use(self._at_login[0])

    def prepare_switch(self, wanted: Acting) -> None:
        """Undoes each ATTACH and USE that was run for someone else, since a URL or a name may be theirs alone.

        The database that they chose comes back with them, so a passing switch sends no write to another one.
        """
        mounts = self._mounts
        if mounts.acting == Acting():
            self._own_choice = mounts.current
        elif mounts.current != self._current_at_switch:
            self._others_choice = mounts.acting, mounts.current
        for alias in [alias for alias, acting in self._made_for_another.items() if not _goes_on(acting, wanted)]:
            del self._made_for_another[alias]
            mounts.forget(alias)
            if self._others_choice and fold(self._others_choice[1] or "") == alias:
                self._others_choice = None
        for saved in saved_aliases(mounts):
            mounts.forget(saved)
        other = self._others_choice
        mounts.current = self._current_at_switch = (
            other[1] if other and _goes_on(other[0], wanted) else self._own_choice
        )

    def attach(self, url: str, alias: str | None, if_not_exists: bool, preview: Grantee | None = None) -> None:
        """`url` may also be a name by which the user could connect to the share."""
        share = self._to_attach(url, is_preview=preview is not None)
        if preview:
            with self._store.read() as catalog:
                require_grantee(catalog, self._mounts.principal, preview)
        alias = alias or share.name
        check_not_reserved(alias)
        attached = self._mounts.attachments.get(fold(alias))
        if self._mounts.find(alias) and not (attached and (attached.share_id, attached.preview) == (share.id, preview)):
            if if_not_exists:
                return
            message = f'a database named "{alias}" already exists'
            raise StatementError(SqlState.DUPLICATE_DATABASE, message, "Choose another name with ATTACH … AS alias.")
        if not attached and len(self._mounts.attachments) - len(saved_aliases(self._mounts)) >= self._limit:
            message = f"too many shares attached to one connection: the limit is {self._limit}"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "DETACH one first.")
        attachment = Attachment(alias, share.id, share.token if url.startswith(SHARE_URL_PREFIX) else None, preview)
        if self._mounts.acting != Acting() and attachment != attached:
            self._made_for_another[fold(alias)] = self._mounts.acting
        self._mounts.attachments[fold(alias)] = attachment
        self._mounts.refresh(force=True)

    def only_preview(self, reader: Grantee) -> None:
        """From now on the session reads its chosen share as this reader, and has nothing else of its user's."""
        mounts = self._mounts
        chosen = mounts.attachments.get(fold(mounts.current or ""))
        with self._store.read() as catalog:
            share = chosen and catalog.shares.get(chosen.share_id)
        if not share:
            hint = "Give the share's name, owner.share, or its URL."
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, "with read_as, database must name a share", hint)
        self._to_attach(share.url, is_preview=True)
        with self._store.read() as catalog:
            require_grantee(catalog, mounts.principal, reader)
        mounts.login = replace(mounts.login, preview=Preview(share.id, reader.kind, reader.name))
        mounts.switch(mounts.acting)

    def detach(self, alias: str, if_exists: bool) -> None:
        if not self._mounts.is_attached(alias) and self._mounts.find(alias):
            message = f'"{alias}" is one of your own databases, which are always attached'
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, message, "DROP DATABASE removes it.")
        if self._mounts.attachments.pop(fold(alias), None) is None and not if_exists:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, f'no share is attached as "{alias}"')
        self._mounts.use(None if fold(self._mounts.current or "") == fold(alias) else self._mounts.current)

    @contextmanager
    def drafting(
        self, source: Mount, policy: Policy, snapshot_file: str | None, reader: Grantee | None
    ) -> Iterator[str]:
        """Mounts a database of the user's, or a snapshot of it, under an unsaved policy, and gives its name."""
        assert source.share is None
        with self._store.read() as catalog:
            if reader:
                require_grantee(catalog, self._mounts.principal, reader)
            identity = previewed(catalog, reader)
        key = replace(ShareKey.of_draft(source.database_id, snapshot_file), database_name=source.name)
        name = f"draft_{key.share_id[:8]}"
        self._mounts.draft = replace(source, name=name, share=key, listed=False, preview=identity), policy
        self._mounts.refresh(force=True)
        try:
            yield name
        finally:
            self._mounts.end_draft()

    def _choose(self, name: str) -> None:
        if mount := self._mounts.find(name):
            return self._mounts.use(mount.name)
        principal, user_id = self._mounts.principal, self._mounts.principal.user.id
        if principal.is_on_replica and self._store.cached(
            ("own", user_id, name), lambda catalog: catalog.databases.find(user_id, name)
        ):
            message = f'your database "{name}" is not on this server, which is a read replica'
            raise FatalError(SqlState.INVALID_CATALOG_NAME, message, where_to_write(self._store))
        shares = self._readable_by_name(name)
        if len(shares) > 1:
            raise FatalError(SqlState.AMBIGUOUS_ALIAS, self._ambiguity(name, shares, "connect to {}, or to"))
        if shares:
            alias = shares[0].name if not is_reserved(shares[0].name) else f"{shares[0].name}_share"
            token = token_in(name) if name.startswith(SHARE_URL_PREFIX) else None
            self._mounts.attachments[fold(alias)] = Attachment(alias, shares[0].id, token)
            return self._mounts.use(alias)
        if fold(name) not in (NO_DATABASE, "md:", fold(principal.login_name)):
            self._log.refused("CONNECT", name, SqlState.INVALID_CATALOG_NAME)
            raise FatalError(SqlState.INVALID_CATALOG_NAME, f'database "{name}" does not exist')
        return None

    def _to_attach(self, url: str, is_preview: bool) -> ShareSummary:
        principal = self._mounts.principal
        shares = [] if url.startswith(SHARE_URL_PREFIX) or len(url) > MAX_NAME_CHARS else self._readable_by_name(url)
        if len(shares) > 1:
            raise StatementError(SqlState.AMBIGUOUS_ALIAS, self._ambiguity(url, shares, "attach {}, or"))
        try:
            with self._store.read() as catalog:
                share = shares[0] if shares else readable_share(catalog, principal, url)
            if is_preview and share.owner_id != principal.user.id:
                message = f'permission denied: only the owner of "{share.name}" can read it as someone else'
                raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
        except StatementError as error:
            if error.sqlstate in (SqlState.INSUFFICIENT_PRIVILEGE, SqlState.INVALID_CATALOG_NAME):
                self._log.refused("ATTACH", url, error.sqlstate)
            raise
        return share

    def _readable_by_name(self, name: str) -> list[ShareSummary]:
        principal = self._mounts.principal
        key = ("named", principal.reader, principal.role_ids, name)
        return self._store.cached(key, lambda catalog: readable_by_name(catalog, principal, name))

    def _ambiguity(self, name: str, shares: list[ShareSummary], advice: str) -> str:
        with self._store.read() as catalog:
            owners = [user.name for share in shares for user in catalog.users.among([share.owner_id])]
        choices = " or ".join(sorted(f'"{owner}.{s.name}"' for owner, s in zip(owners, shares, strict=True)))
        return f'more than one share is named "{name}": {advice.format(choices)} the share\'s URL'


def _goes_on(earlier: Acting, wanted: Acting) -> bool:
    """Whether it is still the same identity, at most with more attributes."""
    return earlier.name == wanted.name and set(earlier.attributes) <= set(wanted.attributes)


def is_reserved(name: str) -> bool:
    return fold(name) in _RESERVED_NAMES or fold(name).startswith((GENERATED_PREFIX, "md:"))


def check_not_reserved(name: str) -> None:
    if is_reserved(name):
        raise StatementError(SqlState.RESERVED_NAME, f'the name "{name}" is reserved')
