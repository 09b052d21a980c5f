"""Compiles a secure view's body into SQL that gives a reader's slice, and that may also be read in place."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce import functions
from policy.enforce.gate import Admitted, check_sql
from policy.secure_views import body_rules, macro_arguments
from policy.secure_views.barriers import Barriers
from policy.secure_views.dependencies import Dependencies, find_dependencies
from policy.secure_views.direct_path import DirectPath
from policy.secure_views.generated_columns import read_table
from policy.secure_views.known_types import note_types
from policy.secure_views.origins import Origin, find_origins
from policy.secure_views.output_names import name_outermost_items, readers_names, rename_inner_items
from policy.secure_views.qualify import Binder, render_macro
from policy.secure_views.try_guards import Guard
from policy.sql.definitions import Column, Definitions, Macro, Relation, key_of
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    expression,
    is_a,
    kind,
    path_of,
    render_expression,
    select_all,
    set_path,
    table,
    walk,
)
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath

# If each view reads the one below twice, the count doubles with every level. This is more than dbt ever needs.
MAX_INLINED_VIEWS = 1000


class CatalogMaker(Parser, Protocol):
    """The share catalog under construction. What does not bind raises StatementError."""

    def columns(self, sql: str) -> tuple[Column, ...]: ...

    def create_barrier(self, sql: str) -> tuple[str, str, str]:
        """Makes a SECURE VIEW that no reader can name, and returns its path."""

    def create_macro(self, overloads: Sequence[str]) -> str:
        """Makes a macro that no reader can name, and returns its name."""


@dataclass(frozen=True)
class Source:
    catalog: str
    """The name under which the engine holds the live database or the snapshot file."""
    database_name: str
    """The name by which its own views and macros know it."""
    definitions: Definitions

    @property
    def search_path(self) -> SearchPath:
        return SearchPath({fold(self.database_name)})


@dataclass(frozen=True)
class Shared:
    """A share as its readers get it. A body that restricts one of its views reads that view from here."""

    visible: Definitions
    input_of: Callable[[Relation], tuple[tuple[str, str, str], tuple[Column, ...]] | None]
    """Gives the path and the columns of a secure view's slice, or None for a relation that is shown as it is."""


@dataclass(frozen=True)
class BoundBody:
    """A body's own meaning, with no guard and no barrier. It is for the owner's checks, and never serves a reader."""

    sql: str
    macros: tuple[Macro, ...]


@dataclass(frozen=True)
class CompiledView:
    sql: str
    columns: tuple[Column, ...]
    saved_columns: tuple[str, ...]
    """The names that the body itself gives to those columns, which are stored with it."""
    is_row_for_row: bool
    allows_direct_path: bool
    ignores_time_zone: bool
    reads_clock: bool
    inlined: frozenset[Relation | tuple[Macro, ...]]
    """The source's views and macros whose text is part of it."""
    dependencies: Dependencies | None
    """It is None if the body reads the slices of other secure views."""
    tables: frozenset[str]
    """The names of the source's tables that it reads itself."""
    origins: tuple[Origin | None, ...]
    """For each column, the source's column that it passes on unchanged, if any."""

    def is_edited_in(self, now: Definitions) -> bool:
        """Whether one of those views or macros has another text by now, or is gone."""
        for old in self.inlined:
            if isinstance(old, Relation):
                new = now.relations_by_key.get(key_of(old.schema, old.name))
                if new is None or (new.query, new.aliases) != (old.query, old.aliases):
                    return True
            elif _texts(old) != _texts(now.macros_by_key.get(key_of(old[0].schema, old[0].name), ())):
                return True
        return False


def _texts(overloads: tuple[Macro, ...]) -> set[Macro]:
    return {replace(macro, comment=None) for macro in overloads if macro.kind == "scalar"}


def bind_body(view: SecureView, source: Source, maker: CatalogMaker) -> BoundBody:
    """Resolves the body's tables and macros, and passes it through the gate. It may raise BrokenRuleError."""
    return _Compiler(view, source, maker).bind()


