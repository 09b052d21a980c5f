"""Makes a stand-in for a database, with its definitions and no rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from catalog.errors import StatementError
from policy.secure_views.compiler import Source
from policy.sql.definitions import Definitions
from policy.sql.quoting import quote_identifier
from server.engine.connections import Connections
from server.engine.duck.connection import PASSING_ERRORS, Connection
from server.engine.engine import Engine
from server.engine.transfer.apply_ddl import private_catalog, working_connection


@contextmanager
def empty_source(name: str, definitions: Definitions, engine: Engine, connections: Connections) -> Iterator[Source]:
    """Yields a source that policies can be compiled against. They take its views and macros from the definitions."""
    with private_catalog(engine.sources) as catalog, working_connection(engine.instance, connections) as connection:
        declarable = cache(partial(_declarable, connection))
        for schema in definitions.schemas:
            connection.run(f"CREATE SCHEMA IF NOT EXISTS {quote_identifier(catalog, schema.name)}")
        for each in definitions.types:
            name_of_type = quote_identifier(catalog, each.schema, each.name)
            connection.run(f"CREATE TYPE {name_of_type} AS {declarable(each.definition)}")
        for table in (relation for relation in definitions.relations if relation.kind == "table"):
            columns = ", ".join(
                f"{quote_identifier(column.name)} {declarable(column.type)}" for column in table.columns
            )
            connection.run(f"CREATE TABLE {quote_identifier(catalog, table.schema, table.name)} ({columns})")
        yield Source(catalog, name, definitions)


def _declarable(connection: Connection, type_text: str) -> str:
    """DuckDB lists some types in a form that it cannot read, such as an enum with no labels. Those become text."""
    try:
        connection.bind(f"SELECT CAST(NULL AS {type_text})")
    except StatementError as error:
        if error.sqlstate in PASSING_ERRORS:
            raise
        return "VARCHAR"
    return type_text
