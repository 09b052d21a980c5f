"""The DuckDB connections of one client connection.

Gated statements never share a connection with a builder's own, whose temporary macros could redefine anything.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa

from catalog.errors import StatementError, canceled
from policy.sql.definitions import Definitions
from server.engine.duck.connection import TEMP, Connection, Stream
from server.engine.duck.cursor import Cursor
from server.engine.duck.definitions_reader import read_definitions
from server.engine.engine import Engine
from server.engine.pooled_connection import PooledConnection
from server.engine.stoppable import Stoppable


class Connections:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pooled: list[PooledConnection] = []
        self._free: dict[bool, list[PooledConnection]] = {False: [], True: []}
        """The connections that no statement is using, keyed by whether they serve the direct path."""
        self._activated: set[Connection] = set()
        self._user_id = ""
        self._own: PooledConnection | None = None
        self.own_cursor: Cursor | None = None
        """The result that is open on the builder's connection."""
        self.has_temporary_objects = False
        self.has_changed_definitions = False
        """True if the open transaction has changed a definition."""
        self.has_written = False
        self.detachments_at_begin = 0
        self._temporary: tuple[str, Definitions] | None = None
        self.active: Connection | None = None
        self.is_interrupted = False
        self.confirmed_access: object = None
        self.stoppable = Stoppable()

    @property
    def in_transaction(self) -> bool:
        return self._own is not None and self._own.connection.in_transaction

    @property
    def is_invalidated(self) -> bool:
        return any(connection.is_invalidated for connection in (self._engine.sources.connection, *self._activated))

    @contextmanager
    def leasing(self, user_id: str, is_direct: bool) -> Iterator[PooledConnection]:
        """Lends a connection to one gated statement. An open portal keeps its own."""
        self._user_id, free = user_id, self._free[is_direct]
        pooled = free.pop() if free else self._new_connection(self._engine.spare_connections.take(user_id, is_direct))
        try:
            yield pooled
        finally:
            free.append(pooled)

    def tidy_up(self) -> None:
        """Ends the transactions of finished statements. Call it after the reply is sent, so that it delays nobody."""
        self._activated.clear()
        for pooled in (*self._free[False], *self._free[True]):
            with suppress(StatementError):
                pooled.connection.rollback()

    def batches(self, connection: Connection, stream: Stream) -> Iterator[pa.RecordBatch]:
        """Reads a result so that a cancel reaches it, whatever else has run between two fetches."""
        while True:
            self.activate(connection)
            if (batch := next(stream.batches, None)) is None:
                return
            yield batch

    def own(self) -> PooledConnection:
        """Returns the builder's connection, after freeing it by spooling any result that is still open on it."""
        self._own = self._own or self._new_connection()
        self.activate(self._own.connection)
        if self.own_cursor:
            cursor, self.own_cursor = self.own_cursor, None
            cursor.spool(self._engine.config)
        return self._own

    def activate(self, connection: Connection | None) -> None:
        self.active = connection
        if connection:
            self._activated.add(connection)
        self.check_interrupt()

    def check_interrupt(self) -> None:
        if self.is_interrupted:
            raise canceled()

    def interrupt(self) -> None:
        """Runs on the control thread. DuckDB forgets an interrupt between two queries, so the front repeats it."""
        self.is_interrupted = True
        self.stoppable.stop()
        if connection := self.active:
            connection.raw.interrupt()

    def temporary_definitions(self) -> tuple[str, Definitions]:
        """Returns a version and the definitions of the builder's temporary objects."""
        if self._temporary is None:
            self._temporary = self.read_own_definitions(TEMP)
        return self._temporary

    def read_own_definitions(self, catalog: str) -> tuple[str, Definitions]:
        """Returns a new version and a DuckDB catalog's definitions, as the builder's open transaction sees them."""
        active = self.active
        definitions = read_definitions(self.own().connection, catalog)
        self.active = active
        return uuid.uuid4().hex, definitions

    def forget_temporary_definitions(self) -> None:
        self._temporary = None

    def discard_own(self) -> None:
        if self._own:
            self.own().connection.close()
            self._pooled.remove(self._own)
        self._own, self._temporary, self.active, self.has_temporary_objects = None, None, None, False

    def close(self) -> None:
        self.active = None
        self.tidy_up()
        for is_direct, free in self._free.items():
            for pooled in free[:1]:
                self._pooled.remove(pooled)
                self._engine.spare_connections.give(self._user_id, is_direct, pooled)
        for pooled in self._pooled:
            pooled.connection.close()

    def _new_connection(self, spare: PooledConnection | None = None) -> PooledConnection:
        self._pooled.append(spare or PooledConnection.on(self._engine.instance, self._engine.system_table_cache))
        return self._pooled[-1]
