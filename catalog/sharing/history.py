"""The policy history. A row outlives its share and its user, so it keeps their names."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, delete, func, insert, select

from catalog.records import Actor, ShareSummary, now
from catalog.repository import Repository
from catalog.schema import policy_history
from catalog.sharing.history_shares import HistoryShares

_UNCOVER = "UNCOVER COLUMN"
# A change's detail can be a whole policy, so a page has only its start.
_MAX_SHOWN_CHARS = 16 * 1024


def between(column: ColumnElement[datetime], start: datetime | None, end: datetime | None) -> list[ColumnElement[bool]]:
    """Returns the conditions for a time from `start` up to `end`, which is left out."""
    return [*([column >= start] if start else ()), *([column < end] if end else ())]


class History(Repository):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.added: list[dict[str, Any]] = []
        """The rows that this transaction has added."""

    def record_change(self, actor: Actor | None, action: str, detail: str, share: ShareSummary | None = None) -> None:
        """Adds a row to the policy history. A row with no share is shown only to admins and auditors."""
        self.record_changes(actor, action, [(detail, share)])

    def record_changes(
        self, actor: Actor | None, action: str, entries: Sequence[tuple[str, ShareSummary | None]]
    ) -> None:
        self.noted.actor = actor
        common = {"ts": now(), "action": action} | (vars(actor) if actor else {})
        rows = [
            common
            | {"detail": detail, "share_id": share and share.id}
            | {"share_name": share and share.name, "policy_version": share and share.policy_version}
            for detail, share in entries
        ]
        HistoryShares(self._connection).add((share.id, share.name, share.owner_id) for _, share in entries if share)
        self._connection.execute(insert(policy_history), rows)
        self.added += rows

    def record_uncovered(self, actor: Actor, share: ShareSummary, columns: Sequence[str]) -> None:
        """Records that new data has taken these columns out of the reach of the share's rules."""
        if columns:
            self.record_changes(actor, _UNCOVER, [(column, share) for column in columns])

    def uncovered(self, share: ShareSummary) -> frozenset[str]:
        """Returns the columns that have been recorded so since the share's policy was last saved."""
        rows = policy_history.c
        own = (rows.share_id == share.id, rows.policy_version == share.policy_version)
        return frozenset(self._connection.scalars(select(rows.detail).where(*own, rows.action == _UNCOVER)))

    def page(
        self, share_id: str, start: datetime | None, end: datetime | None, limit: int
    ) -> tuple[Sequence[RowMapping], datetime | None]:
        """Returns a share's newest `limit` rows, with all others of the last one's time, and the next page's `end`."""
        rows = policy_history.c
        found = (rows.share_id == share_id, *between(rows.ts, start, end))
        newest = select(rows.ts).where(*found).order_by(rows.ts.desc())
        times = self._connection.scalars(newest.offset(limit - 1).limit(2)).all()
        last = times[0] if len(times) > 1 else None
        detail = func.substr(rows.detail, 1, _MAX_SHOWN_CHARS).label("detail")
        query = newest.add_columns(rows.user_name, rows.login_name, rows.action, detail)
        return self._connection.execute(query.where(*between(rows.ts, last, None))).mappings().all(), last

    def oldest(
        self,
        share_id: str | None,
        user_name: str | None,
        start: datetime | None,
        end: datetime | None,
        columns: Sequence[str],
        limit: int,
    ) -> tuple[Sequence[Sequence[Any]], datetime | None]:
        """Looks at about `limit` rows of a share, or of none. Returns the user's among them, and the next `start`."""
        rows = policy_history.c
        following = self._time_after(share_id, start, end, limit)
        found = [rows.share_id == share_id, *between(rows.ts, start, following or end)]
        found += [] if user_name is None else [rows.user_name == user_name]
        query = select(*(rows[name] for name in columns)).where(*found).order_by(rows.ts)
        return self._connection.execute(query).all(), following

    def prune(self, share_id: str | None, before: datetime, limit: int) -> bool:
        """Removes about `limit` of the oldest rows of a share, or of none. Returns whether more may be left."""
        rows, following = policy_history.c, self._time_after(share_id, None, before, limit)
        self._connection.execute(
            delete(policy_history).where(rows.share_id == share_id, rows.ts < (following or before))
        )
        return following is not None

    def _time_after(
        self, share_id: str | None, start: datetime | None, end: datetime | None, count: int
    ) -> datetime | None:
        rows = policy_history.c
        query = select(rows.ts).where(rows.share_id == share_id, *between(rows.ts, start, end)).order_by(rows.ts)
        last: datetime | None = self._connection.scalar(query.offset(count).limit(1))
        return last and last + datetime.resolution
