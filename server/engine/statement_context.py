"""What one statement can see: the session's mounts, wherever each is served. It is the system tables' `SessionView`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Relation, Schema, key_of
from policy.sql.quoting import fold
from policy.sql.search_path import SearchPath
from policy.statements.temporary import temporary_key
from server.engine.connections import Connections
from server.engine.duck.connection import TEMP
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.pg_catalog.visible import VisibleDatabase
from server.engine.pooled_connection import PooledConnection
from server.engine.share.share_catalog import ShareCatalog
from server.ipc.callbacks import ConfirmAccess, NeedListing, NeedPolicy, NeedTemporary
from server.ipc.requests import ReadDefinitions
from server.ipc.values import SAVED_SHARE_PREFIX, Mount, SessionInfo, TemporaryObject


class StatementContext:
    def __init__(
        self,
        session: SessionInfo,
        engine: Engine,
        connections: Connections,
        front: FrontClient,
        remote: dict[Mount, tuple[str, Definitions]],
    ) -> None:
        """`remote` keeps other engines' answers from one statement to the next."""
        self.session, self.engine, self.connections, self.front = session, engine, connections, front
        self.config, self.sources, self.held, self._remote = engine.config, engine.sources, engine.held, remote
        self._read: dict[str, tuple[str, Definitions]] = {}
        self._mounts = {fold(mount.name): mount for mount in session.mounts}
        self.current = self.mount(session.database)
        self._temporary = {(each.kind == "macro", fold(each.name)): each for each in session.temporary}
        self._chunks: dict[str, tuple[bytes, ...]] = {}

    def temporary(self, path: Sequence[str], is_macro: bool = False) -> TemporaryObject | None:
        """Returns the temporary object that the front holds under a name. It comes before all others."""
        return self._temporary.get((is_macro, temporary_key(path) or "")) if self._temporary else None

    def temporary_chunks(self, of: TemporaryObject) -> tuple[bytes, ...]:
        """The front is asked once, so a cursor keeps the rows that a table had when it was opened."""
        if of.id not in self._chunks:
            self._chunks[of.id] = self.front.ask(NeedTemporary(of.name, of.kind == "macro"))
        return self._chunks[of.id]

    def temporary_definitions(self) -> tuple[Hashable, Definitions]:
        """Returns a version and the definitions of the session's temporary relations, and of a builder's others."""
        connections, held = self.connections, [each for each in self.session.temporary if each.kind != "macro"]
        version, own = connections.temporary_definitions() if connections.has_temporary_objects else ("", Definitions())
        relations = (
            *own.relations,
            *(
                Relation(DEFAULT_SCHEMA, o.name, "table" if o.kind == "table" else "view", o.columns, o.keys)
                for o in held
            ),
        )
        in_order = tuple(sorted(relations, key=lambda relation: key_of(relation.schema, relation.name)))
        definitions = replace(own, schemas=own.schemas or (Schema(DEFAULT_SCHEMA),), relations=in_order)
        return (version, *(each.id for each in held)), definitions

    def mount(self, name: str) -> Mount | None:
        return self._mounts.get(fold(name))

    def locate(self, path: Sequence[str]) -> Mount | None:
        """Returns the mount that a name points into."""
        named = self.mount(path[0]) if len(path) > 1 else None
        return named or (self.current if len(path) < 3 else None)

    def search_path_in(self, mount: Mount) -> SearchPath:
        return SearchPath({fold(mount.name)}, self.session.search_path if mount is self.current else ())

    def is_local(self, mount: Mount) -> bool:
        return mount.owner_id == self.config.owner_id

    def share_catalog(self, mount: Mount) -> ShareCatalog:
        """Returns the mount's current share catalog. A held snapshot may have an older one."""
        assert mount.share and self.is_local(mount)
        return self.engine.catalogs.get(mount.share, lambda: self.front.ask(NeedPolicy(mount.name)))

    def confirm_access(self, mount: Mount) -> None:
        """Has the front confirm access, unless it already did for this mount since the last commit.

        The data is then as it was when the front checked this statement's access, whatever the identity.
        """
        access = (mount, self.sources.commits)
        if self.connections.confirmed_access != access:
            self.front.ask(ConfirmAccess(mount, self.session.identity))
            self.connections.confirmed_access = access

    def new_connection(self) -> PooledConnection:
        return PooledConnection.on(self.engine.instance, self.engine.system_table_cache)

    def read_definitions(self, mount: Mount) -> tuple[str, Definitions]:
        """Returns the version of the mount's definitions, and the definitions, cached for this statement."""
        if mount.name not in self._read:
            self._read[mount.name] = self._local(mount) if self.is_local(mount) else self._ask(mount)
        return self._read[mount.name]

    @property
    def user_name(self) -> str:
        return self.session.identity.name

    @property
    def process_id(self) -> int:
        return self.session.process_id

    @property
    def current_database(self) -> str:
        return self.session.database

    @property
    def search_path(self) -> Sequence[str]:
        return self.session.search_path

    @property
    def settings(self) -> Mapping[str, str]:
        return dict(self.session.settings)

    def databases(self) -> Sequence[VisibleDatabase]:
        databases = [
            VisibleDatabase(m.name, m.owner_name, m.share is not None, self.read_definitions(m)[0], m.listed)
            for m in self.session.mounts
            if not m.name.startswith(SAVED_SHARE_PREFIX)
        ]
        if self.connections.has_temporary_objects or self.session.temporary:
            version, _ = self.temporary_definitions()
            databases.append(VisibleDatabase(TEMP, self.user_name, is_share=False, version=version, listed=True))
        return databases

    def definitions(self, database: VisibleDatabase) -> Definitions:
        mount = self.mount(database.name)
        return (self.read_definitions(mount) if mount else self.temporary_definitions())[1]

    def connectable_databases(self) -> Any:
        return self.listing("databases")

    def roles(self) -> Any:
        return self.listing("roles")

    def activity(self) -> Any:
        return self.listing("activity")

    def start_time(self) -> Any:
        return self.listing("start_time")

    def listing(self, name: str) -> Any:
        return self.front.ask(NeedListing(name))

    def _local(self, mount: Mount) -> tuple[str, Definitions]:
        if mount.share:
            held = self.held.find(self.session, mount)
            catalog = held.catalog if held else self.share_catalog(mount)
            self.confirm_access(mount)
            return catalog.version, catalog.described
        if self.connections.has_changed_definitions:
            return self.connections.read_own_definitions(mount.name)
        live = self.sources.live(mount.database_id)
        return live.version, live.source.definitions

    def _ask(self, mount: Mount) -> tuple[str, Definitions]:
        known = self._remote.get(mount)
        version, definitions = self.front.ask(ReadDefinitions(mount.name, known[0] if known else None))
        for gone in self._remote.keys() - set(self.session.mounts):
            del self._remote[gone]
        self._remote[mount] = known if known and definitions is None else (version, definitions or Definitions())
        return self._remote[mount]
