"""Writes the DDL of what a share exposes.

Its definitions are another user's text, and DuckDB binds or evaluates them with the copier's rights. So none is used as
written: each is resolved within the share, must pass the gate, and is rendered again from its tree.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from catalog.errors import Notice, SqlState, StatementError
from policy.enforce import functions
from policy.enforce.gate import Admitted, check_sql
from policy.secure_views.qualify import Binder, render_macro
from policy.sql.definitions import Column, Constraint, Definitions, Index, Macro, MacroParameter, Relation, UserType
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    is_a,
    render_expression,
    set_path,
    table,
    walk,
)
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath
from server.engine.share.share_catalog import macro_name
from server.engine.transfer.apply_ddl import left_out
from server.engine.transfer.catalog_names import folded
from server.engine.transfer.ddl import DatabaseDdl, Key, Kind, ObjectDdl

_CATALOG = f"{GENERATED_PREFIX}share"


def ddl_of_share(
    parser: Parser, visible: Definitions, database_name: str, keeps_self_references: bool
) -> tuple[DatabaseDdl, list[Notice]]:
    writer = _ShareDdlWriter(parser, visible, SearchPath({fold(database_name)}), keeps_self_references)
    return DatabaseDdl(_CATALOG, tuple(writer.entries())), writer.notices


@dataclass
class _ShareDdlWriter:
    parser: Parser
    visible: Definitions
    search_path: SearchPath
    keeps_self_references: bool
    notices: list[Notice] = field(default_factory=list)
    _needs: set[Key] = field(default_factory=set)
    """The objects that the entry being written refers to."""
    _macros: dict[str, Macro] = field(default_factory=dict)
    _types: dict[str, str] = field(default_factory=dict)

    def entries(self) -> Iterator[ObjectDdl]:
        for schema in self.visible.schemas:
            yield ObjectDdl("SCHEMA", (schema.name,), "SCHEMA IF NOT EXISTS")
        for user_type in self.visible.types:
            yield from self._optional(f'type "{user_type.name}"', partial(self._user_type, user_type))
        for relation in self.visible.relations:
            label = f'"{relation.schema}.{relation.name}"'
            if relation.kind == "view":
                yield from self._optional(f"view {label}", partial(self._view, relation))
                continue
            yield self._table(relation)
            for index in relation.indexes:
                yield from self._optional(f"an index of {label}", partial(self._index, relation, index))
        for overloads in self.visible.macros_by_key.values():
            for kind in sorted({macro.kind for macro in overloads}):
                alike = [macro for macro in overloads if macro.kind == kind]
                yield from self._optional(f'macro "{alike[0].schema}.{alike[0].name}"', partial(self._macro, alike))

    def relation(self, relation: Relation) -> Node:
        self._needs.add(("VIEW" if relation.kind == "view" else "TABLE", folded((relation.schema, relation.name))))
        return table(self.parser, _CATALOG, relation.schema, relation.name)

    def call(self, overloads: tuple[Macro, ...], call: Node) -> Node:
        macro = self._macros[macro_name(overloads[0])] = overloads[0]
        self._needs.add((_kind_of(macro), folded((macro.schema, macro.name))))
        return set_path(call, macro_name(macro))

    def _optional(self, label: str, write: Callable[[], ObjectDdl]) -> Iterator[ObjectDdl]:
        self._needs = set()
        try:
            yield write()
        except StatementError as error:
            self.notices.append(left_out(label, error))

    def _binder(self, schema: str) -> Binder:
        return Binder(self.parser, self.visible, self.search_path, self).in_schemas(schema)

    def _checked(self, bound: Node) -> Node:
        admitted = Admitted(lambda path: path[0] == _CATALOG, self._macros.__contains__)
        query = check_sql(self.parser.render(bound), self.parser, admitted)
        for node in walk(query):
            if macro := self._macros.get(called_name(node) or ""):
                set_path(node, _CATALOG, macro.schema, macro.name)
        return query

    def _expression(self, text: str) -> Node:
        """Checks an expression that names no table or macro, so that a table never depends on what may be left out."""
        query = check_sql(f"SELECT {text}\n", self.parser, Admitted(lambda _: False, lambda _: False))
        if len(query.get("select_list", ())) != 1:
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, "it is not one expression")
        item: Node = query["select_list"][0]
        return item | {"alias": ""}

    def _text(self, text: str) -> str:
        return render_expression(self.parser, self._expression(text))

    def _type(self, text: str) -> str:
        if text not in self._types:
            cast = self._expression(f"CAST(NULL AS {'INTEGER' if text == quote_identifier('NULL') else text})")
            if not is_a(cast, "CAST") or not is_a(cast["child"], "CONSTANT"):
                raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, "the share has a type that cannot be copied")
            self._types[text] = render_expression(self.parser, cast).removeprefix("CAST(NULL AS ").removesuffix(")")
        return self._types[text]

    def _user_type(self, user_type: UserType) -> ObjectDdl:
        path, definition = (user_type.schema, user_type.name), self._type(user_type.definition)
        return ObjectDdl("TYPE", path, "TYPE", f"AS {definition}", comment=user_type.comment)

    def _table(self, relation: Relation) -> ObjectDdl:
        items, self_references = [self._column(relation, column) for column in relation.columns], []
        for constraint in relation.constraints:
            is_to_itself = fold(constraint.referenced_table or "") == fold(relation.name)
            try:
                if is_to_itself and not self.keeps_self_references:
                    raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "DuckDB cannot export a key to its own table")
                items.append(self._constraint(constraint))
            except StatementError as error:
                self.notices.append(left_out(f'a constraint of "{relation.schema}.{relation.name}"', error))
                continue
            if is_to_itself:
                self_references.append(tuple(zip(constraint.columns, constraint.referenced_columns, strict=True)))
        return ObjectDdl(
            "TABLE",
            (relation.schema, relation.name),
            "TABLE",
            f"({', '.join(items)})",
            comment=relation.comment,
            column_comments=_column_comments(relation),
            columns=tuple(column.name for column in relation.columns),
            self_references=tuple(self_references),
        )

    def _column(self, relation: Relation, column: Column) -> str:
        text = f"{quote_identifier(column.name)} {self._type(column.type)}"
        text += f" COLLATE {quote_identifier(*column.collation.split('.'))}" if column.collation else ""
        text += "" if column.nullable else " NOT NULL"
        if column.default is None:
            return text
        try:
            default = self._expression(column.default)
        except StatementError as error:
            self.notices.append(left_out(f'the default of "{relation.schema}.{relation.name}.{column.name}"', error))
            return text
        names = {fold(other.name) for other in relation.columns}
        is_generated = any(is_a(n, "COLUMN_REF") and fold(n["column_names"][0]) in names for n in walk(default))
        return text if is_generated else f"{text} DEFAULT ({render_expression(self.parser, default)})"

    def _constraint(self, constraint: Constraint) -> str:
        if constraint.kind == "CHECK":
            return f"CHECK ({self._text(constraint.expression or '')})"
        if constraint.referenced_table is None:
            return f"{'UNIQUE' if constraint.kind == 'UNIQUE' else 'PRIMARY KEY'} {_listed(constraint.columns)}"
        parent = f"{quote_identifier(constraint.referenced_table)} {_listed(constraint.referenced_columns)}"
        return f"FOREIGN KEY {_listed(constraint.columns)} REFERENCES {parent}"

    def _index(self, relation: Relation, index: Index) -> ObjectDdl:
        head = f"{'UNIQUE ' * index.unique}INDEX {quote_identifier(index.name)} ON"
        keys = ", ".join(f"({self._text(text)})" for text in index.expressions)
        path, on = (relation.schema, index.name), (relation.schema, relation.name)
        return ObjectDdl("INDEX", path, head, f"({keys})", on, index.comment)

    def _view(self, view: Relation) -> ObjectDdl:
        query = self._checked(self._binder(view.schema).bind(self.parser.parse(view.query or "")))
        return ObjectDdl(
            "VIEW",
            (view.schema, view.name),
            "VIEW",
            f"{_listed(view.aliases) if view.aliases else ''} AS {self.parser.render(query)}".lstrip(),
            comment=view.comment,
            column_comments=_column_comments(view),
            needs=frozenset(self._needs),
        )

    def _macro(self, overloads: list[Macro]) -> ObjectDdl:
        first, texts = overloads[0], []
        # Called from another database, a macro that uses this one would find the built-in.
        if functions.is_refused(fold(first.name)) or fold(first.name) in functions.REFUSED_TABLE:
            raise StatementError(SqlState.RESERVED_NAME, "it has the name of a built-in that a share may not call")
        for macro in overloads:
            parameters = tuple(
                MacroParameter(p.name, p.type and self._type(p.type), p.default and self._text(p.default))
                for p in macro.parameters
            )
            query = self._checked(self._binder(macro.schema).bind_macro(macro))
            texts.append(render_macro(self.parser, Macro(macro.schema, macro.name, macro.kind, parameters, ""), query))
        path, needs = (first.schema, first.name), frozenset(self._needs)
        return ObjectDdl(_kind_of(first), path, "MACRO", ", ".join(texts), comment=first.comment, needs=needs)


def _kind_of(macro: Macro) -> Kind:
    return "MACRO TABLE" if macro.kind == "table" else "MACRO"


def _listed(names: tuple[str, ...]) -> str:
    return f"({', '.join(map(quote_identifier, names))})"


def _column_comments(relation: Relation) -> tuple[tuple[str, str], ...]:
    return tuple((column.name, column.comment) for column in relation.columns if column.comment is not None)
