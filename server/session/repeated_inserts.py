"""Runs one prepared INSERT for many rows of values in one request, as a driver's `executemany` sends them."""

from collections.abc import Sequence

from catalog.errors import StatementError
from policy.sql.tokenizer import TokenKind
from policy.statements.sql import Sql
from server.ipc.replies import RowsInserted
from server.ipc.requests import BoundValue, Query, Transaction
from server.query.dispatcher import Dispatcher
from server.session.portals import Prepared, with_offset

# With one of these, the statement could return rows, or count other rows for other values.
_VARYING_WORDS = frozenset({"CONFLICT", "FROM", "OR", "RETURNING", "SELECT", "TABLE", "WITH"})


def is_repeatable(prepared: Prepared) -> bool:
    """Whether it is an `INSERT … VALUES` that uses all its parameters, and whose reply is the same for any values."""
    if not isinstance(prepared.statement, Sql) or not prepared.parameter_oids:
        return False
    tokens = prepared.statement.statement.tokens
    if tokens[0].value.upper() != "INSERT":
        return False
    words = {token.value.upper() for token in tokens if token.kind is TokenKind.WORD}
    used = {token.value for token in tokens if token.kind is TokenKind.PARAMETER}
    numbers = {f"${number}" for number in range(1, len(prepared.parameter_oids) + 1)}
    return "VALUES" in words and words.isdisjoint(_VARYING_WORDS) and used == numbers


def insert_rows(
    dispatcher: Dispatcher,
    prepared: Prepared,
    rows: Sequence[tuple[BoundValue, ...]],
    transaction: Transaction,
    tags: list[str],
) -> None:
    """Adds a command tag to `tags` for each row that was inserted, whether or not a later one then fails."""
    assert prepared.text
    query = Query(
        prepared.text.text, False, prepared.parameter_oids, rows[0], prepared.inferred_types, rows=tuple(rows)
    )

    def note(message: object) -> None:
        if isinstance(message, RowsInserted):
            tags.extend([f"INSERT 0 {message.each}"] * message.count)

    try:
        dispatcher.open(query, prepared.text, transaction, note, None)
    except StatementError as error:
        raise with_offset(error, prepared.text.offset) from None
