"""`duckdb_tables()` and its kin, over every visible database. Sizes, paths and the state of sequences are NULL."""

import re
from collections.abc import Callable, Iterator, Mapping

from policy.sql.definitions import Constraint, Relation
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.database import Database, column_numbers, database_oid
from server.engine.pg_catalog.inputs import Content, Fact, Row, TableInputs

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128, "FLOAT": 24, "DOUBLE": 53}
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)")
# These are the values of DuckDB's `LogicalTypeId`.
_TYPE_IDS = {
    "BOOLEAN": 10,
    "TINYINT": 11,
    "SMALLINT": 12,
    "INTEGER": 13,
    "BIGINT": 14,
    "DATE": 15,
    "TIME": 16,
    "TIMESTAMP_S": 17,
    "TIMESTAMP_MS": 18,
    "TIMESTAMP": 19,
    "TIMESTAMP_NS": 20,
    "DECIMAL": 21,
    "FLOAT": 22,
    "DOUBLE": 23,
    "VARCHAR": 25,
    "JSON": 25,
    "BLOB": 26,
    "INTERVAL": 27,
    "UTINYINT": 28,
    "USMALLINT": 29,
    "UINTEGER": 30,
    "UBIGINT": 31,
    "TIMESTAMP WITH TIME ZONE": 32,
    "TIMESTAMPTZ_NS": 33,
    "TIME WITH TIME ZONE": 34,
    "TIME_NS": 35,
    "BIT": 36,
    "BIGNUM": 39,
    "UHUGEINT": 49,
    "HUGEINT": 50,
    "UUID": 54,
    "GEOMETRY": 60,
    "STRUCT": 100,
    "LIST": 101,
    "MAP": 102,
    "ENUM": 104,
    "UNION": 107,
    "ARRAY": 108,
    "VARIANT": 109,
    "TUPLE": 110,
}


def _logical_type(kind: str) -> str:
    return "LIST" if kind.endswith("[]") else "ARRAY" if kind.endswith("]") else kind.partition("(")[0]


def _precision(kind: str) -> Row:
    if decimal := _DECIMAL.fullmatch(kind):
        return {"numeric_precision": int(decimal[1]), "numeric_precision_radix": 10, "numeric_scale": int(decimal[2])}
    return {"numeric_precision": _BITS[kind], "numeric_precision_radix": 2, "numeric_scale": 0} if kind in _BITS else {}


def _in_schema(database: Database, schema: str) -> dict[str, object]:
    return {
        "database_name": database.name,
        "database_oid": database_oid(database.name),
        "schema_name": schema,
        "schema_oid": database.schema_oid(schema),
    }


def _in_table(database: Database, relation: Relation) -> dict[str, object]:
    row = _in_schema(database, relation.schema)
    return {**row, "table_name": relation.name, "table_oid": database.relation_oid(relation)}


def _databases(inputs: TableInputs) -> Iterator[Row]:
    for database in inputs.visible:
        row = {"database_name": database.name, "database_oid": database_oid(database.name)}
        yield {**row, "readonly": database.is_share, "internal": database.name == "temp"}


def _schemas(database: Database) -> Iterator[Row]:
    for schema in database.definitions.schemas:
        row = _in_schema(database, schema.name)
        yield {"oid": row.pop("schema_oid"), **row, "comment": schema.comment}


def _tables(database: Database) -> Iterator[Row]:
    for table in database.definitions.relations:
        if table.kind == "table":
            kinds = [key.kind for key in table.constraints]
            yield {
                **_in_table(database, table),
                "comment": table.comment,
                "temporary": database.name == "temp",
                "has_primary_key": "PRIMARY KEY" in kinds,
                "column_count": len(table.columns),
                "index_count": len(table.indexes) + len(kinds) - kinds.count("CHECK"),
                "check_constraint_count": kinds.count("CHECK"),
                "sql": ddl.create_table(table),
            }


def _views(database: Database) -> Iterator[Row]:
    for view in database.definitions.relations:
        if view.kind == "view":
            yield {
                **_in_schema(database, view.schema),
                "view_name": view.name,
                "view_oid": database.relation_oid(view),
                "comment": view.comment,
                "temporary": database.name == "temp",
                "column_count": len(view.columns),
                "sql": view.sql,
                "is_bound": bool(view.columns),
            }


def _columns(database: Database) -> Iterator[Row]:
    for relation in database.definitions.relations:
        table = _in_table(database, relation)
        for number, column in enumerate(relation.columns, 1):
            yield {
                **table,
                **_precision(column.type),
                "column_name": column.name,
                "column_index": number,
                "comment": column.comment,
                "column_default": column.default,
                "is_nullable": column.nullable,
                "data_type": column.type,
                "data_type_id": _TYPE_IDS.get(_logical_type(column.type)),
            }


