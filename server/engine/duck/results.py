"""What the two ways of running a statement share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pyarrow as pa

from policy.rewrite.references import References
from policy.sql.definitions import Column
from server.engine.duck.connection import Stream
from server.engine.duck.cursor import Cursor
from server.engine.pg_catalog.column_types import catalog_query_type
from server.engine.share.boundary import Boundary
from server.ipc.requests import Opened
from server.pgtypes.mapping import PG_TYPES_BY_OID, wire_type


@dataclass(frozen=True)
class Started:
    opened: Opened
    cursor: Cursor | None


def plan_columns(as_json: bool) -> tuple[Column, ...]:
    return (Column("QUERY PLAN", "JSON" if as_json else "VARCHAR"),)


def name_columns(columns: Sequence[Column], references: References, boundary: Boundary) -> tuple[Column, ...]:
    if references.is_catalog_query:
        columns = [Column(column.name, catalog_query_type(column.type, column.name)) for column in columns]
    types = [PG_TYPES_BY_OID[wire_type(column.type).oid].typname.lstrip("_") for column in columns]
    names = references.column_names.apply([column.name for column in columns], types)
    return tuple(Column(boundary.visible(name), column.type) for name, column in zip(names, columns, strict=True))


def open_cursor(stream: Stream, references: References, boundary: Boundary, resources: ExitStack) -> Cursor:
    """Takes over `resources`."""
    workspace = boundary.scope.workspace

    def batches() -> Iterator[pa.RecordBatch]:
        while True:
            workspace.activate(boundary.connection)
            with boundary.running():
                batch = next(stream.batches, None)
            if batch is None:
                return
            yield batch

    resources.enter_context(closing(stream.batches))
    return Cursor(name_columns(stream.columns or (), references, boundary), batches(), resources.pop_all())
