"""Reads `COPY … FROM STDIN` for a temporary table that the front holds, and sends the rows back as Arrow."""

from contextlib import closing
from dataclasses import replace

from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import TEMP, Connection
from server.engine.duck.copied_tables import create_table
from server.engine.duck.cursor import serialize
from server.engine.duck.long_intervals import with_interval_check
from server.engine.loading.client_loader import ClientLoader
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.statement_context import StatementContext
from server.ipc.replies import Loaded
from server.ipc.requests import ReadCopyData


def read_copy_data(request: ReadCopyData, context: StatementContext) -> Loaded:
    """It has a connection of its own, which runs none of the user's SQL."""
    table, connections = request.table, context.connections
    path = (TEMP, DEFAULT_SCHEMA, table.name)
    load = replace(request.load, table=replace(request.load.table, name=path))
    with closing(Connection(context.engine.instance)) as connection, connections.restoring_active():
        connections.activate(connection)
        connection.use(EMPTY_CATALOG)
        connection.set_time_zone(context.session.time_zone)
        create_table(connection, table.name, table.columns)
        connection.begin(read_only=True)
        loaded = ClientLoader(load, context, connection).run()
        stream = connection.stream(with_interval_check(f"FROM {quote_identifier(*path)}", table.columns, True))
        with closing(stream.batches):
            for batch in stream.batches:
                context.front.send(serialize(batch))
    return loaded
