"""Resolves the names in a statement that DuckDB could not find by itself: those of shares and of `pg_catalog`."""

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.enforce.not_found import missing_table
from policy.rewrite.references import Path, TableName
from policy.rewrite.rewriter import Substitute
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Macro
from policy.sql.quoting import fold
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.duck.connection import TEMP
from server.engine.duck.copied_tables import rows_name
from server.engine.pg_catalog.installer import find_function, find_relation, is_history
from server.engine.pg_catalog.refused_functions import KEPT_FOR_BUILDERS, find_refusal
from server.engine.remote_shares import RemoteShares
from server.engine.routing import is_listing, is_private, split_system_path, system_name
from server.engine.statement_context import StatementContext
from server.ipc.values import Mount, TemporaryObject


class Resolver:
    """Resolves names for a builder's statement, and leaves the rest to DuckDB. Gated statements use a subclass."""

    is_gated = False

    def __init__(self, context: StatementContext, remote: RemoteShares, is_definition: bool = False) -> None:
        """`is_definition` is true if the statement stores its SQL, which then cannot name anything temporary."""
        self.remote = remote
        self.shares: set[str] = set()
        """The names of the mounts whose policies the result depends on."""
        self.system_names: set[str] = set()
        """The objects of `pg_catalog` that the caller must install before the statement runs."""
        self.visible_names: dict[str, str] = {}
        """What the user calls each generated name that the statement was given."""
        self._context, self._is_definition = context, is_definition

    def table(self, name: TableName) -> Substitute | None:
        if held := self._context.temporary(name.path):
            return self._temporary_table(held, name)
        return None if name.is_written or is_private(name.path, self._context) else self._system_or_shared_table(name)

    def function(self, path: Path, is_table: bool) -> str | None:
        context, mount = self._context, self._context.locate(path)
        if len(path) <= 2 and fold(path[-1]) in functions.IDENTITY:
            return None
        if mount and mount.share and (overloads := self._macros(mount, path, is_table)):
            self.shares.add(mount.name)
            generated = self._shared_macro(mount, overloads)
            self.visible_names[generated] = overloads[0].name
            return generated
        schema, name = split_system_path(path, context)
        if self._is_definition or (name in KEPT_FOR_BUILDERS and not self.is_gated):
            return None
        system = find_function(schema, name, is_table) or find_refusal(schema, name)
        if system is None or (mount and not mount.share and len(path) == 1 and self._macros(mount, path, is_table)):
            return None
        if isinstance(system, StatementError):
            raise system
        self._note_system(system, path[-1], is_listing=is_table)
        return system

    def type(self, path: Path) -> str | None:
        mount = self._context.locate(path)
        if mount is None or mount.share is None or (len(path) == 1 and fold(path[0]) in functions.TYPES):
            return None
        found = self._context.search_path_in(mount).find(self._definitions(mount).types_by_key, path)
        return found.definition if found else None

    def _temporary_table(self, table: TemporaryObject, name: TableName) -> Substitute:
        if name.is_written or self._is_definition:
            message = f'temporary table "{table.name}" cannot be used in this way'
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
        self.shares.update(table.shares)
        generated = self._copy_of(table)
        self.visible_names |= {rows_name(generated): table.name, generated: table.name}
        schema = TEMPORARY_SCHEMA if fold(name.path[0]) == TEMPORARY_SCHEMA else DEFAULT_SCHEMA
        return Substitute((TEMP, DEFAULT_SCHEMA, generated), (TEMP, schema, table.name))

    def _copy_of(self, table: TemporaryObject) -> str:
        return self.remote.temporary(table)

    def _system_or_shared_table(self, name: TableName) -> Substitute | None:
        path, context = name.path, self._context
        mount, system = context.locate(path), None if self._is_definition else system_name(path, context)
        if system and system[0] is None and mount:  # A table of the user's comes before an unqualified system name.
            is_taken = context.search_path_in(mount).find(self._definitions(mount).relations_by_key, path)
            system = None if is_taken else system
        if system and is_history(*system):
            copy = self.remote.history(system[1], name.demand)
            self.visible_names |= {rows_name(copy): path[-1], copy: path[-1]}
            return Substitute((TEMP, DEFAULT_SCHEMA, copy), (context.current_database, str(system[0]), path[-1]))
        if system and (generated := find_relation(*system)):
            self._note_system(generated, path[-1], is_listing=True)
            visible = (context.current_database, system[0] or "pg_catalog", path[-1])
            return Substitute((TEMP, DEFAULT_SCHEMA, generated), visible)
        return self._shared_table(mount, name) if mount and mount.share else None

    def _shared_table(self, mount: Mount, name: TableName) -> Substitute:
        if is_listing(name.path, self._context):  # No share's engine takes a query of such a name.
            raise missing_table(name.path)
        self._refuse_in_definition(mount)
        self.shares.add(mount.name)
        path, generated = name.path, self.remote.table(mount, name.path, name.demand)
        self.visible_names[generated] = path[-1]
        schema = path[-2] if len(path) > 2 or (len(path) == 2 and not self._context.mount(path[0])) else DEFAULT_SCHEMA
        return Substitute((TEMP, DEFAULT_SCHEMA, generated), (mount.name, schema, path[-1]))

    def _shared_macro(self, mount: Mount, overloads: tuple[Macro, ...]) -> str:
        self._refuse_in_definition(mount)
        return self.remote.macro(mount, overloads)

    def _macros(self, mount: Mount, path: Path, is_table: bool) -> tuple[Macro, ...]:
        found = self._context.search_path_in(mount).find(self._definitions(mount).macros_by_key, path) or ()
        return tuple(macro for macro in found if (macro.kind == "table") == is_table)

    def _definitions(self, mount: Mount) -> Definitions:
        return self._context.read_definitions(mount)[1]

    def _note_system(self, generated: str, written: str, is_listing: bool) -> None:
        self.system_names.add(generated)
        self.visible_names[generated] = written
        if is_listing:  # It may tell of any attached share, so a cursor over it depends on them all.
            self.shares.update(mount.name for mount in self._context.session.mounts if mount.share)

    def _refuse_in_definition(self, mount: Mount) -> None:
        if self._is_definition:
            message = f'a macro, a default or this kind of view cannot refer to the share "{mount.name}"'
            hint = "Use a plain CREATE VIEW, or copy the rows with CREATE TABLE … AS."
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint)
