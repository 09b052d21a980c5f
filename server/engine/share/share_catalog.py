"""A share, compiled: an in-memory catalog that holds just what the share exposes, each object made on first use."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.enforce.gate import Admitted, check_sql
from policy.secure_views.compiler import broken_view_error, compile_secure_view
from policy.secure_views.qualify import Binder, render_macro
from policy.sql.definitions import DEFAULT_SCHEMA, Column, Definitions, Macro, Relation, key_of
from policy.sql.duckdb_trees import GENERATED_PREFIX, Node, select_all, set_path, table
from policy.sql.quoting import fold, quote_identifier
from server.engine.share.catalog_builder import CatalogWorkshop
from server.engine.sources.registry import Sources, Versioned
from server.ipc.requests import StaleError

_PASSING = (SqlState.QUERY_CANCELED, SqlState.OUT_OF_MEMORY, SqlState.INTERNAL_ERROR)


@dataclass(frozen=True)
class Secured:
    """A compiled secure view."""

    name: str
    sql: str
    is_row_for_row: bool
    placeholder: str | None
    """If its result depends on the time zone: the temporary relation that each statement must fill from `sql`."""


@dataclass(frozen=True)
class Built:
    columns: tuple[Column, ...] = ()
    secured: frozenset[Secured] = frozenset()
    """The secure views that it reads, itself included."""


@dataclass(frozen=True)
class _Broken:
    error: StatementError
    detail: str | None = None
    """For the owner alone."""


@dataclass
class _Dependencies:
    """Binds a visible view or macro to the facade's own objects."""

    facade: "Facade"
    workshop: CatalogWorkshop
    schema: str
    """Of the view, on whose search path the macros that it calls find their names."""
    secured: set[Secured] = field(default_factory=set)

    def relation(self, relation: Relation) -> Node:
        self.secured |= self.facade.build_relation(relation).secured
        return table(self.workshop, self.facade.catalog, relation.schema, relation.name)

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        self.secured |= self.facade.build_macro(overloads, self.schema).secured
        return set_path(call, macro_name(overloads[0], self.schema))


