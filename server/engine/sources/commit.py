"""Commits a transaction that wrote to the owner's databases, so that an error always means that it did not."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from catalog.errors import SqlState, StatementError
from server.base.upload_format import PART_SUFFIXES
from server.engine.duck.connection import Connection
from server.engine.front_client import FrontClient
from server.engine.sources.registry import Sources
from server.ipc.commits import CommitSettled, Committing, NeedAuthor, file_states, has_committed
from server.ipc.data_versions import ALL_TABLES

# DuckDB's error starts so when it has rolled the transaction back, as for a conflict or a full disk.
_ROLLED_BACK = "Failed to commit"


@dataclass
class Writes:
    """What an open transaction may have written."""

    detachments_at_begin: int
    database_ids: set[str] = field(default_factory=set)
    redefined_names: set[str] = field(default_factory=set)
    """It is empty only if no definition has changed."""
    table_slots: set[int] = field(default_factory=lambda: {ALL_TABLES})


def commit_writes(
    connection: Connection,
    writes: Writes,
    sources: Sources,
    front: FrontClient,
    reply: tuple[object, ...],
    check_interrupt: Callable[[], None],
) -> None:
    """No interrupt may reach the connection meanwhile. `reply` is what the front will be sent if this returns."""
    author = front.ask(NeedAuthor())
    with sources.committing(writes.redefined_names, writes.database_ids, check_interrupt, writes.table_slots, author):
        # Otherwise the commit might go to a file that nobody reads any more.
        if sources.were_detached(writes.database_ids, since=writes.detachments_at_begin):
            message = "a database was replaced or dropped while this transaction was open"
            raise StatementError(SqlState.SERIALIZATION_FAILURE, message, "Run the transaction again.")
        folder = sources.databases_folder
        names = [os.path.basename(database.path) + end for database in sources.databases for end in PART_SUFFIXES]
        before = file_states(folder, names)
        front.send(Committing(before, reply), flush=True)
        try:
            connection.commit()
        except StatementError as error:
            is_rolled_back = error.message.startswith(_ROLLED_BACK)
            if is_rolled_back or not has_committed(before, file_states(folder, names, syncs=True)):
                front.send(CommitSettled(), flush=True)
                raise
