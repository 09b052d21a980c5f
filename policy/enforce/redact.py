"""The errors that replace DuckDB's own, where those could reveal something hidden."""

from dataclasses import replace

from catalog.errors import SqlState, StatementError

# DuckDB's own messages for these hold sizes and paths.
_FIXED_MESSAGES = {
    SqlState.OUT_OF_MEMORY: "the statement needs more memory or temporary disk space than its engine may use",
    SqlState.DISK_FULL: "the statement needs more disk space than there is",
    SqlState.IO_ERROR: "the shared database could not be read",
    SqlState.INTERNAL_ERROR: "the engine met an internal error, and is being restarted",
}


def broken_view_error(name: str) -> StatementError:
    """Returns the only error that a reader gets from a secure view that fails, whatever the cause."""
    message = (
        f'Secure view "{name}" can no longer be evaluated against the shared database;'
        " it must be updated by the share owner"
    )
    return StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)


def slice_error(error: StatementError, view_name: str, is_owner: bool) -> StatementError:
    """Replaces an error that was met while a slice was made. Only the share's owner is told the cause."""
    if error.sqlstate == SqlState.QUERY_CANCELED:
        return error
    if error.sqlstate in _FIXED_MESSAGES:
        return without_engine_details(error)
    return replace(broken_view_error(view_name), detail=error.message if is_owner else None)


def unreadable_definitions(error: StatementError) -> StatementError:
    if error.sqlstate == SqlState.QUERY_CANCELED or error.sqlstate in _FIXED_MESSAGES:
        return without_engine_details(error)
    return StatementError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, "the database's definitions could not be read")


def without_engine_details(error: StatementError) -> StatementError:
    message = _FIXED_MESSAGES.get(error.sqlstate)
    return StatementError(error.sqlstate, message) if message and error.code != "not downloaded" else error


def raise_if_stopped(error: StatementError) -> None:
    """Raises a cancel or an internal error, without DuckDB's text. After those, nothing can run on slices either."""
    if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.INTERNAL_ERROR):
        raise without_engine_details(error) from None


def explain_rowid(error: StatementError, is_row_for_row: bool) -> StatementError:
    if error.sqlstate != SqlState.UNDEFINED_COLUMN or '"rowid"' not in error.message.lower():
        return error
    if is_row_for_row:
        message = "rowid is not available on a shared table: its row identity would have to leave the server"
        return StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    return StatementError(SqlState.UNDEFINED_COLUMN, 'Referenced column "rowid" not found in FROM clause!')
