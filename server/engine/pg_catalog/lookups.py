"""Tables of keys and values, in which the macros look up names and definitions."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from policy.sql.definitions import DEFAULT_SCHEMA, key_of
from policy.sql.quoting import fold
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.database import database_oid, role_oid
from server.engine.pg_catalog.inputs import ROLE_FACTS, Fact, TableInputs
from server.engine.pg_catalog.relations.pg_tables import comments
from server.engine.pg_catalog.schemas import (
    PG_CATALOG,
    SYSTEM_NAMESPACES,
    SYSTEM_RELATIONS,
    TYPE_FUNCTIONS,
    TYPES_BY_OID,
)

# Joins the parts of a name in a key, as the macro `name_key` does. DuckDB takes no name with a NUL in it.
_SEPARATOR = "\0"
_TYPE_ALIASES = {"int": "int4", "decimal": "numeric", "dec": "numeric", "float": "float8", "char": "bpchar"}
_ON_PATH = (Fact.CURRENT, Fact.PATH)
_CONNECTABLE = (Fact.CURRENT, Fact.CONNECTABLE)


@dataclass(frozen=True)
class Lookup:
    key_type: str
    value_type: str
    needs: tuple[Fact, ...]
    build: Callable[[TableInputs], Iterable[tuple[Any, Any]]]
    """Yields the keys and values. If two pairs have the same key, the first one counts."""


@dataclass(frozen=True)
class _Named:
    oid: int
    schema: str
    name: str


def _relations(inputs: TableInputs) -> Iterator[_Named]:
    database = inputs.current
    yield from (_Named(shape.oid, shape.schema, shape.name) for shape in SYSTEM_RELATIONS)
    yield from (_Named(database.relation_oid(each), each.schema, each.name) for each in database.definitions.relations)
    for index in database.indexes:
        yield _Named(database.index_oid(index.relation, index.name), index.relation.schema, index.name)
    for each in database.definitions.sequences:
        yield _Named(database.oid("sequence", each.schema, each.name), each.schema, each.name)


def _types(inputs: TableInputs) -> Iterator[_Named]:
    database = inputs.current
    yield from (_Named(kind.oid, "pg_catalog", kind.name) for kind in TYPES_BY_OID.values())
    for kind in database.definitions.types:
        yield _Named(database.oid("type", kind.schema, kind.name), kind.schema, kind.name)
    for each in database.definitions.relations:
        yield _Named(database.oid("row type", each.schema, each.name), each.schema, each.name)


def _functions(inputs: TableInputs) -> Iterator[_Named]:
    database = inputs.current
    yield from (_Named(int(function["oid"]), "pg_catalog", function["proname"]) for function in TYPE_FUNCTIONS)
    yield from (_Named(database.macro_oid(each), each.schema, each.name) for each in database.definitions.macros)


_Objects = Callable[[TableInputs], Iterator[_Named]]


def _placed(inputs: TableInputs, objects: _Objects) -> Iterator[tuple[_Named, bool]]:
    """Yields each object, and whether its unqualified name finds it on the search path."""
    path = dict.fromkeys([TEMPORARY_SCHEMA, "pg_catalog", *map(fold, inputs.search_path)])
    keyed = [(each, key_of(each.schema, each.name)) for each in objects(inputs)]
    keys = {key for _, key in keyed}
    for each, (schema, name) in keyed:
        yield each, schema == next((first for first in path if (first, name) in keys), None)


def _shown_names(inputs: TableInputs, objects: _Objects) -> Iterator[tuple[int, str]]:
    for each, bare in _placed(inputs, objects):
        yield each.oid, ddl.shown_name(each.name) if bare else ddl.shown_name(each.schema, each.name)


def _oids_by_name(inputs: TableInputs, objects: _Objects) -> Iterator[tuple[str, int]]:
    for each, bare in _placed(inputs, objects):
        parts = (inputs.current_name, each.schema, each.name)
        for skipped in range(3 if bare else 2):
            yield fold(_SEPARATOR.join(parts[skipped:])), each.oid


def _type_names(inputs: TableInputs) -> Iterator[tuple[int, str]]:
    yield from ((kind.oid, kind.sql_name) for kind in TYPES_BY_OID.values())
    yield from _shown_names(inputs, _types)


def _type_oids(inputs: TableInputs) -> Iterator[tuple[str, int]]:
    for kind in TYPES_BY_OID.values():
        aliases = [alias for alias, name in _TYPE_ALIASES.items() if name == kind.name]
        spellings = [kind.sql_name, *aliases] if kind.name == "char" else [kind.sql_name, kind.name, *aliases]
        for spelling in (*spellings, f"pg_catalog.{kind.name}"):
            yield spelling, kind.oid
            if kind.row["typarray"]:
                yield f"{spelling}[]", int(str(kind.row["typarray"]))
    yield from _oids_by_name(inputs, _types)


def _namespaces(inputs: TableInputs) -> Iterator[tuple[int, str]]:
    yield from ((oid, name) for name, oid in SYSTEM_NAMESPACES.items())
    yield from ((inputs.current.schema_oid(each.name), each.name) for each in inputs.current.definitions.schemas)


def _column_keys(inputs: TableInputs) -> Iterator[tuple[str, bool]]:
    database = inputs.current
    named = [(shape.oid, list(shape.columns)) for shape in SYSTEM_RELATIONS]
    for relation in database.definitions.relations:
        named.append((database.relation_oid(relation), [column.name for column in relation.columns]))
    for oid, names in named:
        for number, name in enumerate(names, 1):
            yield from ((f"{oid} {column}", True) for column in (number, fold(name)))


def _views(inputs: TableInputs) -> Iterator[tuple[int, str]]:
    views = (relation for relation in inputs.current.definitions.relations if relation.kind == "view")
    return ((inputs.current.relation_oid(view), ddl.view_definition(view)) for view in views)


def _rules(inputs: TableInputs) -> Iterator[tuple[int, str]]:
    for view in (relation for relation in inputs.current.definitions.relations if relation.kind == "view"):
        action = f"ON SELECT TO {ddl.shown_name(view.schema, view.name)} DO INSTEAD {ddl.view_definition(view)}"
        yield inputs.current.oid("rule", view.schema, view.name), f'CREATE RULE "_RETURN" AS\n    {action}'


def _constraints(inputs: TableInputs) -> Iterator[tuple[int, list[str]]]:
    """Yields each constraint's OID, with its definition in the plain form and in the pretty one."""
    database = inputs.current
    bare = {each.oid for each, is_bare in _placed(inputs, _relations) if is_bare}
    for relation, key in database.constraints():
        referenced = database.referenced(relation, key)
        schema = relation.schema if referenced and database.relation_oid(referenced[0]) not in bare else None
        text = ddl.constraint_definition(key, schema)
        yield database.constraint_oid(relation, key), [text, re.sub(r"(?s)^CHECK \((\(.*\))\)$", r"CHECK \1", text)]


