"""Compiles a secure view's body into views that DuckDB can run for a consumer.

The filter goes in a DuckDB SECURE VIEW, past which the optimizer moves nothing that can fail, and the masks in a view
above it. In one view, a consumer's `WHERE masked = 1` would be pushed down with the mask inside it, and run on hidden
rows. A body that cannot be split like this ends in OFFSET 0, past which nothing at all is pushed.
"""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce import functions
from policy.enforce.gate import Admitted, check_sql
from policy.secure_views import body_rules, macro_arguments
from policy.secure_views.plan_facts import casts_hidden_rows, depends_on_time_zone
from policy.secure_views.qualify import Binder, needs_a_name, render_macro
from policy.secure_views.try_guards import Guard, Trust
from policy.sql.definitions import Column, Definitions, Macro, Relation
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    expression,
    is_a,
    kind,
    render_expression,
    select_all,
    set_path,
    subquery,
    table,
    walk,
)
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath

# Views that each read the one below twice double with every level. This is far more than a dbt project inlines.
MAX_INLINED_VIEWS = 1000


class Workshop(Parser, Protocol):
    """The facade under construction. What does not bind raises StatementError."""

    def columns(self, sql: str) -> tuple[Column, ...]: ...

    def plan(self, sql: str) -> Node: ...

    def create_barrier(self, sql: str) -> tuple[str, str, str]:
        """Make a SECURE VIEW that no consumer can name, and give its path."""

    def create_macro(self, overloads: Sequence[str]) -> str:
        """Make a macro that no consumer can name, and give its name."""


@dataclass(frozen=True)
class Source:
    catalog: str
    """The name under which the engine holds the live database or the snapshot."""
    database_name: str
    """The name by which its own views and macros know it."""
    definitions: Definitions

    @property
    def search_path(self) -> SearchPath:
        return SearchPath({fold(self.database_name)})


@dataclass(frozen=True)
class CompiledView:
    sql: str
    columns: tuple[Column, ...]
    depends_on_time_zone: bool
    is_row_for_row: bool


def compile_secure_view(
    view: SecureView, source: Source, workshop: Workshop, source_rows: int | None = None
) -> CompiledView:
    """With no `view.columns`, the body's own are taken. Errors tell of the source, and are for the owner alone."""
    try:
        return _Compiler(view, source, workshop).compile(source_rows)
    except body_rules.BrokenRuleError as broken:
        raise broken.for_view(view.name) from None
    except StatementError as error:
        if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.OUT_OF_MEMORY):
            raise
        raise _cannot_be_evaluated(view.name, error) from None


def broken_view_error(name: str) -> StatementError:
    """All that a consumer learns, whatever the cause."""
    message = (
        f'Secure view "{name}" can no longer be evaluated against the shared database;'
        " it must be updated by the share owner"
    )
    return StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)


def _cannot_be_evaluated(name: str, error: StatementError) -> StatementError:
    for keyword in body_rules.SESSION_KEYWORDS:
        if error.message.startswith(f"Macro {keyword}()"):
            return body_rules.session_function(keyword).for_view(name)
    message = f'Secure view "{name}" cannot be evaluated against the shared database: {error.message}'
    if error.sqlstate == SqlState.INVALID_CATALOG_NAME:
        rule = body_rules.BrokenRuleError("another database", "its consumers may have no access to it")
        message = f"{message}. {rule.for_view(name).message}"
    return StatementError(error.sqlstate, message, error.hint)


