"""A request's session. It is the same kind that a connection on the wire gets, so the API has no rules of its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Request
from pydantic import AfterValidator

from catalog.errors import Notice, StatementError
from policy.enforce.not_found import missing_table
from policy.sql.definitions import Column, Definitions, Relation, key_of
from policy.sql.quoting import quote_identifier
from server.commands.caller import Caller
from server.commands.shares.previews import is_passing
from server.http.middleware import address_of, app_of, requester_of
from server.http.models import Done, Rows, TableName, check_text
from server.ipc.values import Mount
from server.pgtypes.mapping import PG_TYPES_BY_OID, wire_type
from server.query.results import Client, ResultCollector
from server.session.session import Session

SHOWN_ROWS = 100
_SHOWN_CHARS = 500
_NUMBER_TYPES = ("int2", "int4", "int8", "float4", "float8", "numeric")
# `md:` is no database's name, while `postgres` and the user's name can be a share's.
_STARTUP = {"database": "md:", "application_name": "console", "dialect": "duckdb"}


class ApiSession:
    def __init__(self, request: Request) -> None:
        self._notices: list[Notice] = []
        self.client = ResultCollector(self._notices.append, address_of(request), has_left=request.state.peer.has_left)
        self._session = open_session(request, _STARTUP, self.client)
        self.mounts = self._session.mounts

    def run(self, sql: str, as_text: bool = False) -> Done:
        self.client.as_text = as_text
        try:
            self._session.run(sql)
        except StatementError as error:
            raise replace(error, position=None) from None  # The caller did not write this SQL.
        return Done(notices=self.notices())

    def notices(self, reword: Callable[[str], str] = str) -> list[str]:
        """Returns the notices so far, each with its hint, which is passed through `reword`."""
        return [notice_text(notice, reword) for notice in self._notices]

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Runs one of the server's own listings, and returns each row as Python values by column name."""
        with self._session.caller.dispatcher.log.internal():
            self.run(sql)
        return self.last_records()

    def last_records(self) -> list[dict[str, Any]]:
        names = [column.name for column in self.client.result.columns]
        return [dict(zip(names, row, strict=True)) for row in self.client.result.rows]

    def value(self, sql: str) -> Any:
        [record] = self.records(sql)
        return next(iter(record.values()))

    def first_rows(self, relation: str) -> Rows:
        """Returns the first rows of a user's table or view, as the text that psql would print."""
        self.run(f"SELECT * FROM {relation} LIMIT {SHOWN_ROWS}", as_text=True)
        result = self.client.result
        return Rows(
            columns=[column.name for column in result.columns],
            is_number=[PG_TYPES_BY_OID[wire_type(c.type).oid].typname in _NUMBER_TYPES for c in result.columns],
            rows=[[None if cell is None else _shortened(cell) for cell in row] for row in result.rows],
        )

    def as_statement(self) -> AbstractContextManager[Caller]:
        return self._session.as_statement()

    def definitions(self, name: str) -> tuple[Mount, Definitions]:
        """Returns the mount and the definitions of one of the user's databases, or of an attached share."""
        with self.as_statement() as caller:
            mount = caller.mounts.require(name)
            return mount, caller.dispatcher.read_definitions(mount)

    def relation(self, database: str, definitions: Definitions, table: TableName) -> Relation:
        """Returns a table or a view of one of the user's databases, with the columns that it has now.

        DuckDB lists a view's columns as they were when it was last bound, and a `*` may have found more since.
        """
        relation = find_relation(definitions, table.schema_name, table.table_name)
        if relation.kind == "table":
            return relation
        try:
            described = self.records(f"DESCRIBE {quote_identifier(database, relation.schema, relation.name)}")
        except StatementError as error:
            if is_passing(error):
                raise
            return relation  # The view is broken, so the list is all that is known of it.
        comments = {column.name: column.comment for column in relation.columns}
        found = ((each["column_name"], each["column_type"]) for each in described)
        return replace(relation, columns=tuple(Column(name, kind, comment=comments.get(name)) for name, kind in found))

    def cancel_when(self, is_canceled: Callable[[], bool]) -> None:
        """From then on, each statement is canceled as on the wire, so an error still means that it did not commit."""
        has_left = self.client.has_left

        def poll() -> bool:
            if is_canceled():
                self._session.cancel()
            return has_left()

        self.client.has_left = poll

    def check_canceled(self) -> None:
        self._session.timer.check()

    def close(self) -> None:
        self._session.close()


def open_session(request: Request, startup: Mapping[str, str], client: Client, read_only: bool = False) -> Session:
    """Opens a session of the request's login, which acts as the request's headers say."""
    requester = requester_of(request)
    login = replace(requester.own.login, read_only=read_only)
    return app_of(request).sessions.open(login, {**startup, **requester.settings}, client)


def notice_text(notice: Notice, reword: Callable[[str], str] = str) -> str:
    return f"{notice.message} ({reword(notice.hint)})" if notice.hint else notice.message


def find_relation(definitions: Definitions, schema: str, name: str) -> Relation:
    relation = definitions.relations_by_key.get(key_of(schema, name))
    if relation is None:
        raise missing_table((schema, name))
    return relation


def _open(request: Request) -> Iterator[ApiSession]:
    with closing(ApiSession(request)) as session:
        yield session


def _unescaped(segment: str) -> str:
    """Decodes a name, less a last `;`. Without that, browsers would resolve `.` and `..`, however they are escaped."""
    return check_text(unquote(segment.removesuffix(";"), errors="strict"))


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


TheSession = Annotated[ApiSession, Depends(_open, scope="function")]
PathName = Annotated[str, AfterValidator(_unescaped)]
"""A name in a URL's path. Requests are routed by their escaped paths, since a name may hold a slash."""