def _indexes(inputs: TableInputs) -> Iterator[tuple[int, list[str]]]:
    """Yields each index's OID, with its whole definition followed by each of its elements."""
    for index in inputs.current.indexes:
        oid = inputs.current.index_oid(index.relation, index.name)
        yield oid, [ddl.index_definition(index), *ddl.index_elements(index)]


def _signatures(inputs: TableInputs) -> Iterator[tuple[int, list[str | None]]]:
    """Yields each function's OID with its parameters, the same without defaults, its result and its definition."""
    for function in TYPE_FUNCTIONS:
        parameters = ", ".join(TYPES_BY_OID[int(oid)].sql_name for oid in function["proargtypes"].split())
        yield int(function["oid"]), [parameters, parameters, TYPES_BY_OID[int(function["prorettype"])].sql_name, None]
    for macro in inputs.current.definitions.macros:
        result = "SETOF record" if macro.kind == "table" else '"any"'
        bare = ddl.macro_parameters(macro, with_defaults=False)
        yield inputs.current.macro_oid(macro), [ddl.macro_parameters(macro), bare, result, ddl.create_macro(macro)]


def _comments(inputs: TableInputs) -> Iterator[tuple[str, str]]:
    return ((f"{oid} {number}", comment) for _, oid, number, comment in comments(inputs.current))


def _object_texts(inputs: TableInputs) -> Iterator[tuple[str, list[str | None]]]:
    """Yields each object's system table, OID and column, with its kind, schema, name, identity and description."""
    database, shown = inputs.current, ddl.shown_name
    relations, types = dict(_shown_names(inputs, _relations)), dict(_shown_names(inputs, _types))

    def entry(table: str, oid: int, *texts: str | None, number: int = 0) -> tuple[str, list[str | None]]:
        return f"{PG_CATALOG[table].oid} {oid} {number}", list(texts)

    def in_schema(table: str, oid: int, kind: str, schema: str, name: str) -> tuple[str, list[str | None]]:
        short = (types if table == "pg_type" else relations)[oid]
        return entry(table, oid, kind, shown(schema), shown(name), shown(schema, name), f"{kind} {short}")

    for oid, name in _namespaces(inputs):
        yield entry("pg_namespace", oid, "schema", None, shown(name), shown(name), f"schema {name}")
    for each in database.definitions.relations:
        oid, place = database.relation_oid(each), (each.schema, each.name)
        owner = f"{each.kind} {relations[oid]}"
        yield in_schema("pg_class", oid, each.kind, *place)
        for number, column in enumerate(each.columns, 1):
            names = shown(each.schema), shown(each.name), shown(*place, column.name)
            yield entry(
                "pg_class", oid, f"{each.kind} column", *names, f"column {column.name} of {owner}", number=number
            )
        for key in each.constraints:
            texts = (
                shown(each.schema),
                None,
                f"{shown(key.name)} on {shown(*place)}",
                f"constraint {key.name} on {owner}",
            )
            yield entry("pg_constraint", database.constraint_oid(each, key), "table constraint", *texts)
    for index in database.indexes:
        oid = database.index_oid(index.relation, index.name)
        yield in_schema("pg_class", oid, "index", index.relation.schema, index.name)
    for sequence in database.definitions.sequences:
        place = sequence.schema, sequence.name
        yield in_schema("pg_class", database.oid("sequence", *place), "sequence", *place)
    for kind in database.definitions.types:
        yield in_schema("pg_type", database.oid("type", kind.schema, kind.name), "type", kind.schema, kind.name)


