"""Finds rows of the access history, in a time that does not grow with their number.

There are two ways to the newest rows that pass a filter. One reads back in time through the share's rows, or the
user's, and is quick if many pass. The other lists the footprints that pass and looks up the newest rows of each, and is
quick if those are few. A search reads back through as many rows as there are such footprints, then turns to those.

A page never ends between two rows of the same time, so the next one is the same search with an earlier `end`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, FromClause, RowMapping, Select, case, false, func, literal, select

from catalog.repository import Repository
from catalog.schema import access_counts, access_footprints, access_history, access_terms
from catalog.sharing.accesses import TermKind, quarter_of, term_of
from catalog.sharing.history import between

Condition = ColumnElement[bool]
OUTCOMES = ("ok", "refused", "error", "canceled")

_FIRST_STEP, _GROWTH = 2000, 4
_ROWS, _FOOTPRINTS, _TERMS = access_history.c, access_footprints.c, access_terms.c
_LISTED_FOOTPRINTS, _LISTED_TERMS, _OWN_TERMS = access_footprints.alias(), access_terms.alias(), access_terms.alias()
_WHOLE = access_history.join(access_footprints, _ROWS.footprint == _FOOTPRINTS.footprint)
ACCESS_COLUMNS = {
    **{name: _FOOTPRINTS[name] for name in ("relations", "clear_columns", "masked_columns")},
    **{column.name: column for column in _ROWS if column.name not in ("footprint", "user_term")},
}


@dataclass(frozen=True)
class AccessFilter:
    """Which of a share's statements are wanted. Names compare as DuckDB's do."""

    share_id: str
    user: str | None = None
    table: str | None = None
    column: str | None = None
    exposure: Literal["clear", "masked"] | None = None
    """How `column` must have been read. None allows both."""
    outcome: str | None = None
    catalog_queries: bool = True
    start: datetime | None = None
    end: datetime | None = None
    """Rows of this time are left out."""

    def terms(self) -> list[list[bytes]]:
        """Returns lists of terms. A wanted footprint has one from each."""
        exposures: tuple[TermKind, ...] = (self.exposure,) if self.exposure else ("clear", "masked")
        named: list[tuple[str | None, tuple[TermKind, ...]]] = [(self.table, ("table",)), (self.column, exposures)]
        return [[term_of(self.share_id, kind, name) for kind in kinds] for name, kinds in named if name is not None]

    def user_terms(self) -> list[bytes]:
        return [] if self.user is None else [term_of(self.share_id, "user", self.user)]


@dataclass(frozen=True)
class ColumnReader:
    user_name: str
    clear_count: int
    last_clear_ts: datetime | None
    masked_count: int
    last_masked_ts: datetime | None


class AccessSearch(Repository):
    def page(self, wanted: AccessFilter, limit: int) -> tuple[Sequence[RowMapping], datetime | None]:
        """Returns about `limit` rows, newest first, and the `end` of the next page if there is one."""
        times = self._newest_times(wanted, limit + 1)
        if not times:
            return [], None
        found = (*_in_order_of_time(replace(wanted, start=None, end=None)), _ROWS.ts.in_(times[:limit]))
        query = select(*ACCESS_COLUMNS.values()).select_from(_WHOLE).where(*found, *_passes(wanted, access_history))
        rows = self._connection.execute(query.order_by(_ROWS.ts.desc(), _ROWS.id)).mappings().all()
        return rows, times[limit - 1] if len(times) > limit else None

    def oldest(
        self, wanted: AccessFilter, columns: Sequence[str], limit: int
    ) -> tuple[Sequence[Sequence[Any]], datetime | None]:
        """Returns about `limit` rows of a share or of one user in it, oldest first, and the `start` of the next."""
        found = _in_order_of_time(wanted)
        last = self._connection.scalar(select(_ROWS.ts).where(*found).order_by(_ROWS.ts).offset(limit).limit(1))
        source = _WHOLE if any(name not in _ROWS for name in columns) else access_history
        query = select(*(ACCESS_COLUMNS[name] for name in columns)).select_from(source).order_by(_ROWS.ts)
        end = last and last + datetime.resolution
        return self._connection.execute(
            query.where(*_in_order_of_time(replace(wanted, end=end or wanted.end)))
        ).all(), end

    def counts(self, wanted: AccessFilter) -> list[tuple[datetime, int, int]]:
        """Returns each quarter of an hour that has statements, with how many were ok and how many were not."""
        assert not (wanted.terms() or wanted.user_terms())
        counts = access_counts.c
        sums = (
            func.sum(case((test, counts.statements), else_=0))
            for test in (counts.outcome == "ok", counts.outcome != "ok")
        )
        found = (
            counts.share_id == wanted.share_id,
            *between(counts.start, wanted.start and quarter_of(wanted.start), wanted.end),
        )
        query = select(counts.start, *sums).where(*found, *_passes(wanted, access_counts))
        rows = self._connection.execute(query.group_by(counts.start).order_by(counts.start))
        return [(start, int(ok), int(failed)) for start, ok, failed in rows]

    def names(self, share_id: str) -> Sequence[tuple[TermKind, str]]:
        """Returns all that a share's history can be searched for. It takes one step of an index for each name."""
        terms = select(_TERMS.term).where(_TERMS.share_id == share_id).order_by(_TERMS.term).limit(1)
        found = select(terms.scalar_subquery().label("term")).cte(recursive=True)
        following = terms.where(_TERMS.term > found.c.term).scalar_subquery()
        found = found.union_all(select(following).where(found.c.term.is_not(None)))
        same = (_TERMS.share_id == share_id, _TERMS.term == found.c.term)
        values = (select(c).where(*same).order_by(_TERMS.footprint).limit(1) for c in (_TERMS.kind, _TERMS.name))
        query = select(*(value.scalar_subquery() for value in values)).where(found.c.term.is_not(None))
        return [(kind, name) for kind, name in self._connection.execute(query)]

    def readers(self, share_id: str, column: str, start: datetime | None, end: datetime | None) -> list[ColumnReader]:
        """Returns each user who read a column. It counts entries of an index, one for each statement that did."""
        names, found = dict[bytes, str](), dict[tuple[bytes, TermKind], tuple[int, datetime]]()
        kinds: tuple[TermKind, ...] = ("clear", "masked")
        for kind in kinds:
            its_rows = (_ROWS.user_term == _TERMS.term, _ROWS.footprint == _TERMS.footprint)
            of_user = select(func.count()).where(*its_rows, *between(_ROWS.ts, start, end))
            values = (of_user.scalar_subquery(), of_user.with_only_columns(func.max(_ROWS.ts)).scalar_subquery())
            footprints = _with_term(share_id, [term_of(share_id, kind, column)])
            users = select(_TERMS.term, _TERMS.name, *values).where(
                _TERMS.footprint.in_(footprints), _TERMS.kind == "user"
            )
            for term, name, count, last in self._connection.execute(users.execution_options(yield_per=1000)):
                if count:
                    before, latest = found.get((term, kind), (0, last))
                    names[term], found[term, kind] = name, (before + count, max(latest, last))
        return [
            ColumnReader(name, *found.get((term, "clear"), (0, None)), *found.get((term, "masked"), (0, None)))
            for term, name in sorted(names.items(), key=lambda pair: pair[1])
        ]

    def _newest_times(self, wanted: AccessFilter, count: int) -> list[datetime]:
        passes, times, most = _passes(wanted, access_history), list[datetime](), _FIRST_STEP
        if not passes:
            return list(self._connection.scalars(_newest(*_in_order_of_time(wanted)).limit(count)))
        while True:
            footprints, size = self._fewest_footprints(wanted, most)
            if size > count * _GROWTH:
                edge = self._connection.scalar(_newest(*_in_order_of_time(wanted)).offset(size).limit(1))
                window = _in_order_of_time(replace(wanted, start=edge or wanted.start))
                times += self._connection.scalars(_newest(*window, *passes).limit(count - len(times)))
                if edge is None or len(times) == count:
                    return times
                wanted = replace(wanted, end=edge)
            if size < most:
                return times + self._newest_among(footprints, wanted, count - len(times))
            most *= _GROWTH

    def _fewest_footprints(self, wanted: AccessFilter, most: int) -> tuple[Select[Any], int]:
        """Returns a query of the footprints that pass the narrowest filter, and their number, counted up to `most`."""
        lists = [_with_term(wanted.share_id, terms) for terms in (*wanted.terms(), wanted.user_terms()) if terms]
        if wanted.outcome or not wanted.catalog_queries:
            each = _LISTED_FOOTPRINTS.c
            outcomes = each.outcome.in_([wanted.outcome] if wanted.outcome else OUTCOMES)
            kinds = each.is_catalog_query.in_([False, wanted.catalog_queries])
            lists.append(select(each.footprint).where(each.share_id == wanted.share_id, outcomes, kinds))
        entries = (each.with_only_columns(literal(1), maintain_column_froms=True).limit(most) for each in lists)
        counts = (select(func.count()).select_from(each.subquery()).scalar_subquery() for each in entries)
        sizes = list(self._connection.execute(select(*counts)).one())
        return lists[sizes.index(min(sizes))], min(sizes)

    def _newest_among(self, footprints: Select[Any], wanted: AccessFilter, count: int) -> list[datetime]:
        def of(footprint: Condition, start: datetime | None) -> Select[Any]:
            user = (_ROWS.user_term == term for term in wanted.user_terms())
            return _newest(footprint, *user, *between(_ROWS.ts, start, wanted.end))

        own = _ROWS.footprint == _FOOTPRINTS.footprint
        newest = of(own, wanted.start).limit(1).scalar_subquery().label("newest")
        passing = (_FOOTPRINTS.footprint.in_(footprints), *_passes(wanted, access_footprints))
        query = select(_FOOTPRINTS.footprint, newest).where(*passing).order_by(newest.desc().nulls_last()).limit(count)
        heads = {footprint: ts for footprint, ts in self._connection.execute(query) if ts}
        if not heads:
            return []
        # The page lies after the last of these rows, and after the row that would fill it from any one footprint.
        start = min(heads.values()) if len(heads) == count else wanted.start
        filling = of(own, start).offset(count - 1).limit(1).scalar_subquery()
        start = self._connection.scalar(select(func.max(filling)).where(_FOOTPRINTS.footprint.in_(heads))) or start
        # If an index could give this order, a planner might take that one, and read all of a user's rows.
        rows = of(_ROWS.footprint.in_(heads), start).order_by(None).order_by(func.coalesce(_ROWS.ts, _ROWS.ts).desc())
        return list(self._connection.scalars(rows.limit(count)))


