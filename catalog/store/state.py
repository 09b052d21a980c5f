"""The one row about the catalog itself."""

from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from catalog.schema import catalog_state


@dataclass(frozen=True)
class CatalogState:
    id: str
    """Ties a data folder, and a folder of published snapshots, to this catalog."""
    generation: int
    """Counts the changes to a catalog in PostgreSQL."""
    is_claimed: bool
    """Whether a catalog in PostgreSQL has its data folder."""
    primary_address: str | None


class State:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self) -> CatalogState:
        return CatalogState(**self._connection.execute(select(catalog_state)).one()._asdict())

    def claim(self) -> None:
        self._connection.execute(update(catalog_state).values(is_claimed=True))

    def set_primary_address(self, address: str) -> None:
        self._connection.execute(update(catalog_state).values(primary_address=address))