@dataclass
class _Compiler:
    view: SecureView
    source: Source
    workshop: Workshop
    _under_way: list[object] = field(default_factory=list)
    _inlined_views: int = 0
    _macros: dict[Hashable, tuple[str, bool]] = field(default_factory=dict)
    """For each way of calling a macro: the copy's name, and whether a subquery in it could capture an argument."""
    _opaque_macros: dict[str, str] = field(default_factory=dict)
    _row_spanning_macros: set[str] = field(default_factory=set)
    _barriers: set[tuple[str, ...]] = field(default_factory=set)

    def compile(self, source_rows: int | None) -> CompiledView:
        body = self._binder().in_schemas(self.view.schema).bind(self._parse_body())
        body_rules.check_rules(body)
        if source_rows is not None:
            whole = body["from_table"]
            first = self.workshop.parse(f"FROM t LIMIT {source_rows:d}") | {"from_table": whole}
            body["from_table"] = subquery(self.workshop, first, whole["alias"] or whole["table_name"])
        sql = self._checked(body)
        columns = self.workshop.columns(sql)
        names = [fold(column.name) for column in columns]
        if repeated := next((c.name for i, c in enumerate(columns) if fold(c.name) in names[:i]), None):
            raise StatementError(SqlState.DUPLICATE_COLUMN, f'the column "{repeated}" appears twice')
        protected = self._split(body) or self._whole(body)
        final = self._expose(protected, columns)
        return CompiledView(
            final, self.workshop.columns(final), depends_on_time_zone(self.workshop.plan(sql)), self._is_plain(body)
        )

    def relation(self, relation: Relation) -> Node:
        if relation.kind == "table":
            return table(self.workshop, self.source.catalog, relation.schema, relation.name)
        self._inlined_views += 1
        if self._inlined_views > MAX_INLINED_VIEWS:
            raise body_rules.BrokenRuleError(f"more than {MAX_INLINED_VIEWS} views", "each use of a view counts")
        self._enter(relation, relation.name)
        source = self._binder().bind_view(relation)
        self._under_way.pop()
        return source

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        if overloads[0].kind == "table":
            raise body_rules.table_macro(overloads[0].name)
        caller = next((view for view in reversed(self._under_way) if isinstance(view, Relation)), self.view)
        key = (overloads, caller.schema, tuple(macro_arguments.computed_parameters(macro, call) for macro in overloads))
        if key not in self._macros:
            self._macros[key] = self._copy_macro(*key)
        name, captures = self._macros[key]
        set_path(call, name)
        if not captures:
            return call
        return macro_arguments.by_value(self.workshop, call, overloads[0].name, self._row_spanning_macros)

    def _binder(self) -> Binder:
        return Binder(self.workshop, self.source.definitions, self.source.search_path, self)

    def _guard(self, trust: Trust, guards_columns: bool = True) -> Guard:
        return Guard(self.workshop, trust, self._opaque_macros, guards_columns)

    def _enter(self, definition: object, name: str) -> None:
        if definition in self._under_way:
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{name}" refers to itself')
        self._under_way.append(definition)

    def _parse_body(self) -> Node:
        try:
            body = self.workshop.parse(self.view.sql)
        except StatementError as error:
            raise body_rules.not_one_select() if error.sqlstate == SqlState.FEATURE_NOT_SUPPORTED else error from None
        body_rules.check_is_query(body)
        for node in walk(body):
            if (name := called_name(node) or "").startswith(GENERATED_PREFIX):
                raise StatementError(SqlState.RESERVED_NAME, f'the name "{name}" is reserved')
        first = body
        while first["type"] == "SET_OPERATION_NODE":
            first = (first["children"] or [first["left"]])[0]
        # DuckDB would name a mask by its text, which is the policy.
        taken: set[str] = set()
        for position, item in enumerate(first.get("select_list", ()), 1):
            if needs_a_name(item):
                name = (called_name(item) or "").removesuffix("_star")
                is_usable = name in functions.ALLOWED and name.isidentifier() and name not in taken
                item["alias"] = name if is_usable else f"column{position}"
                taken.add(name)
        return body

    def _copy_macro(
        self, overloads: tuple[Macro, ...], callers_schema: str, computed: Sequence[frozenset[str]]
    ) -> tuple[str, bool]:
        self._enter(overloads, overloads[0].name)
        queries = [self._binder().bind_macro(macro, callers_schema) for macro in overloads]
        self._under_way.pop()
        guard = self._guard(Trust.JOINS)
        is_opaque = any(guard.is_opaque(part) for query in queries for part in walk(query))
        for query in queries:
            body_rules.check_rules(query)
            self._checked(query)

        def create(negated: bool) -> str:
            definitions = []
            for macro, query, parameters in zip(overloads, copy.deepcopy(queries), computed, strict=True):
                if is_opaque:  # No TRY can go around a call to it.
                    query["select_list"] = [guard.macro(query["select_list"][0], negated, parameters)]
                definitions.append(render_macro(self.workshop, macro, query))
            return self.workshop.create_macro(definitions)

        name = create(negated=False)
        if is_opaque:
            self._opaque_macros[name] = create(negated=True)
        if any(macro_arguments.spans_rows(query, self._row_spanning_macros) for query in queries):
            self._row_spanning_macros.add(name)
        return name, any(map(macro_arguments.captures_arguments, overloads, queries))

    def _split(self, body: Node) -> Node | None:
        """The masks, over a barrier that holds the filter. None unless the body reads one relation."""
        if body["type"] != "SELECT_NODE" or body["having"] or body["qualify"] or _has_no_masks(body):
            return None
        source = body["from_table"]
        if kind(source) not in ("BASE_TABLE", "SUBQUERY") or _is_distinct_on(body):
            return None
        rows = select_all(self.workshop, source) | {"where_clause": body["where_clause"], "cte_map": body["cte_map"]}
        try:
            if self._filters_on_an_alias(body, rows):
                return None
            barrier = self._barrier(rows, pushes_filters=True)
            barrier["alias"] = source["alias"] or source.get("table_name", "")
            masks = copy.deepcopy(body) | {"from_table": barrier, "where_clause": None}
            if any(is_a(n, "SUBQUERY") or called_name(n) in self._opaque_macros for n in walk(masks)):
                # A mask's subquery reads hidden rows of its own.
                return select_all(self.workshop, self._barrier(masks, pushes_filters=True))
            self.workshop.columns(self._checked(masks))
        except StatementError:  # The filter uses an alias, or a mask uses rowid.
            return None
        return masks

    def _filters_on_an_alias(self, body: Node, rows: Node) -> bool:
        """Apart from the select list, most aliases fail to bind, but one called `user` would become the function."""
        parts = walk(body["where_clause"] or {})
        names = {fold(part["column_names"][0]) for part in parts if is_a(part, "COLUMN_REF")}
        aliases = names & {fold(item["alias"]) for item in body["select_list"]}
        return bool(aliases and aliases - {fold(c.name) for c in self.workshop.columns(self._checked(rows))})

    def _whole(self, body: Node) -> Node:
        return select_all(self.workshop, self._barrier(body, pushes_filters=_has_no_masks(body)))

    def _barrier(self, query: Node, pushes_filters: bool) -> Node:
        guarded, may_fail = self._guarded(query)
        is_fenced = may_fail or not pushes_filters
        if is_fenced:
            guarded = self._fenced(subquery(self.workshop, guarded, "t"))
        # Without a WHERE, DuckDB's barrier passes on the statistics of hidden values.
        sealed = self.workshop.parse("FROM t WHERE true") | {"from_table": subquery(self.workshop, guarded, "t")}
        path = self.workshop.create_barrier(self._checked(sealed))
        self._barriers.add(tuple(map(fold, path)))
        barrier = table(self.workshop, *path)
        # A filter that got inside would meet the statistics of hidden rows, which would decide whether the body runs.
        return subquery(self.workshop, self._fenced(barrier), "t") if is_fenced else barrier

    def _fenced(self, source: Node) -> Node:
        return self.workshop.parse("FROM t OFFSET 0") | {"from_table": source}

    def _guarded(self, query: Node) -> tuple[Node, bool]:
        """The form that leaves the optimizer the most, and whether a hidden row could still make it fail."""
        fallback = None
        for trust in Trust:
            guarded = self._guard(trust).body(copy.deepcopy(query))
            try:
                plan = self.workshop.plan(self._checked(guarded))
            except StatementError:
                continue
            if not casts_hidden_rows(plan):
                return guarded, False
            fallback = guarded if fallback is None or trust is Trust.JOINS else fallback
        if fallback is None:
            fallback = self._guard(Trust.JOINS, guards_columns=False).body(copy.deepcopy(query))
        return fallback, True

    def _expose(self, query: Node, columns: tuple[Column, ...]) -> str:
        """Only the columns that the body had when it was saved, so that `*` never shares one added since."""
        types = {fold(column.name): column.type for column in columns}
        items = []
        for name in self.view.columns or [column.name for column in columns]:
            if fold(name) not in types:
                raise StatementError(SqlState.UNDEFINED_COLUMN, f'it no longer returns the column "{name}"')
            items.append(
                f"{self._without_enums(quote_identifier(name), types[fold(name)])} AS {quote_identifier(name)}"
            )
        return f"SELECT {', '.join(items)} FROM ({self._checked(query)})"

    def _without_enums(self, column: str, column_type: str) -> str:
        """An enum's type lists the labels of hidden rows too."""
        if "ENUM(" not in column_type:
            return column
        cast = expression(self.workshop, f"CAST({column} AS {column_type})")
        for node in walk(cast):
            if is_a(node, "TYPE") and fold(node["type_name"]) == "enum":
                node.update(type_name="VARCHAR", qualified_name={"path": ["VARCHAR"]}, children=[])
        return render_expression(self.workshop, cast)

    def _is_plain(self, body: Node) -> bool:
        if body["type"] != "SELECT_NODE" or kind(body["from_table"]) != "BASE_TABLE" or body["group_expressions"]:
            return False
        is_distinct = any(kind(modifier) == "DISTINCT_MODIFIER" for modifier in body["modifiers"])
        calls = (part for item in body["select_list"] for part in walk(item) if is_a(part, "FUNCTION"))
        return not is_distinct and not any(called_name(call) in functions.AGGREGATE for call in calls)

    def _checked(self, query: Node) -> str:
        """The text, once the gate has seen that it names nothing but the source's tables and what was made here."""
        sql = self.workshop.render(query)
        catalog, relations = fold(self.source.catalog), self.source.definitions.relations_by_key

        def has_relation(path: tuple[str, ...]) -> bool:
            relation = relations.get((path[1], path[2])) if path[0] == catalog else None
            return path in self._barriers or (relation is not None and relation.kind == "table")

        copies = {name for name, _ in self._macros.values()} | set(self._opaque_macros.values())
        check_sql(sql, self.workshop, Admitted(has_relation, copies.__contains__))
        return sql


def _has_no_masks(query: Node) -> bool:
    if query["type"] != "SELECT_NODE" or query["group_expressions"] or _is_distinct_on(query):
        return False
    return all(is_a(i, "COLUMN_REF") or (is_a(i, "STAR") and not i["replace_list"]) for i in query["select_list"])


def _is_distinct_on(query: Node) -> bool:
    return any(modifier.get("distinct_on_targets") for modifier in query["modifiers"])
