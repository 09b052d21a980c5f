"""Finds what an owner's DDL did to their shares. It examines only what the DDL can have affected."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Exposure
from policy.enforce.rules import Ruling
from policy.lint.changes import after_new_data, open_tables
from policy.lint.finding import Finding
from policy.lint.mentions import ANYTHING, RELATIONS, Mentions, names_changed
from policy.lint.uses import bodies_of
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Definitions, Key, label_of
from server.engine.front_client import FrontClient
from server.engine.policy_checks import PolicyChecks
from server.engine.sources.registry import Sources
from server.ipc.callbacks import NeedPolicies
from server.ipc.replies import Change
from server.ipc.requests import Watch

# A job that makes and drops tables under ever new names must not fill the memory.
_MAX_DROPPED = 10_000


@dataclass(frozen=True)
class _Watched:
    """A share at the last look."""

    source: Source
    exposure: Exposure
    words: Mapping[SecureView, frozenset[str]]
    """For each secure view and each rule's expression, the names that it may reach."""
    included: frozenset[str]
    """The words of the include pattern."""
    dropped: dict[Key, Ruling] = field(default_factory=dict)
    """The rulings of tables that are gone. A build may drop a table, and make it again in a later commit."""
    broken: set[SecureView] = field(default_factory=set)


class ShareWatch:
    def __init__(self, sources: Sources, checks: PolicyChecks) -> None:
        self._sources, self._checks, self._lock = sources, checks, threading.Lock()
        self._policies: Hashable = None
        self._watched: dict[str, _Watched] = {}

    def look(self, request: Watch, front: FrontClient) -> list[Change]:
        with self._lock:
            redefined = self._sources.take_redefined_names()
            if request.policies == self._policies and not any(
                _may_change(w, redefined) for w in self._watched.values()
            ):
                return []
            self._policies, changes, watched = None, list[Change](), {}
            for share_id, (database_id, policy) in front.ask(NeedPolicies()).items():
                source, before = self._sources.live(database_id).source, self._watched.get(share_id)
                is_same_policy = before is not None and before.exposure.policy == policy
                if before and is_same_policy and before.source is source:
                    watched[share_id] = before
                    continue
                mentions = Mentions(source.definitions)
                words = {body: mentions.reached_from(body.sql) for body in bodies_of(policy)}
                included = Mentions(Definitions()).reached_from(" ".join(policy.include_pattern or ()))
                now = watched[share_id] = _Watched(source, self._checks.expose(policy, source), words, included)
                if before and before.source is not source:
                    old = before.exposure if is_same_policy else self._checks.expose(policy, before.source)
                    old = replace(old, rulings={**before.dropped, **old.rulings}) if is_same_policy else old
                    gone = [key for key in old.rulings if key not in source.definitions.relations_by_key]
                    now.dropped.update({key: old.rulings[key] for key in gone[-_MAX_DROPPED:]})
                    changes.append(self._change(share_id, before, old, now))
            self._policies, self._watched = request.policies, watched
            return changes

    def forget(self, share_ids: Iterable[str]) -> None:
        """The next look starts afresh with these shares, whose owner has been told of their changes so far."""
        with self._lock:
            for share_id in share_ids:
                self._policies = None
                self._watched.pop(share_id, None)

    def _change(self, share_id: str, before: _Watched, old: Exposure, now: _Watched) -> Change:
        findings = list(after_new_data(old, now.exposure))
        changed = names_changed(before.source.definitions, now.source.definitions)
        for body in (body for body in now.words if body.columns and body in before.words):
            if before.words[body].isdisjoint(changed):
                now.broken.update({body} & before.broken)
                continue
            fault = self._fault_in(body, now.source)
            now.broken.update([body] * bool(fault))
            if fault and body not in before.broken:
                findings.append(Finding("error", "broken_view", label_of(body), fault))
        first_review = open_tables(old) if findings and now.exposure.policy.reviewed_tables is None else None
        return Change(share_id, tuple(findings), first_review)

    def _fault_in(self, view: SecureView, source: Source) -> str | None:
        """Returns why a secure view fails now, if it does."""
        try:
            with self._checks.scratch_builder() as builder:
                compile_secure_view(view, source, builder())
        except StatementError as error:
            if error.sqlstate == SqlState.OUT_OF_MEMORY:
                raise
            return error.message
        return None


def _may_change(watched: _Watched, redefined: set[str]) -> bool:
    """Any table can matter to rules and to a wildcard. Otherwise only what the policy names or may reach does."""
    takes_any_table = watched.exposure.policy.rules or watched.exposure.include.has_wildcards
    if takes_any_table and not redefined.isdisjoint((RELATIONS, ANYTHING)):
        return True
    return any(not words.isdisjoint(redefined) for words in (watched.included, *watched.words.values()))