def compile_secure_view(
    view: SecureView, source: Source, maker: CatalogMaker, shared: Shared | None = None
) -> CompiledView:
    """With no `view.columns`, the body's own are taken. Errors tell of the source, and are for the owner alone.

    With `shared`, the body's FROM clause is one view, whose tables and macros are the share's, not the source's.
    """
    try:
        return _Compiler(view, source, maker, shared).compile()
    except body_rules.BrokenRuleError as broken:
        raise broken.for_view(view.name) from None
    except StatementError as error:
        if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.OUT_OF_MEMORY):
            raise
        raise _cannot_be_evaluated(view.name, error) from None


def without_enums(parser: Parser, column: Column) -> str:
    """Returns SQL that reads a column with its enums as text, since an enum lists the labels of hidden rows too."""
    if "ENUM(" not in column.type:
        return quote_identifier(column.name)
    cast = expression(parser, f"CAST({quote_identifier(column.name)} AS {column.type})")
    for node in walk(cast):
        if is_a(node, "TYPE") and fold(node["type_name"]) == "enum":
            node.update(type_name="VARCHAR", qualified_name={"path": ["VARCHAR"]}, children=[])
    return render_expression(parser, cast)


def _cannot_be_evaluated(name: str, error: StatementError) -> StatementError:
    for keyword in body_rules.SESSION_KEYWORDS:
        if error.message.startswith(f"Macro {keyword}()"):
            return body_rules.session_function(keyword).for_view(name)
    message = f'Secure view "{name}" cannot be evaluated against the shared database: {error.message}'
    if error.sqlstate == SqlState.INVALID_CATALOG_NAME:
        rule = body_rules.BrokenRuleError("another database", "its readers may have no access to it")
        message = f"{message}. {rule.for_view(name).message}"
    return StatementError(error.sqlstate, message, error.hint)


