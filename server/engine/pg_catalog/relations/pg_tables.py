"""`pg_catalog`: schemas, relations, columns, keys and comments."""

from collections.abc import Iterator, Mapping

from policy.postgres.system_tables import SYSTEM_COLUMNS
from policy.sql.definitions import Constraint, Relation
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.column_types import column_type
from server.engine.pg_catalog.database import Database, column_numbers, role_oid
from server.engine.pg_catalog.inputs import Content, Fact, Row, TableInputs
from server.engine.pg_catalog.schemas import PG_CATALOG, SYSTEM_NAMESPACES, SYSTEM_RELATIONS, TYPES_BY_NAME, BuiltinType

HEAP_OID = 2
BTREE_OID = 403

_CURRENT = (Fact.CURRENT,)
_CONSTRAINT_KINDS = {"PRIMARY KEY": "p", "UNIQUE": "u", "FOREIGN KEY": "f", "CHECK": "c"}


def _namespaces(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    own = {schema.name: database.schema_oid(schema.name) for schema in database.definitions.schemas}
    for name, oid in {**own, **SYSTEM_NAMESPACES}.items():
        yield {"oid": oid, "nspname": name, "nspowner": role_oid(database.owner)}


def _classes(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    owner = role_oid(database.owner)

    def row(oid: int, name: str, namespace: int, kind: str, width: int) -> Row:
        return {
            "oid": oid,
            "relname": name,
            "relnamespace": namespace,
            "relowner": owner,
            "relkind": kind,
            "relnatts": width,
            "relam": {"r": HEAP_OID, "i": BTREE_OID}.get(kind, 0),
            "relreplident": "d" if kind == "r" else "n",
        }

    for shape in SYSTEM_RELATIONS:
        yield row(shape.oid, shape.name, SYSTEM_NAMESPACES[shape.schema], shape.kind, len(shape.columns))
    indexed = {(index.relation.schema, index.relation.name) for index in database.indexes}
    # psql looks for the foreign keys to and from a table only if it has triggers, which enforce them in PostgreSQL.
    linked = {
        (table.schema, table.name)
        for relation, key in database.constraints()
        if (target := database.referenced(relation, key))
        for table in (relation, target[0])
    }
    for relation in database.definitions.relations:
        oid, namespace = database.relation_oid(relation), database.schema_oid(relation.schema)
        yield {
            **row(oid, relation.name, namespace, "r" if relation.kind == "table" else "v", len(relation.columns)),
            "reltype": database.oid("row type", relation.schema, relation.name),
            "relhasindex": (relation.schema, relation.name) in indexed,
            "relhastriggers": (relation.schema, relation.name) in linked,
            "relpersistence": "t" if relation.schema == TEMPORARY_SCHEMA else "p",
            "relhasrules": relation.kind == "view",
            "relchecks": sum(key.kind == "CHECK" for key in relation.constraints),
        }
    for index in database.indexes:
        namespace = database.schema_oid(index.relation.schema)
        yield row(database.index_oid(index.relation, index.name), index.name, namespace, "i", len(index.columns))
    for sequence in database.definitions.sequences:
        oid = database.oid("sequence", sequence.schema, sequence.name)
        yield row(oid, sequence.name, database.schema_oid(sequence.schema), "S", 0)


def _attribute(relation: int, number: int, name: str, kind: BuiltinType, modifier: int = -1) -> dict[str, object]:
    return {
        "attrelid": relation,
        "attnum": number,
        "attname": name,
        "atttypid": kind.oid,
        "atttypmod": modifier,
        "attlen": kind.row["typlen"],
        "attbyval": kind.row["typbyval"],
        "attalign": kind.row["typalign"],
        "attstorage": kind.row["typstorage"],
        "attcollation": kind.row["typcollation"],
        "attndims": int(kind.name.startswith("_")),
    }


def _attributes(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for shape in SYSTEM_RELATIONS:
        for number, (name, kind) in enumerate(shape.columns.items(), 1):
            yield _attribute(shape.oid, number, name, TYPES_BY_NAME.get(kind, TYPES_BY_NAME["anyarray"]))
        for number, (name, kind) in enumerate(SYSTEM_COLUMNS.items() if shape.kind == "r" else (), 1):
            yield _attribute(shape.oid, -number, name, TYPES_BY_NAME[kind])
    for relation in database.definitions.relations:
        oid = database.relation_oid(relation)
        for number, column in enumerate(relation.columns, 1):
            row = _attribute(oid, number, column.name, *column_type(column.type))
            row.update(attnotnull=not column.nullable, atthasdef=column.default is not None)
            yield row
    for index in database.indexes:
        oid = database.index_oid(index.relation, index.name)
        for position, number in enumerate(index.columns, 1):
            source = index.relation.columns[number - 1]
            name, kind = (source.name, source.type) if number else ("expr", "VARCHAR")
            yield _attribute(oid, position, name, *column_type(kind))


def _defaults(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for relation in database.definitions.relations:
        for number, column in enumerate(relation.columns, 1):
            if column.default is not None:
                oid = database.oid("default", relation.schema, relation.name, column.name)
                yield {"oid": oid, "adrelid": database.relation_oid(relation), "adnum": number, "adbin": column.default}


def _indexes(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for index in database.indexes:
        zeros = " ".join("0" * len(index.columns))
        yield {
            "indexrelid": database.index_oid(index.relation, index.name),
            "indrelid": database.relation_oid(index.relation),
            "indnatts": len(index.columns),
            "indnkeyatts": len(index.columns),
            "indisunique": index.unique,
            "indisprimary": index.primary,
            "indkey": " ".join(map(str, index.columns)),
            "indcollation": zeros,
            "indclass": zeros,
            "indoption": zeros,
            "indexprs": ", ".join(index.expressions) or None,
        }


def _constraints(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for relation, key in database.constraints():
        yield {
            "oid": database.constraint_oid(relation, key),
            "conname": key.name,
            "connamespace": database.schema_oid(relation.schema),
            "contype": _CONSTRAINT_KINDS[key.kind],
            "conrelid": database.relation_oid(relation),
            "conindid": database.index_oid(relation, key.name) if key.kind in ("PRIMARY KEY", "UNIQUE") else 0,
            "conkey": list(column_numbers(relation, key.columns)),
            "conbin": key.expression,
            "connoinherit": key.kind != "CHECK",
            **_reference(database, relation, key),
        }


def _reference(database: Database, relation: Relation, key: Constraint) -> Row:
    referenced = database.referenced(relation, key)
    if referenced is None:
        return {}
    target, target_key = referenced
    return {
        "confrelid": database.relation_oid(target),
        "conindid": database.index_oid(target, target_key.name) if target_key else 0,
        "confkey": list(column_numbers(target, key.referenced_columns)),
        "confupdtype": "a",
        "confdeltype": "a",
        "confmatchtype": "s",
    }


def comments(database: Database) -> Iterator[tuple[str, int, int, str]]:
    """Yields the system table that lists each commented object, its OID, the column number or 0, and the comment."""
    definitions = database.definitions
    for schema in definitions.schemas:
        if schema.comment:
            yield "pg_namespace", database.schema_oid(schema.name), 0, schema.comment
    for relation in definitions.relations:
        for number, comment in enumerate((relation.comment, *(column.comment for column in relation.columns))):
            if comment:
                yield "pg_class", database.relation_oid(relation), number, comment
    for index in database.indexes:
        if index.comment:
            yield "pg_class", database.index_oid(index.relation, index.name), 0, index.comment
    for sequence in definitions.sequences:
        if sequence.comment:
            yield "pg_class", database.oid("sequence", sequence.schema, sequence.name), 0, sequence.comment
    for macro in definitions.macros:
        if macro.comment:
            yield "pg_proc", database.macro_oid(macro), 0, macro.comment
    for kind in definitions.types:
        if kind.comment:
            yield "pg_type", database.oid("type", kind.schema, kind.name), 0, kind.comment


def _descriptions(inputs: TableInputs) -> Iterator[Row]:
    for catalog, oid, number, comment in comments(inputs.current):
        yield {"objoid": oid, "classoid": PG_CATALOG[catalog].oid, "objsubid": number, "description": comment}


def _tables(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    indexed = {(index.relation.schema, index.relation.name) for index in database.indexes}
    for table in database.definitions.relations:
        if table.kind == "table":
            row = {"schemaname": table.schema, "tablename": table.name, "tableowner": database.owner}
            yield {**row, "hasindexes": (table.schema, table.name) in indexed}


def _views(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for view in database.definitions.relations:
        if view.kind == "view":
            row = {"schemaname": view.schema, "viewname": view.name, "viewowner": database.owner}
            yield {**row, "definition": ddl.view_definition(view)}


def _rules(inputs: TableInputs) -> Iterator[Row]:
    """In PostgreSQL a view is a relation with a rule for SELECT, and pgAdmin shows no view that lacks one."""
    database = inputs.current
    for view in database.definitions.relations:
        if view.kind == "view":
            oid = database.oid("rule", view.schema, view.name)
            yield {"oid": oid, "ev_class": database.relation_oid(view), "ev_action": ddl.view_definition(view)}


def _index_listing(inputs: TableInputs) -> Iterator[Row]:
    for index in inputs.current.indexes:
        row = {"schemaname": index.relation.schema, "tablename": index.relation.name, "indexname": index.name}
        yield {**row, "indexdef": ddl.index_definition(index)}


def _table_statistics(inputs: TableInputs) -> Iterator[Row]:
    """Yields only the tables' names. Every count is NULL, since it would include hidden rows."""
    database = inputs.current
    for table in database.definitions.relations:
        if table.kind == "table":
            yield {"relid": database.relation_oid(table), "schemaname": table.schema, "relname": table.name}


def _sequences(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for sequence in database.definitions.sequences:
        yield {
            "seqrelid": database.oid("sequence", sequence.schema, sequence.name),
            "seqstart": sequence.minimum if sequence.increment > 0 else sequence.maximum,
            "seqincrement": sequence.increment,
            "seqmin": sequence.minimum,
            "seqmax": sequence.maximum,
            "seqcycle": sequence.cycle,
        }


def _sequence_listing(inputs: TableInputs) -> Iterator[Row]:
    for sequence in inputs.current.definitions.sequences:
        yield {
            "schemaname": sequence.schema,
            "sequencename": sequence.name,
            "sequenceowner": inputs.current_owner,
            "min_value": sequence.minimum,
            "max_value": sequence.maximum,
            "increment_by": sequence.increment,
            "cycle": sequence.cycle,
        }


_BIGINT_OID = TYPES_BY_NAME["int8"].oid

CONTENTS: Mapping[str, Content] = {
    "pg_namespace": Content(_CURRENT, _namespaces),
    # A count of -1 says that the table was never measured.
    "pg_class": Content(_CURRENT, _classes, {"reltuples": -1, "relpersistence": "p", "relispopulated": True}),
    "pg_attribute": Content(_CURRENT, _attributes, {"attstattarget": -1, "attcacheoff": -1, "attislocal": True}),
    "pg_attrdef": Content(_CURRENT, _defaults),
    "pg_index": Content(
        _CURRENT, _indexes, dict.fromkeys(("indimmediate", "indisvalid", "indisready", "indislive"), True)
    ),
    "pg_constraint": Content(
        _CURRENT,
        _constraints,
        {"convalidated": True, "conislocal": True, "confupdtype": " ", "confdeltype": " ", "confmatchtype": " "},
    ),
    "pg_description": Content(_CURRENT, _descriptions),
    "pg_tables": Content(_CURRENT, _tables, dict.fromkeys(("hasrules", "hastriggers", "rowsecurity"), False)),
    "pg_views": Content(_CURRENT, _views),
    "pg_rewrite": Content(
        _CURRENT,
        _rules,
        {"rulename": "_RETURN", "ev_type": "1", "ev_enabled": "O", "is_instead": True, "ev_qual": "<>"},
    ),
    "pg_indexes": Content(_CURRENT, _index_listing),
    "pg_sequence": Content(_CURRENT, _sequences, {"seqtypid": _BIGINT_OID, "seqcache": 1}),
    "pg_sequences": Content(_CURRENT, _sequence_listing, {"data_type": _BIGINT_OID, "cache_size": 1}),
    **dict.fromkeys(
        ("pg_stat_all_tables", "pg_stat_user_tables", "pg_statio_all_tables", "pg_statio_user_tables"),
        Content(_CURRENT, _table_statistics),
    ),
}
