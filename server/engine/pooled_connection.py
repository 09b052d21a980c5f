"""A DuckDB connection, with the temporary objects that its user's statements need."""

import threading
from dataclasses import dataclass

import duckdb

from policy.secure_views.body_rules import SESSION_KEYWORDS
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import fold, quote_identifier, quote_literal
from server.engine.duck.connection import Connection, define_macros
from server.engine.pg_catalog.cache import SharedCache
from server.engine.pg_catalog.installer import SystemCatalog
from server.ipc.requests import Context

# Each may hold a few MB of catalog tables.
_MAX_SPARE = 32


@dataclass(frozen=True)
class Desk:
    connection: Connection
    system: SystemCatalog

    @classmethod
    def on(cls, instance: duckdb.DuckDBPyConnection, cache: SharedCache) -> "Desk":
        connection = Connection(instance)
        return cls(connection, SystemCatalog(connection.raw, cache))

    def prepare(self, context: Context, sql: str) -> None:
        self.connection.set_identity(context.identity)
        self.connection.set_time_zone(context.time_zone)
        if any(keyword in fold(sql) for keyword in SESSION_KEYWORDS):
            # Written without brackets, they are no calls to the rewriter, and DuckDB's own would name its catalogs.
            values = (context.database, context.identity.name, (*context.search_path, DEFAULT_SCHEMA)[0])
            macros = {
                f"{quote_identifier(k)}()": quote_literal(v) for k, v in zip(SESSION_KEYWORDS, values, strict=True)
            }
            self.connection.apply("keywords", values, define_macros(macros))


class SpareDesks:
    """Those of closed connections, which only gated statements have used. Each goes to the same user again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._desks: list[tuple[tuple[str, bool], Desk]] = []

    def take(self, user_id: str, is_direct: bool) -> Desk | None:
        with self._lock:
            found = [index for index, (use, _) in enumerate(self._desks) if use == (user_id, is_direct)]
            return self._desks.pop(found[-1])[1] if found else None

    def give(self, user_id: str, is_direct: bool, desk: Desk) -> None:
        with self._lock:
            self._desks.append(((user_id, is_direct), desk))
            if len(self._desks) > _MAX_SPARE:
                self._desks.pop(0)[1].connection.close()

    def close(self) -> None:
        with self._lock:
            while self._desks:
                self._desks.pop()[1].connection.close()
