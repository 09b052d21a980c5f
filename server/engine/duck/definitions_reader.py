"""Reads the definitions in one of the engine's DuckDB catalogs.

Nested schemas are left out, with all that is in them: a pattern has no way to name them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog.errors import SqlState, StatementError
from policy.sql.arrow_lambdas import with_keyword_lambdas
from policy.sql.definitions import (
    Column,
    Constraint,
    Definitions,
    Index,
    Macro,
    MacroParameter,
    Relation,
    Schema,
    Sequence,
    UserType,
    key_of,
)
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText, TokenKind, tokens_of, top_level
from server.engine.duck.connection import Connection
from server.engine.duck.renames import former_names
from server.engine.duck.stand_ins import as_saved


def read_definitions(connection: Connection, catalog: str) -> Definitions:
    return _Reader(connection, catalog).read()


def read_relations(connection: Connection, catalog: str) -> Definitions:
    """Returns only the schemas and relations, with no constraint or index, whose listing can end a transaction."""
    return _Reader(connection, catalog, lists_keys=False).read_relations()


class _Reader:
    def __init__(self, connection: Connection, catalog: str, lists_keys: bool = True) -> None:
        self._connection, self._catalog, self._lists_keys = connection, catalog, lists_keys
        schemas = self._rows("duckdb_schemas", "oid, schema_name, comment, parent_schema_oid IS NULL")
        self._schemas = {oid: Schema(name, comment) for oid, name, comment, is_top in schemas if is_top}
        self._nested_names = {fold(name) for _, name, _, is_top in schemas if not is_top}

    def read(self) -> Definitions:
        fields = "sequence_name, min_value, max_value, increment_by, cycle, comment"
        sequences = self._objects("duckdb_sequences", fields)
        macros = tuple(self._macros())
        names = {fold(macro.name) for macro in macros}
        return Definitions(
            tuple(sorted(self._schemas.values(), key=lambda schema: fold(schema.name))),
            self._sorted_relations(names),
            tuple(replace(macro, definition=with_keyword_lambdas(macro.definition, names)) for macro in macros),
            tuple(Sequence(*row) for row in sequences),
            tuple(self._type(*row) for row in self._objects("duckdb_types", "type_name, labels, comment", True)),
        )

    def read_relations(self) -> Definitions:
        macro_names = {fold(name) for (name,) in self._rows("duckdb_functions", "function_name", skip_internal=True)}
        return Definitions(tuple(self._schemas.values()), self._sorted_relations(macro_names))

    def _sorted_relations(self, macro_names: set[str]) -> tuple[Relation, ...]:
        renamed = former_names(self._connection, self._catalog)
        relations = sorted(((key_of(r.schema, r.name), r) for r in self._relations(macro_names)), key=lambda r: r[0])
        return tuple(replace(r, former_names=renamed[key]) if key in renamed else r for key, r in relations)

    def _rows(self, function: str, columns: str, skip_internal: bool = False) -> list[tuple[Any, ...]]:
        condition = "database_name = $catalog" + (" AND NOT internal" if skip_internal else "")
        sql = f"SELECT {columns} FROM system.main.{function}() WHERE {condition}"
        return self._connection.run(sql, {"catalog": self._catalog})

    def _objects(self, function: str, columns: str, skip_internal: bool = False) -> list[tuple[Any, ...]]:
        """Returns a listing's rows in order. Each starts with the schema's name and then the object's."""
        rows = [
            (self._schemas[oid].name, *row)
            for oid, *row in self._rows(function, f"schema_oid, {columns}", skip_internal)
            if oid in self._schemas and not row[0].startswith(GENERATED_PREFIX)
        ]
        return sorted(rows, key=lambda row: key_of(row[0], row[1]))

    def _relations(self, macro_names: set[str]) -> Iterator[Relation]:
        columns, constraints, indexes = defaultdict(list), defaultdict(list), defaultdict(list)
        fields = "table_oid, column_name, data_type, is_nullable, column_default, comment, is_generated"
        for oid, *row in self._rows("duckdb_columns", fields, skip_internal=True):
            if row[0] is not None:  # A view that does not bind has a column with no name.
                columns[oid].append(Column(*row))
        fields = "constraint_type, constraint_column_names, expression, referenced_table, referenced_column_names"
        rows = self._optional_rows("duckdb_constraints", f"table_oid, constraint_name, {fields}")
        for oid, name, kind, names, check, table, keys in rows:
            if kind != "NOT NULL":
                constraints[oid].append(Constraint(name, kind, tuple(names), check, table, tuple(keys or ())))
        rows = self._optional_rows("duckdb_indexes", "table_oid, index_name, is_unique, sql, comment")
        for oid, name, unique, sql, comment in rows:
            indexes[oid].append(Index(name, unique, _bracketed_items(tokens_of(sql)), comment))
        for schema, name, oid, comment in self._objects("duckdb_tables", "table_name, table_oid, comment"):
            own_indexes = tuple(sorted(indexes[oid], key=lambda index: fold(index.name)))
            yield Relation(schema, name, "table", tuple(columns[oid]), tuple(constraints[oid]), own_indexes, comment)
        for schema, name, oid, comment, sql in self._objects("duckdb_views", "view_name, view_oid, comment, sql", True):
            text = with_keyword_lambdas(sql or "", macro_names)
            yield as_saved(_with_query(Relation(schema, name, "view", tuple(columns[oid]), comment=comment, sql=text)))

    def _optional_rows(self, function: str, columns: str) -> list[tuple[Any, ...]]:
        """Returns a listing that only browsing and copies of shares need, or nothing if DuckDB fails to make it.

        It lists no constraint if it cannot find the macro in some CHECK, and no index while another transaction is
        open in which the rename of an indexed table has failed.
        """
        try:
            return self._rows(function, columns) if self._lists_keys else []
        except StatementError as error:
            if (
                error.sqlstate not in (SqlState.UNDEFINED_FUNCTION, SqlState.UNDEFINED_TABLE)
                or self._connection.is_aborted
            ):
                raise
            return []

    def _type(self, schema: str, name: str, labels: list[str] | None, comment: str | None) -> UserType:
        bound = self._connection.bind(f"SELECT CAST(NULL AS {quote_identifier(self._catalog, schema, name)})")
        definition = bound.columns[0].type if bound.columns else "VARCHAR"
        return UserType(schema, name, definition, None if labels is None else tuple(labels), comment)

    def _macros(self) -> Iterator[Macro]:
        fields = "function_type, function_oid, parameters, parameter_types, macro_definition, comment"
        groups = defaultdict(list)
        rows = self._rows("duckdb_functions", f"schema_name, function_name, {fields}", skip_internal=True)
        for schema, name, kind, oid, names, types, body, comment in rows:
            parameters = tuple(map(MacroParameter, names, types))
            macro = Macro(schema, name, "table" if kind == "table_macro" else "scalar", parameters, body, comment)
            groups[key_of(schema, name), macro.kind, oid].append(macro)
        # DuckDB lists a macro under the last part of its schema's name, so `main.m` may really be `hidden.main.m`.
        claims = Counter(group[:2] for group in groups)
        for group, overloads in sorted(groups.items()):
            if claims[group[:2]] == 1 and not overloads[0].name.startswith(GENERATED_PREFIX):
                yield from self._with_defaults(overloads)

    def _with_defaults(self, overloads: list[Macro]) -> list[Macro]:
        """Adds the defaults, which only the error for a wrong call shows. That error would end an open transaction."""
        first = overloads[0]
        if self._connection.in_transaction:
            return overloads
        arguments = ", ".join(["NULL"] * (max(len(macro.parameters) for macro in overloads) + 1))
        call = f"{quote_identifier(self._catalog, first.schema, first.name)}({arguments})"
        signatures = ""
        try:
            self._connection.bind(f"FROM {call}" if first.kind == "table" else f"SELECT {call}")
        except StatementError as error:
            signatures = error.hint or ""
        if not signatures.startswith("Candidate macros:"):
            return [] if fold(first.schema) in self._nested_names else overloads
        lines = signatures.split(f"\n\t{first.name}")[1:]
        if ":=" not in signatures or len(lines) != len(overloads):
            return overloads
        return [replace(m, parameters=_defaults(m.parameters, line)) for m, line in zip(overloads, lines, strict=True)]