def _role_names(inputs: TableInputs) -> Iterator[tuple[int, str]]:
    return ((role_oid(name), name) for name in (*inputs.roles, *inputs.connectable.values()))


def _table_places(inputs: TableInputs) -> Iterator[tuple[str, list[str]]]:
    """Yields each way in which DuckDB lets a relation of any visible database be named, with its full name."""
    path = list(map(fold, inputs.search_path))
    ranked: list[tuple[int, tuple[str, ...], list[str]]] = []
    for database in inputs.databases:
        for relation in database.definitions.relations:
            place = [database.name, relation.schema, relation.name]
            ranked.append((0, tuple(place), place))
            if database.name == "temp":
                ranked.append((0, (relation.name,), place))
            if database.name == inputs.current_name:
                ranked.append((0, (relation.schema, relation.name), place))
                if fold(relation.schema) in path:
                    ranked.append((1 + path.index(fold(relation.schema)), (relation.name,), place))
            if relation.schema == DEFAULT_SCHEMA:
                ranked.append((1, (database.name, relation.name), place))
    return ((fold(_SEPARATOR.join(parts)), place) for _, parts, place in sorted(ranked))


def _names_and_oids(kind: str, objects: _Objects) -> dict[str, Lookup]:
    def on_path(inputs: TableInputs) -> Iterator[tuple[int, bool]]:
        return ((each.oid, bare) for each, bare in _placed(inputs, objects))

    return {
        f"{kind}_name": Lookup("UINTEGER", "VARCHAR", _ON_PATH, lambda inputs: _shown_names(inputs, objects)),
        f"{kind}_oid": Lookup("VARCHAR", "UINTEGER", _ON_PATH, lambda inputs: _oids_by_name(inputs, objects)),
        f"{kind}_is_on_path": Lookup("UINTEGER", "BOOLEAN", _ON_PATH, on_path),
    }


LOOKUPS: Mapping[str, Lookup] = {
    **_names_and_oids("relation", _relations),
    **_names_and_oids("function", _functions),
    **_names_and_oids("type", _types),
    "type_name": Lookup("UINTEGER", "VARCHAR", _ON_PATH, _type_names),
    "type_oid": Lookup("VARCHAR", "UINTEGER", _ON_PATH, _type_oids),
    "schema_name": Lookup("UINTEGER", "VARCHAR", (Fact.CURRENT,), _namespaces),
    "schema_oid": Lookup(
        "VARCHAR", "UINTEGER", (Fact.CURRENT,), lambda inputs: ((fold(name), oid) for oid, name in _namespaces(inputs))
    ),
    "role_name": Lookup("UINTEGER", "VARCHAR", (*ROLE_FACTS, Fact.CONNECTABLE), _role_names),
    "role_oid": Lookup(
        "VARCHAR", "UINTEGER", ROLE_FACTS, lambda inputs: ((fold(name), role_oid(name)) for name in inputs.roles)
    ),
    "connectable_name": Lookup(
        "UINTEGER", "VARCHAR", _CONNECTABLE, lambda inputs: ((database_oid(name), name) for name in inputs.connectable)
    ),
    "connectable_oid": Lookup(
        "VARCHAR", "UINTEGER", _CONNECTABLE, lambda inputs: ((fold(n), database_oid(n)) for n in inputs.connectable)
    ),
    "column_exists": Lookup("VARCHAR", "BOOLEAN", (Fact.CURRENT,), _column_keys),
    "view_text": Lookup("UINTEGER", "VARCHAR", (Fact.CURRENT,), _views),
    "rule_text": Lookup("UINTEGER", "VARCHAR", (Fact.CURRENT,), _rules),
    "constraint_texts": Lookup("UINTEGER", "VARCHAR[]", _ON_PATH, _constraints),
    "index_texts": Lookup("UINTEGER", "VARCHAR[]", (Fact.CURRENT,), _indexes),
    "function_texts": Lookup("UINTEGER", "VARCHAR[]", (Fact.CURRENT,), _signatures),
    "object_texts": Lookup("VARCHAR", "VARCHAR[]", _ON_PATH, _object_texts),
    "comment_on": Lookup("VARCHAR", "VARCHAR", (Fact.CURRENT,), _comments),
    "table_place": Lookup("VARCHAR", "VARCHAR[]", (Fact.ALL, *_ON_PATH), _table_places),
}
