"""Remembers who made the latest commits, so that a change is put down to its author whoever notices it first."""

from collections.abc import Collection, Iterable

from catalog.records import Actor
from policy.lint.mentions import ANYTHING
from server.ipc.data_versions import ALL_TABLES, slot_of

# This stands for all commits, as the last resort for a table that a trigger wrote to.
_ANY_SLOT = -1


class Authors:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, bool, int], tuple[int, Actor]] = {}
        """For a database, a kind of change and a name's slot: the number of the commit, and who made it."""

    def note(
        self, database_id: str, number: int, author: Actor, redefined: Collection[str], table_slots: Iterable[int]
    ) -> None:
        """Call it before the commit can be seen. `number` counts the database's commits that have ended."""
        defined = [ALL_TABLES if name == ANYTHING else slot_of(name) for name in redefined]
        for is_definition, slots in ((True, defined), (False, list(table_slots))):
            for slot in (*slots, _ANY_SLOT) if slots else ():
                self._latest[database_id, is_definition, slot] = number, author

    def of(self, database_id: str, name: str, is_definition: bool, since: int) -> Actor | None:
        """Returns who last changed the name's definition, or else its rows, in a commit numbered `since` or later."""
        for slots in ((slot_of(name), ALL_TABLES), (_ANY_SLOT,)):
            found = (self._latest.get((database_id, is_definition, slot)) for slot in slots)
            if recent := [each for each in found if each and each[0] >= since]:
                return max(recent, key=lambda each: each[0])[1]
        return None
