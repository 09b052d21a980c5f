"""The statements that copy a database or a share object by object: COPY FROM, EXPORT and IMPORT DATABASE."""

import posixpath
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from policy.enforce.access import require_builder
from policy.sql.definitions import label_of
from policy.sql.quoting import quote_identifier, quote_literal
from policy.sql.tokenizer import StatementText, TokenKind, split_statements, top_level
from policy.statements.databases import CopyFromDatabase, ExportDatabase, ImportDatabase
from policy.statements.parse import parse_statement
from policy.statements.sql import Sql
from server.base.file_errors import file_errors
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.ipc.file_requests import CopyToDatabase, CopyToFolder, OwnSource, ShareSource
from server.ipc.replies import DatabaseUsed
from server.ipc.requests import Query
from server.query.access_log import LoggedStatement
from server.storage.intake import open_file_in, path_in

# The front process reads a script whole. The script for 2,000 wide tables takes some 4 MB.
_MAX_SCRIPT_BYTES = 16 * 1024 * 1024


def copy_from_database(caller: Caller, statement: CopyFromDatabase) -> Reply:
    require_builder(caller.principal, "COPY FROM DATABASE")
    if caller.mounts.is_attached(statement.target):
        message = f'cannot write to "{statement.target}": a share is read-only'
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
    target, source = caller.own_database(statement.target), _source(caller, statement.source)
    with caller.store.read() as catalog:
        if catalog.mirrors.get(target.id):
            message = f'cannot copy a database into "{target.name}", which mirrors a source'
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message, "Copy each table with CREATE TABLE … AS.")
    if source == OwnSource(target.id):
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f'cannot copy "{target.name}" into itself')
    # The tag is not `COPY DATABASE`, since libpq takes what follows COPY for a count.
    text = f"COPY FROM DATABASE {quote_identifier(statement.source)} TO {quote_identifier(target.name)}"
    with recorded(caller, text, None if statement.only == "SCHEMA" else statement.source, target.name):
        return Reply("COPY", notices=caller.dispatcher.ask_own(CopyToDatabase(source, target.id, statement.only)))


def export_database(caller: Caller, statement: ExportDatabase) -> Reply:
    require_builder(caller.principal, "EXPORT DATABASE")
    files = caller.files.folder_of(caller.principal.user)
    folder = path_in(files, statement.folder)
    source = _source(caller, statement.database or caller.mounts.current)
    with file_errors():
        (folder if folder == files else folder.parent).mkdir(parents=True, exist_ok=True)
    # The path is relative, since DuckDB writes it into load.sql. With `./`, it is never a URL or a home folder.
    request = CopyToFolder(source, f"./{folder.relative_to(files)}", dict(statement.options))
    name = statement.database or caller.mounts.current or ""
    with recorded(caller, f"EXPORT DATABASE {quote_identifier(name)}", name):
        return Reply("EXPORT DATABASE", notices=caller.dispatcher.ask_own(request))


def import_database(caller: Caller, statement: ImportDatabase) -> Reply:
    """The scripts' statements run as if the builder had sent them, in one transaction."""
    require_builder(caller.principal, "IMPORT DATABASE")
    caller.own_database(None)
    has_succeeded = False
    try:
        for name in ("schema.sql", "load.sql"):
            _run_script(caller, statement.folder, name)
        has_succeeded = True
    finally:
        caller.dispatcher.own.end(commit=has_succeeded)
    return Reply("IMPORT DATABASE")


def recorded(caller: Caller, text: str, read: str | None, written: str | None = None) -> AbstractContextManager[None]:
    """Records a copy of a whole database, if that or its target is a shared one of the user's own."""
    logged = LoggedStatement(split_statements(text, 1)[0])
    if (mount := caller.mounts.find(written)) and mount.is_shared:
        logged.databases[mount.database_id] = DatabaseUsed(mount.database_id)
    if (mount := caller.mounts.find(read)) and mount.is_shared:
        tables = [each for each in caller.dispatcher.read_definitions(mount).relations if each.kind == "table"]
        columns = sorted(f"{label_of(table)}.{column.name}" for table in tables for column in table.columns)
        logged.databases[mount.database_id] = DatabaseUsed(mount.database_id, (*map(label_of, tables),), (*columns,))
    return caller.dispatcher.log.noting(logged) if logged.databases else nullcontext()


def share_source(caller: Caller, alias: str) -> ShareSource:
    """Reads a share's definitions. The rest of the statement reads the share's tables from the same snapshot."""
    mount = caller.mounts.require(alias)
    assert mount.share
    caller.dispatcher.holds.begin()
    return ShareSource(mount.name, mount.share.database_name, caller.dispatcher.read_definitions(mount))


def _source(caller: Caller, name: str | None) -> OwnSource | ShareSource:
    if name and caller.mounts.is_attached(name):
        return share_source(caller, name)
    return OwnSource(caller.own_database(name).id)


def _run_script(caller: Caller, folder: str, name: str) -> None:
    path, max_depth = posixpath.join(folder, name), caller.settings.max_nesting_depth
    script, offset = _read_script(caller, path), 0
    try:
        for text in split_statements(script, max_depth):
            offset = text.offset
            parsed = parse_statement(split_statements(_pointed_at(folder, text), max_depth)[0])
            if not isinstance(parsed, Sql):
                message = "an import runs only DuckDB's statements that define objects and load rows"
                raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
            query = Query(parsed.statement.text, parsed.is_query)
            caller.dispatcher.open(query, parsed.statement, "implicit", lambda _: None, (0, None))
    except StatementError as error:
        line = script.count("\n", 0, offset or error.position or 0) + 1
        raise replace(error, message=f"{path}, line {line}: {error.message}", position=None) from None


def _read_script(caller: Caller, path: str) -> str:
    with open_file_in(caller.files.folder_of(caller.principal.user), path) as file:
        content = file.read(_MAX_SCRIPT_BYTES + 1)
    if len(content) > _MAX_SCRIPT_BYTES:
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f'"{path}" is longer than {_MAX_SCRIPT_BYTES} bytes')
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, f'"{path}" is not UTF-8 text') from None


def _pointed_at(folder: str, text: StatementText) -> str:
    """Points a script's COPY at `folder`, which may have moved. As in DuckDB, only the file's own name counts."""
    if text.tokens[0].value.upper() == "COPY":
        for index, token in top_level(text.tokens):
            if token.kind is TokenKind.STRING and text.tokens[index - 1].value.upper() == "FROM":
                path = posixpath.join(folder, posixpath.basename(token.value.replace("\\", "/")))
                return text.text[: token.start] + quote_literal(path) + text.text[token.end :]
    return text.text
