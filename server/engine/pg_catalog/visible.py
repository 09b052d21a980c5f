"""All that the browsable catalog is made from. Nothing hidden is in here, so nothing hidden can come out."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from policy.sql.definitions import Definitions
from server.ipc.values import Activity


@dataclass(frozen=True)
class VisibleDatabase:
    name: str
    """As this connection names it."""
    owner: str
    is_share: bool
    version: Hashable
    """Equal versions mean equal definitions. A cache key only: it moves with hidden changes, so it is never shown."""
    listed: bool
    """Whether `information_schema` covers it."""


class SessionView(Protocol):
    """One connection's view, during one statement. The methods may ask another process, so call them only at need."""

    @property
    def user_name(self) -> str: ...

    @property
    def process_id(self) -> int: ...

    @property
    def current_database(self) -> str:
        """Absent from `databases()` when the session has no database chosen."""

    @property
    def search_path(self) -> Sequence[str]: ...

    @property
    def settings(self) -> Mapping[str, str]:
        """What `SHOW` gives, by PostgreSQL's spelling of each name."""

    def databases(self) -> Sequence[VisibleDatabase]:
        """The user's own databases and the attached shares; `temp` too, if the connection has temporary objects."""

    def definitions(self, database: VisibleDatabase) -> Definitions: ...

    def connectable_databases(self) -> Sequence[tuple[str, str]]:
        """The name and the owner of all that the user could connect to."""

    def roles(self) -> Sequence[tuple[str, bool]]:
        """The users and roles that the user may know of, and whether each can log in."""

    def activity(self) -> Sequence[Activity]:
        """The connections that the user may know of."""

    def listing(self, name: str) -> Sequence[Sequence[object]]:
        """The rows of a relation of `md_information_schema`."""
