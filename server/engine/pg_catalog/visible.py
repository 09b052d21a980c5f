"""All that the system tables are made from. Nothing hidden is in here, so nothing hidden can come out."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from policy.sql.definitions import Definitions
from server.ipc.values import Activity


@dataclass(frozen=True)
class VisibleDatabase:
    name: str
    """The name by which this connection knows the database."""
    owner: str
    is_share: bool
    version: Hashable
    """Equal versions mean equal definitions. It is only a cache key, never shown, since hidden changes move it too."""
    listed: bool
    """Whether `information_schema` covers it."""
    temporary: "VisibleDatabase | None" = None
    """The connection's temporary relations, if `pg_catalog` lists them with this database's."""


class SessionView(Protocol):
    """What one connection sees during one statement. The methods may ask the front, so call them only when needed."""

    @property
    def user_name(self) -> str: ...

    @property
    def process_id(self) -> int: ...

    @property
    def current_database(self) -> str:
        """The current database's name. It is not in `databases()` if the session has no database chosen."""

    @property
    def search_path(self) -> Sequence[str]: ...

    @property
    def settings(self) -> Mapping[str, str]:
        """What `SHOW` gives, by PostgreSQL's spelling of each name."""

    def databases(self) -> Sequence[VisibleDatabase]:
        """Returns the user's own databases and attached shares, and `temp` if the connection has temporary objects."""

    def definitions(self, database: VisibleDatabase) -> Definitions: ...

    def connectable_databases(self) -> Sequence[tuple[str, str]]:
        """Returns the name and the owner of each database that the user could connect to."""

    def roles(self) -> Sequence[tuple[str, bool]]:
        """Returns the users and roles that the user may know of, and whether each can log in."""

    def activity(self) -> Sequence[Activity]:
        """Returns the connections that the user may know of."""

    def start_time(self) -> float:
        """Returns when the server started, in seconds since 1970. An engine's start would tell of other sessions."""

    def listing(self, name: str) -> Sequence[Sequence[object]]:
        """Returns the rows of a relation of `md_information_schema`."""
