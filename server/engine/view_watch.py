"""Finds what an owner's DDL did to their secure views. It examines only those that the DDL can have affected."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.lint.expansion import Expansion
from policy.lint.mentions import Mentions, names_changed
from policy.lint.survey import label_of
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Macro, key_of
from server.engine.duck.connection import Connection
from server.engine.front_client import FrontClient
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.sources.registry import Sources
from server.ipc.callbacks import NeedSecureViews
from server.ipc.replies import Change
from server.ipc.requests import Watch


@dataclass(frozen=True)
class _Watched:
    """A secure view at the last look."""

    source: Source
    words: frozenset[str]
    is_known_broken: bool


class ViewWatch:
    def __init__(self, sources: Sources, connect: Callable[[], Connection]) -> None:
        self._sources, self._connect, self._lock = sources, connect, threading.Lock()
        self._policies: Hashable = None
        self._words: frozenset[str] = frozenset()
        self._watched: dict[tuple[str, SecureView], _Watched] = {}

    def look(self, request: Watch, front: FrontClient) -> list[Change]:
        with self._lock:
            redefined = self._sources.take_redefined_names()
            if request.policies == self._policies and self._words.isdisjoint(redefined):
                return []
            self._policies, changes, watched = None, list[Change](), {}
            for share_id, (database_id, views) in front.ask(NeedSecureViews()).items():
                source = self._sources.live(database_id).source
                mentions, changed = Mentions(source.definitions), dict[int, frozenset[str]]()
                for view in views:
                    before = self._watched.get((share_id, view))
                    is_broken = before is not None and before.is_known_broken
                    if before and id(before.source) not in changed:
                        changed[id(before.source)] = names_changed(before.source.definitions, source.definitions)
                    if before and not before.words.isdisjoint(changed[id(before.source)]):
                        fault, edited = self._examine(view, before.source, source)
                        new_fault, is_broken = None if is_broken else fault, fault is not None
                        changes += [Change(share_id, label_of(view), new_fault, edited)] if new_fault or edited else []
                    watched[share_id, view] = _Watched(source, mentions.reached_from(view.sql), is_broken)
            self._policies, self._watched = request.policies, watched
            self._words = frozenset().union(*(each.words for each in watched.values()))
            return changes

    def _examine(self, view: SecureView, old: Source, new: Source) -> tuple[str | None, tuple[str, ...]]:
        """Returns why the view fails now, if it does, and the macros under it that were edited."""
        with closing(self._connect()) as connection, closing(CatalogBuilder(connection)) as builder:
            expansion = Expansion(builder, old)
            _fault_of(lambda: expansion.body(view))
            edited = tuple(sorted(_edited(expansion.macros, new)))
            return _fault_of(lambda: compile_secure_view(view, new, builder)), edited


def _fault_of(work: Callable[[], object]) -> str | None:
    try:
        work()
    except StatementError as error:
        if error.sqlstate == SqlState.OUT_OF_MEMORY:
            raise
        return error.message
    return None


def _edited(macros: set[tuple[Macro, ...]], now: Source) -> Iterator[str]:
    for old in macros:
        if _texts(old) != _texts(now.definitions.macros_by_key.get(key_of(old[0].schema, old[0].name), ())):
            yield label_of(old[0])


def _texts(overloads: tuple[Macro, ...]) -> list[object]:
    return [(macro.parameters, macro.definition) for macro in overloads if macro.kind == "scalar"]
