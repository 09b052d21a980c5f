"""The front's part in a load: it checks the user, and passes the client's data on as the engine asks for it."""

from collections.abc import Iterator

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import quote_identifier
from policy.sql.tokenizer import split_statements
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.engine.loading.inputs import BLOCK_BYTES
from server.ipc.loads import Load, Loaded
from server.ipc.requests import NeedCopyData, Query, Transaction


def run_load(caller: Caller, load: Load, transaction: Transaction) -> Reply:
    if not caller.principal.is_builder:
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "cannot execute COPY FROM in a read-only transaction")
    # It is routed, refused and bound as this statement would be, and then runs in its place.
    (text,) = split_statements(f"INSERT INTO {quote_identifier(*load.table.name)} DEFAULT VALUES", max_depth=1)
    messages: Iterator[bytes] | None = None
    results: list[object] = []

    def next_block(question: NeedCopyData) -> bytes:
        nonlocal messages
        messages = messages or caller.client.copy_in(question.column_count, question.is_binary)
        block = bytearray()
        for message in messages:
            block += message
            caller.engines.check_running()
            if len(block) >= BLOCK_BYTES:
                break
        return bytes(block)

    try:
        caller.engines.open(Query(text.text, False, load=load), text, transaction, results.append, None, next_block)
    except StatementError as error:
        error.position = None
        raise
    loaded = next(result for result in results if isinstance(result, Loaded))
    for notice in loaded.notices:
        caller.client.notice(notice)
    return Reply(f"COPY {loaded.row_count}")
