"""A file from the browser, which becomes a database or a table."""

import asyncio
import itertools
import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from typing import Annotated

from anyio import from_thread
from fastapi import Depends, Header, HTTPException, Query, Request, status
from pydantic import Field

from catalog.errors import DuckshareError, SqlState, StatementError
from policy.enforce.access import require_builder
from policy.sql.quoting import quote_identifier, quote_literal
from policy.statements.copying import CopyTable
from policy.statements.options import write_options
from server.base.file_errors import file_errors
from server.base.settings import MIB
from server.base.upload_format import HEADER, PART_SUFFIXES, UPLOAD_PREFIX
from server.commands.databases.copy_in import run_load
from server.http.api_session import SHOWN_ROWS, ApiSession, PathName, TheSession
from server.http.errors import problem_of
from server.http.middleware import TheApp, TheRequester, app_of, declared_bytes, guarded_router
from server.http.models import Done, Name, Problem, Rows
from server.http.table_options import TableOptions, UploadOptions, in_api_terms
from server.ipc.load_options import Load, NewTable, read_file_options
from server.ipc.replies import FileFacts

router = guarded_router("Databases")

_FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {}}}}}
# These errors are about the file or the options. Any other is about the caller or the server.
_ABOUT_THE_FILE = ("22", "54", SqlState.UNDEFINED_COLUMN, SqlState.RESERVED_NAME)


class Loaded(Done):
    row_count: int


class Preview(Done):
    format: str | None = Field(description="The format that the file was found to have.")
    sheets: list[str]
    sheet: str | None
    header_line: int | None
    names: list[str] = Field(description="Those of the columns, as far as the file could be read.")
    types: list[str] | None = None
    first_rows: Rows | None = None
    row_count: int | None = None
    problem: Problem | None = Field(None, description="Why an upload would be refused. There are then no rows.")


def _cancelable(
    session: TheSession,
    app: TheApp,
    requester: TheRequester,
    x_upload_id: Annotated[Name | None, Header(description="Any name for this upload, by which to cancel it.")] = None,
) -> Iterator[None]:
    key, is_canceled = (requester.own.user.id, x_upload_id or uuid.uuid4().hex), threading.Event()
    if app.uploads.setdefault(key, is_canceled) is not is_canceled:
        raise HTTPException(status.HTTP_409_CONFLICT, "an upload with this id is under way")
    session.cancel_when(is_canceled.is_set)
    try:
        yield
    finally:
        del app.uploads[key]


_CANCELABLE = [Depends(_cancelable, scope="function")]


@router.put("/databases/{database}", openapi_extra=_FILE_BODY, dependencies=_CANCELABLE)
def upload_database(
    database: PathName,
    request: Request,
    session: TheSession,
    app: TheApp,
    replace: Annotated[bool, Query(description="Swaps the data if the database exists.")] = False,
    force: Annotated[bool, Query(description="Swaps even if that breaks a share or opens it.")] = False,
    keep_schema: Annotated[list[Name] | None, Query(description="A schema of the old data to keep.")] = None,
) -> Done:
    """`CREATE DATABASE` from the DuckDB file in the body. With `replace` it swaps the data, and keeps the shares."""
    size = declared_bytes(request, app.settings.max_disk_per_builder_mib * MIB)
    header = HEADER.pack(size, *[0] * (len(PART_SUFFIXES) - 1))
    session.client.copy_data = itertools.chain([header], _chunks(request, session))
    keeping = f" KEEP SCHEMA {', '.join(map(quote_identifier, keep_schema))}" if keep_schema else ""
    sql = f"CREATE{' OR REPLACE' * replace} DATABASE {quote_identifier(database)} FROM STDIN{keeping}{' FORCE' * force}"
    try:
        return session.run(sql)
    except StatementError as error:
        error.message = re.sub('([Ff]ile )?"STDIN"', "the file", error.message)
        raise


