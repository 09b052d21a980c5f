"""A share, compiled: an in-memory DuckDB catalog with just what the share exposes, each object made on first use."""

import hashlib
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from catalog.caching import cached_property
from catalog.errors import SqlState, StatementError
from catalog.records import Policy
from policy.enforce import functions
from policy.enforce.gate import Admitted, check_sql
from policy.enforce.redact import broken_view_error
from policy.enforce.rules import Hidden, Ruling
from policy.lint.column_reads import Share
from policy.secure_views.compiler import CompiledView, Shared, compile_secure_view
from policy.secure_views.generated_columns import read_table
from policy.secure_views.qualify import Binder, render_macro
from policy.secure_views.rule_bodies import write_body
from policy.sql.definitions import DEFAULT_SCHEMA, Column, Definitions, Key, Macro, Relation, key_of
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    called_name,
    kind,
    path_of,
    select_all,
    set_path,
    table,
    walk,
)
from policy.sql.quoting import fold, quote_identifier
from server.engine.duck.connection import PASSING_ERRORS, TEMP
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.compiled_views import CompiledViews
from server.engine.share.exposures import Exposures
from server.engine.sources.column_tracker import ColumnTracker
from server.engine.sources.registry import Sources, VersionedSource
from server.ipc.data_versions import ALL_TABLES, Stamp, slot_of
from server.ipc.replies import StaleError
from server.ipc.values import ShareKey


@dataclass(frozen=True, eq=False)
class BuiltSecureView:
    """A secure view in one version of a share's catalog."""

    relation: Relation
    compiled: CompiledView
    input_name: str
    """The temporary view that it reads, which each connection defines for itself."""
    depth: int = 0
    """A view that rules restrict reads the slices of other secure views, which have a lower depth."""


@dataclass(frozen=True)
class Uses:
    """What a query, a view or a macro reaches, with all that lies under it."""

    secure_views: frozenset[BuiltSecureView] = frozenset()
    reads_clock: bool = False
    is_volatile: bool = False
    describes: bool = False
    """Whether it holds a DESCRIBE, which answers from the plan and not from rows."""
    tables: frozenset[str] = frozenset()
    """The names of the included tables that it reads. DuckDB's statistics of one cover deleted rows too."""
    reads_statistics: bool = False
    reads_attributes: bool = False
    """Whether it calls `current_attribute` outside the bodies of its secure views."""

    @classmethod
    def of_builtins(cls, nodes: Sequence[Node]) -> "Uses":
        return cls(
            reads_clock=any(map(functions.reads_clock, nodes)),
            is_volatile=any(called_name(node) in functions.VOLATILE or node.get("sample") for node in nodes),
            describes=any(node.get("show_type") == "DESCRIBE" for node in nodes),
            reads_statistics=any(called_name(node) == "bitstring_agg" and len(node["arguments"]) < 3 for node in nodes),
            reads_attributes=any(called_name(node) == "current_attribute" for node in nodes),
        )

    @classmethod
    def together(cls, parts: Iterable["Uses"]) -> "Uses":
        every = list(parts)
        return cls(
            frozenset().union(*(part.secure_views for part in every)),
            any(part.reads_clock for part in every),
            any(part.is_volatile for part in every),
            any(part.describes for part in every),
            frozenset().union(*(part.tables for part in every)),
            any(part.reads_statistics for part in every),
            any(part.reads_attributes for part in every),
        )


@dataclass(frozen=True)
class Built:
    columns: tuple[Column, ...]
    uses: Uses


@dataclass(frozen=True)
class _Broken:
    error: StatementError
    detail: str | None = None
    """The cause, which only the owner is told."""


@dataclass(frozen=True)
class _InCatalog:
    """Binds the names in a visible view or macro to the share catalog's own objects."""

    catalog: "ShareCatalog"
    builder: CatalogBuilder
    schema: str
    """The schema of the view, on whose search path the macros that it calls find their names."""

    def relation(self, relation: Relation) -> Node:
        self.catalog.build_relation(relation)
        return table(self.builder, self.catalog.name, relation.schema, relation.name)

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        self.catalog.build_macro(overloads, self.schema)
        return set_path(call, macro_name(overloads[0], self.schema))


