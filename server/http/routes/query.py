"""Runs any SQL, and streams its result in the format that the caller accepts."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

from anyio import from_thread
from fastapi import Request, Response
from pydantic import Field

from catalog.errors import DuckshareError, SqlState, StatementError
from policy.enforce.identity import Acting
from policy.statements.accounts import Grantee
from server.formats.writer import Sink
from server.formats.writers import write_rows
from server.http.api_session import notice_text, open_session
from server.http.middleware import READING_ROUTE, address_of, guarded_router
from server.http.models import Body, ColumnInfo, Name, Text
from server.http.query_client import QueryClient
from server.http.query_parameters import read_parameters
from server.http.streamed_reply import MEDIA_TYPES, StreamedReply, accepted_format
from server.ipc.requests import BoundValue
from server.session.session import Session

router = guarded_router("Queries")


class Reader(Body):
    kind: Literal["user", "role"] = Field(description="Whether it is a user or a role.")
    name: Name = Field(description="The user's or the role's name.")


class QueryRequest(Body):
    database: Name | None = Field(None, description="What a connection could name: a database, a share or its URL.")
    sql: Text = Field(description="One statement, or a script whose last statement gives the result.")
    params: list[Any] | None = Field(None, description="The values of `$1`, `$2` and so on.")
    as_text: bool = Field(False, description="In JSON, give each value as the text that psql prints.")
    read_as: Reader | None = Field(None, description="For a share's owner: read it, and nothing else, as this reader.")
    read_only: bool = Field(False, description="Run it with a read-only token's rights, which no statement can lift.")
    reads_last_line: bool = Field(False, description="In JSON, a late error ends the reply, and cuts no connection.")
    for_spreadsheet: bool = Field(False, description="In CSV, mark the text that a spreadsheet would run or change.")
    time_zone: Name | None = Field(None, description="The session's time zone, such as `Europe/Paris`.")


class QueryResult(Body):
    columns: list[ColumnInfo]
    rows: list[list[Any]]
    tag: str | None = Field(None, description="The command's tag on the wire, such as `INSERT 0 2`.")
    notices: list[str] | None = None


_FILES = {name: {"schema": {"type": "string", "format": "binary"}} for name in MEDIA_TYPES if "json" not in name}


@router.post("/query", openapi_extra=READING_ROUTE, response_model=QueryResult, responses={200: {"content": _FILES}})
def run_query(query: QueryRequest, request: Request) -> Response:
    """Runs SQL as a connection would, and streams the last statement's rows in the format that `Accept` names.

    After a failure in the middle of the rows, the connection is cut, and the bytes so far are no valid file.
    """
    result_format = replace(accepted_format(request), as_text=query.as_text, for_spreadsheet=query.for_spreadsheet)
    parameters = read_parameters(query.params, from_thread.run(request.body)) if query.params else []
    reply = StreamedReply(request, result_format)
    reply.reads_last_line = query.reads_last_line
    client = QueryClient(reply, request.state.peer, address_of(request))
    startup = {"database": query.database or "md:", "application_name": "http"}
    startup |= {"TimeZone": query.time_zone} if query.time_zone else {}

    def produce() -> None:
        with closing(open_session(request, startup, client, query.read_only)) as session:
            try:
                if query.read_as:
                    _read_as(session, query.read_as)
                _run(session, client, query.sql, parameters)
            except DuckshareError as error:
                session.fail()
                raise replace(client.end_reason or error) from None

    return reply.run(produce)


def _run(session: Session, client: QueryClient, sql: str, parameters: Sequence[tuple[int, BoundValue]]) -> None:
    reply, statements = client.reply, session.prepare(sql)
    wanted = max((len(prepared.parameter_oids) for prepared in statements), default=0)
    if wanted != len(parameters):
        message = f"the SQL has {wanted} parameter{'s' * (wanted != 1)}, but params has {len(parameters)}"
        raise StatementError(SqlState.UNDEFINED_PARAMETER, message, "Write parameters as $1, $2 and so on.")
    client.statements_left, reply.check_running = len(statements), session.timer.check
    if (acting := session.variables.acting) != Acting():
        client.between_statements = lambda: _require_acting(session, acting)
    session.run_prepared(statements, parameters)
    if session.transaction.status != "I":
        message = "the SQL left a transaction open, so it was rolled back"
        raise StatementError(SqlState.ACTIVE_SQL_TRANSACTION, message, "A transaction must end in its own request.")
    # Nothing is written for a FETCH from a cursor at its end, or for a statement that gives no rows.
    if not client.has_written and (client.columns is not None or reply.format.name == "json"):
        write_rows(client.columns or (), (), reply.format, session.variables.style, Sink(reply.write))
    reply.notices = list(map(notice_text, client.notices))


def _require_acting(session: Session, acting: Acting) -> None:
    """An app may pass on its user's SQL under these headers, and the console says that its tab acts for someone."""
    if session.variables.acting != acting:
        message = "the request's headers say whom it acts for, and its SQL cannot change that"
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, message)


def _read_as(session: Session, reader: Reader) -> None:
    with session.as_statement() as caller:
        caller.attachments.only_preview(Grantee("USER" if reader.kind == "user" else "ROLE", reader.name))
