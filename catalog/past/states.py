"""Stores each state of a thing with the time for which it held.

A repository notes what it changes, and `Store.write` records the new states before it commits. So the two cannot
disagree, whichever statement made the change. The states of a database's definitions come from its engine.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from catalog.past.subjects import Subject, every_subject, present_state
from catalog.records import Actor, new_id, now
from catalog.repository import ACCOUNTS, SHARES, Repository
from catalog.schema import past_states, shares

_ROWS = past_states.c
_IS_CURRENT = _ROWS.valid_to.is_(None)


@dataclass(frozen=True, eq=False)
class PastState:
    subject: Subject
    state: Any
    valid_from: datetime
    valid_to: datetime | None
    """The first moment at which it no longer held."""
    made_by: Actor | None
    ended_by: Actor | None

    def holds_at(self, moment: datetime) -> bool:
        return self.valid_from <= moment and (self.valid_to is None or moment < self.valid_to)


@dataclass(frozen=True)
class Cause:
    """One change of a state. None is the state of what does not exist."""

    kind: str
    old: Any
    new: Any
    actor: Actor | None


class PastStates(Repository):
    def begin(self) -> None:
        """Records the present state of everything, unless records have begun."""
        if not self._connection.scalar(select(_ROWS.id).where(_ROWS.scope == ACCOUNTS).limit(1)):
            self._record_present(every_subject(self._connection), now(), None)

    def record_noted(self, moment: datetime) -> None:
        noted = self.noted
        if noted.subjects:
            self.begin()
            self._record_present([Subject(*each) for each in noted.subjects], moment, noted.actor)

    def put(self, states: Mapping[Subject, Any], moment: datetime, actor: Actor | None) -> dict[Subject, Any]:
        """Returns the earlier state of each subject that changed. None is the state of what does not exist."""
        earlier, added, by = {}, [], asdict(actor) if actor else None
        for subject, state in states.items():
            old = self._connection.execute(select(past_states).where(*_of(subject), _IS_CURRENT)).first()
            if state != (old and old.state):
                earlier[subject] = old and old.state
                start = max(moment, old.valid_from) if old else moment  # The clock can go back.
                if old:
                    self._connection.execute(
                        update(past_states).filter_by(id=old.id).values(valid_to=start, ended_by=by)
                    )
                if state is not None:
                    added.append(
                        subject._asdict() | {"id": new_id(), "state": state, "valid_from": start, "made_by": by}
                    )
        if added:
            self._connection.execute(insert(past_states), added)
        return earlier

    def overwrite(self, subject: Subject, state: Any) -> None:
        """Stores a state whose past is of no interest."""
        if not self._connection.execute(update(past_states).where(*_of(subject)).values(state=state)).rowcount:
            self.put({subject: state}, now(), None)

    def current(self, scope: str, kinds: Collection[str]) -> list[PastState]:
        return self._where(_ROWS.scope == scope, _IS_CURRENT, _ROWS.kind.in_(kinds))

    def current_sources(self, owner_id: str) -> list[PastState]:
        owned = select(shares.c.id).where(shares.c.owner_id == owner_id)
        return self._where(_ROWS.scope.in_(owned), _ROWS.kind == "source", _ROWS.key == "", _IS_CURRENT)

    def during(self, scope: str, start: datetime, end: datetime) -> list[PastState]:
        """Returns the states that held at some moment from `start` to `end`, or that ended at `start`."""
        return self._where(_ROWS.scope == scope, _IS_CURRENT | (_ROWS.valid_to >= start), _ROWS.valid_from <= end)

    def of_shares(self, share_id: str | None = None) -> list[PastState]:
        """Returns every retained state of one share, or of all, dropped ones too."""
        return self._where(_ROWS.scope == SHARES, *[_ROWS.key == share_id] * (share_id is not None))

    def delete_before(self, moment: datetime) -> None:
        """A share's records begin with its earliest state, so that one is made to start no earlier than `moment`."""
        self._connection.execute(delete(past_states).where(_ROWS.valid_to <= moment))
        early = (_ROWS.scope == SHARES, _ROWS.valid_from < moment)
        self._connection.execute(update(past_states).where(*early).values(valid_from=moment, made_by=None))
        share_ids = set(self._connection.scalars(select(_ROWS.key).where(_ROWS.scope == SHARES)))
        sources = [each.state for each in self._where(_ROWS.kind == "source") if each.subject.scope in share_ids]
        kept = {
            ACCOUNTS,
            SHARES,
            *share_ids,
            *(source[name] for source in sources for name in ("scope", "database_id")),
        }
        for scope in set(self._connection.scalars(select(func.distinct(_ROWS.scope)))) - kept:
            self._connection.execute(delete(past_states).where(_ROWS.scope == scope))

    def _record_present(self, subjects: Collection[Subject], moment: datetime, actor: Actor | None) -> None:
        self.put({subject: present_state(self._connection, subject) for subject in subjects}, moment, actor)

    def _where(self, *conditions: ColumnElement[bool]) -> list[PastState]:
        return [
            PastState(
                Subject(row.scope, row.kind, row.key),
                row.state,
                row.valid_from,
                row.valid_to,
                *(Actor(**by) if by else None for by in (row.made_by, row.ended_by)),
            )
            for row in self._connection.execute(select(past_states).where(*conditions).order_by(_ROWS.valid_from))
        ]


def _of(subject: Subject) -> list[ColumnElement[bool]]:
    return [_ROWS[name] == value for name, value in subject._asdict().items()]
