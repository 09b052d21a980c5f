"""Begins and ends a builder's transaction. Every write is in one, so only the commit waits for other writers."""

from catalog.errors import SqlState, StatementError
from server.engine.statement_context import StatementContext


def begin(context: StatementContext) -> None:
    context.connections.detachments_at_begin = context.sources.detachments
    context.connections.own().connection.begin(read_only=False)


def commit(context: StatementContext) -> None:
    connections, sources = context.connections, context.sources
    if not connections.in_transaction:
        return None
    connection = connections.own().connection
    connections.activate(None)  # Interrupted halfway, a commit would leave its outcome unknown.
    try:
        if not connections.has_written:
            return connection.commit()
        with sources.committing(connections.has_changed_definitions):
            # Otherwise the commit might go to a file that nobody reads any more.
            if sources.detachments != connections.detachments_at_begin:
                message = "a database was replaced or dropped while this transaction was open"
                raise StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the transaction again.")
            connection.commit()
    except StatementError:
        _undo(context)
        raise
    finally:
        connections.has_written = connections.has_changed_definitions = False


def rollback(context: StatementContext) -> None:
    if context.connections.in_transaction:
        _undo(context)


def _undo(context: StatementContext) -> None:
    connections = context.connections
    connections.is_interrupted = False
    if connections.own_cursor:
        connections.own_cursor.close()
    pooled = connections.own()
    connections.activate(None)
    pooled.connection.rollback()
    connections.has_written = connections.has_changed_definitions = False
    # The rollback also undid the temporary objects that the transaction made.
    pooled.system.forget()
    connections.forget_temporary_definitions()