@dataclass
class _Compiler:
    view: SecureView
    source: Source
    maker: CatalogMaker
    shared: Shared | None = None
    _scope: Shared | None = None
    """It is `shared` while the view in the FROM clause is being resolved."""
    _inputs: dict[tuple[str, ...], tuple[Column, ...]] = field(default_factory=dict)
    _under_way: list[object] = field(default_factory=list)
    _inlined_views: int = 0
    _macros: dict[Hashable, tuple[str, bool]] = field(default_factory=dict)
    """For each way of calling a macro: the copy's name, and whether a subquery in it could capture an argument."""
    _opaque_macros: dict[str, str] = field(default_factory=dict)
    _row_spanning_macros: set[str] = field(default_factory=set)
    _macro_trees: dict[str, list[tuple[Macro, Node]]] = field(default_factory=dict)
    _inlined: set[Relation | tuple[Macro, ...]] = field(default_factory=set)
    _barriers: set[tuple[str, ...]] = field(default_factory=set)

    def bind(self) -> BoundBody:
        sql = self._checked(self._resolved())
        return BoundBody(sql, tuple(macro for overloads in self._macro_trees.values() for macro, _ in overloads))

    def compile(self) -> CompiledView:
        body = self._resolved()
        columns = self.columns(body)
        names = [fold(column.name) for column in columns]
        if repeated := next((c.name for i, c in enumerate(columns) if fold(c.name) in names[:i]), None):
            raise StatementError(SqlState.DUPLICATE_COLUMN, f'the column "{repeated}" appears twice')
        barriers = Barriers(self.maker, self, self._opaque_macros, self._row_spanning_macros)
        direct = DirectPath(self._columns_of, self._macro_trees)
        saved = self.view.columns or tuple(column.name for column in columns)
        exposed = dict(zip(saved, readers_names(self.maker, body, saved), strict=True))
        renamed = self.columns(body) if rename_inner_items(self.maker, body) else columns
        if len(renamed) != len(columns):
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "it picks a column by its text, which needs an alias")
        note_types(body, self._columns_of)
        sql = self._expose(barriers.protect(body), dict(zip(names, renamed, strict=True)), exposed)
        is_direct = barriers.is_fully_guarded and not self.shared and direct.admits(body)
        trees = (body, *(tree for overloads in self._macro_trees.values() for _, tree in overloads))
        dependencies = find_dependencies(trees, self._columns_of)
        search_path = replace(self.source.search_path, schemas=(self.view.schema,))
        origins = find_origins(self._parse_body(), partial(search_path.find, self.source.definitions.relations_by_key))
        return CompiledView(
            sql,
            self.maker.columns(sql),
            saved,
            self._is_plain(body),
            is_direct,
            is_direct and direct.ignores_time_zone(body),
            dependencies.clock != "none",
            frozenset(self._inlined),
            None if self.shared else dependencies,
            dependencies.tables,
            tuple(origins.get(fold(name)) for name in saved),
        )

    def columns(self, query: Node) -> tuple[Column, ...]:
        return self.maker.columns(self._checked(query))

    def create_barrier(self, query: Node) -> Node:
        path = self.maker.create_barrier(self._checked(query))
        self._barriers.add(tuple(map(fold, path)))
        return table(self.maker, *path)

    def relation(self, relation: Relation) -> Node:
        if self._scope and (found := self._scope.input_of(relation)):
            self._inputs[tuple(map(fold, found[0]))] = found[1]
            return table(self.maker, *found[0]) | {"alias": relation.name}
        return self._inline(relation)

    def _inline(self, relation: Relation) -> Node:
        if relation.kind == "table":
            return read_table(self._binder(), self.source.catalog, relation)
        if relation.shares:
            raise body_rules.BrokenRuleError(f'the view "{relation.name}"', "it reads a share with your own access")
        self._inlined_views += 1
        if self._inlined_views > MAX_INLINED_VIEWS:
            raise body_rules.BrokenRuleError(f"more than {MAX_INLINED_VIEWS} views", "each use of a view counts")
        is_new = relation not in self._inlined
        self._enter(relation, relation.name)
        source = self._binder().bind_view(relation)
        self._under_way.pop()
        if is_new:  # As a subquery, a view would take a column that its table has lost from the query around it.
            body_rules.check_rules(source, allows_limit=bool(self._scope))
            self.columns(select_all(self.maker, source))
        return source

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        if overloads[0].kind == "table":
            raise body_rules.table_macro(overloads[0].name)
        caller = next((view for view in reversed(self._under_way) if isinstance(view, Relation)), self.view)
        use = (overloads, caller.schema, tuple(macro_arguments.computed_parameters(macro, call) for macro in overloads))
        if (key := (*use, bool(self._scope))) not in self._macros:
            self._macros[key] = self._copy_macro(*use)
        name, captures = self._macros[key]
        set_path(call, name)
        if not captures:
            return call
        return macro_arguments.by_value(self.maker, call, overloads[0].name, self._row_spanning_macros)

    def _binder(self) -> Binder:
        definitions = self._scope.visible if self._scope else self.source.definitions
        return Binder(self.maker, definitions, self.source.search_path, self, hides_schemas=bool(self._scope))

    def _resolved(self) -> Node:
        body = self._parse_body()
        written = body["from_table"] if self.shared else None
        if written:
            body["from_table"] = self.maker.parse("SELECT 1")["from_table"]
        body = self._binder().in_schemas(self.view.schema).bind(body)
        body_rules.check_rules(body)
        if written:
            self._scope = self.shared
            view = self.source.definitions.relations_by_key[key_of(*path_of(written))]
            body["from_table"] = self._inline(view) | {"alias": written["alias"]}
            body_rules.check_rules(body, allows_limit=True)
        return body

    def _columns_of(self, path: tuple[str, ...]) -> tuple[Column, ...]:
        found = self._inputs.get(tuple(map(fold, path)))
        return found or self.source.definitions.relations_by_key[key_of(*path[1:])].columns

    def _enter(self, definition: Relation | tuple[Macro, ...], name: str) -> None:
        if definition in self._under_way:
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{name}" refers to itself')
        self._under_way.append(definition)
        self._inlined.add(definition)

    def _parse_body(self) -> Node:
        try:
            body = self.maker.parse(self.view.sql)
        except StatementError as error:
            raise body_rules.not_one_select() if error.sqlstate == SqlState.FEATURE_NOT_SUPPORTED else error from None
        body_rules.check_is_query(body)
        for node in walk(body):
            if (name := called_name(node) or "").startswith(GENERATED_PREFIX):
                raise StatementError(SqlState.RESERVED_NAME, f'the name "{name}" is reserved')
        name_outermost_items(body)
        return body

    def _copy_macro(
        self, overloads: tuple[Macro, ...], callers_schema: str, computed: Sequence[frozenset[str]]
    ) -> tuple[str, bool]:
        self._enter(overloads, overloads[0].name)
        queries = [self._binder().bind_macro(macro, callers_schema) for macro in overloads]
        self._under_way.pop()
        guard = Guard(self.maker, self._opaque_macros, self._row_spanning_macros)
        is_opaque = any(guard.is_opaque(part) for query in queries for part in walk(query))
        for query in queries:
            body_rules.check_rules(query)
            rename_inner_items(self.maker, query)
            self._checked(query)

        def create(negated: bool) -> str:
            definitions = []
            for macro, query, parameters in zip(overloads, copy.deepcopy(queries), computed, strict=True):
                if is_opaque:  # No TRY can go around a call to it.
                    note_types(query, self._columns_of, [(fold(p.name), None) for p in macro.parameters])
                    query["select_list"] = [guard.macro(query["select_list"][0], negated, parameters)]
                definitions.append(render_macro(self.maker, macro, query))
            return self.maker.create_macro(definitions)

        name = create(negated=False)
        self._macro_trees[name] = list(zip(overloads, queries, strict=True))
        if is_opaque:
            self._opaque_macros[name] = create(negated=True)
        if any(macro_arguments.spans_rows(query, self._row_spanning_macros) for query in queries):
            self._row_spanning_macros.add(name)
        return name, any(map(macro_arguments.captures_arguments, overloads, queries))

    def _expose(self, query: Node, columns: Mapping[str, Column], exposed: Mapping[str, str]) -> str:
        """Selects only the columns that the body had when it was saved, so that `*` never shares one added since.

        Both mappings are by the saved names: `columns` gives the query's column, and `exposed` the reader's name.
        """
        items = []
        for name, alias in exposed.items():
            if (column := columns.get(fold(name))) is None:
                raise StatementError(SqlState.UNDEFINED_COLUMN, f'it no longer returns the column "{name}"')
            items.append(f"{without_enums(self.maker, column)} AS {quote_identifier(alias)}")
        return f"SELECT {', '.join(items)} FROM ({self._checked(query)})"

    def _is_plain(self, body: Node) -> bool:
        if body["type"] != "SELECT_NODE" or kind(body["from_table"]) != "BASE_TABLE" or body["group_expressions"]:
            return False
        is_distinct = any(kind(modifier) == "DISTINCT_MODIFIER" for modifier in body["modifiers"])
        calls = (part for item in body["select_list"] for part in walk(item) if is_a(part, "FUNCTION"))
        return not is_distinct and not any(called_name(call) in functions.AGGREGATE for call in calls)

    def _checked(self, query: Node) -> str:
        """Returns the text, once the gate has seen that it names only the source's tables and what was made here."""
        sql = self.maker.render(query)
        catalog, relations = fold(self.source.catalog), self.source.definitions.relations_by_key

        def has_relation(path: tuple[str, ...]) -> bool:
            relation = relations.get((path[1], path[2])) if path[0] == catalog else None
            is_made_here = path in self._barriers or path in self._inputs
            return is_made_here or (relation is not None and relation.kind == "table")

        copies = {name for name, _ in self._macros.values()} | set(self._opaque_macros.values())
        check_sql(sql, self.maker, Admitted(has_relation, copies.__contains__))
        return sql
