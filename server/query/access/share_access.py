"""Notices when the access under which something began to read a share no longer holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import new_id
from policy.enforce.identity import Identity
from policy.sql.quoting import fold
from server.ipc.replies import snapshot_lost
from server.ipc.requests import HoldSnapshots
from server.ipc.values import Mount, SessionInfo
from server.query.access.mounts import Mounts
from server.supervisor.engine_client import EngineClient
from server.supervisor.supervisor import Supervisor


@dataclass(frozen=True)
class ShareAccess:
    """All that decides what one reader gets from one share, apart from the data."""

    mount_name: str
    identity: Identity
    policy: tuple[str, int, Identity | None] | None
    needs_audit: bool = False

    @classmethod
    def to_audit(cls, session: SessionInfo) -> "ShareAccess":
        """Returns an auditor's access to the records of all shares, which is of no mount."""
        return cls("", session.identity, None, needs_audit=True)

    @classmethod
    def each(cls, session: SessionInfo, mount_names: Iterable[str]) -> list["ShareAccess"]:
        """Returns the access to each named share, as it was when the request with this SessionInfo was sent."""
        names = set(map(fold, mount_names))
        return [cls(m.name, session.identity, _policy(m)) for m in session.mounts if m.share and fold(m.name) in names]

    def is_unchanged(self, mounts: Mounts) -> bool:
        if self.needs_audit:
            return mounts.principal.is_auditor
        return (self.identity, self.policy) == (mounts.principal.identity, _policy(mounts.find(self.mount_name)))


def require_unchanged(accesses: Sequence[ShareAccess], mounts: Mounts, since: str) -> None:
    if not all(access.is_unchanged(mounts) for access in accesses):
        message = f"your access to the share has changed since {since}"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, "Run the query again.")


class SnapshotHolds:
    """The snapshots of shares that a session's transaction, or one of its statements, holds in the engines."""

    def __init__(self, supervisor: Supervisor, mounts: Mounts, needs_one_snapshot: Callable[[], bool]) -> None:
        self._supervisor, self._mounts, self._needs_one_snapshot = supervisor, mounts, needs_one_snapshot
        self.id: str | None = None
        """The id under which engines keep the snapshots, or None while each statement takes its own."""
        self._links: dict[str, EngineClient] = {}
        self._accesses: set[ShareAccess] = set()

    def renew(self) -> None:
        """Lets go of what a single statement held. A transaction that needs one snapshot keeps its own."""
        self.begin() if self._needs_one_snapshot() else self.end()

    def begin(self) -> None:
        """From here on, the statement reads one snapshot of each share, whatever the isolation level."""
        self.id = self.id or new_id()

    def hold_in(self, owner_id: str) -> None:
        """Has an engine keep the snapshots while a new link stays open. A restarted engine is not asked again."""
        if self.id and owner_id not in self._links:
            link = self._links[owner_id] = self._supervisor.connect(owner_id)
            link.call(HoldSnapshots(self.id))

    def note_read(self, session: SessionInfo, mount_name: str) -> None:
        if session.snapshot_id:
            self._accesses.update(ShareAccess.each(session, [mount_name]))

    def confirm(self) -> None:
        """Raises after a revoke or a new policy: a snapshot fixes the data, but not the access."""
        attached = (access for access in self._accesses if self._mounts.is_attached(access.mount_name))
        if not all(access.is_unchanged(self._mounts) for access in attached):
            raise snapshot_lost("your access to the share has changed")

    def end(self) -> None:
        self.id = None
        self._accesses.clear()
        while self._links:
            self._links.popitem()[1].close()


def _policy(mount: Mount | None) -> tuple[str, int, Identity | None] | None:
    return (mount.share.share_id, mount.share.policy_version, mount.preview) if mount and mount.share else None
