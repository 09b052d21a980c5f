"""Gives a query the rows of each listing that it has as a subquery, such as `FROM (SHOW USERS)`.

Each is a temporary table for that one statement. So the statement runs in its user's own engine, and no share's owner
sees the rows, in their engine or in their history.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import pyarrow as pa

from catalog.errors import SqlState, StatementError
from server.commands.caller import Caller
from server.commands.dispatch import columns_of, run_command
from server.ipc.values import TemporaryObject
from server.pgtypes.rows import batch_from_rows
from server.query.access.temporary_objects import Held

# No owner has this id, so routing keeps the rows out of every share's engine.
_NO_ENGINE = ""


@contextmanager
def listing_tables(caller: Caller, listings: Mapping[str, object], with_rows: bool = True) -> Iterator[None]:
    objects = caller.dispatcher.links.temporary
    with ExitStack() as tables:
        for name, listing in listings.items():
            columns = tuple(columns_of(caller, listing) or ())
            rows = run_command(caller, listing).rows if with_rows else ()
            batch, sink = batch_from_rows([column.type for column in columns], rows), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                writer.write_batch(batch)
            chunk = sink.getvalue().to_pybytes()
            try:
                objects.charge(len(chunk))
            except StatementError as error:
                message = f"the listing is too large to query: {error.message}"
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message, "Run it by itself.") from None
            tables.callback(objects.charge, -len(chunk))
            described = TemporaryObject(name, "table", name, columns, engines=(_NO_ENGINE,))
            objects.put(held := Held(described, (chunk,), len(rows), caller.principal.identity))
            tables.callback(objects.drop, held)
        yield
