"""Writes and prunes the access history. A row outlives its share and its user, so it keeps the user's name.

A statement costs one row of `access_history`, however many columns it reads. What else a search needs is shared:

- A **footprint** is the tables and the columns that a statement read, with its share, its outcome and whether it is a
  catalog query. It is stored once, under its digest, for all the statements that have it.
- A **term** is the digest of a name that one can search for. `access_terms` lists those of each footprint: its tables,
  its columns, and the users who left it.
- `access_counts` has the number of statements in each quarter of an hour.

`used_until` is no earlier than the newest row that needs a footprint or a term, which is pruned once that has passed.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from random import getrandbits
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Table, delete, insert, select, tuple_, update

from catalog.names import name_key
from catalog.repository import Repository
from catalog.schema import access_counts, access_footprints, access_history, access_terms
from catalog.sharing.history_shares import HistoryShares

TermKind = Literal["user", "table", "clear", "masked"]
Values = dict[str, Any]

# The hours and the days of every time zone begin on a quarter of an hour.
QUARTER = timedelta(minutes=15)
# This is well within any database's limit on parameters.
_MAX_LISTED = 500
_COUNTED = (access_history.c.share_id, access_history.c.ts, access_history.c.outcome, access_history.c.is_catalog_query)
_STORED = tuple(column.name for column in access_history.c if column.name not in ("footprint", "user_term"))


@dataclass(kw_only=True)
class Access:
    """The record of one statement on one share. For a cursor, the counts grow as it is read."""

    id: str = field(default_factory=lambda: f"{getrandbits(128):032x}")  # It is no secret, and a UUID takes far longer.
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


class _Footprint(NamedTuple):
    share_id: str
    outcome: str
    is_catalog_query: bool
    relations: tuple[str, ...]
    clear_columns: tuple[str, ...]
    masked_columns: tuple[str, ...]

    def names(self) -> Iterator[tuple[TermKind, str]]:
        yield from (("table", name) for name in self.relations)
        yield from (("clear", name) for name in self.clear_columns)
        yield from (("masked", name) for name in self.masked_columns)


def term_of(share_id: str, kind: TermKind, name: str) -> bytes:
    return _digest((share_id, kind, name_key(name)))


def quarter_of(moment: datetime) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // QUARTER.seconds * QUARTER.seconds, UTC)


class Accesses(Repository):
    """Each table is written in the order of its key, so that two nodes that write at once do not deadlock."""

    def record(self, accesses: Sequence[Access]) -> None:
        """Adds rows to the access history, replacing any earlier row with the same share, time and id."""
        if not accesses:
            return
        rows, footprints = list[Values](), dict[_Footprint, bytes]()
        user_term = cache(term_of)
        for access in accesses:
            row = {name: getattr(access, name) for name in _STORED}  # A session may change the access meanwhile.
            lists = (tuple(access.relations), tuple(access.clear_columns), tuple(access.masked_columns))
            footprint = _Footprint(access.share_id, row["outcome"], row["is_catalog_query"], *lists)
            row["footprint"] = footprints.get(footprint) or footprints.setdefault(footprint, _digest(footprint))
            row["user_term"] = user_term(access.share_id, "user", access.user_name)
            rows.append(row)
        HistoryShares(self._connection).add((each.share_id, each.share_name, each.owner_id) for each in accesses)
        used_until = quarter_of(max(access.ts for access in accesses)) + QUARTER
        self._add_footprints({key: footprint for footprint, key in footprints.items()}, used_until)
        self._add_users(rows, used_until)
        replaced = self._add_rows(rows)
        self._count([[row[column.name] for column in _COUNTED] for row in rows], replaced)

    def has_user(self, share_id: str, user_name: str) -> bool:
        terms = access_terms.c
        found = select(terms.term).where(terms.share_id == share_id, terms.term == term_of(share_id, "user", user_name))
        return self._connection.scalar(found.limit(1)) is not None

    def prune(self, share_id: str, before: datetime, limit: int) -> bool:
        """Removes about `limit` of a share's oldest rows. Returns whether more may be left to remove."""
        rows = access_history.c
        old = (rows.share_id == share_id, rows.ts < before)
        last = self._connection.scalar(select(rows.ts).where(*old).order_by(rows.ts).offset(limit).limit(1))
        removal = delete(access_history).where(*((rows.share_id == share_id, rows.ts <= last) if last else old))
        if removed := self._connection.execute(removal.returning(*_COUNTED)).all():
            self._count((), removed)
            counts = access_counts.c
            emptied = (counts.share_id == share_id, counts.start <= (last or before), counts.statements == 0)
            self._connection.execute(delete(access_counts).where(*emptied))
        return last is not None

    def prune_names(self, before: datetime, limit: int) -> bool:
        """Removes up to `limit` users' terms, or footprints, that no later row needs. Returns whether it found any."""
        return any(self._remove_unused(table, before, limit) for table in (access_terms, access_footprints))

    def _remove_unused(self, table: Table, before: datetime, limit: int) -> bool:
        unused = select(*table.primary_key).where(table.c.used_until <= before).limit(limit)
        found = tuple_(*table.primary_key).in_(unused.with_for_update(skip_locked=True))
        return self._connection.execute(delete(table).where(found)).rowcount > 0

    def _add_footprints(self, footprints: dict[bytes, _Footprint], used_until: datetime) -> None:
        stored, keys, new = access_footprints.c, sorted(footprints), list[bytes]()
        for start in range(0, len(keys), _MAX_LISTED):
            some = keys[start : start + _MAX_LISTED]
            among: ColumnElement[bool] = stored.footprint.in_(some)
            prolong = update(access_footprints).where(among, stored.used_until < used_until)
            self._connection.execute(prolong.values(used_until=used_until))
            new += sorted(set(some).difference(self._connection.scalars(select(stored.footprint).where(among))))
        term = cache(term_of)
        rows = [footprints[key]._asdict() | {"footprint": key, "used_until": used_until} for key in new]
        names = [
            {"footprint": key, "term": term(share_id, kind, name), "share_id": share_id, "kind": kind, "name": name}
            for key in new
            for share_id in [footprints[key].share_id]
            for kind, name in footprints[key].names()
        ]
        for table, values in ((access_footprints, rows), (access_terms, names)):
            if values:
                self._connection.execute(self._upsert(table).on_conflict_do_nothing(), values)

    def _add_users(self, rows: Sequence[Values], used_until: datetime) -> None:
        pairs = {(row["footprint"], row["user_term"]): row for row in rows}
        values = [
            {"footprint": footprint, "term": term, "share_id": row["share_id"], "name": row["user_name"]}
            for (footprint, term), row in sorted(pairs.items())
        ]
        adding = self._upsert(access_terms).values(kind="user", used_until=used_until)
        later = adding.excluded.used_until
        adding = adding.on_conflict_do_update(
            index_elements=access_terms.primary_key, set_={"used_until": later}, where=access_terms.c.used_until < later
        )
        self._connection.execute(adding, values)

    def _add_rows(self, rows: Sequence[Values]) -> list[Sequence[Any]]:
        """Returns what was counted of the rows that it replaced. Those are few: cursors that are still being read."""
        adding = self._upsert(access_history).on_conflict_do_nothing().returning(access_history.c.id)
        added, replaced = set(self._connection.scalars(adding, rows)), list[Sequence[Any]]()
        for row in rows:
            if row["id"] not in added:
                same = (column == row[column.name] for column in access_history.primary_key)
                replaced += self._connection.execute(delete(access_history).where(*same).returning(*_COUNTED))
                self._connection.execute(insert(access_history), row)
        return replaced

    def _count(self, added: Iterable[Sequence[Any]], removed: Iterable[Sequence[Any]]) -> None:
        changes, subtracted = (
            Counter((share_id, quarter_of(ts), *rest) for share_id, ts, *rest in rows) for rows in (added, removed)
        )
        changes.subtract(subtracted)
        names = access_counts.c.keys()
        adding = self._upsert(access_counts)
        total = access_counts.c.statements + adding.excluded.statements
        self._connection.execute(
            adding.on_conflict_do_update(index_elements=access_counts.primary_key, set_={"statements": total}),
            [dict(zip(names, (*key, change), strict=True)) for key, change in sorted(changes.items())],
        )


def _digest(value: Sequence[object]) -> bytes:
    """It is long enough that no reader can find two footprints with one digest, and hide one behind the other."""
    return hashlib.sha256(json.dumps(value).encode()).digest()[:16]
