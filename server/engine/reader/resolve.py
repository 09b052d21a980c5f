"""Resolves the names in a reader's statement: to the share's catalog first, and never to anything of the engine's."""

from policy.enforce.not_found import missing_catalog, missing_table
from policy.rewrite.pushdown import Demand
from policy.rewrite.references import Path, TableName
from policy.rewrite.rewriter import Substitute
from policy.sql.definitions import Definitions, Macro, Relation
from policy.sql.duckdb_trees import GENERATED_PREFIX
from server.engine.remote_shares import RemoteShares
from server.engine.resolve import Resolver
from server.engine.share.share_catalog import ShareCatalog, macro_name
from server.engine.statement_context import StatementContext
from server.ipc.values import Mount, TemporaryObject


class ShareResolver(Resolver):
    is_gated = True

    def __init__(
        self, context: StatementContext, remote: RemoteShares, share: Mount | None, catalog: ShareCatalog | None
    ) -> None:
        super().__init__(context, remote)
        self._share, self._catalog = share, catalog
        self.demands: dict[Relation, Demand | None] = {}
        """For each of the share's relations that the statement names, what it can need of it."""
        self.temporary_tables: dict[TemporaryObject, str] = {}
        """The name under which the caller must make each temporary table that the statement reads."""
        if share and catalog:
            self.shares.add(share.name)
            self.visible_names[catalog.name] = share.name

    def table(self, name: TableName) -> Substitute | None:
        if held := self._context.temporary(name.path):
            return self._temporary_table(held, name)
        if found := self._system_or_shared_table(name):
            return found
        raise missing_catalog(name.path[0]) if len(name.path) > 2 else missing_table(name.path)

    def _copy_of(self, table: TemporaryObject) -> str:
        return self.temporary_tables.setdefault(table, f"{GENERATED_PREFIX}temporary{len(self.temporary_tables)}$")

    def _shared_table(self, mount: Mount, name: TableName) -> Substitute:
        if self._catalog is None or mount != self._share:
            return super()._shared_table(mount, name)
        visible = self._catalog.visible
        relation = self._context.search_path_in(mount).find(visible.relations_by_key, name.path)
        if relation is None:
            raise missing_table(name.path, ((relation.schema, relation.name) for relation in visible.relations))
        self.demands[relation] = name.demand
        self._catalog.build_relation(relation, for_owner=self._context.session.owns(mount))
        path = (relation.schema, relation.name)
        return Substitute((self._catalog.name, *path), (mount.name, *path))

    def _macros(self, mount: Mount, path: Path, is_table: bool) -> tuple[Macro, ...]:
        """A statement that calls another share's macro is not sent to this share's engine."""
        return super()._macros(mount, path, is_table) if self._share in (None, mount) else ()

    def _shared_macro(self, mount: Mount, overloads: tuple[Macro, ...]) -> str:
        if self._catalog is None:
            return super()._shared_macro(mount, overloads)
        self._catalog.build_macro(overloads)
        return macro_name(overloads[0])

    def _definitions(self, mount: Mount) -> Definitions:
        return self._catalog.visible if self._catalog and mount == self._share else super()._definitions(mount)
