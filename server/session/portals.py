"""A session's prepared statements and portals. A portal is a statement with its values; DECLARE makes one too."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest

from catalog.errors import SqlState, StatementError
from catalog.records import now
from policy.enforce.identity import Acting
from policy.sql.definitions import Column
from policy.sql.tokenizer import StatementText, TokenKind
from policy.statements.cursors import Prepare
from policy.statements.parse import Statement, parse_statement
from server.base.settings import Settings
from server.commands.reply import Reply
from server.ipc.requests import BoundValue
from server.ipc.values import CursorRow, PreparedRow
from server.pgtypes.mapping import wire_type
from server.query.cursors import RemoteCursor
from server.query.history_text import without_secrets
from server.session.set_config import SetConfig, find_set_config
from server.session.signals import Signal, find_signal

# This is the measured size of a token with its two offsets, or of a bound value without its data.
_OBJECT_BYTES = 160


@dataclass(frozen=True)
class _Origin:
    at: datetime
    acting: Acting


@dataclass
class Prepared:
    text: StatementText | None
    """The text is None for an empty query."""
    statement: Statement | SetConfig | Signal | None
    parameter_oids: tuple[int, ...] = ()
    parameter_types: tuple[str, ...] = ()
    """The parameters' types, as they are written in a PREPARE."""
    inferred_types: tuple[str | None, ...] | None = None
    described: Sequence[Column] | None = None
    """The columns that the client was last told of, and will decode the rows by."""
    made_by: StatementText | None = None
    """The PREPARE or the DECLARE that holds the text, if it did not come in a Parse."""

    @property
    def size_bytes(self) -> int:
        """Estimates the memory that it takes. A text is held twice: whole, and as the values of its tokens."""
        texts = filter(None, (self.text, self.made_by))
        text_bytes = sum(2 * sys.getsizeof(text.text) + _OBJECT_BYTES * len(text.tokens) for text in texts)
        return text_bytes + _OBJECT_BYTES * len(self.parameter_oids)

    @property
    def known_oids(self) -> tuple[int, ...]:
        """Returns each parameter's type, which is text if it was neither declared nor inferred."""
        types = zip_longest(self.parameter_oids, self.inferred_types or ())
        return tuple(oid or wire_type(inferred or "VARCHAR").oid for oid, inferred in types)

    @classmethod
    def of(cls, text: StatementText | None, declared_oids: Sequence[int] = ()) -> "Prepared":
        if text is None:
            return cls(None, None, tuple(declared_oids))
        try:
            statement = parse_statement(text)
        except StatementError as error:
            raise with_offset(error, text.offset) from None
        if isinstance(statement, Prepare):  # Its parameters are the inner statement's.
            return cls(text, statement, tuple(declared_oids))
        numbers = [t.value[1:] for t in text.tokens if t.kind is TokenKind.PARAMETER and t.value[1:].isdecimal()]
        count = max((int(number[:9]) for number in numbers), default=0)
        if count > 0xFFFF:  # A Bind message counts its values in 16 bits.
            raise StatementError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${count}")
        oids = (*declared_oids, *[0] * (count - len(declared_oids)))
        return cls(text, find_set_config(text) or find_signal(text) or statement, oids)


@dataclass
class Portal:
    prepared: Prepared
    values: tuple[BoundValue, ...] = field(default=(), repr=False)
    binary: tuple[bool, ...] = ()
    is_simple: bool = False
    """True for a statement of a Query message, which names no formats."""
    is_binary_cursor: bool = False
    """True for a BINARY cursor. Only a FETCH that `is_simple` heeds it, since Bind's formats come first."""
    is_held: bool = False
    """True for a cursor WITH HOLD, which outlives its transaction."""
    is_committed: bool = False
    cursor: RemoteCursor | None = None
    reply: Reply | None = None
    """The reply to a statement that the front process ran itself, with the rows that are not sent yet."""
    fetched_rows: int = 0
    """The rows sent so far by a FETCH that an Execute's row limit has suspended."""
    number: int = 0
    """A session's portals are numbered in the order in which they were made."""


