"""A session's user, databases and shares, kept in step with the catalog."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from catalog.errors import SqlState, StatementError
from catalog.records import Policy, now
from catalog.store.store import Catalog, Store
from policy.enforce.acting import nobody, with_attributes
from policy.enforce.identity import Acting, Login, Principal
from policy.sql.quoting import fold
from policy.sql.tokenizer import Token, TokenKind
from server.ipc.replies import StaleError
from server.ipc.values import Mount
from server.query.access.authorize import Attachment, Authorized, authorize
from server.replication.snapshot_files import SnapshotFiles

NO_DATABASE = "postgres"


class Mounts:
    def __init__(self, store: Store, login: Login, snapshot_files: SnapshotFiles) -> None:
        self._store, self.login, self._snapshot_files = store, login, snapshot_files
        self.attachments: dict[str, Attachment] = {}
        """What the session has asked for, by folded alias. Call `refresh(force=True)` after a change."""
        self.draft: tuple[Mount, Policy] | None = None
        """One of the user's own databases, mounted under a policy that is not saved."""
        self._last_seen: dict[str, Mount] = {}
        self._generation: tuple[int, int] | None = None
        self.acting = Acting()
        self.engine_owner_id = login.user_id
        """Whose engine holds the session's own transaction. Only `switch` changes it."""
        self.refusal: StatementError | None = None
        """Why the session may not act as it does. Until it switches, it has no rights at all."""
        self.principal: Principal
        self.all: tuple[Mount, ...] = ()
        self.current: str | None = None
        """The name of the chosen database."""
        self.refresh()

    def refresh(self, force: bool = False) -> None:
        """Call it before each statement. It raises FatalError once the login itself no longer holds."""
        generation = self._current_generation()
        if not force and generation == self._generation:
            holds_until = self.principal.holds_until
            if holds_until is None or now() < holds_until:
                return
        self._adopt(self._authorized(self.acting), generation)

    def require_may_act(self, acting: Acting) -> None:
        if refusal := self._authorized(acting).refusal:
            raise replace(refusal)

    def switch(self, acting: Acting) -> None:
        """Call it only between statements, with no transaction open in the session's own engine."""
        generation = self._current_generation()
        found = self._authorized(acting)
        self.acting, self.engine_owner_id = acting, found.principal.engine_owner_id
        self._adopt(found, generation)

    def forget(self, alias: str) -> None:
        """Detaches a share with the next `switch`, so that no later statement is recorded as an access to it."""
        self.attachments.pop(alias, None)
        self._last_seen.pop(alias, None)

    def end_draft(self) -> None:
        self.draft, self._generation = None, None

    def use(self, name: str | None) -> None:
        self.current = name
        self.refresh(force=True)

    def find(self, name: str | None) -> Mount | None:
        return next((mount for mount in self.all if fold(mount.name) == fold(name or "")), None)

    def require(self, name: str) -> Mount:
        if mount := self.find(name):
            return mount
        if fold(name) in self.attachments:
            message = f'permission denied for "{name}": the share no longer exists, or you may no longer read it'
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
        raise StatementError(SqlState.INVALID_CATALOG_NAME, f'database "{name}" does not exist')

    def require_named(self, tokens: Sequence[Token]) -> None:
        """Raises an error that says why, if the statement would read a share that has been taken away."""
        if fold(self.current or "") in self.attachments:
            self.require(self.current or "")
        if lost := self.attachments.keys() - {fold(mount.name) for mount in self.all}:
            for token, following in pairwise(tokens):
                if token.kind is not TokenKind.STRING and fold(token.value) in lost and following.value == ".":
                    self.require(token.value)

    def last_seen(self, alias: str) -> Mount | None:
        """Returns an attached share for the access history, even if the user may no longer read it."""
        return self._last_seen.get(fold(alias))

    def is_attached(self, name: str) -> bool:
        return fold(name) in self.attachments

    def policy_of(self, mount: Mount) -> Policy:
        """Returns the version of the policy that the mount names, or raises StaleError if it has been replaced."""
        assert mount.share
        if self.draft and mount == self.draft[0]:
            return self.draft[1]
        with self._store.read() as catalog:
            if policy := catalog.shares.policy_at(mount.share.share_id, mount.share.policy_version):
                return policy
        raise StaleError

    def _current_generation(self) -> tuple[int, int]:
        return self._store.generation(), self._snapshot_files.version

    def _adopt(self, found: Authorized, generation: tuple[int, int]) -> None:
        """`generation` must have been taken before `found` was."""
        if not found.refusal and found.principal.engine_owner_id != self.engine_owner_id:
            message = f'your rights to act for "{self.acting.name}" have changed'
            refusal = StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)
            found = Authorized(nobody(found.principal), (), (), refusal)
        self.principal, mounts, self.refusal = found.principal, found.mounts, found.refusal
        self._last_seen |= {fold(mount.name): mount for mount in found.attached}
        if self.draft and any(m.share is None and m.database_id == self.draft[0].database_id for m in mounts):
            mounts = (*mounts, self.draft[0])
        self.all, self._generation = (self.all if mounts == self.all else mounts), generation

    def _authorized(self, acting: Acting) -> Authorized:
        """The values of attributes decide nothing here, so all of a pool's tenants share one cached answer."""
        names = Acting(acting.name, tuple((name, "") for name, _ in acting.attributes))
        asked = (self.login, names, self.current, tuple(self.attachments.values()))

        def read(catalog: Catalog) -> Authorized:
            return authorize(catalog, *asked, self._snapshot_files)

        found = self._store.cached((self._snapshot_files.version, *asked), read)
        if (holds_until := found.principal.holds_until) and holds_until <= now():  # Time runs out with no write.
            with self._store.read() as catalog:
                found = read(catalog)
        if found.refusal or not acting.attributes:
            return found
        return replace(found, principal=with_attributes(found.principal, acting))
