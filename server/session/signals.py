"""`SELECT pg_cancel_backend(…)` and `SELECT pg_terminate_backend(…)`, with any clauses after the one call.

An engine only works out the process ids. Anywhere else in a query, its optimizer would decide how often a call runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from catalog.errors import Notice, SqlState, StatementError
from policy.enforce.identity import Principal
from policy.sql.definitions import Column
from policy.sql.tokenizer import StatementText
from policy.statements.token_reader import TokenReader
from server.commands.reply import Reply
from server.session.peers import Peers

_FUNCTIONS = ("PG_CANCEL_BACKEND", "PG_TERMINATE_BACKEND")


@dataclass(frozen=True)
class Signal:
    terminates: bool
    column: str
    query: str = field(repr=False)
    """A query that gives a process id in each row."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.column, "BOOLEAN"),)


def find_signal(text: StatementText) -> Signal | None:
    if not any(token.value.upper() in _FUNCTIONS for token in text.tokens[1:4]):
        return None
    reader = TokenReader(text)
    try:
        reader.expect("SELECT")
        reader.accept("PG_CATALOG", ".")
        function = reader.choose(*_FUNCTIONS)
        argument = reader.bracketed_source("a process id")
        column = reader.folded_name("a column name") if reader.accept("AS") else function.lower()
    except StatementError:
        return None
    if not (reader.at_end() or reader.keyword() in ("FROM", "WHERE")):
        return None
    rest = text.text[reader.position - 1 :]
    return Signal(function == _FUNCTIONS[1], column, f"SELECT CAST(({argument}) AS INTEGER) {rest}")


def send_signals(
    signal: Signal, process_ids: Sequence[int | None], peers: Peers, sender: Principal, notify: Callable[[Notice], None]
) -> Reply:
    sent: dict[int | None, bool | None] = {None: None}
    for process_id in process_ids:
        if process_id is not None and process_id not in sent:
            sent[process_id] = peers.signal(sender, process_id, signal.terminates)
            if not sent[process_id]:
                message = f"PID {process_id} is no connection of yours on this server"
                notify(Notice(message, "WARNING", SqlState.WARNING))
    return Reply(f"SELECT {len(process_ids)}", signal.columns, [[sent[process_id]] for process_id in process_ids])
