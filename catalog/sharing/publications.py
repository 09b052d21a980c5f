"""Which published snapshot file holds each share's data, for replicas."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, delete, insert, select, true, update

from catalog.repository import Repository
from catalog.schema import publications


@dataclass(frozen=True)
class Publication:
    series: str
    """This changes when the owner edits, grants or updates the share. No file of an earlier series may be served."""
    file_name: str
    """The name under which the snapshot file is published. No name is ever used again."""
    sha256: str
    stamp: str
    """A fingerprint of the file's source. The file is up to date while the source still has the same one."""
    size_bytes: int
    published_at: datetime
    is_in_parts: bool = False
    """If true, the store has a list of the file's parts, and `sha256` is that list's. Else it has the file."""


class Publications(Repository):
    def get(self, share_id: str) -> Publication | None:
        return self._where(publications.c.share_id == share_id).get(share_id)

    def all(self) -> dict[str, Publication]:
        """Returns every publication, by the id of its share."""
        return self._where(true())

    def with_stamp(self, stamp: str) -> Publication | None:
        return next(iter(self._where(publications.c.stamp == stamp).values()), None)

    def put(self, share_id: str, publication: Publication | None) -> None:
        """Replaces the share's publication. None withdraws the share from the replicas."""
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
