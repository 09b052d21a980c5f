"""A session's transaction block. Only a builder's own databases have a real transaction behind it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from catalog.errors import Notice, SqlState, StatementError
from policy.statements import transactions as statements
from server.commands.reply import Reply
from server.query.access.temporary_objects import Mark
from server.query.dispatcher import Dispatcher
from server.query.variables import TRANSACTION_MODES, Variables, VariableValues
from server.session.portals import Portals

TransactionStatus = Literal["I", "T", "E"]
"""Idle, in a transaction block, or in a block that has failed."""

# psqlODBC makes one for each statement, and releases it again.
_MAX_SAVEPOINTS = 1000


@dataclass(frozen=True)
class _Savepoint:
    name: str
    write_count: int
    variables: VariableValues
    portal_count: int
    temporary: Mark


class Transaction:
    def __init__(self, dispatcher: Dispatcher, variables: Variables, portals: Portals) -> None:
        self._dispatcher, self._own, self._variables, self._portals = dispatcher, dispatcher.own, variables, portals
        self.status: TransactionStatus = "I"
        self.has_several_statements = False
        """True if the current message holds several statements, which makes it an implicit transaction block."""
        self._at_start = variables.state
        self._savepoints: list[_Savepoint] = []

    @property
    def is_block(self) -> bool:
        return self.status != "I" or self.has_several_statements

    @property
    def needs_one_snapshot(self) -> bool:
        return self.is_block and self._variables["transaction_isolation"] in ("repeatable read", "serializable")

    @property
    def has_snapshot(self) -> bool:
        return self.needs_one_snapshot and self._dispatcher.has_queried

    def warnings_for_local(self, command: str) -> list[Notice]:
        message = f"{command} can only be used in transaction blocks"
        return [] if self.is_block else [Notice(message, "WARNING", SqlState.NO_ACTIVE_SQL_TRANSACTION)]

    @contextmanager
    def changing_settings(self) -> Iterator[None]:
        """Once a transaction has run a query, it keeps its isolation level and cannot stop being read-only."""
        variables = self._variables
        before, level, read_only = variables.state, *(variables[mode] for mode in TRANSACTION_MODES[:2])
        try:
            yield
            is_freed = (read_only, variables["transaction_read_only"]) == ("on", "off")
            if self._dispatcher.has_queried and (is_freed or level != variables["transaction_isolation"]):
                what = "read-write mode" if is_freed else "isolation level"
                message = f"transaction {what} must be set before any query"
                raise StatementError(SqlState.ACTIVE_SQL_TRANSACTION, message)
        except StatementError:
            variables.state = before
            raise

    def admit(self, statement: object) -> None:
        ends_failure = isinstance(statement, statements.Commit | statements.Rollback | statements.RollbackTo)
        if self.status == "E" and not ends_failure:
            message = "current transaction is aborted, commands ignored until end of transaction block"
            raise StatementError(SqlState.IN_FAILED_SQL_TRANSACTION, message)

    def end_implicit(self) -> None:
        if self.status == "I":
            self._end(commit=True)

    def fail(self) -> None:
        if self.status == "I":
            self._end(commit=False)
        else:
            self.status = "E"

    def end_before_own_commit(self) -> list[Notice]:
        """Ends the engine's transaction before a statement that commits by itself. Raises if a block wrote."""
        if self.status == "I":
            self._own.end(commit=True)
            return []
        if self._own.write_count:
            message = "this statement commits by itself, so it cannot run in a transaction that has written"
            raise StatementError(SqlState.ACTIVE_SQL_TRANSACTION, message, "COMMIT or ROLLBACK first.")
        self._own.end(commit=True)  # Otherwise the transaction would go on reading a database that was replaced.
        return [Notice("this statement commits by itself: a ROLLBACK will not undo it")]

    def run(self, statement: statements.TransactionStatement) -> Reply:
        match statement:
            case statements.Begin(modes, tag):
                was_open = self.status != "I"
                notices = [_warning(SqlState.ACTIVE_SQL_TRANSACTION, "there is already a")] if was_open else []
                self.status = "T"
                self._set_modes(modes, "")
                return Reply(tag, notices=notices)
            case statements.Commit(chain) | statements.Rollback(chain):
                return self._finish(isinstance(statement, statements.Commit) and self.status != "E", chain)
            case statements.SetTransaction(modes):
                self._set_modes(modes, "")
                return Reply("SET", notices=self.warnings_for_local("SET TRANSACTION"))
            case statements.SetSessionCharacteristics(modes):
                self._set_modes(modes, "default_")
                return Reply("SET")
        return self._run_savepoint_statement(statement)

    def _finish(self, commit: bool, chain: bool) -> Reply:
        was_open = self.status != "I"
        if chain and not was_open:
            raise StatementError(SqlState.NO_ACTIVE_SQL_TRANSACTION, "AND CHAIN can only be used in transaction blocks")
        modes = {name: self._variables[name] for name in TRANSACTION_MODES}
        self._end(commit)
        if chain:
            self.status = "T"
            for name, value in modes.items():
                self._variables.set(name, [value])
        notices = [] if was_open else [_warning(SqlState.NO_ACTIVE_SQL_TRANSACTION, "there is no")]
        return Reply("COMMIT" if commit else "ROLLBACK", notices=notices)

    def _run_savepoint_statement(
        self, statement: statements.Savepoint | statements.Release | statements.RollbackTo
    ) -> Reply:
        if self.status == "I":
            message = "savepoints can only be used in transaction blocks"
            raise StatementError(SqlState.NO_ACTIVE_SQL_TRANSACTION, message)
        if isinstance(statement, statements.Savepoint):
            if len(self._savepoints) >= _MAX_SAVEPOINTS:
                raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"more than {_MAX_SAVEPOINTS} savepoints")
            state = (self._own.write_count, self._variables.state, self._portals.made_count)
            self._savepoints.append(_Savepoint(statement.name, *state, self._dispatcher.links.temporary.save()))
            return Reply("SAVEPOINT")
        matches = [index for index, savepoint in enumerate(self._savepoints) if savepoint.name == statement.name]
        if not matches:
            message = f'savepoint "{statement.name}" does not exist'
            raise StatementError(SqlState.INVALID_SAVEPOINT_SPECIFICATION, message)
        if isinstance(statement, statements.Release):
            del self._savepoints[matches[-1] :]
            return Reply("RELEASE")
        self._roll_back_to(self._savepoints[matches[-1]])
        del self._savepoints[matches[-1] + 1 :]
        return Reply("ROLLBACK")

    def _roll_back_to(self, savepoint: _Savepoint) -> None:
        """DuckDB can undo all of a transaction or none of it."""
        own = self._own
        if savepoint.write_count and (own.write_count != savepoint.write_count or own.has_failed):
            message = "cannot roll back to a savepoint that follows a write: only the whole transaction can be undone"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Run ROLLBACK.")
        self._portals.close_after(savepoint.portal_count)
        self._dispatcher.links.temporary.restore(savepoint.temporary)
        if not savepoint.write_count and (own.write_count or self.status == "E"):
            own.end(commit=False)
        self._variables.state, self.status = savepoint.variables, "T"

    def _set_modes(self, modes: statements.TransactionModes, prefix: str) -> None:
        values = (modes.isolation, modes.read_only, modes.deferrable)
        with self.changing_settings():
            for name, value in zip(TRANSACTION_MODES, values, strict=True):
                if value is not None:
                    self._variables.set(prefix + name, [str(value)])

    def _end(self, commit: bool) -> None:
        self.status = "I"
        self._savepoints.clear()
        self._dispatcher.has_queried = False
        self._dispatcher.holds.end()
        has_committed = False
        try:
            self._portals.end_transaction(commit)
            self._own.end(commit)
            has_committed = commit
        finally:
            if not has_committed:
                self._variables.state = self._at_start
            self._variables.end_transaction()
            self._dispatcher.links.temporary.end_transaction(has_committed)
            self._at_start = self._variables.state


def _warning(sqlstate: SqlState, opening: str) -> Notice:
    return Notice(f"{opening} transaction in progress", "WARNING", sqlstate)