class Facade:
    """Made, and closed, under the lock of `sources`."""

    def __init__(self, policy: Policy, versioned: Versioned, sources: Sources, is_current: Callable[[], bool]) -> None:
        self.source_version = versioned.version
        self.visible = policy.expose(versioned.source.definitions)
        self.is_closed = False
        self._policy, self.source, self._sources, self._is_current = policy, versioned.source, sources, is_current
        self._workshop = CatalogWorkshop(sources)
        self.catalog = self._workshop.catalog
        self._built: dict[Hashable, Built | _Broken] = {}
        self.macro_names = {macro_name(macro): macro.name for macro in self.visible.macros}
        tables = (relation for relation in self.source.definitions.relations if relation.kind == "table")
        anchor = next((self._in_source(relation) for relation in tables), "(VALUES (1))")
        pin = self._workshop.create_view(DEFAULT_SCHEMA, f"{GENERATED_PREFIX}pin", f"SELECT 1 FROM {anchor}")
        self.pin_sql = f"FROM {quote_identifier(*pin)}"
        """Binding it fixes a transaction's view of the facade and of its source."""

    def admits_relation(self, path: tuple[str, ...]) -> bool:
        return path[0] == self.catalog and (path[1], path[2]) in self.visible.relations_by_key

    def build_relation(self, relation: Relation, for_owner: bool = False) -> Built:
        key = key_of(relation.schema, relation.name)
        return self._build(key, relation.name, lambda: self._make_relation(relation), for_owner)

    def build_macro(self, overloads: tuple[Macro, ...], callers_schema: str = DEFAULT_SCHEMA) -> Built:
        key = macro_name(overloads[0], callers_schema)
        return self._build(key, overloads[0].name, lambda: self._make_macro(overloads, callers_schema), False)

    @cached_property
    def described(self) -> Definitions:
        """`visible`, with the columns of each view. One that does not bind has none."""
        return replace(self.visible, relations=tuple(map(self._with_columns, self.visible.relations)))

    def close(self) -> None:
        self.is_closed = True
        self._workshop.close()

    def _build(self, key: Hashable, name: str, make: Callable[[], Built | _Broken], for_owner: bool) -> Built:
        outcome = self._built.get(key)
        if not isinstance(outcome, Built):
            with self._sources.lock:
                outcome = self._built.get(key) or self._make(key, name, make)
        if isinstance(outcome, _Broken):
            raise replace(outcome.error, position=None, detail=outcome.detail if for_owner else None)
        return outcome

    def _make(self, key: Hashable, name: str, make: Callable[[], Built | _Broken]) -> Built | _Broken:
        if self.is_closed or not self._is_current():
            raise StaleError
        # What a definition that leads back to itself will find.
        self._built[key] = _Broken(StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{name}" refers to itself'))
        try:
            outcome = make()
        except StatementError as error:
            if error.sqlstate in _PASSING:
                raise
            outcome = _Broken(error)
        finally:
            del self._built[key]
        self._built[key] = outcome
        return outcome

    def _make_relation(self, relation: Relation) -> Built | _Broken:
        if view := self._policy.secure_views_by_key.get(key_of(relation.schema, relation.name)):
            return self._make_secure_view(view)
        if relation.kind == "table":
            self._workshop.create_view(relation.schema, relation.name, f"FROM {self._in_source(relation)}")
            return Built(relation.columns)
        dependencies = _Dependencies(self, self._workshop, relation.schema)
        sql = self._checked(select_all(self._workshop, self._binder(dependencies).bind_view(relation)))
        body = sql
        if len(self.visible.schemas) > 1:
            # DuckDB takes a view's own catalog out of its names, but not a macro's. Without it, a schema that is called
            # like one of the owner's databases is ambiguous, and the error would tell of that database.
            body = f"FROM {quote_identifier(self._workshop.create_macro([f'() AS TABLE ({sql})']))}()"
        self._workshop.create_view(relation.schema, relation.name, body)
        return Built(self._workshop.columns(sql), frozenset(dependencies.secured))

    def _make_secure_view(self, view: SecureView) -> Built | _Broken:
        try:
            compiled = compile_secure_view(view, self.source, self._workshop, self._policy.source_rows)
        except StatementError as error:
            if error.sqlstate in _PASSING:
                raise
            return _Broken(broken_view_error(view.name), error.message)
        placeholder = self._workshop.create_placeholder(compiled.sql) if compiled.depends_on_time_zone else None
        sql = f"FROM temp.main.{quote_identifier(placeholder)}" if placeholder else compiled.sql
        self._workshop.create_view(view.schema, view.name, sql)
        return Built(
            compiled.columns, frozenset({Secured(view.name, compiled.sql, compiled.is_row_for_row, placeholder)})
        )

    def _make_macro(self, overloads: tuple[Macro, ...], callers_schema: str) -> Built:
        dependencies = _Dependencies(self, self._workshop, callers_schema)
        definitions = []
        for macro in overloads:
            query = self._binder(dependencies).bind_macro(macro, callers_schema)
            self._checked(query)
            definitions.append(render_macro(self._workshop, macro, query))
        self._workshop.create_macro(definitions, macro_name(overloads[0], callers_schema))
        return Built(secured=frozenset(dependencies.secured))

    def _binder(self, dependencies: _Dependencies) -> Binder:
        return Binder(self._workshop, self.visible, self.source.search_path, dependencies, hides_schemas=True)

    def _checked(self, query: Node) -> str:
        sql = self._workshop.render(query)
        check_sql(sql, self._workshop, Admitted(self.admits_relation, self._built.__contains__))
        return sql

    def _in_source(self, relation: Relation) -> str:
        return quote_identifier(self.source.catalog, relation.schema, relation.name)

    def _with_columns(self, relation: Relation) -> Relation:
        if relation.columns:
            return relation
        try:
            columns = self.build_relation(relation).columns
        except StatementError as error:
            if error.sqlstate in _PASSING:
                raise
            return relation
        original = self.source.definitions.relations_by_key.get(key_of(relation.schema, relation.name))
        comments = {fold(c.name): c.comment for c in original.columns} if original and relation.kind == "view" else {}
        return replace(relation, columns=tuple(replace(c, comment=comments.get(fold(c.name))) for c in columns))


def macro_name(macro: Macro, callers_schema: str = DEFAULT_SCHEMA) -> str:
    """Under its own name, a macro called `lower` or `+` would replace the built-in inside the secure views."""
    identity = quote_identifier(macro.kind, fold(callers_schema), *key_of(macro.schema, macro.name))
    return f"{GENERATED_PREFIX}macro{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