def _constraint(relation: Relation, key: Constraint) -> Row:
    return {
        "constraint_type": key.kind,
        "constraint_text": re.sub(r"^(PRIMARY KEY|UNIQUE|CHECK) ", r"\1", ddl.constraint_definition(key)),
        "expression": key.expression,
        "constraint_column_indexes": [number - 1 for number in column_numbers(relation, key.columns)],
        "constraint_column_names": list(key.columns),
        "constraint_name": key.name,
        "referenced_table": key.referenced_table,
        "referenced_column_names": list(key.referenced_columns),
    }


def _not_null(relation: Relation, position: int) -> Row:
    name = relation.columns[position].name
    return {
        "constraint_type": "NOT NULL",
        "constraint_text": "NOT NULL",
        "constraint_column_indexes": [position],
        "constraint_column_names": [name],
        "constraint_name": f"{relation.name}_{name.lower()}_not_null",
        "referenced_column_names": [],
    }


def _constraints(database: Database) -> Iterator[Row]:
    for table in database.definitions.relations:
        keys = [_constraint(table, key) for key in table.constraints]
        required = [_not_null(table, at) for at, column in enumerate(table.columns) if not column.nullable]
        for number, row in enumerate(keys + required):
            yield {**_in_table(database, table), **row, "constraint_index": number}


def _indexes(database: Database) -> Iterator[Row]:
    for table in database.definitions.relations:
        for index in table.indexes:
            yield {
                **_in_table(database, table),
                "index_name": index.name,
                "index_oid": database.index_oid(table, index.name),
                "comment": index.comment,
                "is_unique": index.unique,
                "expressions": f"[{', '.join(index.expressions)}]",
                "sql": ddl.create_index(table, index),
            }


def _functions(database: Database) -> Iterator[Row]:
    for macro in database.definitions.macros:
        yield {
            "database_name": database.name,
            "database_oid": str(database_oid(database.name)),
            "schema_name": macro.schema,
            "function_name": macro.name,
            "function_type": "table_macro" if macro.kind == "table" else "macro",
            "comment": macro.comment,
            "parameters": [parameter.name for parameter in macro.parameters],
            "parameter_types": [parameter.type for parameter in macro.parameters],
            "macro_definition": macro.definition,
            "function_oid": database.macro_oid(macro),
        }


def _sequences(database: Database) -> Iterator[Row]:
    for sequence in database.definitions.sequences:
        yield {
            **_in_schema(database, sequence.schema),
            "sequence_name": sequence.name,
            "sequence_oid": database.oid("sequence", sequence.schema, sequence.name),
            "comment": sequence.comment,
            "temporary": database.name == "temp",
            "min_value": sequence.minimum,
            "max_value": sequence.maximum,
            "increment_by": sequence.increment,
            "cycle": sequence.cycle,
            "sql": ddl.create_sequence(sequence),
        }


def _types(database: Database) -> Iterator[Row]:
    for kind in database.definitions.types:
        yield {
            **_in_schema(database, kind.schema),
            "type_oid": database.oid("type", kind.schema, kind.name),
            "type_name": kind.name,
            "logical_type": _logical_type(kind.definition),
            "comment": kind.comment,
            "labels": None if kind.labels is None else list(kind.labels),
        }


def _sqlite_master(database: Database) -> Iterator[Row]:
    for relation in database.definitions.relations:
        sql = ddl.create_table(relation) if relation.kind == "table" else relation.sql
        yield {"type": relation.kind, "name": relation.name, "tbl_name": relation.name, "sql": sql}
        for index in relation.indexes:
            sql = ddl.create_index(relation, index)
            yield {"type": "index", "name": index.name, "tbl_name": relation.name, "sql": sql}


def _for_each_database(rows: Callable[[Database], Iterator[Row]], **constants: object) -> Content:
    return Content((Fact.ALL,), lambda inputs: (row for each in inputs.databases for row in rows(each)), constants)


_PLAIN = {"tags": "{}", "internal": False}

CONTENTS: Mapping[str, Content] = {
    "duckdb_databases": Content(
        (Fact.ALL,), _databases, {"tags": "{}", "options": "{}", "type": "duckdb", "encrypted": False}
    ),
    "duckdb_schemas": _for_each_database(_schemas, **_PLAIN),
    "duckdb_tables": _for_each_database(_tables, **_PLAIN),
    "duckdb_views": _for_each_database(_views, **_PLAIN),
    "duckdb_columns": _for_each_database(_columns, **_PLAIN, is_generated=False),
    "duckdb_constraints": _for_each_database(_constraints),
    "duckdb_indexes": _for_each_database(_indexes, tags="{}", is_primary=False),
    "duckdb_functions": _for_each_database(_functions, **_PLAIN, examples="[]", categories="[]"),
    "duckdb_sequences": _for_each_database(_sequences, tags="{}"),
    "duckdb_types": _for_each_database(_types, **_PLAIN, parameters="[]", parameter_types="[]"),
    "sqlite_master": _for_each_database(_sqlite_master, rootpage=0),
}
