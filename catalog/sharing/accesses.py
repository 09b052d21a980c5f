"""The access history. A row belongs to whoever owns its share now, or owned it last.

A row outlives its share and its user, so it keeps their names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import delete, insert, select, update

from catalog.records import new_id
from catalog.repository import Repository
from catalog.schema import access_history


@dataclass(kw_only=True)
class Access:
    """The record of one statement on one share. For a cursor, the counts grow as it is read."""

    id: str = field(default_factory=new_id)
    ts: datetime
    owner_id: str
    share_id: str
    share_name: str
    user_name: str
    query_text: str = field(repr=False)
    relations: Sequence[str] = ()
    row_count: int = 0
    duration_ms: float = 0
    outcome: str = "ok"
    sqlstate: str | None = None
    client_address: str
    policy_version: int
    preview_as: str | None = None
    login_name: str | None = None
    roles: Sequence[str] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    clear_columns: Sequence[str] = ()
    """The source columns, as `schema.table.column`, that the statement read unmasked."""
    masked_columns: Sequence[str] = ()
    is_catalog_query: bool = False


class Accesses(Repository):
    def record(self, accesses: Sequence[Access]) -> None:
        """Adds rows to the access history, replacing any earlier row with the same id."""
        for start in range(0, len(accesses), 500):  # This is well within any database's limit on parameters.
            rows = [dict(vars(access)) for access in accesses[start : start + 500]]
            self._connection.execute(delete(access_history).where(access_history.c.id.in_([r["id"] for r in rows])))
            self._connection.execute(insert(access_history), rows)

    def set_owner(self, share_id: str, owner_id: str) -> None:
        of_share = access_history.c.share_id == share_id
        self._connection.execute(update(access_history).where(of_share).values(owner_id=owner_id))

    def newest(self, owner_id: str, columns: Sequence[str], limit: int) -> list[tuple[object, ...]]:
        """Returns the newest `limit` rows, in order from oldest to newest."""
        rows = access_history.c
        query = select(*(rows[name] for name in columns)).where(rows.owner_id == owner_id)
        return [tuple(row) for row in self._connection.execute(query.order_by(rows.ts.desc()).limit(limit))][::-1]

    def delete_before(self, moment: datetime) -> None:
        self._connection.execute(delete(access_history).where(access_history.c.ts < moment))
