"""The one row about the catalog itself."""

from dataclasses import dataclass

from sqlalchemy import select, update

from catalog.repository import Repository
from catalog.schema import catalog_state


@dataclass(frozen=True)
class CatalogState:
    id: str  # This ties a data folder, and a folder of published snapshot files, to this catalog.
    generation: int  # The number of changes so far. Only a catalog in PostgreSQL counts them here.
    is_claimed: bool  # True once a catalog in PostgreSQL is paired with a data folder.
    primary_address: str | None


class State(Repository):
    def get(self) -> CatalogState:
        return CatalogState(**self._connection.execute(select(catalog_state)).one()._asdict())

    def claim(self) -> None:
        self._connection.execute(update(catalog_state).values(is_claimed=True))

    def set_primary_address(self, address: str) -> None:
        self._connection.execute(update(catalog_state).values(primary_address=address))
