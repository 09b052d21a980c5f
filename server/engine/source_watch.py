"""Tells the front what has changed in an owner's shared databases, for the record that audits read."""

import logging
import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

from catalog.errors import StatementError
from catalog.records import Policy, SecureView, new_id
from policy.lint.mentions import Mentions, names_changed
from policy.lint.objects import Defined, ObjectKey, objects_of, use_key
from policy.lint.uses import Used, bodies_of, label_of_body, named_in, used_in
from policy.secure_views.compiler import Source
from policy.sql.definitions import Definitions, Key, Relation
from policy.sql.quoting import quote_identifier
from server.base.settings import MIB
from server.engine.duck.connection import PASSING_ERRORS, Connection
from server.engine.front_client import FrontClient
from server.engine.sources.registry import Sources
from server.ipc.audit_requests import NeedSharePolicy, ReadSources, SourceAnswer, SourceQuestion
from server.ipc.data_versions import ALL_TABLES, Stamp, slot_of

log = logging.getLogger(__name__)

T = TypeVar("T")

# A commit waits while the rows of a deciding table that it names are hashed. These take some tens of milliseconds.
_MAX_HASHED_ROWS, _MAX_HASHED_BYTES = 100_000, 8 * MIB
_SAMPLED_ROWS = 100


@dataclass
class _Seen:
    """A live database at the last look."""

    token: str = ""
    basis: object = None
    """The database's file, its shares' policies, and when one of them last changed."""
    write_count: int = 0
    definitions: Definitions = field(default_factory=Definitions)
    policies: dict[tuple[str, int], Policy] = field(default_factory=dict)
    used: dict[SecureView, tuple[frozenset[str], Used]] = field(default_factory=dict)
    """For each body, the names that it may reach, and what it uses."""
    fingerprints: dict[Key, tuple[Stamp, str]] = field(default_factory=dict)

    @property
    def fingerprint_texts(self) -> dict[str, str]:
        """Returns the fingerprints as the front gets them, without their stamps."""
        return {use_key("relation", *table): text for table, (_, text) in self.fingerprints.items()}