def _defaults(parameters: tuple[MacroParameter, ...], signature: str) -> tuple[MacroParameter, ...]:
    try:
        items = _bracketed_items(tokens_of(signature))
    except StatementError:
        return parameters
    if len(items) != len(parameters):
        return parameters
    splits = (re.split(r" := ", item[len(p.name) :], maxsplit=1) for p, item in zip(parameters, items, strict=True))
    return tuple(replace(p, default=s[1]) if len(s) == 2 else p for p, s in zip(parameters, splits, strict=True))


def _bracketed_items(statement: StatementText) -> tuple[str, ...]:
    """Returns the comma-separated items inside the first pair of brackets."""
    tokens = top_level(statement.tokens)
    brackets = [index for index, token in tokens if token.kind is TokenKind.SYMBOL and token.value in "()"]
    if len(brackets) < 2 or brackets[1] == brackets[0] + 1:
        return ()
    inside = statement.part(brackets[0] + 1, brackets[1])
    commas = [token for _, token in top_level(inside.tokens) if token[:2] == (TokenKind.SYMBOL, ",")]
    starts, ends = [0, *(comma.end for comma in commas)], [*(comma.start for comma in commas), len(inside.text)]
    return tuple(inside.text[start:end].strip() for start, end in zip(starts, ends, strict=True))


def _with_query(view: Relation) -> Relation:
    try:
        statement = tokens_of(view.sql or "")
    except (StatementError, IndexError):
        return view  # A view without a query fails closed.
    words = ((index, token) for index, token in top_level(statement.tokens) if token.kind is TokenKind.WORD)
    index = next(index for index, token in words if token.value.upper() == "AS")
    aliases = tuple(tokens_of(item).tokens[0].value for item in _bracketed_items(statement.part(0, index)))
    return replace(view, query=statement.text[statement.tokens[index].end :].strip(), aliases=aliases)
