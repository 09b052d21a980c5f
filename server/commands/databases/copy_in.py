"""The front's part in a load: it checks the user, and passes the client's data on as the engine asks for it."""

from collections.abc import Callable, Iterator

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import quote_identifier
from policy.sql.tokenizer import split_statements
from policy.statements.copying import CopyFromStdin, CopyTable, CreateTableFrom, read_copy_options
from policy.statements.options import Options
from policy.statements.sql import Sql
from policy.statements.token_reader import TokenReader
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.ipc.callbacks import NeedCopyData
from server.ipc.load_options import (
    BLOCK_BYTES,
    FILE_NAMES,
    Load,
    NewTable,
    read_client_options,
    read_file_options,
    split_file_name,
)
from server.ipc.replies import FileFacts, Loaded
from server.ipc.requests import Query, Transaction


def run_load(
    caller: Caller, load: Load, transaction: Transaction, on_facts: Callable[[FileFacts], object] = lambda _: None
) -> Reply:
    is_temporary = load.file is None and not load.new_table and caller.dispatcher.links.temporary.find(load.table.name)
    if not (caller.principal.is_builder or is_temporary):
        message = f"cannot execute {'CREATE TABLE' if load.new_table else 'COPY FROM'} in a read-only transaction"
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
    (text,) = split_statements(_stand_in(load), max_depth=1)
    messages: Iterator[bytes] | None = None
    results: list[Loaded] = []

    def next_block(callback: NeedCopyData) -> bytes:
        nonlocal messages
        messages = messages or caller.client.copy_in(callback.column_count, callback.is_binary)
        block = bytearray()
        for message in messages:
            block += message
            caller.dispatcher.timer.check()
            if len(block) >= BLOCK_BYTES:
                break
        return bytes(block)

    def note(message: object) -> None:
        if isinstance(message, Loaded):
            results.append(message)
        elif isinstance(message, FileFacts):
            on_facts(message)

    try:
        caller.dispatcher.open(Query(text.text, False, load=load), text, transaction, note, None, next_block)
    except StatementError as error:
        error.position = None
        raise
    for notice in results[0].notices:
        caller.client.notice(notice)
    return Reply(f"COPY {results[0].row_count}")


def _stand_in(load: Load) -> str:
    """Returns the statement as which the load is routed, refused and bound, and in whose place it then runs."""
    name = quote_identifier(*load.table.name)
    if new := load.new_table:
        return f"CREATE{' OR REPLACE' * new.or_replace}{' TEMP' * new.is_temporary} TABLE {name} (c INTEGER)"
    return f"INSERT INTO {name} DEFAULT VALUES"


def find_load(statement: object) -> Load | None:
    if isinstance(statement, CopyFromStdin):
        return Load(statement.table, read_client_options(statement.options), None)
    if isinstance(statement, CreateTableFrom):
        new_table = NewTable(statement.or_replace, statement.is_temporary)
        return Load(statement.table, read_file_options(statement.options, makes_table=True), statement.file, new_table)
    if isinstance(statement, Sql) and not statement.is_query:
        try:
            found = _copy_from_file(TokenReader(statement.statement))
        except StatementError:  # DuckDB's grammar is wider, and has its own errors.
            return None
        if found and _is_ours(found[1], found[2]):
            table, file, options = found
            options = {name: value for name, value in options.items() if name != "auto_detect"}
            return Load(table, read_file_options(options, makes_table=False), file)
    return None


def _copy_from_file(reader: TokenReader) -> tuple[CopyTable, str, Options] | None:
    if not reader.accept("COPY"):
        return None
    name = reader.qualified_name("a table name", max_parts=3)
    columns = reader.bracketed_list(lambda: reader.name("a column name")) if reader.at("(") else ()
    reader.expect("FROM")
    file = ".".join(reader.qualified_name("a file", max_parts=3)) if reader.at_name() else reader.string("a file")
    return CopyTable(name, columns), file, read_copy_options(reader, {})


def _is_ours(file: str, options: Options) -> bool:
    """Parquet is DuckDB's to read, and so is a file with an option that only DuckDB has, such as IGNORE_ERRORS."""
    return (
        options.get("format", split_file_name(file)[1]) in (None, "csv", "json", "jsonl", "xlsx")
        and options.keys() <= FILE_NAMES | {"auto_detect"}
        and options.get("escape") != ""
    )