class Portals:
    def __init__(self, settings: Settings, acting: Callable[[], Acting]) -> None:
        self._settings, self._acting = settings, acting
        self._origins: dict[tuple[type, str], _Origin] = {}
        self._statements: dict[str, Prepared] = {}
        self._portals: dict[str, Portal] = {}
        self.made_count = 0
        self._sizes: dict[tuple[type, str], int] = {}
        """The sizes of named statements and portals. Each kind has one unnamed, which a message's size bounds."""

    def add_statement(self, name: str, prepared: Prepared) -> None:
        if name and name in self._statements:
            raise StatementError(SqlState.DUPLICATE_PREPARED_STATEMENT, f'prepared statement "{name}" already exists')
        if len(prepared.parameter_oids) > self._settings.max_parameters:
            raise _too_many("parameters in one statement", self._settings.max_parameters)
        if name and len(self._statements.keys() - {""}) >= self._settings.max_prepared_statements:
            raise _too_many("prepared statements on one connection", self._settings.max_prepared_statements)
        self._charge(Prepared, name, prepared.size_bytes)
        self._statements[name] = prepared

    def find_statement(self, name: str) -> Prepared | None:
        return self._statements.get(name)

    def statement(self, name: str) -> Prepared:
        if name not in self._statements:
            raise StatementError(SqlState.INVALID_SQL_STATEMENT_NAME, f'prepared statement "{name}" does not exist')
        return self._statements[name]

    def drop_statement(self, name: str | None) -> None:
        """A `name` of None stands for all of them."""
        for dropped in list(self._statements) if name is None else [name]:
            self._statements.pop(dropped, None)
            self._forget(Prepared, dropped)

    def add(self, name: str, portal: Portal) -> None:
        if name and name in self._portals:
            raise StatementError(SqlState.DUPLICATE_CURSOR, f'cursor "{name}" already exists')
        if name and len(self._portals.keys() - {""}) >= self._settings.max_portals:
            raise _too_many("open portals and cursors on one connection", self._settings.max_portals)
        self.close(name)
        self._charge(Portal, name, portal.prepared.size_bytes + sum(len(value.data or b"") for value in portal.values))
        self.made_count += 1
        portal.number, self._portals[name] = self.made_count, portal

    def get(self, name: str) -> Portal:
        if name not in self._portals:
            raise StatementError(SqlState.INVALID_CURSOR_NAME, f'cursor "{name}" does not exist')
        return self._portals[name]

    def close(self, name: str | None) -> None:
        """A `name` of None stands for all of them."""
        for closed in list(self._portals) if name is None else [name]:
            self._forget(Portal, closed)
            if (portal := self._portals.pop(closed, None)) and portal.cursor:
                portal.cursor.close()

    def end_transaction(self, commit: bool) -> None:
        for name, portal in list(self._portals.items()):
            portal.is_committed |= commit and portal.is_held
            if not portal.is_committed:
                self.close(name)

    def close_started(self) -> None:
        for name in [name for name, portal in self._portals.items() if portal.cursor or portal.reply]:
            self.close(name)

    def close_after(self, made_count: int) -> None:
        for name in [name for name, portal in self._portals.items() if portal.number > made_count]:
            self.close(name)

    def listing(self, name: str) -> list[PreparedRow] | list[CursorRow]:
        """Returns the rows of `pg_prepared_statements` or of `pg_cursors`."""
        if name == "cursors":
            portals = ((name, at, self._portals[name]) for name, at in self._listed(Portal))
            return [CursorRow(name, _shown(p.prepared), p.is_held, p.is_binary_cursor, at) for name, at, p in portals]
        statements = ((name, at, self._statements[name]) for name, at in self._listed(Prepared))
        return [PreparedRow(name, _shown(p), at, p.known_oids, p.made_by is not None) for name, at, p in statements]

    def _charge(self, kind: type, name: str, size_bytes: int) -> None:
        if name:
            size_bytes += sys.getsizeof(name)
            if sum(self._sizes.values()) + size_bytes > self._settings.max_prepared_bytes:
                raise _too_many("bytes in prepared statements and portals", self._settings.max_prepared_bytes)
            self._sizes[kind, name] = size_bytes
            self._origins[kind, name] = _Origin(now(), self._acting())

    def _forget(self, kind: type, name: str) -> None:
        self._sizes.pop((kind, name), None)
        self._origins.pop((kind, name), None)

    def _listed(self, kind: type) -> Iterator[tuple[str, datetime]]:
        """A text may hold values of the identity that sent it, so no other identity sees it."""
        own = ((key, origin) for key, origin in self._origins.items() if origin.acting == self._acting())
        return ((name, origin.at) for (its_kind, name), origin in own if its_kind is kind)


def _shown(prepared: Prepared) -> str:
    text = prepared.made_by or prepared.text
    return without_secrets(text, is_malformed=True) if text else ""


def with_offset(error: StatementError, offset: int) -> StatementError:
    """Shifts an error's position from its statement to the whole text, in which that statement starts at `offset`."""
    error.position = error.position and error.position + offset
    return error


def _too_many(what: str, limit: int) -> StatementError:
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"too many {what}: the limit is {limit}")
