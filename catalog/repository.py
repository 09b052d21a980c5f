"""The base of the classes that each query one kind of record, inside the caller's transaction.

SQLAlchemy takes several times as long to build a query as to run it. So those of each login are built only once.
"""

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, Table, bindparam, select

from catalog.records import Actor

ACCOUNTS, SHARES = "accounts", "shares"
"""These are scopes of `catalog.past.subjects`."""


@dataclass
class Noted:
    """What a write transaction has changed, as subjects of `catalog.past.subjects`, and who did it."""

    subjects: set[tuple[str, str, str]] = field(default_factory=set)
    actor: Actor | None = None


def subjects_of_share(share_id: str) -> list[tuple[str, str, str]]:
    return [(SHARES, "share", share_id), (share_id, "policy", ""), (share_id, "source", "")]


class Repository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def noted(self) -> Noted:
        """`Store.write` gives each transaction a new one."""
        noted: Noted = self._connection.info.setdefault(Noted, Noted())
        return noted

    def _rows(self, table: Table, **values: str) -> CursorResult[Any]:
        """Returns the rows that have these values in these columns."""
        return self._connection.execute(_lookup(table, *values), values)

    def _upsert(self, table: Table) -> Any:
        """Returns an INSERT that takes ON CONFLICT, which SQLite and PostgreSQL write alike."""
        return import_module(f"sqlalchemy.dialects.{self._connection.dialect.name}").insert(table)


@cache
def _lookup(table: Table, *columns: str) -> Executable:
    return select(table).where(*(table.c[name] == bindparam(name) for name in columns))
