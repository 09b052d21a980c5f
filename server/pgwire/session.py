"""Adapts a session to the wire: Query, and the Parse, Bind, Describe and Execute of the extended protocol."""

from collections.abc import Mapping, Sequence

from catalog.credentials import Credential, LoginVerifiers
from catalog.errors import SqlState, StatementError
from catalog.logins import find_verifiers
from catalog.store.store import Store
from catalog.token_index import FirstFit, TokenIndex
from policy.enforce.identity import Login
from policy.sql.definitions import Column
from server.ipc.requests import BoundValue, Transaction
from server.pgtypes.mapping import wire_type
from server.pgwire.contract import Client, Field, ResultChangedError, fields_of
from server.query.variables import milliseconds
from server.session.portals import Portal, Prepared
from server.session.repeated_inserts import insert_rows, is_repeatable
from server.session.session import Session
from server.session.sessions import Sessions
from server.session.transaction import TransactionStatus


class WireBackend:
    def __init__(self, store: Store, sessions: Sessions) -> None:
        self._store, self._sessions = store, sessions
        self._tokens = TokenIndex(store)

    def find_verifiers(self, user_name: str) -> LoginVerifiers:
        self._store.generation()  # This is the quick way to learn that the catalog is down.
        with self._store.read() as catalog:
            return find_verifiers(catalog, user_name)

    def find_token(self, user_id: str, first_fit: FirstFit) -> Credential | None:
        return self._tokens.find(user_id, first_fit)

    def note_expired(self, credential: Credential, startup: Mapping[str, str], address: str) -> None:
        self._sessions.refused(Login.of(credential), startup, address, SqlState.INVALID_PASSWORD)

    def open_session(self, credential: Credential, startup: Mapping[str, str], client: Client) -> "WireSession":
        return WireSession(self._sessions.open(Login.of(credential), startup, client), client)


class WireSession:
    def __init__(self, session: Session, client: Client) -> None:
        self._session, self._client = session, client
        self._executor, self._portals, self._transaction = session.executor, session.portals, session.transaction
        self.sync, self.fail, self.cancel, self.close = session.sync, session.fail, session.cancel, session.close
        self.reported_parameters, self.reason_to_stop = session.variables.reported, session.timer.interruption

    @property
    def transaction_status(self) -> TransactionStatus:
        return self._transaction.status

    def idle_transaction_seconds(self) -> float:
        return milliseconds(self._session.variables["idle_in_transaction_session_timeout"]) / 1000

    def query(self, sql: str) -> None:
        if not self._session.run(sql):
            self._client.empty_query()

    def parse(self, name: str, sql: str, parameter_oids: Sequence[int]) -> None:
        if not name:  # Drop it first: if this Parse fails, a later Bind must not run the previous statement.
            self._portals.drop_statement("")
        texts = self._session.split(sql)
        if len(texts) > 1:
            raise StatementError(SqlState.SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement")
        prepared = Prepared.of(texts[0] if texts else None, parameter_oids)
        if prepared.statement:
            self._transaction.admit(prepared.statement)
        self._portals.add_statement(name, prepared)

    def bind(self, portal: str, statement: str, values: Sequence[BoundValue], binary_results: Sequence[bool]) -> None:
        prepared = self._portals.statement(statement)
        self._transaction.has_several_statements = False
        if prepared.statement:
            self._transaction.admit(prepared.statement)
        given, count = len(values), len(prepared.parameter_oids)
        if given != count:
            message = f'bind message supplies {given} parameters, but prepared statement "{statement}" requires {count}'
            raise StatementError(SqlState.PROTOCOL_VIOLATION, message)
        self._portals.add(portal, Portal(prepared, tuple(values), tuple(binary_results)))

    def start_portal(self, name: str) -> None:
        prepared = self._portals.get(name).prepared
        can_wait = name or self._transaction.status == "T"
        if can_wait and self._executor.only_reads(prepared):
            with self._session.statement(prepared):
                self._executor.open_early(name)

    def describe_statement(self, name: str) -> tuple[Sequence[int], Sequence[Field] | None]:
        prepared = self._portals.statement(name)
        with self._session.statement(prepared):
            description = self._executor.describe(prepared, None)
        prepared.inferred_types, prepared.described = description.parameter_types, description.columns
        return prepared.known_oids, fields_of(description.columns)

    def describe_portal(self, name: str) -> Sequence[Field] | None:
        portal = self._portals.get(name)
        with self._session.statement(portal.prepared):
            portal.prepared.described = self._executor.describe_portal(self._portals.get(name))
        return fields_of(portal.prepared.described, portal.binary)

    def execute(self, portal: str, max_rows: int, describe: bool, is_last: bool) -> None:
        running = self._portals.get(portal)
        prepared = running.prepared

        def announce(columns: Sequence[Column] | None) -> None:
            if describe:
                prepared.described = columns
                self._client.row_description(fields_of(columns, running.binary))
            elif prepared.described is not None and _shape(prepared.described) != _shape(columns or ()):
                raise ResultChangedError(SqlState.FEATURE_NOT_SUPPORTED, "cached plan must not change result type")

        if prepared.statement is None:
            announce(None)
            return self._client.empty_query()
        with self._session.statement(prepared, is_timed=True):
            # The portal is looked up again, since a switch of identity may just have closed it.
            tag = self._executor.execute(self._portals.get(portal), max_rows, announce, is_alone=is_last)
        return self._client.suspended() if tag is None else self._client.complete(tag)

    def is_repeatable(self, statement: str) -> bool:
        prepared = self._portals.find_statement(statement)
        # Rows that run together are timed together, which must not make them miss a limit that each would meet.
        return prepared is not None and self._session.time_limit_seconds >= 5 and is_repeatable(prepared)

    def insert_rows(self, statement: str, rows: Sequence[tuple[BoundValue, ...]], tags: list[str]) -> None:
        prepared = self._portals.statement(statement)
        self._portals.close("")
        with self._session.statement(prepared, is_timed=True):
            mode: Transaction = "implicit" if self._transaction.status == "I" else "explicit"
            insert_rows(self._executor.dispatcher, prepared, rows, mode, tags)

    def close_statement(self, name: str) -> None:
        self._portals.drop_statement(name)

    def close_portal(self, name: str) -> None:
        self._portals.close(name)


def _shape(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Returns names and types to compare. A name with a `$` is left out: it holds a cast that varies with the value."""
    return [("" if "$" in column.name else column.name, wire_type(column.type).oid) for column in columns]
