"""Turns a reader's statement into a CompiledQuery, the only thing that a reader's connection runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from policy.enforce.gate import Admitted, check_sql, free_literals
from policy.lint.column_reads import Named
from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.duckdb_trees import Node, Parser, called_name, children, kind, path_of, walk
from policy.sql.quoting import fold
from server.engine.duck.connection import TEMP
from server.engine.share.query_cache import QueryCache
from server.engine.share.share_catalog import BuiltSecureView, ShareCatalog, Uses


@dataclass(frozen=True)
class QueryKey:
    """All that a CompiledQuery depends on, apart from its text."""

    user_id: str
    catalog_version: str | None
    """Changes with the share's policy and with its source's definitions. None if the statement reads no share."""
    temporary_names: frozenset[str]
    """The temporary tables and macros that the server made for the statement, and that the gate admits."""


@dataclass(frozen=True)
class CompiledQuery:
    """A text that the gate has passed, and what the gate found in it. Nothing edits the text afterwards."""

    sql: str
    pivots: tuple[tuple[str, str], ...]
    """For each PIVOT whose columns are in the data: the enum that `sql` names, and the query that gives its labels."""
    relations: tuple[str, ...]
    """The share's tables and views that it names, for the access history."""
    macros: frozenset[str]
    temporary_names: frozenset[str]
    uses: Uses
    """What it reaches, by itself or through those relations and macros."""
    read_views: frozenset[BuiltSecureView]
    """The secure views whose rows it can need. Of the others it needs only the columns."""
    read_once: frozenset[BuiltSecureView]
    """Those that it reads by one name and in no other way, so that their slices may be narrowed."""
    free_literals: frozenset[tuple[int, int]]
    reads_share: bool
    """False if it names the share's relations and macros only inside a DESCRIBE, or not at all."""
    named_columns: Named = frozenset()
    """What it reads of the share's tables and secure views, for the access history."""
    columns: tuple[Column, ...] | None = None
    """What a statement of this shape last gave on empty slices. Other literals, or identities, can give others."""


@dataclass(frozen=True)
class Compiler:
    key: QueryKey
    catalog: ShareCatalog | None
    cache: QueryCache[QueryKey, CompiledQuery]
    parser: Callable[[], Parser]
    """It is called only if the statement's shape is new."""

    def compile(self, sql: str, pivots: Mapping[str, str]) -> CompiledQuery:
        if not pivots and (known := self.cache.get(self.key, sql)):
            return replace(known, sql=sql)
        return self.remember(self._gated(sql, pivots))

    def remember(self, compiled: CompiledQuery) -> CompiledQuery:
        if not compiled.pivots:
            self.cache.put(self.key, compiled.sql, compiled, compiled.free_literals)
        return compiled

    def _gated(self, sql: str, pivots: Mapping[str, str]) -> CompiledQuery:
        parser, admitted = self.parser(), self._admitted(frozenset(pivots))
        try:
            pivot_trees = [check_sql(text, parser, admitted) for text in pivots.values()]
        except StatementError as error:
            raise replace(error, position=None) from None
        tree = check_sql(sql, parser, admitted)
        catalog, zero = self.catalog, _limit_of_zero(tree)
        uses_of = catalog.uses_of if catalog else Uses.of_builtins
        nodes, pivot_nodes = list(walk(tree)), [node for each in pivot_trees for node in walk(each)]
        named = [node for node in (*nodes, *pivot_nodes) if kind(node) == "BASE_TABLE" or called_name(node)]
        names = {called_name(node) or fold(path_of(node)[-1]) for node in named}
        relations = set(filter(None, map(catalog.relation_at, named))) if catalog else set()
        macros = frozenset(names.intersection(catalog.macro_names if catalog else ()))
        uses = uses_of([*nodes, *pivot_nodes])
        if uses.tables and uses.reads_statistics:
            message = "bitstring_agg needs its bounds here, since a table's own can tell of deleted rows"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Write bitstring_agg(value, min, max).")
        undescribed = [*(_outside_describe(tree) if uses.describes else named), *pivot_nodes]
        counts = Counter(view for node in named for view in uses_of([node]).secure_views)
        compiled = CompiledQuery(
            sql,
            tuple(pivots.items()),
            tuple(sorted(f"{relation.schema}.{relation.name}" for relation in relations)),
            macros,
            self.key.temporary_names & names,
            uses,
            uses_of(pivot_nodes if zero else undescribed).secure_views,
            # A macro's subquery can read a column that the statement does not name.
            frozenset(view for view in counts if counts[view] == 1 and view.relation in relations and not macros),
            frozenset(span for span in free_literals(nodes) if not zero or span[0] != zero["query_location"]),
            bool(catalog and any(catalog.relation_at(n) or called_name(n) in macros for n in undescribed)),
        )
        if not (catalog and compiled.reads_share):
            return compiled
        text = " ".join((sql, *pivots.values(), *(catalog.macro_names[name] for name in macros)))
        finders = (catalog.relation_at, (lambda call, _: catalog.macros_at(call)) if macros else None)
        found = (catalog.column_tracker.named(each, text, *finders) for each in (tree, *pivot_trees))
        return replace(compiled, named_columns=frozenset().union(*found))

    def _admitted(self, pivots: frozenset[str]) -> Admitted:
        catalog, temporary = self.catalog, self.key.temporary_names

        def has_relation(path: tuple[str, ...]) -> bool:
            is_temporary = path[:2] == (TEMP, DEFAULT_SCHEMA) and path[2] in temporary
            return is_temporary or (catalog is not None and catalog.admits_relation(path))

        macros = catalog.macro_names if catalog else {}
        return Admitted(has_relation, lambda n: n in macros or n in temporary or n in pivots, macros.values())


def _limit_of_zero(query: Node) -> Node | None:
    """Returns the constant of an outermost `LIMIT 0`, with which tools ask for a query's columns."""
    limits = (modifier.get("limit") or {} for modifier in query["modifiers"])
    return next((limit for limit in limits if limit.get("literal") == {"kind": "INTEGER", "text": "0"}), None)


def _outside_describe(node: Node) -> Iterator[Node]:
    yield node
    for child in () if node.get("show_type") == "DESCRIBE" else children(node):
        yield from _outside_describe(child)
