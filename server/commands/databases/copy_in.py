"""The front's part in a load: it checks the user, and passes the client's data on as the engine asks for it."""

import re
from collections.abc import Iterator

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import quote_identifier
from policy.sql.tokenizer import split_statements
from policy.statements.copying import CopyFromStdin, CopyTable, read_copy_options
from policy.statements.options import Options
from policy.statements.sql import Sql
from policy.statements.token_reader import TokenReader
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.ipc.callbacks import NeedCopyData
from server.ipc.load_options import BLOCK_BYTES, NAMES, Load, read_load_options
from server.ipc.replies import Loaded
from server.ipc.requests import Query, Transaction

_OTHER_FORMAT = re.compile(r"\.(parquet|json|jsonl|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)


def run_load(caller: Caller, load: Load, transaction: Transaction) -> Reply:
    if not caller.principal.is_builder:
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "cannot execute COPY FROM in a read-only transaction")
    # The load is routed, refused and bound as this INSERT would be, and then runs in its place.
    (text,) = split_statements(f"INSERT INTO {quote_identifier(*load.table.name)} DEFAULT VALUES", max_depth=1)
    messages: Iterator[bytes] | None = None
    results: list[object] = []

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

    try:
        caller.dispatcher.open(Query(text.text, False, load=load), text, transaction, results.append, None, next_block)
    except StatementError as error:
        error.position = None
        raise
    loaded = next(result for result in results if isinstance(result, Loaded))
    for notice in loaded.notices:
        caller.client.notice(notice)
    return Reply(f"COPY {loaded.row_count}")


def find_load(statement: object) -> Load | None:
    if isinstance(statement, CopyFromStdin):
        return Load(statement.table, read_load_options(statement.options, "text"), None)
    if isinstance(statement, Sql) and not statement.is_query:
        try:
            found = _copy_from_file(TokenReader(statement.statement))
        except StatementError:  # DuckDB's grammar is wider, and has its own errors.
            return None
        if found and _is_ours(found[1], found[2]):
            table, file, options = found
            return Load(table, read_load_options({n: v for n, v in options.items() if n != "auto_detect"}, "csv"), file)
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
    """Other formats are DuckDB's to read, and so is a CSV with an option that only it has, such as IGNORE_ERRORS."""
    is_csv = options["format"] == "csv" if "format" in options else not _OTHER_FORMAT.search(file)
    characters = [options[name] for name in ("delimiter", "delim", "sep", "quote", "escape") if name in options]
    return (
        is_csv
        and options.keys() <= NAMES | {"auto_detect"}
        and all(isinstance(text, str) and (len(text.encode()) == 1 or text == "\\t") for text in characters)
        and not any(isinstance(options.get(name), tuple) for name in ("null", "nullstr"))
    )
