"""Surveys a share: what each of its relations reads, and what it reveals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from catalog.errors import StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.lint.expansion import Expansion
from policy.lint.lineage import Lineage, SourceColumn, trace
from policy.secure_views.compiler import Source
from policy.sql.definitions import Definitions, Key, Macro, Relation, key_of
from policy.sql.duckdb_trees import Node, Parser, select_all
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Body:
    """A secure view that is not broken, analyzed. `tree` has the views and macros that it uses pasted in."""

    view: SecureView
    tree: Node
    lineage: Lineage
    tables: frozenset[Key]
    macros: frozenset[tuple[Macro, ...]]

    @property
    def key(self) -> Key:
        return key_of(self.view.schema, self.view.name)

    @property
    def label(self) -> str:
        return label_of(self.view)

    @cached_property
    def raw(self) -> frozenset[SourceColumn]:
        return frozenset().union(*(output.raw for output in self.lineage.outputs))

    @cached_property
    def masked(self) -> frozenset[SourceColumn]:
        """Returns the source columns whose names appear in the result, but whose values do not."""
        names = {fold(output.name) for output in self.lineage.outputs}
        derived = frozenset().union(*(output.derived for output in self.lineage.outputs))
        namesakes = {(table, name) for table in self.lineage.main_tables for name in names}
        return frozenset(c for c in (derived | namesakes) - self.raw if c[1] in names)


@dataclass(frozen=True)
class Survey:
    share_name: str
    policy: Policy
    source: Source
    visible: Definitions
    parser: Parser
    broken: Mapping[Key, str]  # Each visible relation that cannot be read, with the cause.

    @cached_property
    def bodies(self) -> tuple[Body, ...]:
        views = self.policy.secure_views_by_key
        return tuple(self._body(views[key]) for key in sorted(views) if key not in self.broken)

    def is_raw(self, key: Key) -> bool:
        return key in self.visible.relations_by_key and key not in self.policy.secure_views_by_key

    def columns_of(self, key: Key) -> frozenset[SourceColumn]:
        return frozenset((key, fold(column.name)) for column in self.source.definitions.relations_by_key[key].columns)

    def exposure(self) -> Iterator[tuple[str, str, str, str, list[str], bool | None]]:
        """Yields, for each source column, how it shows, through which relations, and whether only for some rows."""
        routes: dict[SourceColumn, list[tuple[bool, str, bool]]] = {}
        for label, lineage, masked in self._lineages():
            raw = frozenset().union(*(output.raw for output in lineage.outputs))
            for column in masked.union(*(output.sources for output in lineage.outputs)):
                routes.setdefault(column, []).append((column in raw, label, lineage.is_filtered))
        for relation in (relation for relation in self.source.definitions.relations if relation.kind == "table"):
            for name in (column.name for column in relation.columns):
                found = routes.get((key_of(relation.schema, relation.name), fold(name)), [])
                widest = [route for route in found if route[0]] or found
                exposure = "hidden" if not found else "visible" if widest[0][0] else "masked"
                is_filtered = all(route[2] for route in widest) if found else None
                yield relation.schema, relation.name, name, exposure, sorted(route[1] for route in found), is_filtered

    def _body(self, view: SecureView) -> Body:
        expansion = Expansion(self.parser, self.source)
        tree = expansion.body(view)
        lineage = trace(tree, self.source.definitions)
        # A `*` finds columns that were added since the view was saved, and that it does not share.
        unshared = {name for table in lineage.main_tables for _, name in self.columns_of(table)}
        unshared -= set(map(fold, view.columns))
        lineage = replace(lineage, outputs=tuple(o for o in lineage.outputs if fold(o.name) not in unshared))
        tables = frozenset(key_of(r.schema, r.name) for r in expansion.relations if r.kind == "table")
        return Body(view, tree, lineage, tables, frozenset(expansion.macros))

    def _lineages(self) -> Iterator[tuple[str, Lineage, frozenset[SourceColumn]]]:
        for body in self.bodies:
            yield body.label, body.lineage, body.masked
        for key, relation in self.visible.relations_by_key.items():
            if self.is_raw(key) and key not in self.broken:
                expansion = Expansion(self.parser, self.source, self.visible, self.policy.secure_views_by_key)
                try:
                    query = select_all(self.parser, expansion.relation(relation))
                except StatementError:
                    continue  # It is too deep to follow, and shows nothing that the relations under it do not.
                yield label_of(relation), trace(query, self.source.definitions), frozenset()


def label_of(named: Relation | SecureView | Macro) -> str:
    return f"{named.schema}.{named.name}"