@router.put("/databases/{database}/tables/{table}", openapi_extra=_FILE_BODY, dependencies=_CANCELABLE)
def upload_table(
    database: PathName,
    table: PathName,
    options: Annotated[TableOptions, Query()],
    request: Request,
    session: TheSession,
) -> Loaded:
    """`CREATE TABLE … FROM` the file in the body: CSV, .xlsx, JSON or Parquet. The database is made if need be.

    An option that is left out is found from the file. If the file leaves one open, the error names it.
    """
    name, schema = quote_identifier(database), quote_identifier(database, options.schema_name)
    with _in_api_terms(), _received(request, session, options) as file:
        if is_new := session.mounts.find(database) is None:
            session.run(f"CREATE DATABASE {name}")
        try:
            session.run(f"""
                USE {name}; CREATE SCHEMA IF NOT EXISTS {schema};
                CREATE{" OR REPLACE" * options.replace} TABLE {schema}.{quote_identifier(table)}
                FROM {quote_literal(file)} {write_options(options.in_sql_terms())}""")
        except DuckshareError:
            if is_new:
                _drop_if_empty(database, request)
            raise
    return Loaded(notices=session.notices(in_api_terms), row_count=int(session.client.last_tag.split()[-1]))


@router.post("/uploads/preview", openapi_extra=_FILE_BODY)
def preview_table(options: Annotated[UploadOptions, Query()], request: Request, session: TheSession) -> Preview:
    """Reads all of the file in the body, and returns the table that an upload would make of it. It stores nothing."""
    facts, outcome = [FileFacts()], dict[str, object]()
    try:
        with _in_api_terms(), _received(request, session, options) as file, session.as_statement() as caller:
            new_table = NewTable(is_temporary=True, preview_rows=SHOWN_ROWS)
            load = Load(CopyTable(("preview",)), read_file_options(options.in_sql_terms(), True), file, new_table)
            tag = run_load(caller, load, "single", facts.append).tag
    except StatementError as error:
        if not error.sqlstate.startswith(_ABOUT_THE_FILE):
            raise
        outcome = {"problem": problem_of(error)}
    else:
        first_rows = session.first_rows("temp.main.preview")
        types = [column.type for column in session.client.result.columns]
        outcome = {"names": first_rows.columns, "types": types, "first_rows": first_rows, "row_count": tag.split()[-1]}
    return Preview.model_validate(asdict(facts[-1]) | outcome | {"notices": session.notices(in_api_terms)})


@router.delete("/uploads/{upload_id}")
def cancel_upload(upload_id: PathName, app: TheApp, requester: TheRequester) -> Done:
    """Asks to stop the caller's upload with this `X-Upload-Id`. Its own answer says whether that was in time."""
    if not (is_canceled := app.uploads.get((requester.own.user.id, upload_id))):
        raise HTTPException(status.HTTP_404_NOT_FOUND, "you have no upload under way with this id")
    is_canceled.set()
    return Done(notices=[])


@contextmanager
def _received(request: Request, session: ApiSession, options: UploadOptions) -> Iterator[str]:
    """Yields the name of a file in the builder's folder, which holds the request's body until the block ends."""
    app, principal = app_of(request), session.mounts.principal
    require_builder(principal, "CREATE TABLE")  # These come before anything is written to the disk.
    read_file_options(options.in_sql_terms(), makes_table=True)
    size = declared_bytes(request, app.settings.max_disk_per_builder_mib * MIB)
    file = app.files.folder_of(principal.user) / f"{UPLOAD_PREFIX}{uuid.uuid4().hex}"
    try:
        with app.files.receiving(principal.user.id, size), file_errors(), file.open("xb") as written:
            written.writelines(_chunks(request, session))
        yield file.name
    finally:
        file.unlink(missing_ok=True)


@contextmanager
def _in_api_terms() -> Iterator[None]:
    try:
        yield
    except StatementError as error:
        hint = error.hint and in_api_terms(error.hint)
        raise replace(error, message=in_api_terms(error.message), hint=hint) from None


def _drop_if_empty(database: str, request: Request) -> None:
    """Drops a new database unless another upload has filled it. Its own session outlasts a caller who has hung up."""
    with suppress(DuckshareError), closing(ApiSession(request)) as session:
        session.client.has_left = lambda: False
        if not session.definitions(database)[1].relations:
            session.run(f"DROP DATABASE {quote_identifier(database)}")


def _chunks(request: Request, session: ApiSession) -> Iterator[bytes]:
    stream = request.stream()

    async def receive() -> bytes:
        try:
            async with asyncio.timeout(app_of(request).settings.max_stalled_write_seconds):
                return await anext(stream, b"")
        except TimeoutError:  # It is an OSError, and would pass for a fault of the disk.
            raise StatementError(SqlState.QUERY_CANCELED, "the upload stalled") from None

    while chunk := from_thread.run(receive):
        session.check_canceled()
        yield chunk