def _newest(*conditions: Condition) -> Select[Any]:
    return select(_ROWS.ts).where(*conditions).order_by(_ROWS.ts.desc())


def _in_order_of_time(wanted: AccessFilter) -> list[Condition]:
    """Returns the conditions that one range of one index answers. A user's term stands for the share too."""
    whose = [_ROWS.user_term == term for term in wanted.user_terms()] or [_ROWS.share_id == wanted.share_id]
    return [*whose, *between(_ROWS.ts, wanted.start, wanted.end)]


def _passes(wanted: AccessFilter, table: FromClause) -> list[Condition]:
    """Returns the other conditions. EXISTS would let PostgreSQL plan a join, which reads all the term's footprints."""
    conditions = list[Condition]()
    if wanted.outcome:
        conditions.append(table.c.outcome == wanted.outcome)
    if not wanted.catalog_queries:
        conditions.append(table.c.is_catalog_query == false())
    for terms in wanted.terms():
        own = select(literal(1)).where(_OWN_TERMS.c.footprint == table.c.footprint, _OWN_TERMS.c.term.in_(terms))
        conditions.append(own.limit(1).scalar_subquery().is_not(None))
    return conditions


def _with_term(share_id: str, terms: Sequence[bytes]) -> Select[Any]:
    each = _LISTED_TERMS.c
    return select(each.footprint).where(each.share_id == share_id, each.term.in_(terms))
