"""The statements that change nothing but the session itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog.errors import Notice, SqlState, StatementError
from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.quoting import fold
from policy.statements.cursors import Close, Deallocate
from policy.statements.databases import Attach, Detach, RefreshDatabase, Use
from policy.statements.session import Discard, Unlisten
from policy.statements.settings import Reset, Set, Show
from server.commands.reply import Reply
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.attachments import Attachments
from server.query.dispatcher import Dispatcher
from server.query.variables import Variables, asks_for_rights
from server.session.portals import Portal, Portals
from server.session.set_config import SetConfig
from server.session.transaction import Transaction

SessionCommand = Set | Reset | Show | Discard | Unlisten | Deallocate | Close | Use | Attach | Detach | RefreshDatabase

_SHOW_ALL_COLUMNS = tuple(Column(name, "VARCHAR") for name in ("name", "setting", "description"))


@dataclass(frozen=True)
class SessionCommands:
    mounts: Mounts
    variables: Variables
    portals: Portals
    dispatcher: Dispatcher
    transaction: Transaction
    attachments: Attachments

    def columns(self, statement: SessionCommand) -> Sequence[Column] | None:
        if not isinstance(statement, Show):
            return None
        return [Column(self.variables.spelling(statement.name), "VARCHAR")] if statement.name else _SHOW_ALL_COLUMNS

    def run(self, statement: SessionCommand) -> Reply:
        match statement:
            case Set(scope="GLOBAL") | Reset(scope="GLOBAL"):
                raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, "permission denied: a setting cannot be global")
            case Set(name, values, scope):
                with self.transaction.changing_settings():
                    self.variables.set(name, values, local=scope == "LOCAL")
                    self._check_rights(name, values[0] if values else None)
                notices = self.transaction.warnings_for_local("SET LOCAL") if scope == "LOCAL" else ()
                return Reply("SET", notices=notices)
            case Reset(name):
                with self.transaction.changing_settings():
                    self.variables.set(name, None) if name else self.variables.reset_all()
                return Reply("RESET")
            case Show(name):
                rows = [[self.variables[name]]] if name else [[*item, ""] for item in self.variables.all().items()]
                return Reply("SHOW", self.columns(statement), rows)
            case Discard(what):
                return self._discard(what)
            case Unlisten():
                return Reply("UNLISTEN")
            case Deallocate(name):
                if name:
                    self.portals.statement(name)
                self.portals.drop_statement(name)
                return Reply("DEALLOCATE" if name else "DEALLOCATE ALL")
            case Close(name):
                if name:
                    self.portals.get(name)
                self.portals.close(name)
                return Reply("CLOSE CURSOR" if name else "CLOSE CURSOR ALL")
        return self._run_on_mounts(statement)

    def set_config(self, statement: SetConfig, portal: Portal) -> Reply:
        if statement.required_setting not in (None, *self.variables.all()):
            return Reply("SELECT 0", statement.columns)
        row = []
        for name, value, is_local in statement.assignments(portal.prepared.parameter_oids, portal.values):
            with self.transaction.changing_settings():
                self.variables.assign(name, value, is_local)
                self._check_rights(name, value)
            row.append(self.variables[name])
        return Reply("SELECT 1", statement.columns, [row])

    def _check_rights(self, name: str, value: str | None) -> None:
        """This gives the error at once. Each later statement is checked again anyway."""
        if asks_for_rights(name, value):
            self.mounts.require_may_act(self.variables.acting)

    def _run_on_mounts(self, statement: Use | Attach | Detach | RefreshDatabase) -> Reply:
        match statement:
            case Use(name, schema):
                self._use(name, schema)
                return Reply("USE")
            case Attach(url, alias, if_not_exists, preview):
                self.attachments.attach(url, alias, if_not_exists, preview)
                return Reply("ATTACH")
            case Detach(alias, if_exists):
                self.attachments.detach(alias, if_exists)
                return Reply("DETACH")
            case RefreshDatabase(alias):
                if alias:
                    self.mounts.require(alias)
                return Reply("REFRESH", notices=[Notice("attached shares are always up to date")])

    def _use(self, name: str, schema: str | None) -> None:
        mounts = self.mounts
        if fold(name) == NO_DATABASE and schema is None:
            self.variables.set("search_path", None)
            return mounts.use(None)
        is_schema = schema is None and mounts.current and not (mounts.find(name) or mounts.is_attached(name))
        mount, schema = (mounts.require(mounts.current or ""), name) if is_schema else (mounts.require(name), schema)
        if schema and fold(schema) not in self.dispatcher.read_definitions(mount).schemas_by_name:
            what = "database or schema" if is_schema else "schema"
            raise StatementError(SqlState.INVALID_SCHEMA_NAME, f'{what} "{schema}" does not exist')
        self.variables.set("search_path", [schema or DEFAULT_SCHEMA])
        return mounts.use(mount.name)

    def _discard(self, what: str) -> Reply:
        if what in ("ALL", "TEMP"):
            if self.transaction.status != "I":
                message = f"DISCARD {what} cannot run inside a transaction block"
                raise StatementError(SqlState.ACTIVE_SQL_TRANSACTION, message)
            self.transaction.end_before_own_commit()
            if what == "ALL":
                self.portals.close(None)
                self.portals.drop_statement(None)
                self.variables.reset_all(roles_too=True)
                self.attachments.reset()
            self.dispatcher.own.discard_temporary()
        return Reply(f"DISCARD {what}")
