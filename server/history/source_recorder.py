"""Records the definitions that each share shows, and the edits of what a policy depends on.

It runs after a commit and before that is acknowledged. Each run compares the engine's state with the catalog's record,
so one run also makes up for any that a fault prevented.
"""

import logging
import threading
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from catalog.errors import SqlState, StatementError
from catalog.past.states import Cause, PastState
from catalog.past.subjects import Subject
from catalog.records import Policy, now
from catalog.store.store import Catalog, Store
from server.base.logs import fields
from server.history.past_definitions import FILE, OBJECT_KINDS, dumped, subject_of
from server.history.policy_edits import edits
from server.ipc.audit_requests import NeedSharePolicy, ReadSources, SourceAnswer, SourceQuestion
from server.ipc.replies import StaleError
from server.supervisor.supervisor import Supervisor

log = logging.getLogger(__name__)

# Each change of a share that races with a run costs it an attempt.
_MAX_ATTEMPTS = 5
# The state of this kind has what the next answer is compared with: its uses, its fingerprints and its policy's time.
_WATCH = "watch"


@dataclass(frozen=True)
class _Scope:
    """A shared database, or the snapshot file of a manual share."""

    name: str
    newest: PastState
    """The latest change to the policy or the files of one of its shares."""
    policies: frozenset[tuple[str, int]] | None
    """It is None for a snapshot file."""

    @property
    def file_name(self) -> str:
        return str(self.newest.state["snapshot_file" if self.policies is None else "database_file"])


class SourceRecorder:
    def __init__(self, store: Store, supervisor: Supervisor) -> None:
        self._store, self._supervisor = store, supervisor
        self._locks = defaultdict[str, threading.Lock](threading.Lock)
        self._tokens: dict[str, str] = {}
        """For each scope, the token of the engine's last recorded answer, or the name of its recorded snapshot file."""

    def record(self, owner_id: str) -> None:
        """It never fails, since the change has committed."""
        with self._locks[owner_id]:
            for number in range(_MAX_ATTEMPTS):
                try:
                    self._attempt(owner_id)
                except StaleError:  # The command that changed the share also runs this, so no attempt need succeed.
                    continue
                except StatementError as error:
                    if error.sqlstate == SqlState.SYSTEM_ERROR and number == 0:  # The engine died. Another can answer.
                        continue
                    log.error("a change is not yet in the history: %s", error.message, extra=fields(owner=owner_id))
                return

    def unrecorded_owners(self) -> set[str]:
        """Returns the owners who share a file that has no record, as after an upgrade."""
        with self._store.read() as catalog:
            owners = {share.owner_id for share in catalog.shares.all()}
            return {o for o in owners if not all(_has_file(catalog, scope) for scope in _scopes(catalog, o))}

    def _attempt(self, owner_id: str) -> None:
        scopes = self._store.cached(("scopes", owner_id), lambda catalog: _scopes(catalog, owner_id))
        scopes = [scope for scope in scopes if scope.policies is not None or not self._has_snapshot(scope)]
        if not scopes:
            return
        moment, request = now(), ReadSources(tuple(map(self._question, scopes)))
        answers = self._supervisor.ask(owner_id, request, lambda need, send: self._policy(need))
        for scope, answer in zip(scopes, answers, strict=True):
            if answer and answer.file_name != scope.file_name:
                raise StaleError
            if answer:
                self._tokens.pop(scope.name, None)  # Unless the answer is recorded, the next must be whole.
                with self._store.write(keeps_generation=True) as catalog:
                    _write(catalog, scope, answer, moment)
                self._tokens[scope.name] = answer.token or answer.file_name

    def _has_snapshot(self, scope: _Scope) -> bool:
        if scope.name not in self._tokens:
            with self._store.read() as catalog:
                self._tokens[scope.name] = scope.file_name if _has_file(catalog, scope) else ""
        return self._tokens[scope.name] == scope.file_name

    def _question(self, scope: _Scope) -> SourceQuestion:
        database = scope.newest.state["database_id"], scope.newest.state["database_name"]
        if scope.policies is None:
            return SourceQuestion(*database, scope.file_name)
        return SourceQuestion(*database, None, scope.policies, self._tokens.get(scope.name), scope.newest.valid_from)

    def _policy(self, need: NeedSharePolicy) -> Policy:
        with self._store.read() as catalog:
            if policy := catalog.shares.policy_at(need.share_id, need.policy_version):
                return policy
        raise StaleError


def _scopes(catalog: Catalog, owner_id: str) -> list[_Scope]:
    sources = catalog.past.current_sources(owner_id)
    by_database = defaultdict[str, list[PastState]](list)
    for source in sources:
        by_database[source.state["database_id"]].append(source)
    return [
        *(
            _Scope(name, found[-1], frozenset((each.subject.scope, each.state["policy_version"]) for each in found))
            for name, found in by_database.items()
        ),
        *(_Scope(source.state["scope"], source, None) for source in sources if source.state["snapshot_file"]),
    ]


def _has_file(catalog: Catalog, scope: _Scope) -> bool:
    return [each.state for each in catalog.past.current(scope.name, [FILE])] == [scope.file_name]


def _write(catalog: Catalog, scope: _Scope, answer: SourceAnswer, moment: datetime) -> None:
    old = next((each.state for each in catalog.past.current(scope.name, [_WATCH])), None)
    if old is None and not answer.is_whole:  # The record was pruned while the database had no share.
        raise StaleError
    since = max([scope.newest.valid_from, *([datetime.fromisoformat(old["since"])] if old else ())]).isoformat()
    new = {"since": since, "uses": answer.uses, "fingerprints": answer.fingerprints}
    keys = {subject_of(scope.name, key): key for key in answer.objects}
    states: dict[Subject, Any] = {subject: dumped(key[0], answer.objects[key]) for subject, key in keys.items()}
    if answer.is_whole:
        stored = {each.subject: each.state for each in catalog.past.current(scope.name, OBJECT_KINDS)}
        states = {s: states.get(s) for s in stored.keys() | states.keys() if stored.get(s) != states.get(s)}
    # What came with a new policy or a new file holds from the same moment, or an audit would find a mix of the two.
    has_new_policy = old is None or old["since"] != since
    moment, maker = (scope.newest.valid_from, scope.newest.made_by) if has_new_policy else (moment, None)
    authors = {subject: maker or answer.definers.get(key) for subject, key in keys.items()}
    changes = list[Cause]()
    for author in {authors.get(subject, maker) for subject in states}:
        theirs = {subject: state for subject, state in states.items() if authors.get(subject, maker) == author}
        changes += (
            Cause(s.kind, state, theirs[s], author) for s, state in catalog.past.put(theirs, moment, author).items()
        )
    catalog.past.put({Subject(scope.name, FILE): answer.file_name}, moment, maker)
    if old != new:
        catalog.past.overwrite(Subject(scope.name, _WATCH), new)
    writers = {table: maker or writer for table, writer in answer.writers.items()}
    for author, action, share_id, detail in edits(changes, writers, old, new, has_new_policy) if old else ():
        if share := catalog.shares.summary(share_id):
            catalog.history.record_change(author, action, detail, share)
