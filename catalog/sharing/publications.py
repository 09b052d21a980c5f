"""Which published snapshot holds each share's data, for replicas."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, insert, select, true, update

from catalog.schema import publications


@dataclass(frozen=True)
class Publication:
    series: str
    """Changes when the owner edits, grants or updates the share. No snapshot of an earlier series may be served."""
    file_name: str
    """In the snapshot store. Never used again."""
    sha256: str
    stamp: str
    """Equal to its source's for as long as that has not changed."""
    size_bytes: int
    published_at: datetime


class Publications:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, share_id: str) -> Publication | None:
        return self._where(publications.c.share_id == share_id).get(share_id)

    def all(self) -> dict[str, Publication]:
        """By the id of each one's share."""
        return self._where(true())

    def with_stamp(self, stamp: str) -> Publication | None:
        return next(iter(self._where(publications.c.stamp == stamp).values()), None)

    def put(self, share_id: str, publication: Publication | None) -> None:
        """None withdraws the share from the replicas."""
        self._connection.execute(delete(publications).where(publications.c.share_id == share_id))
        if publication:
            self._connection.execute(insert(publications).values(share_id=share_id, **vars(publication)))

    def restamp(self, before: str, after: str) -> None:
        self._connection.execute(update(publications).where(publications.c.stamp == before).values(stamp=after))

    def clear(self) -> None:
        self._connection.execute(delete(publications))

    def _where(self, condition: ColumnElement[bool]) -> dict[str, Publication]:
        rows = (row._asdict() for row in self._connection.execute(select(publications).where(condition)))
        return {row.pop("share_id"): Publication(**row) for row in rows}
