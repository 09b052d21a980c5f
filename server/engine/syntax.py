"""Parses the statements of a script without running them."""

from collections.abc import Sequence

from catalog.errors import SqlState, StatementError
from policy.postgres.translate import translate
from policy.rewrite.analyze import without_literals
from server.engine.duck.connection import Connection
from server.engine.statement_context import StatementContext


def find_syntax_error(texts: Sequence[str], context: StatementContext) -> tuple[int, StatementError] | None:
    """A script may change its dialect halfway, so a text passes if either dialect can read it."""
    connections = context.connections
    with connections.leasing(context.session, is_direct=False) as pooled:
        for index, text in enumerate(texts):
            connections.check_interrupt()
            outline = without_literals(text)[0]
            if error := _syntax_error(pooled.connection, outline):
                try:
                    translated = connections.stoppable.run(lambda: translate(outline, True).sql)  # noqa: B023
                except StatementError as refusal:
                    connections.check_interrupt()
                    if refusal.code == "not translated":
                        return index, error
                    continue  # The statement gets this error if it is ever run in that dialect.
                if _syntax_error(pooled.connection, translated):
                    return index, error
    return None


def _syntax_error(connection: Connection, sql: str) -> StatementError | None:
    try:
        connection.check_syntax(sql)
    except StatementError as error:
        return error if error.sqlstate == SqlState.SYNTAX_ERROR else None
    return None
