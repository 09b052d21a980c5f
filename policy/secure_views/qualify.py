"""Resolves the names in stored SQL (a body, a view or a macro), so that no caller can change what they mean.

Left as written, a table could be captured by a reader's CTE, and a snapshot file's view would read live data.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Protocol

from policy.enforce import functions
from policy.enforce.not_found import missing_catalog, missing_function, missing_table, missing_type
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Macro, Relation
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    children,
    expression,
    is_a,
    kind,
    names_a_cte,
    path_of,
    render_expression,
    set_path,
    visit_scoped,
)
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath, is_builtin_qualifier

TEXT_NAMES = "known_text_names"
"""Under this key, the binder notes on a SELECT which of its items it named by their text."""

# `* LIKE 'a%'` and its kin pick columns by name.
_NAME_TESTS = ("~~", "!~~", "~~*", "!~~*", "~~~", "regexp_full_match", "like_escape", "not_like_escape")


class Target(Protocol):
    """Says what stands in the place of each object."""

    def relation(self, relation: Relation) -> Node:
        """Returns the table or the subquery that stands for the relation."""

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node: ...


@dataclass(frozen=True)
class Binder:
    parser: Parser
    definitions: Definitions
    search_path: SearchPath
    target: Target
    hides_schemas: bool = False
    """Whether `definitions` may lack some. An unknown `a` in `a.b` is then taken for a schema, not for a database."""

    def in_schemas(self, *schemas: str) -> "Binder":
        return replace(self, search_path=replace(self.search_path, schemas=schemas))

    def bind(self, query: Node) -> Node:
        return _Binding(self).run(query)

    def bind_view(self, view: Relation) -> Node:
        """Returns the view as a subquery."""
        columns = f"({', '.join(map(quote_identifier, view.aliases))})" if view.aliases else ""
        source: Node = self.parser.parse(f"FROM (SELECT 1) {quote_identifier(view.name)}{columns}")["from_table"]
        source["subquery"]["node"] = self.in_schemas(view.schema).bind(self.parser.parse(view.query or ""))
        return source

    def bind_macro(self, macro: Macro, callers_schema: str = DEFAULT_SCHEMA) -> Node:
        """Returns a table macro's query, or one that selects a scalar macro's expression."""
        sql = macro.definition if macro.kind == "table" else f"SELECT {macro.definition} AS result"
        # DuckDB looks on the caller's search path, which for a view starts with the view's own schema.
        return self.in_schemas(callers_schema, DEFAULT_SCHEMA, macro.schema).bind(self.parser.parse(sql))


def render_macro(parser: Parser, macro: Macro, query: Node) -> str:
    """Returns one overload, as it follows the name in CREATE MACRO. `query` is what `bind_macro` gave."""
    parameters = ", ".join(
        " ".join(filter(None, (quote_identifier(p.name), p.type, p.default and f":= {p.default}")))
        for p in macro.parameters
    )
    if macro.kind == "table":
        return f"({parameters}) AS TABLE ({parser.render(query)})"
    return f"({parameters}) AS ({render_expression(parser, query['select_list'][0] | {'alias': ''})})"


def needs_a_name(item: Node) -> bool:
    """Whether DuckDB would name a select item by its text. `*` and COLUMNS name what they expand to."""
    if item["alias"] or is_a(item, "COLUMN_REF", "POSITIONAL_REFERENCE", "STAR"):
        return False
    test = item["children"][0] if item["type"] == "OPERATOR_NOT" else item
    picks_by_name = called_name(test) in _NAME_TESTS and is_a(test["arguments"][0]["expression"], "STAR")
    return not (picks_by_name or _expands_columns(item))


def _expands_columns(node: Node) -> bool:
    if is_a(node, "SUBQUERY") or node.get("type") == "OPERATOR_UNPACK":
        return False
    return bool(is_a(node, "STAR") and node["columns"]) or any(map(_expands_columns, children(node)))


@dataclass
class _Binding:
    binder: Binder
    _relations: set[Relation] = field(default_factory=set)
    _columns: list[Node] = field(default_factory=list)
    _inlined: list[tuple[Relation, Node]] = field(default_factory=list)
    """The views that became subqueries, and that were given no alias."""
    _bare_names: set[str] = field(default_factory=set)
    """The folded names that may mean a table without its schema, as `v` does in `v.c` and `v.*`."""

    def run(self, query: Node) -> Node:
        query = self._visit(query, frozenset())
        self._unqualify_columns()
        return query

    def _visit(self, node: Node, ctes: frozenset[str], is_table_function: bool = False) -> Node:
        node_kind = kind(node)
        if node_kind == "SELECT_NODE":
            # Taken now, these names show neither a generated name nor a guard.
            for item in filter(needs_a_name, node["select_list"]):
                item["alias"] = render_expression(self.binder.parser, item)
                node.setdefault(TEXT_NAMES, []).append(item["alias"])
        overloads = self._resolve_call(node, is_table_function) if is_a(node, "FUNCTION", "WINDOW") else None
        call = node["function"] if node_kind == "TABLE_FUNCTION" else None
        visit_scoped(node, ctes, lambda child, scope: self._visit(child, scope, child is call))
        if overloads:
            return self.binder.target.call(overloads, node) | {"alias": node["alias"]}
        if node_kind == "BASE_TABLE" and not names_a_cte(path_of(node), ctes):
            return self._relation(node)
        if is_a(node, "TYPE"):
            return self._type(node)
        if is_a(node, "COLUMN_REF", "STAR"):
            names = node.get("column_names") or [node["relation_name"]]
            self._bare_names.add(fold(names[0]))
            if len(names) > 2:
                self._columns.append(node)
        return node

    def _relation(self, node: Node) -> Node:
        path, search_path = path_of(node), self.binder.search_path
        relation = search_path.find(self.binder.definitions.relations_by_key, path)
        if relation is None:
            raise missing_catalog(path[0]) if self._is_elsewhere(path) else missing_table(path)
        self._relations.add(relation)
        source = self.binder.target.relation(relation)
        aliases = node["column_name_alias"]
        source.update(sample=node["sample"], column_name_alias=aliases + source["column_name_alias"][len(aliases) :])
        if node["at_clause"]:
            source["at_clause"] = node["at_clause"]
        if kind(source) == "SUBQUERY" and not node["alias"]:
            self._inlined.append((relation, source))
        return source | {"alias": node["alias"]} if node["alias"] else source

    def _is_elsewhere(self, path: tuple[str, ...]) -> bool:
        first, search_path, hides_schemas = fold(path[0]), self.binder.search_path, self.binder.hides_schemas
        is_known = first in self.binder.definitions.schemas_by_name or first in search_path.catalog_names
        return search_path.names_other_catalog(path) or (len(path) == 2 and not (is_known or hides_schemas))

    def _resolve_call(self, call: Node, is_table: bool) -> tuple[Macro, ...] | None:
        """Returns the macro that is called, if any. A call to a built-in is left with no qualifier."""
        path = path_of(call)
        *qualifier, name = path
        if overloads := self._find_macro(path, is_table):
            return overloads if not call.get("is_operator") else None
        if not qualifier:
            return None
        set_path(call, name)
        if is_builtin_qualifier(qualifier):
            return None
        overloads = self._find_macro((name,), is_table)
        if is_table or not (overloads or fold(name) in functions.ALLOWED):
            raise missing_catalog(path[0]) if self._is_elsewhere(path) else missing_function(name, is_table)
        receiver = expression(self.binder.parser, quote_identifier(*qualifier))
        call["arguments"].insert(0, {"name": "", "expression": receiver})
        return overloads

    def _find_macro(self, path: tuple[str, ...], is_table: bool) -> tuple[Macro, ...]:
        if len(path) == 1 and fold(path[0]) in functions.IDENTITY:
            return ()
        overloads = self.binder.search_path.find(self.binder.definitions.macros_by_key, path) or ()
        return tuple(macro for macro in overloads if (macro.kind == "table") == is_table)

    def _type(self, node: Node) -> Node:
        path = path_of(node)
        if len(path) == 1 and fold(path[0]) in functions.TYPES:
            return node
        user_type = self.binder.search_path.find(self.binder.definitions.types_by_key, path)
        if user_type is None:
            raise missing_catalog(path[0]) if self._is_elsewhere(path) else missing_type(path[-1])
        definition: Node = expression(self.binder.parser, f"CAST(NULL AS {user_type.definition})")["type_expr"]
        return definition | {"alias": node["alias"]}

    def _unqualify_columns(self) -> None:
        """Shortens `db.schema.t.c`, since `t` has moved to another DuckDB catalog or has become a subquery."""
        uses = Counter(fold(relation.name) for relation in self._relations)
        for column in self._columns:
            names = column["column_names"]
            for length in (3, 2):
                found = self.binder.search_path.find(self.binder.definitions.relations_by_key, names[:length])
                if found in self._relations and found and len(names) > length:
                    qualifier = self._told_apart(found) if uses[fold(found.name)] > 1 else [found.name]
                    column["column_names"] = [*qualifier, *names[length:]]
                    break

    def _told_apart(self, relation: Relation) -> list[str]:
        """Returns the qualifier of a relation with a namesake. A subquery has no schema, so its alias includes it.

        It keeps its alias if the bare name is used too, since that name could then find the namesake instead.
        """
        subqueries = [source for inlined, source in self._inlined if inlined == relation]
        if not subqueries or fold(relation.name) in self._bare_names:
            return [relation.schema, relation.name]
        alias = GENERATED_PREFIX + quote_identifier(relation.schema, relation.name)
        for source in subqueries:
            source["alias"] = alias
        return [alias]
