"""Whose each share's histories are. They belong to whoever owns the share now, or owned it last."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, delete, exists, or_, select, update

from catalog.repository import Repository
from catalog.schema import access_history, history_shares, policy_history, shares, users

_OWNER_NAME = select(users.c.name).where(users.c.id == bindparam("owner")).scalar_subquery()
_FIRST_TIMES = [
    select(rows.ts).where(rows.share_id == history_shares.c.id).order_by(rows.ts).limit(1).scalar_subquery()
    for rows in (access_history.c, policy_history.c)
]


@dataclass(frozen=True)
class HistoryShare:
    """A share that exists, or that was dropped and still has history."""

    id: str
    name: str
    owner_id: str
    owner_name: str | None
    """It is None only for an owner who was dropped before owners' names were kept."""


class HistoryShares(Repository):
    def get(self, share_id: str) -> HistoryShare | None:
        row = self._rows(history_shares, id=share_id).first()
        return HistoryShare(**row._asdict()) if row else None

    def visible(self, owner_id: str | None) -> list[HistoryShare]:
        """Returns one owner's shares or, with None, everyone's."""
        whose = {} if owner_id is None else {"owner_id": owner_id}
        return [HistoryShare(**row._asdict()) for row in self._rows(history_shares, **whose)]

    def add(self, found: Iterable[tuple[str, str, str]]) -> None:
        """Takes the id, name and owner of each share. A known one stays, since the owner may be outdated."""
        if rows := [dict(zip(("id", "name", "owner"), share, strict=True)) for share in sorted(set(found))]:
            adding = self._upsert(history_shares).values(owner_id=bindparam("owner"), owner_name=_OWNER_NAME)
            self._connection.execute(adding.on_conflict_do_nothing(), rows)

    def set_owner(self, share_id: str, owner_id: str) -> None:
        moving = update(history_shares).where(history_shares.c.id == share_id)
        self._connection.execute(moving.values(owner_id=owner_id, owner_name=_OWNER_NAME), {"owner": owner_id})

    def with_rows_before(self, moment: datetime) -> list[str]:
        """Returns the ids of the shares that have older history."""
        is_old = or_(*(first < moment for first in _FIRST_TIMES))
        return list(self._connection.scalars(select(history_shares.c.id).where(is_old)))

    def prune(self) -> None:
        """Forgets the dropped shares that have no history left."""
        dropped = ~exists().where(shares.c.id == history_shares.c.id)
        empty = (first.is_(None) for first in _FIRST_TIMES)
        self._connection.execute(delete(history_shares).where(dropped, *empty))
