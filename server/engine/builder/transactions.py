"""A builder's transaction. Every write is in one, so that only its commit has to take a turn."""

from catalog.errors import SqlState, StatementError
from server.engine.statement_context import Scope


def begin(scope: Scope) -> None:
    scope.workspace.detachments_at_begin = scope.state.sources.detachments
    scope.workspace.own().connection.begin(read_only=False)


def commit(scope: Scope) -> None:
    workspace, sources = scope.workspace, scope.state.sources
    if not workspace.in_transaction:
        return None
    connection = workspace.own().connection
    workspace.activate(None)  # Interrupted halfway, a commit would leave its outcome unknown.
    try:
        if not workspace.has_written:
            return connection.commit()
        with sources.committing(workspace.has_changed_definitions):
            if sources.detachments != workspace.detachments_at_begin:  # It might commit to a file that nobody reads.
                message = "a database was replaced or dropped while this transaction was open"
                raise StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the transaction again.")
            connection.commit()
    except StatementError:
        _undo(scope)
        raise
    finally:
        workspace.has_written = workspace.has_changed_definitions = False


def rollback(scope: Scope) -> None:
    if scope.workspace.in_transaction:
        _undo(scope)


def _undo(scope: Scope) -> None:
    workspace = scope.workspace
    workspace.is_interrupted = False
    if workspace.own_cursor:
        workspace.own_cursor.close()
    desk = workspace.own()
    workspace.activate(None)
    desk.connection.rollback()
    workspace.has_written = workspace.has_changed_definitions = False
    # Temporary objects are undone with the rest.
    desk.system.forget()
    workspace.forget_temporary_definitions()
