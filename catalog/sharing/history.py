"""The policy history. A row belongs to whoever owns its share now, or owned it last.

A row outlives its share and its user, so it keeps their names.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, insert, select, update

from catalog.records import Actor, ShareSummary, now
from catalog.repository import Repository
from catalog.schema import policy_history

_UNCOVER = "UNCOVER COLUMN"


class History(Repository):
    def record_change(self, actor: Actor | None, action: str, detail: str, share: ShareSummary | None = None) -> None:
        """Adds a row to the policy history. A row with no share is shown only to admins."""
        self.record_changes(actor, action, [(detail, share)])

    def record_changes(
        self, actor: Actor | None, action: str, entries: Sequence[tuple[str, ShareSummary | None]]
    ) -> None:
        common = {"ts": now(), "action": action} | (vars(actor) if actor else {})
        rows = [
            common
            | {"detail": detail, "owner_id": share and share.owner_id, "share_id": share and share.id}
            | {"share_name": share and share.name, "policy_version": share and share.policy_version}
            for detail, share in entries
        ]
        self._connection.execute(insert(policy_history), rows)

    def record_uncovered(self, actor: Actor, share: ShareSummary, columns: Sequence[str]) -> None:
        """Records that new data has taken these columns out of the reach of the share's rules."""
        if columns:
            self.record_changes(actor, _UNCOVER, [(column, share) for column in columns])

    def uncovered(self, share: ShareSummary) -> frozenset[str]:
        """Returns the columns that have been recorded so since the share's policy was last saved."""
        rows = policy_history.c
        own = (rows.owner_id == share.owner_id, rows.share_id == share.id, rows.policy_version == share.policy_version)
        return frozenset(self._connection.scalars(select(rows.detail).where(*own, rows.action == _UNCOVER)))

    def set_owner(self, share_id: str, owner_id: str) -> None:
        of_share = policy_history.c.share_id == share_id
        self._connection.execute(update(policy_history).where(of_share).values(owner_id=owner_id))

    def changes(self, owner_id: str, is_admin: bool, columns: Sequence[str], limit: int) -> list[tuple[object, ...]]:
        """Returns the newest `limit` rows, in order from oldest to newest."""
        rows = policy_history.c
        visible = (rows.owner_id == owner_id) | rows.owner_id.is_(None) if is_admin else rows.owner_id == owner_id
        query = select(*(rows[name] for name in columns)).where(visible).order_by(rows.ts.desc()).limit(limit)
        return [tuple(row) for row in self._connection.execute(query)][::-1]

    def delete_before(self, moment: datetime) -> None:
        self._connection.execute(delete(policy_history).where(policy_history.c.ts < moment))
