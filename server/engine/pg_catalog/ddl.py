"""Definitions written out as SQL, for clients to show or to parse."""

import re
from collections.abc import Iterable

from policy.sql.definitions import Column, Constraint, Index, Macro, Relation, Sequence
from policy.sql.quoting import quote_identifier
from server.engine.pg_catalog.database import TableIndex
from server.engine.pg_catalog.schemas import KEYWORDS

# A name that we write may be sent back, so the words that only DuckDB reserves need quotes too.
_RESERVED_BY_DUCKDB = """
    anti asof at by describe glob lambda pivot pivot_longer pivot_wider positional qualify semi show summarize unpack
    unpivot
"""
QUOTED_WORDS = frozenset(_RESERVED_BY_DUCKDB.split()) | {word["word"] for word in KEYWORDS if word["catcode"] != "U"}

_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


def shown_name(*parts: str) -> str:
    """Quotes each part of a name only where it must be, as PostgreSQL's `quote_ident` does."""
    return ".".join(
        part if _PLAIN_NAME.fullmatch(part) and part not in QUOTED_WORDS else quote_identifier(part) for part in parts
    )


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(shown_name, names))


def constraint_definition(constraint: Constraint, referenced_schema: str | None = None) -> str:
    if constraint.kind == "CHECK":
        return f"CHECK ({constraint.expression})"
    text = f"{constraint.kind} ({_names(constraint.columns)})"
    if constraint.referenced_table is None:
        return text
    target = shown_name(*filter(None, (referenced_schema, constraint.referenced_table)))
    return f"{text} REFERENCES {target}({_names(constraint.referenced_columns)})"


def index_elements(index: TableIndex) -> list[str]:
    expressions = iter(index.expressions)
    columns = index.relation.columns
    return [shown_name(columns[number - 1].name) if number else next(expressions) for number in index.columns]


def index_definition(index: TableIndex) -> str:
    """Returns the CREATE INDEX statement. It says `btree`, the only method whose indexes clients know how to read."""
    table = shown_name(index.relation.schema, index.relation.name)
    unique = "UNIQUE " if index.unique else ""
    return f"CREATE {unique}INDEX {shown_name(index.name)} ON {table} USING btree ({', '.join(index_elements(index))})"


def view_definition(view: Relation) -> str:
    return f" {(view.query or '').rstrip('; ')};"


def macro_parameters(macro: Macro, with_defaults: bool = True) -> str:
    def written(name: str, kind: str | None, default: str | None) -> str:
        return " ".join(filter(None, (shown_name(name), kind, f":= {default}" if with_defaults and default else None)))

    return ", ".join(written(each.name, each.type, each.default) for each in macro.parameters)


def create_macro(macro: Macro) -> str:
    table = "TABLE " if macro.kind == "table" else ""
    name = shown_name(macro.schema, macro.name)
    return f"CREATE MACRO {name}({macro_parameters(macro)}) AS {table}{macro.definition};"


def _column_definition(column: Column) -> str:
    default = "" if column.default is None else f" DEFAULT({column.default})"
    return f"{shown_name(column.name)} {column.type}{default}{'' if column.nullable else ' NOT NULL'}"


def _in_schema(schema: str, name: str) -> str:
    return shown_name(name) if schema == "main" else shown_name(schema, name)


def create_table(table: Relation) -> str:
    schema = None if table.schema == "main" else table.schema
    columns = map(_column_definition, table.columns)
    constraints = (constraint_definition(key, schema) for key in table.constraints)
    return f"CREATE TABLE {_in_schema(table.schema, table.name)}({', '.join((*columns, *constraints))});"


def create_index(table: Relation, index: Index) -> str:
    unique = "UNIQUE " if index.unique else ""
    target = f"{_in_schema(table.schema, table.name)}({', '.join(index.expressions)})"
    return f"CREATE {unique}INDEX {shown_name(index.name)} ON {target};"


def create_sequence(sequence: Sequence) -> str:
    return (
        f"CREATE SEQUENCE {_in_schema(sequence.schema, sequence.name)} INCREMENT BY {sequence.increment}"
        f" MINVALUE {sequence.minimum} MAXVALUE {sequence.maximum} {'CYCLE' if sequence.cycle else 'NO CYCLE'};"
    )