class SourceWatch:
    def __init__(self, sources: Sources, connect: Callable[[], Connection]) -> None:
        self._sources, self._connect, self._lock = sources, connect, threading.Lock()
        self._seen: dict[str, _Seen] = {}

    def read(self, request: ReadSources, front: FrontClient) -> list[SourceAnswer | None]:
        with self._lock:
            self._seen = {each.database_id: self._seen.get(each.database_id, _Seen()) for each in request.questions}
            return [self._answer(question, front) for question in request.questions]

    def _answer(self, question: SourceQuestion, front: FrontClient) -> SourceAnswer | None:
        try:
            if file := question.snapshot_file:
                definitions = self._sources.snapshot(file, lambda: question.database_name).source.definitions
                return SourceAnswer("", file, objects_of(definitions), True, {}, {}, {}, {})
            return self._look(question, front)
        except StatementError as error:
            if error.sqlstate in PASSING_ERRORS:
                raise
            # Nobody can read this file either, and the owner's other databases must still be recorded.
            log.error("a shared database is not in the history, since it cannot be read: %s", error.sqlstate)
            return None

    def _look(self, question: SourceQuestion, front: FrontClient) -> SourceAnswer | None:
        database, before = self._sources.database(question.database_id), self._seen[question.database_id]
        write_count, authors = self._sources.write_counts[database.id], self._sources.authors
        basis, is_whole = (database, question.policies, question.since), question.known != before.token
        is_same_basis = basis == before.basis and not is_whole
        if is_same_basis and write_count == before.write_count:
            return None
        source = self._sources.live(database.id).source
        policies = {key: before.policies.get(key) or front.ask(NeedSharePolicy(*key)) for key in question.policies}
        now = _Seen(before.token, basis, write_count, source.definitions, policies)
        uses = defaultdict[str, defaultdict[str, list[str]]](lambda: defaultdict(list))
        with ExitStack() as stack:
            connection = cache(lambda: stack.enter_context(closing(self._connect())))  # Most commits need none.
            for share_id, body, used in self._used(source, before, now, connection):
                relations = (("relation", *key) for key in used.views | used.deciding_tables)
                for key in (*relations, *(("macro", *key) for key in used.macros)):
                    uses[use_key(*key)][share_id].append(label_of_body(body))
                for table in used.deciding_tables - now.fingerprints.keys():
                    now.fingerprints[table] = self._fingerprint(source, table, before, connection)
        self._seen[database.id] = now
        fingerprints = now.fingerprint_texts
        if is_same_basis and now.definitions is before.definitions and fingerprints == before.fingerprint_texts:
            return None
        now.token = new_id()
        objects = _changes(Definitions() if is_whole else before.definitions, source.definitions)
        return SourceAnswer(
            now.token,
            os.path.basename(database.path),
            objects,
            is_whole,
            {key: dict(by_share) for key, by_share in uses.items()},
            fingerprints,
            {key: authors.of(database.id, key[2] or key[1], True, before.write_count) for key in objects},
            {
                use_key("relation", *table): authors.of(database.id, table[1], False, before.write_count)
                for table in (*before.fingerprints, *now.fingerprints)
            },
        )

    def _used(
        self, source: Source, before: _Seen, now: _Seen, connection: Callable[[], Connection]
    ) -> Iterator[tuple[str, SecureView, Used]]:
        is_same = before.definitions is source.definitions
        changed = frozenset() if is_same or not before.used else names_changed(before.definitions, source.definitions)
        mentions = None
        for (share_id, _), policy in now.policies.items():
            for body in bodies_of(policy):
                if body in before.used and before.used[body][0].isdisjoint(changed):
                    now.used[body] = before.used[body]
                elif body not in now.used:
                    mentions = mentions or Mentions(source.definitions)
                    used = _unless_broken(partial(used_in, body, source, connection())) or named_in(body, source)
                    now.used[body] = mentions.reached_from(body.sql), used
                yield share_id, body, now.used[body][1]

    def _fingerprint(
        self, source: Source, key: Key, before: _Seen, connection: Callable[[], Connection]
    ) -> tuple[Stamp, str]:
        """A table that is not hashed counts as changed if its count has, or if a write has named it."""
        table, versions = source.definitions.relations_by_key[key], self._sources.versions
        old_stamp, old = before.fingerprints.get(key, (None, ""))
        if old_stamp and versions.holds(old_stamp):
            return old_stamp, old
        stamp = versions.stamp((ALL_TABLES, slot_of(table.name)))
        path = quote_identifier(source.catalog, table.schema, table.name)
        count = _unless_broken(lambda: connection().value(f"SELECT system.main.count_star() FROM {path}"))
        shape = f"{count}:{zlib.crc32(repr([(c.name, c.type, c.default) for c in table.columns]).encode())}"
        if isinstance(count, int) and (digest := _unless_broken(lambda: _digest(connection(), table, path, count))):
            return stamp, f"{shape} {digest}"
        is_named = stamp[1][1] != (old_stamp[1][1] if old_stamp else 0)
        return stamp, f"{shape} {new_id() if is_named else old.partition(' ')[2]}"


def _digest(connection: Connection, table: Relation, path: str, row_count: int) -> str | None:
    """Returns None for a table that is too large. With the full stop at its end, no digest is a prefix of another."""
    row = ", ".join(quote_identifier(column.name) for column in table.columns if not column.is_generated)
    text, sample = f"CAST(system.main.row({row}) AS VARCHAR)", f"SELECT {row} FROM {path} LIMIT {_SAMPLED_ROWS}"
    [(row_bytes,)] = connection.run(f"SELECT system.main.avg(system.main.strlen({text})) FROM ({sample})")
    if row_count > _MAX_HASHED_ROWS or row_count * (row_bytes or 0) > _MAX_HASHED_BYTES:
        return None
    return f"{connection.value(f'SELECT system.main.sum(system.main.md5_number_lower({text})) FROM {path}')}."


def _unless_broken(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except StatementError as error:
        if error.sqlstate in PASSING_ERRORS:
            raise
        return None


def _changes(old: Definitions, new: Definitions) -> dict[ObjectKey, Defined | None]:
    if old is new:
        return {}
    before, after = objects_of(old), objects_of(new)
    return {key: after.get(key) for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
