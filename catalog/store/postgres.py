"""The backend for a catalog in PostgreSQL, which several nodes can share.

Each change starts by adding one to `catalog_state.generation`. That row's lock admits one writer at a time, and its
value tells every node, in one round trip, whether what it has read is still current.
"""

import os
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, create_engine, event, exc

from catalog.errors import SetupError, SqlState, StatementError
from catalog.store import migrations

# A catalog that is silent for this long counts as down. Only a write or a long history takes more than milliseconds.
_PROBE_SECONDS = 3
_READ_SECONDS = 20
_WRITE_SECONDS = 300
_UPGRADE_SECONDS = 24 * 3600
# With these and its other pools, a node has about 13 connections: seven nodes fit PostgreSQL's default of 100.
_PROBES = 4
_DEFAULTS = {
    "connect_timeout": str(_PROBE_SECONDS),
    "fallback_application_name": "duckshare",
    "target_session_attrs": "read-write",  # A standby would hear of a revoke late.
}
_SESSION = (
    "SET synchronous_commit = on; SET client_encoding = 'UTF8'; SET DateStyle = ISO;"
    # Without this, a primary that lost power in mid-write would keep the lock until TCP gave up on it.
    "SET idle_in_transaction_session_timeout = '60s'"
)


class _TimedConnection(psycopg.Connection):
    timeout_seconds: float = _PROBE_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """Waits with a timeout of our own, because TCP's timeouts do not notice a server that has hung."""
        try:
            return super().wait(gen, interval, timeout or self.timeout_seconds)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("the server did not answer in time") from None


class PostgresBackend:
    max_readers = 8

    def __init__(self, url: str) -> None:
        self._options = _DEFAULTS | _parse(url)
        host, database = (self._options.get(key) or os.environ.get(f"PG{name}") for key, name in _LOCATION_OPTIONS)
        self.location = f'"{database or "(default)"}" on {host or "this machine"}'
        self.writer = self._engine(1, _WRITE_SECONDS, "READ COMMITTED", pool_pre_ping=True)
        readers = self._engine(self.max_readers, _READ_SECONDS, "REPEATABLE READ", pool_pre_ping=True, max_overflow=-1)
        self.readers: Engine = readers.execution_options(postgresql_readonly=True)
        self._probes = self._engine(_PROBES, _PROBE_SECONDS, "AUTOCOMMIT", max_overflow=0, pool_timeout=_PROBE_SECONDS)
        self._format = migrations.current_format()
        self._highest = 0

    def needs_upgrade(self) -> bool:
        with self.readers.connect() as connection:
            if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
                raise SetupError(f"the catalog {self.location} needs a database whose encoding is UTF8")
            return migrations.needs_upgrade(connection, f"the database {self.location}")

    def begin_upgrade(self, connection: Connection) -> None:
        """A migration that rewrites a long history would otherwise time out at every start."""
        cast(_TimedConnection, connection.connection.driver_connection).timeout_seconds = _UPGRADE_SECONDS
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0")

    def generation(self) -> int:
        floor = self._highest
        try:
            generation, found_format = self._probe()
        except exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            generation, found_format = self._probe()  # PostgreSQL may have been restarted since the last one.
        if found_format != self._format:  # A newer format may hold rules that this version would overlook.
            raise _unusable("has been upgraded, and this server needs an upgrade too")
        return self._not_below(floor, generation)

    def begin_read(self, connection: Connection) -> None:
        floor = self._highest  # This must be read before the next statement takes the snapshot.
        self._not_below(floor, connection.exec_driver_sql("SELECT generation FROM catalog_state").scalar_one())

    def begin_change(self, connection: Connection) -> int:
        floor = self._highest
        counted = connection.exec_driver_sql(
            "UPDATE catalog_state SET generation = generation + 1 RETURNING generation"
        )
        return self._not_below(floor, counted.scalar_one() - 1) + 1

    def end_change(self, generation: int | None) -> None:
        self._highest = max(self._highest, generation or 0)

    def settle(self, connection: Connection) -> None:
        connection.exec_driver_sql("SELECT 1 FROM catalog_state FOR UPDATE").close()

    def explain_failure(self, error: exc.SQLAlchemyError) -> StatementError | None:
        cause = getattr(error, "orig", None)
        if isinstance(cause, psycopg.errors.DiskFull):
            return StatementError(SqlState.DISK_FULL, "could not write to the catalog: its disk is full")
        is_down = isinstance(error, exc.TimeoutError | exc.OperationalError | exc.InterfaceError)
        return _unusable("cannot be reached") if is_down or getattr(error, "connection_invalidated", False) else None

    def close(self) -> None:
        for engine in (self.writer, self.readers, self._probes):
            engine.dispose()

    def _probe(self) -> Any:
        with self._probes.connect() as connection:
            return connection.exec_driver_sql(
                "SELECT generation, version_num FROM catalog_state, alembic_version"
            ).one()

    def _not_below(self, floor: int, generation: int) -> int:
        """Refuses a generation that went back, as after a lossy failover: it would undo revokes and lose databases."""
        if generation < floor:
            raise _unusable("has gone back to an earlier state, and the operator must look into it")
        self._highest = max(self._highest, generation)
        return generation

    def _engine(self, size: int, timeout_seconds: float, isolation_level: str, **options: Any) -> Engine:
        def connect() -> _TimedConnection:
            connection = _TimedConnection.connect(psycopg.conninfo.make_conninfo(**self._options), autocommit=True)
            connection.execute(_SESSION)
            connection.autocommit = False
            return connection

        engine = create_engine(
            "postgresql+psycopg://",
            creator=connect,
            pool_size=size,
            isolation_level=isolation_level,
            hide_parameters=True,  # Parameters hold verifiers and the tokens of shares.
            use_native_hstore=False,
            **options,
        )

        # The pool's ping runs between checkin and checkout. After a failover it must not wait as long as a write may.
        @event.listens_for(engine, "checkout")
        def on_checkout(connection: _TimedConnection, *unused: object) -> None:
            connection.timeout_seconds = timeout_seconds

        @event.listens_for(engine, "checkin")
        def on_checkin(connection: _TimedConnection | None, *unused: object) -> None:
            if connection is not None:
                connection.timeout_seconds = _PROBE_SECONDS

        return engine


_LOCATION_OPTIONS = (("host", "HOST"), ("dbname", "DATABASE"))


def _parse(url: str) -> dict[str, Any]:
    """Parses the URL with an error of our own, because libpq's would quote the URL and its password."""
    try:
        options = conninfo_to_dict(url) if url.startswith(("postgresql://", "postgres://")) else None
    except psycopg.Error:
        options = None
    # An unescaped @ or / in a password leaves a part of it in the host, the port or the database's name.
    if options is None or any("@" in str(options.get(key, "")) for key in ("host", "port", "dbname")):
        raise SetupError("--catalog-url must be postgresql://user:password@host:port/database, percent-encoded")
    return options


def _unusable(fault: str) -> StatementError:
    return StatementError(SqlState.CANNOT_CONNECT_NOW, f"the catalog {fault}", "Try again later.")
