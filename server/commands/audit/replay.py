"""Plays the past states of a share and of the accounts forward, and says at each change who may read what."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from catalog.errors import SqlState, StatementError
from catalog.past.states import Cause, PastState
from catalog.past.subjects import POLICIES, Subject
from catalog.records import Policy
from catalog.repository import ACCOUNTS, SHARES
from catalog.store.store import Catalog
from policy.authoring.macro_scripts import used_by
from policy.enforce.access import reason_without_grant
from policy.enforce.identity import Identity, counts_for
from policy.lint.mentions import bearing_on
from policy.lint.objects import definitions_of
from policy.sql.definitions import Definitions, Key, Macro
from server.history.past_definitions import FILE, OBJECT_KINDS, loaded


@dataclass(frozen=True)
class Showing:
    """All that decides what a share shows to each identity."""

    policy: Policy
    database_name: str
    definitions: Definitions

    def macros(self) -> list[tuple[Macro, ...]]:
        """Returns the overloads of each macro that the policy calls."""
        return [each for each in used_by([self.policy], self.definitions) if isinstance(each, tuple)]


@dataclass(frozen=True)
class Step:
    moment: datetime
    causes: Sequence[Cause]
    """The first step has none."""
    showing: Showing | None
    """It is None once the share has been dropped."""
    readers: Mapping[str, Identity | None]
    """For the id of each user whose reading may differ from the last step's, their identity if they may read."""


class Replay:
    def __init__(self, catalog: Catalog, share_id: str, start: datetime, end: datetime, table: Key | None) -> None:
        """The share must be on record at `start`. With a `table`, definitions that cannot bear on it are left out."""
        self._id, self._start, self._end = share_id, start, end
        own = catalog.past.during(share_id, start, end)
        scopes = {each.state["scope"] for each in own if each.subject.kind == "source"}
        defining = [each for scope in scopes for each in catalog.past.during(scope, start, end)]
        self._objects = {e: loaded(e.subject.kind, e.state) for e in defining if e.subject.kind in OBJECT_KINDS}
        if table:
            policies = [POLICIES.validate_python(each.state) for each in own if each.subject.kind == "policy"]
            keys = bearing_on(table, policies, list(self._objects.values()))
            self._objects = {each: found for each, found in self._objects.items() if found[0] in keys}
        defining = [each for each in defining if each.subject.kind == FILE or each in self._objects]
        self._states = [*catalog.past.during(ACCOUNTS, start, end), *catalog.past.of_shares(share_id), *own, *defining]
        self._held: dict[Subject, PastState] = {}
        self.role_names = {e.subject.key: e.state["name"] for e in self._states if e.subject.kind == "role"}

    def steps(self) -> Iterator[Step]:
        self._held = {each.subject: each for each in self._states if each.holds_at(self._start)}
        yield Step(self._start, (), showing := self._showing(self._start), self._readers(self._user_ids()))
        for moment, changed in self._changes():
            causes, account_ids = [], set[str]()
            for subject, new in changed.items():
                old = self._held.pop(subject, None)
                self._held |= {subject: new} if new else {}
                actor = new.made_by if new else old.ended_by if old else None
                causes.append(Cause(subject.kind, old and old.state, new and new.state, actor))
                account_ids |= {subject.key} if subject.kind in ("user", "role", "grant") else set()
            is_of_accounts = all(subject.kind in ("user", "role", "grant") for subject in changed)
            showing = showing if is_of_accounts else self._showing(moment)
            if not (is_of_accounts and account_ids.isdisjoint(self.role_names)):
                account_ids |= self._user_ids()
            yield Step(moment, causes, showing, self._readers(account_ids - self.role_names.keys()))

    def _changes(self) -> list[tuple[datetime, dict[Subject, PastState | None]]]:
        changes = defaultdict[datetime, dict[Subject, PastState | None]](dict)
        for each in (each for each in self._states if each.valid_from != each.valid_to):
            changes[each.valid_from][each.subject] = each
            if each.valid_to:
                changes[each.valid_to].setdefault(each.subject, None)
        return [(moment, changes[moment]) for moment in sorted(changes) if self._start < moment <= self._end]

    def _state(self, scope: str, kind: str, key: str = "") -> Any:
        held = self._held.get(Subject(scope, kind, key))
        return held and held.state

    def _user_ids(self) -> set[str]:
        return {subject.key for subject in self._held if subject.kind == "user"}

    def _showing(self, moment: datetime) -> Showing | None:
        if (source := self._state(self._id, "source")) is None:
            return None
        if self._state(source["scope"], FILE) != (source["snapshot_file"] or source["database_file"]):
            message = f"the share's definitions at {moment:%Y-%m-%d %H:%M:%S} UTC are not on record"
            raise StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, "Its file could not be read then.")
        held = (each for subject, each in self._held.items() if subject.scope == source["scope"])
        definitions = definitions_of(dict(self._objects[each] for each in held if each in self._objects))
        return Showing(POLICIES.validate_python(self._state(self._id, "policy")), source["database_name"], definitions)

    def _readers(self, user_ids: set[str]) -> dict[str, Identity | None]:
        return {user_id: self._reader(user_id) for user_id in user_ids}

    def _reader(self, user_id: str) -> Identity | None:
        """Anyone may have been given the URL, so an unrestricted share counts as readable by all."""
        share, user = self._state(SHARES, "share", self._id), self._state(ACCOUNTS, "user", user_id)
        if not (share and user) or user["disabled"]:
            return None
        roles, is_owner = self._roles_of(user), share["owner_id"] == user_id
        is_granted = any(self._state(self._id, "grant", holder) for holder in (user_id, *roles))
        if is_granted or reason_without_grant(share["access"], is_owner, user["guest"], has_url=True):
            attributes = tuple(sorted(user["attributes"].items()))
            return Identity(user["name"], user["email"], tuple(sorted(roles.values())), attributes)
        return None

    def _roles_of(self, user: Mapping[str, Any]) -> dict[str, str]:
        """Returns the names of the roles that the user holds, directly or through other roles, by their ids."""
        names, waiting = {}, list(user["role_ids"])
        while waiting:
            if (role_id := waiting.pop()) not in names and (role := self._state(ACCOUNTS, "role", role_id)):
                names[role_id] = role["name"]
                waiting += role["role_ids"]
        return {role_id: name for role_id, name in names.items() if counts_for(user["guest"], name)}
