"""The temporary tables, views and macros that a session holds in the front, since its user may not write in an engine.

A table is the result of queries that the user could have fetched, as Arrow chunks that the front never reads. It can be
read only while the access under which those queries ran holds. A view or a macro is only a text, and so follows the
access of each statement that names it.

Each change makes a new value of all that is held, so a rollback only has to put an earlier one back.
"""

import threading
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from catalog.errors import SqlState, StatementError
from policy.enforce.identity import Identity
from policy.sql.quoting import fold
from policy.statements.temporary import Kind, OnCommit, temporary_key
from server.base.settings import MIB
from server.ipc.values import TemporaryObject
from server.query.access.mounts import Mounts
from server.query.access.share_access import ShareAccess

# Engines are told of every object, so each costs this much even if it is empty. The default limit then allows 1,000.
_OBJECT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Held:
    described: TemporaryObject
    chunks: tuple[bytes, ...] = field(default=(), repr=False)
    """A table's rows, or the text of a view or a macro and what it was translated for."""
    row_count: int = 0
    identity: Identity | None = None
    """As whom the rows were read, if there are any."""
    accesses: frozenset[ShareAccess] = frozenset()
    on_commit: OnCommit = "PRESERVE ROWS"
    described_for: object = None
    """The versions of the shares' definitions for which a view's columns were last worked out."""

    @property
    def own_bytes(self) -> int:
        """Its size without the chunks."""
        return _OBJECT_BYTES + len(repr(self.described))

    def emptied(self) -> "Held":
        return Held(replace(self.described, shares=(), engines=()), on_commit=self.on_commit)


@dataclass(frozen=True)
class Saved:
    held: Mapping[tuple[bool, str], Held] = field(default_factory=dict)
    """The key says whether it is a macro, and has its folded name."""
    charged_bytes: int = 0


class Mark:
    """A savepoint's name for an earlier state. It holds none of it, so `clear` frees all that it gives back."""


class TemporaryBudget:
    """The server has one. Beyond one connection's worth, a user may have no more than they leave free."""

    def __init__(self, connection_mib: int, total_mib: int) -> None:
        self.connection_bytes, self._left_bytes, self._lock = connection_mib * MIB, total_mib * MIB, threading.Lock()
        self._bytes_by_user = Counter[str]()

    def change(self, user_id: str, from_bytes: int, to_bytes: int) -> None:
        """Changes what one connection is charged."""
        if to_bytes > self.connection_bytes:
            raise self.exceeded()
        with self._lock:
            added = to_bytes - from_bytes
            own_bytes, left_bytes = self._bytes_by_user[user_id] + added, self._left_bytes - added
            if added > 0 and own_bytes > max(self.connection_bytes, left_bytes):
                message = "your connections together have their share of the server's room for temporary objects"
                hint = "Drop some, or close a connection."
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, hint)
            if left_bytes < 0:
                message = "the server has no room left for temporary objects"
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, "Try again later.")
            self._bytes_by_user[user_id], self._left_bytes = own_bytes, left_bytes

    def exceeded(self) -> StatementError:
        message = f"a connection's temporary objects may take {self.connection_bytes // MIB} MiB"
        hint = "Drop one, and commit. A temporary view takes almost no room."
        return StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, hint)


class TemporaryObjects:
    def __init__(self, mounts: Mounts, budget: TemporaryBudget) -> None:
        self._mounts, self.budget = mounts, budget
        self.state = self._committed = Saved()
        self._marked = weakref.WeakKeyDictionary[Mark, Saved]()
        self.described: tuple[TemporaryObject, ...] = ()

    def find(self, path: Sequence[str], kind: Kind = "table") -> Held | None:
        """Tables and views have one set of names, and macros another."""
        return self.state.held.get((kind == "macro", temporary_key(path) or ""))

    def require_readable(self, held: Held) -> Held:
        is_same_reader = held.identity in (None, self._mounts.principal.identity)
        if not (is_same_reader and all(access.is_unchanged(self._mounts) for access in held.accesses)):
            message = f'your access has changed since temporary table "{held.described.name}" was filled'
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message, "Drop it, and make it again.")
        return held

    def charge(self, byte_count: int) -> None:
        """Nothing is given back until the transaction ends, since a rollback may need what was dropped."""
        self._adopt(replace(self.state, charged_bytes=self.state.charged_bytes + byte_count))

    def put(self, held: Held) -> None:
        self._adopt(replace(self.state, held={**self.state.held, _key(held): held}))

    def drop(self, held: Held) -> None:
        self._adopt(replace(self.state, held={k: each for k, each in self.state.held.items() if k != _key(held)}))

    def save(self) -> Mark:
        self._marked[mark := Mark()] = self.state
        return mark

    def restore(self, mark: Mark) -> None:
        """Nothing from before a `clear` comes back, since it may be another identity's."""
        self._adopt(self._marked.get(mark, Saved()))

    def end_transaction(self, commit: bool) -> None:
        if not commit:
            self._adopt(self._committed)
        elif self.state is not self._committed:
            kept = {
                key: held.emptied() if held.on_commit == "DELETE ROWS" else held
                for key, held in self.state.held.items()
                if held.on_commit != "DROP"
            }
            size = sum(held.own_bytes + sum(map(len, held.chunks)) for held in kept.values())
            self._adopt(Saved(kept, min(size, self.state.charged_bytes)))
        self._committed = self.state

    def clear(self) -> None:
        self._marked.clear()
        self._adopt(Saved())
        self._committed = self.state

    def _adopt(self, state: Saved) -> None:
        self.budget.change(self._mounts.login.user_id, self.state.charged_bytes, state.charged_bytes)
        if state.held is not self.state.held:
            self.described = tuple(state.held[key].described for key in sorted(state.held))
        self.state = state


def _key(held: Held) -> tuple[bool, str]:
    return held.described.kind == "macro", fold(held.described.name)
