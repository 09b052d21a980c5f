"""Finds what a builder's statement does in those of their own databases that have shares, for the access history."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from catalog.caching import cached_property
from catalog.errors import StatementError
from policy.enforce import functions
from policy.lint.column_reads import Named
from policy.lint.mentions import Mentions, is_mentioned
from policy.lint.write_queries import query_reading
from policy.rewrite.analyze import without_literals
from policy.rewrite.references import Path, References
from policy.secure_views.compiler import Source
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Macro, Relation, label_of
from policy.sql.duckdb_trees import Node, path_of
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, TokenKind, tokens_of
from server.engine.builder.allowed_statements import AllowedStatement
from server.engine.routing import is_private, system_name
from server.engine.sources.column_tracker import ColumnTracker
from server.engine.statement_context import StatementContext
from server.ipc.replies import DatabaseUsed
from server.ipc.requests import Query
from server.ipc.values import Mount

_ON_RELATIONS = ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "TABLE", "VIEW")
# These read tables that are named in their arguments.
_READING_TEXT = frozenset(
    {"histogram", "histogram_values", "pragma_storage_info", "query", "query_table", "storage_info"}
)


@dataclass
class SharedDatabases:
    query: Query
    references: References
    statement: AllowedStatement
    context: StatementContext

    def used(self, writes: bool) -> list[DatabaseUsed]:
        shared = [mount for mount in self.context.session.mounts if mount.is_shared and not mount.share]
        if not shared:
            return []
        written = self._written() if writes and not self.references.is_temporary else {}
        read = {each.database_id: each for each in (self._read(shared) if self._may_read else ())}
        for mount in filter(written.__contains__, shared):
            found = read.get(mount.database_id) or DatabaseUsed(mount.database_id)
            read[mount.database_id] = replace(found, relations=tuple(sorted({*found.relations, *written[mount]})))
        return list(read.values())

    @cached_property
    def _text(self) -> StatementText:
        return tokens_of(without_literals(self.references.sql)[0])

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(fold(t.value) for t in self._text.tokens if t.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME))

    @cached_property
    def _has_text(self) -> bool:
        """The references do not have the function of a CALL or a PRAGMA. `histogram` is also an aggregate."""
        called = [fold(token.value) for token, following in pairwise(self._text.tokens) if following.value == "("]
        scalars = [fold(call.path[-1]) for call in self.references.calls if not call.is_table]
        return any(called.count(name) > scalars.count(name) for name in _READING_TEXT.intersection(called))

    @property
    def _may_read(self) -> bool:
        references, command = self.references, self.statement.command
        if self.query.load or references.is_definition:
            return False
        if command == "CREATE TYPE":  # An enum can take its labels from a query.
            return not self._words.isdisjoint(("select", "from"))
        if self.statement.changes_definitions and (command != "CREATE TABLE" or "as" not in self._words):
            return False
        calls_macro = any(fold(call.path[-1]) not in functions.ALLOWED for call in references.calls)
        sees_own_rows = command in ("UPDATE", "DELETE", "MERGE") or not self._words.isdisjoint(("returning", "do"))
        names_table = any(not t.is_written and not system_name(t.path, self.context) for t in references.tables)
        return bool(references.problem) or calls_macro or sees_own_rows or names_table or self._has_text

    def _written(self) -> dict[Mount, set[str]]:
        context, found = self.context, dict[Mount, set[str]]()
        paths = [table.path for table in self.references.tables if table.is_written]
        for path in paths:
            if (mount := self._locate(path)) and not mount.share:
                is_relation = not set(self.statement.command.split()).isdisjoint(_ON_RELATIONS)
                found.setdefault(mount, set()).update([self._label(mount, path)] if is_relation else ())
        if not paths and not (self.statement.only_reads or self.statement.writes_file):
            named = [mount for mount in context.session.mounts if fold(mount.name) in self._words]
            found = {mount: set() for mount in named or filter(None, [context.current])}
        return found

    def _label(self, mount: Mount, path: Path) -> str:
        """Reading the definitions again after each statement of a long script would take most of its time."""
        if len(path) > 2 or (len(path) == 2 and fold(path[0]) != fold(mount.name)):
            return ".".join(path[-2:])
        search_path = self.context.search_path_in(mount)
        if all(fold(schema) == DEFAULT_SCHEMA for schema in search_path.schemas):
            return f"{DEFAULT_SCHEMA}.{path[-1]}"
        definitions = self.context.read_definitions(mount)[1]
        if not self.statement.command.startswith("CREATE") and (
            found := search_path.find(definitions.relations_by_key, path)
        ):
            return label_of(found)
        existing = (schema for schema in search_path.schemas if fold(schema) in definitions.schemas_by_name)
        return f"{next(existing, DEFAULT_SCHEMA)}.{path[-1]}"

    def _read(self, shared: list[Mount]) -> tuple[DatabaseUsed, ...]:
        context, sql, has_text = self.context, self.references.sql, self._has_text
        own = (mount for mount in context.session.mounts if not mount.share)
        mounts = [m for m in own if m is context.current or fold(m.name) in self._words or has_text]
        places: dict[Mount | None, tuple[Hashable, Definitions]] = {m: context.read_definitions(m) for m in mounts}
        if context.connections.has_temporary_objects:
            places[None] = context.connections.temporary_definitions()
        versions = tuple((mount, version) for mount, (version, _) in places.items())
        key = (versions, tuple(shared), context.current, context.session.search_path)
        if (found := context.engine.own_reads.get(key, sql)) is None:
            definitions = {place: each for place, (_, each) in places.items()}
            found = tuple(filter(None, (self._read_in(mount, definitions, has_text) for mount in shared)))
            context.engine.own_reads.put(key, sql, found, () if has_text else self.references.literals)
        return found

    def _read_in(self, mount: Mount, places: dict[Mount | None, Definitions], has_text: bool) -> DatabaseUsed | None:
        """What reaches the database through another's views, or through a string, counts with all that it mentions."""
        indirect = " ".join((*self._texts_reaching(mount, places), *[self._text.text] * has_text))
        if mount not in places and not indirect:
            return None
        context, definitions = self.context, self.context.read_definitions(mount)[1]
        tracker = ColumnTracker(context.sources.scratch, Source(mount.name, mount.name, definitions))
        relations, named = set[str](), tracker.mentioned(indirect) if indirect else Named()
        find = context.search_path_in(mount).find

        def relation_at(node: Node) -> Relation | None:
            found = find(definitions.relations_by_key, path) if self._locate(path := path_of(node)) == mount else None
            relations.update([label_of(found)] if found else ())
            return found

        def macros_at(call: Node, is_table: bool) -> tuple[Macro, ...]:
            overloads = find(definitions.macros_by_key, path) if context.locate(path := path_of(call)) == mount else ()
            return tuple(macro for macro in overloads or () if (macro.kind == "table") == is_table)

        if mount in places:
            query = self._tree()
            text = self._text.text
            named |= tracker.named(query, text, relation_at, macros_at) if query else tracker.mentioned(text)
        clear = tracker.shown(named, context.session.identity).clear
        relations = relations or {label_of(definitions.relations_by_key[key]) for key, _ in named}
        return DatabaseUsed(mount.database_id, tuple(sorted(relations)), clear) if relations else None

    def _texts_reaching(self, mount: Mount, places: dict[Mount | None, Definitions]) -> Iterator[str]:
        for place, definitions in places.items():
            if place != mount:
                views = tuple(relation for relation in definitions.relations if relation.kind == "view")
                mentions = Mentions(replace(definitions, relations=views))
                texts = list(filter(None, mentions.texts_reached_from(self._text.text)))
                is_named = is_mentioned(mount.name, mentions.reached_from(" ".join(texts)))
                yield from texts if is_named or (place is None and mount is self.context.current) else ()

    def _tree(self) -> Node | None:
        scratch = self.context.sources.scratch
        with scratch.lock:
            with suppress(StatementError, RecursionError):
                return query_reading(self._text, scratch.connection)
            with suppress(StatementError):  # A DESCRIBE, for one, cannot stand in a CTE.
                return scratch.connection.parse(self._text.text) if self.query.is_query else None
        return None

    def _locate(self, path: Path) -> Mount | None:
        context = self.context
        is_elsewhere = context.temporary(path) or is_private(path, context) or system_name(path, context)
        return None if is_elsewhere else context.locate(path)
