"""Pastes the views and macros that a body or a view uses into its tree. The result is only analyzed, never run."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Exposure
from policy.enforce.rules import Ruling
from policy.lint.lineage import ARGUMENT, Lineage, Tables, own_columns, tables_of, trace
from policy.lint.scopes import merged
from policy.secure_views.compiler import MAX_INLINED_VIEWS, Source
from policy.secure_views.generated_columns import read_table
from policy.secure_views.qualify import Binder
from policy.secure_views.rule_bodies import ROW, write_body
from policy.sql.definitions import DEFAULT_SCHEMA, Key, Macro, Relation, key_of
from policy.sql.duckdb_trees import (
    Node,
    Parser,
    expression,
    is_a,
    map_children,
    path_of,
    select_all,
    set_path,
    subquery,
    table,
)
from policy.sql.quoting import fold


@dataclass
class Expansion:
    parser: Parser
    source: Source
    share: Exposure | None = None
    """If given, names resolve as they do inside the share, where secure views and `rulings` stand in for tables."""
    rulings: Mapping[Key, Ruling] = field(default_factory=dict)
    relations: set[Relation] = field(default_factory=set)
    macros: set[tuple[Macro, ...]] = field(default_factory=set)
    callers_schema: str = DEFAULT_SCHEMA
    """That of the view being pasted, on whose search path the macros that it calls find their names."""
    _pasted: int = 0

    def body(self, view: SecureView) -> Node:
        return self.query(self.parser.parse(view.sql), view.schema)

    def query(self, query: Node, schema: str) -> Node:
        self.callers_schema = schema
        return self._binder().in_schemas(schema).bind(query)

    def view(self, relation: Relation) -> Node:
        self._count()
        earlier, self.callers_schema = self.callers_schema, relation.schema
        source = self._binder().bind_view(relation)
        self.callers_schema = earlier
        return source

    def relation(self, relation: Relation) -> Node:
        self.relations.add(relation)
        key = key_of(relation.schema, relation.name)
        if view := self.share and self.share.secure_views.get(key):
            return subquery(self.parser, Expansion(self.parser, self.source).body(view), view.name)
        if ruled := self.ruled(key):
            return subquery(self.parser, ruled, relation.name)
        if relation.kind == "table":
            return table(self.parser, self.source.catalog, relation.schema, relation.name)
        return self.view(relation)

    def ruled(self, key: Key) -> Node | None:
        """Returns the body that the relation's rules give, if it has any."""
        if (ruling := self.rulings.get(key)) is None:
            return None
        body = Expansion(self.parser, self.source).body(write_body(self.parser, ruling))
        if ruling.relation.kind == "view":
            body["from_table"] = self.view(ruling.relation) | {"alias": ROW}
        return body

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        """A table macro becomes a subquery. Where the arguments' types choose the overload, it stands for them all."""
        self.macros.add(overloads)
        count = len(call["arguments"])
        fitting = [m for m in overloads if sum(not p.default for p in m.parameters) <= count <= len(m.parameters)]
        pasted = [self._pasted_macro(macro, call["arguments"]) for macro in fitting or overloads]
        template = f"coalesce({', '.join(f'${number + 1}' for number in range(len(pasted)))})"
        value = pasted[0] if len(pasted) == 1 else expression(self.parser, template, *pasted)
        if is_a(call, "WINDOW"):  # The window applies to the aggregate in the macro, and reads columns of its own.
            return set_path(call | {"arguments": [{"name": "", "expression": value}]}, "first")
        return value

    def columns(self, key: Key, tables: Tables) -> Lineage:
        """Returns the lineage of a table of the source, in which a generated column also has what it is made of."""
        relation = self.source.definitions.relations_by_key[key]
        own = own_columns(key, relation.columns)
        if not any(column.is_generated for column in relation.columns):
            return own
        self.callers_schema = relation.schema
        query = select_all(self.parser, read_table(self._binder(), self.source.catalog, relation))
        made = trace(query, tables, "audit").outputs
        return replace(own, outputs=tuple(merged(a.name, (a, b)) for a, b in zip(own.outputs, made, strict=True)))

    def _pasted_macro(self, macro: Macro, arguments: list[Node]) -> Node:
        self._count()
        query = self._binder().bind_macro(macro, self.callers_schema)
        values = {fold(p.name): expression(self.parser, p.default) for p in macro.parameters if p.default}
        for parameter, argument in zip(macro.parameters, arguments, strict=False):
            values[fold(argument["name"] or parameter.name)] = argument["expression"]

        def substitute(node: Node) -> Node:
            if is_a(node, "COLUMN_REF") and (name := fold(node["column_names"][0])) in values:
                return copy.deepcopy(values[name]) | {"alias": node["alias"], ARGUMENT: True}
            return map_children(node, substitute)

        if macro.kind == "scalar":
            return substitute(query["select_list"][0])
        whole = expression(self.parser, "(SELECT 1)")
        whole["subquery"]["node"] = substitute(query)
        return whole

    def _binder(self) -> Binder:
        definitions = self.share.visible if self.share else self.source.definitions
        return Binder(self.parser, definitions, self.source.search_path, self)

    def _count(self) -> None:
        self._pasted += 1
        if self._pasted > MAX_INLINED_VIEWS:  # A definition that leads back to itself would otherwise never end.
            raise StatementError(SqlState.STATEMENT_TOO_COMPLEX, "it uses too many views and macros to follow")


def source_tables(parser: Parser, source: Source) -> Tables:
    """Like `tables_of`, but it follows generated columns."""
    return lambda node: Expansion(parser, source).columns(key_of(*path_of(node)[1:]), tables_of(source.definitions))
