"""Pastes the views and macros that a body or a view uses into its tree. The result is only analyzed, never run."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.secure_views.compiler import MAX_INLINED_VIEWS, Source
from policy.secure_views.qualify import Binder
from policy.sql.definitions import Definitions, Key, Macro, Relation, key_of
from policy.sql.duckdb_trees import Node, Parser, expression, is_a, map_children, subquery, table
from policy.sql.quoting import fold


@dataclass
class Expansion:
    parser: Parser
    source: Source
    visible: Definitions | None = None
    """If given, names resolve as they do inside the share, where `secure_views` stand in for tables."""
    secure_views: Mapping[Key, SecureView] = field(default_factory=dict)
    relations: set[Relation] = field(default_factory=set)
    macros: set[tuple[Macro, ...]] = field(default_factory=set)
    _pasted: int = 0

    def body(self, view: SecureView) -> Node:
        return self._binder().in_schemas(view.schema).bind(self.parser.parse(view.sql))

    def relation(self, relation: Relation) -> Node:
        self.relations.add(relation)
        if view := self.secure_views.get(key_of(relation.schema, relation.name)):
            return subquery(self.parser, Expansion(self.parser, self.source).body(view), view.name)
        if relation.kind == "table":
            return table(self.parser, self.source.catalog, relation.schema, relation.name)
        self._count()
        return self._binder().bind_view(relation)

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        self.macros.add(overloads)
        self._count()
        arguments = call["arguments"]
        macro = next((m for m in overloads if len(m.parameters) >= len(arguments)), overloads[0])
        query = self._binder().bind_macro(macro)
        if macro.kind == "table":
            return call
        values = {fold(p.name): expression(self.parser, p.default) for p in macro.parameters if p.default}
        for parameter, argument in zip(macro.parameters, arguments, strict=False):
            values[fold(argument["name"] or parameter.name)] = argument["expression"]

        def substitute(node: Node) -> Node:
            if is_a(node, "COLUMN_REF") and (name := fold(node["column_names"][0])) in values:
                return copy.deepcopy(values[name]) | {"alias": node["alias"]}
            return map_children(node, substitute)

        return substitute(query["select_list"][0])

    def _binder(self) -> Binder:
        return Binder(self.parser, self.visible or self.source.definitions, self.source.search_path, self)

    def _count(self) -> None:
        self._pasted += 1
        if self._pasted > MAX_INLINED_VIEWS:  # A definition that leads back to itself would otherwise never end.
            raise StatementError(SqlState.STATEMENT_TOO_COMPLEX, "it uses too many views and macros to follow")
