"""The one place where an error from a statement is made fit for its user."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from policy.rewrite.rewriter import Rewritten
from policy.secure_views.compiler import broken_view_error
from server.engine.duck.connection import Connection
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG, SERVER_TIME_ZONE
from server.engine.share.resolve import StatementResolver
from server.engine.share.share_catalog import Secured
from server.engine.statement_context import Scope

_FIXED_MESSAGES = {
    SqlState.OUT_OF_MEMORY: "the statement needs more memory or temporary disk space than its engine may use",
    SqlState.DISK_FULL: "the statement needs more disk space than there is",
    SqlState.IO_ERROR: "the shared database could not be read",
    SqlState.INTERNAL_ERROR: "the engine met an internal error, and is being restarted",
}


@dataclass
class Boundary:
    scope: Scope
    resolver: StatementResolver
    connection: Connection
    rewritten: Rewritten | None = None
    commits_at_start: int = 0

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Around what reads no rows. Its errors come from the user's text and from visible definitions."""
        try:
            yield
        except StatementError as error:
            position = error.position
            if position and self.rewritten:
                position = self.rewritten.original_position(position)
            raise self._renamed(replace(self._explain_rowid(error), position=position)) from None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around what reads rows. An error here may have come from inside a secure view, with a raw value in it."""
        try:
            yield
        except StatementError as error:
            if not self.resolver.is_gated or error.sqlstate == SqlState.QUERY_CANCELED:
                with self.planning():
                    raise
            raise self._renamed(self._cleared(error)) from None

    def _cleared(self, error: StatementError) -> StatementError:
        if error.sqlstate in _FIXED_MESSAGES:
            return StatementError(error.sqlstate, _FIXED_MESSAGES[error.sqlstate])
        for view in sorted(self.resolver.secured, key=lambda view: view.name):
            if failure := self._failure_of(view):
                is_owner = self.scope.context.user_id == self.scope.state.config.owner_id
                return replace(broken_view_error(view.name), detail=failure.message if is_owner else None)
        if self.resolver.secured and self.scope.state.sources.commits != self.commits_at_start:
            message = "the statement failed on a value, while the shared data was changing"
            return StatementError(SqlState.DATA_EXCEPTION, message, "Run it again to see the cause.")
        # The optimizer may have put a secure view's own name for the column there.
        return replace(error, message=error.message.partition(" when casting from source column ")[0], position=None)

    def _failure_of(self, view: Secured) -> StatementError | None:
        """DuckDB does not say where an error came from. If the view reads whole by itself, it came from elsewhere."""
        self.connection.rollback()
        self.connection.set_time_zone(SERVER_TIME_ZONE)
        self.connection.begin(read_only=True)
        try:
            self.connection.run(f"SELECT max(hash(COLUMNS(*))) FROM ({view.sql})")
        except StatementError as failure:
            if failure.sqlstate == SqlState.QUERY_CANCELED:
                raise
            return failure
        finally:
            self.connection.rollback()
        return None

    def _explain_rowid(self, error: StatementError) -> StatementError:
        if (
            not self.resolver.is_gated
            or error.sqlstate != SqlState.UNDEFINED_COLUMN
            or '"rowid"' not in error.message.lower()
        ):
            return error
        if self.resolver.facade and all(view.is_row_for_row for view in self.resolver.secured):
            message = "rowid is not available on a shared table: its row identity would have to leave the server"
            return StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        return StatementError(SqlState.UNDEFINED_COLUMN, 'Referenced column "rowid" not found in FROM clause!')

    def _renamed(self, error: StatementError) -> StatementError:
        if self.rewritten and error.position and error.position > len(self.rewritten.original):
            error = replace(error, position=None)
        return replace(error, message=self.visible(error.message), hint=error.hint and self.visible(error.hint))

    def visible(self, text: str) -> str:
        """With each generated name as the user wrote it."""
        names = {EMPTY_CATALOG: self.scope.current_database, **self.resolver.visible_names}
        for generated in sorted(names, key=len, reverse=True):
            text = text.replace(generated, names[generated])
        return text