class ShareCatalog:
    """Serves one version of the policy and of the source's definitions. Make and close it under `sources.lock`."""

    def __init__(
        self,
        share_id: str | None,
        policy: Policy,
        versioned: VersionedSource,
        sources: Sources,
        is_current: Callable[[Hashable], bool],
        compiled_views: CompiledViews,
        exposures: Exposures,
    ) -> None:
        """`is_current` tells whether the source still has what the object with this key would be made from."""
        self.compiled_views, self._exposures = compiled_views, exposures
        self.source_version, self.version = versioned.version, uuid.uuid4().hex
        self.is_closed = False
        self.source, self._sources, self._is_current = versioned.source, sources, is_current
        # DESCRIBE can show the name to a reader. One that changed with each version would tell of hidden changes.
        self._builder = CatalogBuilder(sources.connection, share_id and share_id.replace("-", ""))
        self.name = self._builder.catalog
        self._built: dict[Hashable, Built | _Broken] = {}
        self._compiled: list[CompiledView] = []
        tables = (relation for relation in self.source.definitions.relations if share_id and relation.kind == "table")
        anchor = next((self._in_source(relation) for relation in tables), "(VALUES (1))")
        try:
            self.exposure = exposures.of(policy, self.source, lambda: self._builder)
            pin = self._builder.create_view(DEFAULT_SCHEMA, f"{GENERATED_PREFIX}pin", f"SELECT 1 FROM {anchor}")
        except BaseException:
            self.close()  # The next version needs the name.
            raise
        self.visible, self._fits = self.exposure.visible, exposures.fits(self.source, lambda: self._builder)
        self.rulings = dict(self.exposure.rulings)
        """A view's entry is replaced when the view is built, since only then are its columns in the share known."""
        compiled_views.keep_only(self.visible.relations_by_key)
        self.macro_names = {macro_name(macro): macro.name for macro in self.visible.macros}
        self.pin_sql = f"FROM {quote_identifier(*pin)}"
        """Binding it fixes a transaction's view of this catalog and of its source."""

    def admits_relation(self, path: tuple[str, ...]) -> bool:
        return path[0] == self.name and (path[1], path[2]) in self.visible.relations_by_key

    def relation_at(self, node: Node) -> Relation | None:
        """Returns the relation that a node of a gated tree names in this catalog."""
        path = tuple(map(fold, path_of(node))) if kind(node) == "BASE_TABLE" else ()
        return self.visible.relations_by_key[path[1], path[2]] if len(path) == 3 and path[0] == self.name else None

    def uses_of(self, nodes: Sequence[Node]) -> Uses:
        """Returns what these nodes of a gated tree reach."""
        parts = [Uses.of_builtins(nodes)]
        for node in nodes:
            if relation := self.relation_at(node):
                parts.append(self.build_relation(relation).uses)
            elif (name := called_name(node) or "") in self.macro_names or name in self._built:
                if not isinstance(built := self._built.get(name), Built):  # The rewriter did not put the name there.
                    raise StatementError(SqlState.RESERVED_NAME, f'the name "{name}" is reserved')
                parts.append(built.uses)
        return Uses.together(parts)

    def build_relation(self, relation: Relation, for_owner: bool = False) -> Built:
        key = key_of(relation.schema, relation.name)
        return self._build(key, relation.name, lambda: self._make_relation(relation), for_owner)

    def build_macro(self, overloads: tuple[Macro, ...], callers_schema: str = DEFAULT_SCHEMA) -> Built:
        key = macro_name(overloads[0], callers_schema)
        return self._build(key, overloads[0].name, lambda: self._make_macro(overloads, callers_schema), False)

    def build_all(self, is_wanted: Callable[[Relation | Macro], bool]) -> None:
        """Makes these objects now, and what they read. One that is broken is remembered as such."""
        for relation in filter(is_wanted, self.visible.relations):
            with _unless_broken():
                self.build_relation(relation)
        for group in self.visible.macros_by_key.values():
            for each in {macro.kind for macro in group if is_wanted(macro)}:
                with _unless_broken():
                    self.build_macro(tuple(macro for macro in group if macro.kind == each))

    def private_copy(self, now: Callable[[], Definitions]) -> "ShareCatalog":
        """Returns an empty catalog for the same definitions. It refuses to make a relation that has changed since."""
        then = self.source.definitions.relations_by_key

        def is_current(key: Hashable) -> bool:
            return not isinstance(key, tuple) or now().relations_by_key.get(key) == then.get(key)

        versioned = VersionedSource(self.source, self.source_version, 0)
        with self._sources.lock:
            parts = (self.exposure.policy, versioned, self._sources, is_current, CompiledViews(), self._exposures)
            return ShareCatalog(None, *parts)

    def stamp(self, tables: Iterable[str], *slots: int) -> Stamp:
        """Returns the present versions of the source's tables. A snapshot file never changes."""
        is_live = self.source.catalog == self.source.database_name
        return self._sources.versions.stamp((ALL_TABLES, *slots, *map(slot_of, tables))) if is_live else ()

    def is_policy_edited(self, now: VersionedSource) -> bool:
        """Whether the text of a view or a macro under one of the compiled secure views is no longer the same."""
        views = self._compiled if now.version != self.source_version else ()
        return any(view.is_edited_in(now.source.definitions) for view in views)

    @cached_property
    def described(self) -> Definitions:
        """Returns `visible` with the columns of each view. A view that does not bind has none."""
        return replace(self.visible, relations=tuple(map(self._with_columns, self.visible.relations)))

    @cached_property
    def column_tracker(self) -> ColumnTracker:
        share = Share(self.exposure, self.rulings, lambda relation: self.build_relation(relation).columns)
        return ColumnTracker(self._sources.scratch, self.source, share)

    def macros_at(self, call: Node) -> tuple[Macro, ...]:
        """Returns the overloads of the macro that a call in a gated tree names, if it names one."""
        name = called_name(call)
        return tuple(m for m in self.visible.macros if macro_name(m) == name) if name in self.macro_names else ()

    def close(self) -> None:
        self.is_closed = True
        self._builder.close()

    def _build(self, key: Hashable, name: str, make: Callable[[], Built | _Broken], for_owner: bool) -> Built:
        outcome = self._built.get(key)
        if not isinstance(outcome, Built):
            with self._sources.lock:
                outcome = self._built.get(key) or self._make(key, name, make)
        if isinstance(outcome, _Broken):
            raise replace(outcome.error, position=None, detail=outcome.detail if for_owner else None)
        return outcome

    def _make(self, key: Hashable, name: str, make: Callable[[], Built | _Broken]) -> Built | _Broken:
        if self.is_closed or not self._is_current(key):
            raise StaleError
        # A definition that leads back to itself finds this error.
        self._built[key] = _Broken(StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{name}" refers to itself'))
        try:
            with self._sources.connection.undisturbed():
                outcome = make()
        except StatementError as error:
            if error.sqlstate in PASSING_ERRORS:
                raise
            outcome = _Broken(error)
        finally:
            del self._built[key]
        self._built[key] = outcome
        return outcome

    def _make_relation(self, relation: Relation) -> Built | _Broken:
        key = key_of(relation.schema, relation.name)
        if not self.exposure.is_raw(key):
            try:
                return self._make_secure_view(relation, *self._compile(key))
            except StatementError as error:
                if error.sqlstate in PASSING_ERRORS:
                    raise
                return _Broken(broken_view_error(relation.name), error.detail or error.message)
        if relation.kind == "table" and not any(column.is_generated for column in relation.columns):
            self._builder.create_view(relation.schema, relation.name, f"FROM {self._in_source(relation)}")
            return Built(relation.columns, Uses(tables=frozenset({relation.name})))
        binder, is_table = self._binder(relation.schema), relation.kind == "table"
        source = read_table(binder, self.source.catalog, relation) if is_table else binder.bind_view(relation)
        sql, uses = self._checked(select_all(self._builder, source), relation if is_table else None)
        body, uses = sql, Uses.together([uses, Uses(tables=frozenset([relation.name] * is_table))])
        if len(self.visible.schemas) > 1:
            # DuckDB takes a view's own catalog out of its names, but not a macro's. Without it, a schema that is called
            # like one of the owner's databases is ambiguous, and the error would tell of that database.
            body = f"FROM {quote_identifier(self._builder.create_macro([f'() AS TABLE ({sql})']))}()"
        self._builder.create_view(relation.schema, relation.name, body)
        return Built(relation.columns if is_table else self._builder.columns(sql), uses)

    def _compile(self, key: Key) -> tuple[CompiledView, Uses]:
        """Returns a secure view or a ruled relation, compiled, and what it reads through the share."""
        ruling = self.exposure.rulings.get(key)
        if ruling and ruling.relation.kind == "view":
            return self._compile_ruled_view(key, ruling)
        view = write_body(self._builder, ruling) if ruling else self.exposure.secure_views[key]
        return self.compiled_views.make(key, view, self.source, self._builder), Uses()

    def _compile_ruled_view(self, key: Key, listed: Ruling) -> tuple[CompiledView, Uses]:
        """The rules apply to what the view gives in the share, so restricting it can never give readers more."""
        view = listed.relation
        sql, uses = self._checked(select_all(self._builder, self._binder(view.schema).bind_view(view)))
        columns = _commented(self._builder.columns(sql), view)
        ruling = self.exposure.rules.apply(replace(view, columns=columns), self._fits)
        if isinstance(ruling, Hidden):
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, ruling.reason)
        # A filter's column may be gone from the view, because a rule hides it in the table.
        kept = {(rule, column.name) for rule, column in (ruling.filters if ruling else ())}
        if lost := [rule.name for rule, column in listed.filters if (rule, column.name) not in kept]:
            message = f"the column that rule {lost[0]} filters by is not shared"
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, message)
        ruling = self.rulings[key] = ruling or Ruling(view, (), {}, {}, columns)
        inputs = {each.relation: each for each in uses.secure_views}

        def input_of(relation: Relation) -> tuple[tuple[str, str, str], tuple[Column, ...]] | None:
            found = inputs.get(relation)
            if found is None and not self.exposure.is_raw(key_of(relation.schema, relation.name)):
                raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'it cannot read "{relation.name}"')
            return ((TEMP, DEFAULT_SCHEMA, found.input_name), found.compiled.columns) if found else None

        body = write_body(self._builder, ruling)
        return compile_secure_view(body, self.source, self._builder, Shared(self.visible, input_of)), uses

    def _make_secure_view(self, relation: Relation, compiled: CompiledView, under: Uses) -> Built:
        self._compiled.append(compiled)
        number = self._numbers[key := key_of(relation.schema, relation.name)]
        input_name = self._builder.create_placeholder(f"input{number:06}", compiled.sql)
        self._builder.create_view(relation.schema, relation.name, f"FROM temp.main.{quote_identifier(input_name)}")
        depth = max((each.depth + 1 for each in under.secure_views), default=0)
        own = Uses(frozenset({BuiltSecureView(relation, compiled, input_name, depth)}), compiled.reads_clock)
        return Built(self._with_comments(key, compiled), Uses.together([own, under]))

    def _with_comments(self, key: Key, compiled: CompiledView) -> tuple[Column, ...]:
        """In a join, only the relations that the share shows give comments. The others may be mapping tables."""
        if ruling := self.rulings.get(key):
            comments = [column.comment for column in ruling.columns]
        else:
            shown, without_tags = self.visible.relations_by_key, self.exposure.rules.without_tags
            comments = [
                without_tags(origin.column.comment)
                if origin and (not origin.is_joined or origin.relation in shown)
                else None
                for origin in compiled.origins
            ]
        return tuple(replace(column, comment=text) for column, text in zip(compiled.columns, comments, strict=True))

    @cached_property
    def _numbers(self) -> dict[Key, int]:
        """Statements make their slices in the order of these numbers, which is that of the visible names."""
        return {key: number for number, key in enumerate(self.visible.relations_by_key)}

    def _make_macro(self, overloads: tuple[Macro, ...], callers_schema: str) -> Built:
        queries = [self._binder(callers_schema).bind_macro(macro, callers_schema) for macro in overloads]
        uses = Uses.together(self._checked(query)[1] for query in queries)
        definitions = [render_macro(self._builder, *pair) for pair in zip(overloads, queries, strict=True)]
        self._builder.create_macro(definitions, macro_name(overloads[0], callers_schema))
        return Built((), uses)

    def _binder(self, schema: str) -> Binder:
        target = _InCatalog(self, self._builder, schema)
        return Binder(self._builder, self.visible, self.source.search_path, target, hides_schemas=True)

    def _checked(self, query: Node, own_table: Relation | None = None) -> tuple[str, Uses]:
        """Passes a definition through the gate. Only a table's definition may name the table itself, in the source."""
        own = own_table and (fold(self.source.catalog), *key_of(own_table.schema, own_table.name))
        admitted = Admitted(lambda path: path == own or self.admits_relation(path), self._built.__contains__)
        sql = self._builder.render(query)
        return sql, self.uses_of(list(walk(check_sql(sql, self._builder, admitted))))

    def _in_source(self, relation: Relation) -> str:
        return quote_identifier(self.source.catalog, relation.schema, relation.name)

    def _with_columns(self, relation: Relation) -> Relation:
        if relation.columns:
            return relation
        columns: tuple[Column, ...] = ()
        with _unless_broken():
            columns = self.build_relation(relation).columns
        original = self.source.definitions.relations_by_key.get(key_of(relation.schema, relation.name))
        return replace(
            relation, columns=_commented(columns, original) if original and relation.kind == "view" else columns
        )


def _commented(columns: Sequence[Column], view: Relation) -> tuple[Column, ...]:
    comments = {fold(column.name): column.comment for column in view.columns}
    return tuple(replace(column, comment=comments.get(fold(column.name))) for column in columns)


def source_of(sources: Sources, key: ShareKey) -> VersionedSource:
    """Returns the snapshot file that a share's key names, or else its live database."""
    if key.snapshot_file:
        return sources.snapshot(key.snapshot_file, lambda: key.database_name or sources.database(key.database_id).name)
    return sources.live(key.database_id)


def macro_name(macro: Macro, callers_schema: str = DEFAULT_SCHEMA) -> str:
    """Under its own name, a macro called `lower` or `+` would replace the built-in inside the secure views."""
    identity = quote_identifier(macro.kind, fold(callers_schema), *key_of(macro.schema, macro.name))
    return f"{GENERATED_PREFIX}macro{hashlib.sha256(identity.encode()).hexdigest()[:24]}"


@contextmanager
def _unless_broken() -> Iterator[None]:
    try:
        yield
    except StatementError as error:
        if error.sqlstate in PASSING_ERRORS:
            raise
