"""What a system table is built from, and so what it is cached under.

A table names the facts that it needs, and the function that builds it can reach no others. The facts are the cache
key, so two connections share a table only if they would have built the same one.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from catalog.caching import cached_property
from policy.sql.definitions import Definitions, Schema
from policy.sql.quoting import fold
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.pg_catalog.cache import SystemTableCache
from server.engine.pg_catalog.database import Database
from server.engine.pg_catalog.visible import SessionView, VisibleDatabase
from server.ipc.values import Activity
from server.ipc.variables import DEFAULTS

Row = Mapping[str, object]


class Fact(Enum):
    """Something about a session that the rows of a system table can depend on."""

    CURRENT = auto()
    LISTED = auto()
    ALL = auto()
    PATH = auto()
    USER = auto()
    PROCESS = auto()
    SETTINGS = auto()
    ROLES = auto()
    CONNECTABLE = auto()
    ACTIVITY = auto()
    START = auto()
    PREPARED_STATEMENTS = auto()
    CURSORS = auto()


class Facts:
    """Reads each fact from a `SessionView` at most once."""

    def __init__(self, session_view: SessionView) -> None:
        self.session_view = session_view
        self._read: dict[Fact, Hashable] = {}

    def __getitem__(self, fact: Fact) -> Hashable:
        if fact not in self._read:
            self._read[fact] = self._ask(fact)
        return self._read[fact]

    @cached_property
    def _databases(self) -> tuple[VisibleDatabase, ...]:
        return tuple(sorted(self.session_view.databases(), key=lambda database: database.name))

    def _ask(self, fact: Fact) -> Hashable:
        session_view = self.session_view
        match fact:
            case Fact.CURRENT:
                name, user = session_view.current_database, session_view.user_name
                nothing = VisibleDatabase(name, user, is_share=True, version=_NO_DATABASE, listed=False)
                by_name = {fold(database.name): database for database in self._databases}
                return replace(by_name.get(fold(name), nothing), temporary=by_name.get("temp"))
            case Fact.LISTED:
                return tuple(database for database in self._databases if database.listed)
            case Fact.ALL:
                return self._databases
            case Fact.PATH:
                return tuple(session_view.search_path)
            case Fact.USER:
                return session_view.user_name
            case Fact.PROCESS:
                return session_view.process_id
            case Fact.SETTINGS:
                return tuple(sorted(session_view.settings.items()))
            case Fact.ROLES:
                return tuple(sorted(session_view.roles()))
            case Fact.CONNECTABLE:
                return tuple(sorted(session_view.connectable_databases()))
            case Fact.ACTIVITY:
                return tuple(session_view.activity())
            case Fact.START:
                return session_view.start_time()
            case Fact.PREPARED_STATEMENTS | Fact.CURSORS:
                return tuple(session_view.listing(fact.name.lower()))


_NO_DATABASE = object()


class TableInputs:
    def __init__(self, facts: Facts, needs: Iterable[Fact], cache: SystemTableCache) -> None:
        self._session_view = facts.session_view
        self._values: dict[Fact, Any] = {fact: facts[fact] for fact in needs}
        self._cache = cache

    @property
    def key(self) -> Hashable:
        return tuple(self._values.values())

    @property
    def current(self) -> Database:
        return self._open(self._values[Fact.CURRENT])

    @property
    def current_name(self) -> str:
        return str(self._values[Fact.CURRENT].name)

    @property
    def current_owner(self) -> str:
        return str(self._values[Fact.CURRENT].owner)

    @property
    def listed(self) -> Sequence[Database]:
        return [self._open(database) for database in self._values[Fact.LISTED]]

    @property
    def databases(self) -> Sequence[Database]:
        return [self._open(database) for database in self.visible]

    @property
    def visible(self) -> Sequence[VisibleDatabase]:
        """The databases without their definitions, which are costly to read."""
        return tuple(self._values[Fact.ALL])

    @property
    def search_path(self) -> Sequence[str]:
        """The schemas of the path that exist, as the database spells them."""
        schemas = self.current.definitions.schemas_by_name
        names = dict.fromkeys(map(fold, self._values[Fact.PATH]))
        return [
            schemas[name].name if name in schemas else name
            for name in names
            if name in schemas or name in ("pg_catalog", "information_schema")
        ]

    @property
    def user_name(self) -> str:
        return str(self._values[Fact.USER])

    @property
    def process_id(self) -> int:
        return int(self._values[Fact.PROCESS])

    @property
    def settings(self) -> Mapping[str, str]:
        return {**DEFAULTS, **dict(self._values[Fact.SETTINGS])}

    @property
    def roles(self) -> Mapping[str, bool]:
        """Whether each role can log in. The user and the owner are included, so a join on an owner loses no row."""
        return {self.user_name: True, self.current_owner: True, **dict(self._values[Fact.ROLES])}

    @property
    def connectable(self) -> Mapping[str, str]:
        """The owner of each database, the current one included."""
        return {**dict(self._values[Fact.CONNECTABLE]), self.current_name: self.current_owner}

    @property
    def activity(self) -> Sequence[Activity]:
        return tuple(self._values[Fact.ACTIVITY])

    @property
    def start_time(self) -> float:
        return float(self._values[Fact.START])

    def listed_rows(self, fact: Fact) -> Iterable[Row]:
        return map(vars, self._values[fact])

    def _open(self, visible: VisibleDatabase) -> Database:
        def build() -> Database:
            chosen = visible.version is not _NO_DATABASE
            found = self._session_view.definitions(visible) if chosen else Definitions()
            if visible.temporary and TEMPORARY_SCHEMA not in found.schemas_by_name:
                temporary = self._session_view.definitions(visible.temporary).relations
                relations = (*found.relations, *(replace(each, schema=TEMPORARY_SCHEMA) for each in temporary))
                found = replace(found, schemas=(*found.schemas, Schema(TEMPORARY_SCHEMA)), relations=relations)
            return Database(visible, found)

        return self._cache.get(visible, build, Database.estimate_bytes)


ROLE_FACTS = (Fact.ROLES, Fact.USER, Fact.CURRENT)


@dataclass(frozen=True)
class Content:
    """How to build the rows of a system table, and which facts that takes."""

    needs: tuple[Fact, ...]
    build: Callable[[TableInputs], Iterable[Row]]
    constants: Row = field(default_factory=dict)
    """Values for the columns that a row leaves out."""
