"""Puts what DuckDB says of a rewritten statement, its errors and its columns, in the terms of the user's own text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from catalog.errors import StatementError
from policy.rewrite.references import References
from policy.rewrite.rewriter import Rewritten
from policy.sql.definitions import Column
from server.engine.duck.cursor import Cursor
from server.engine.pg_catalog.column_types import system_query_type
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.ipc.replies import Opened
from server.pgtypes.mapping import PG_TYPES_BY_OID, wire_type


@dataclass(frozen=True)
class Started:
    """A statement that has started: the reply for the front, and a cursor if it returns rows."""

    opened: Opened
    cursor: Cursor | None


@dataclass
class Reporter:
    references: References
    current_database: str
    visible_names: Mapping[str, str]
    """What the user calls each generated name."""
    rewritten: Rewritten | None = None
    """The text that DuckDB sees, once that is no longer the user's."""

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except StatementError as error:
            position = error.position
            if position and self.rewritten:
                position = self.rewritten.original_position(position)
                position = position if position <= len(self.rewritten.original) else None
            hint = error.hint and self.visible(error.hint)
            raise replace(error, message=self.visible(error.message), hint=hint, position=position) from None

    def columns(self, columns: Sequence[Column]) -> tuple[Column, ...]:
        if self.references.is_system_query:
            columns = [Column(column.name, system_query_type(column.type, column.name)) for column in columns]
        types = [PG_TYPES_BY_OID[wire_type(column.type).oid].typname.lstrip("_") for column in columns]
        bound = [column.name for column in columns]
        names = self.references.column_names.apply(bound, types, self.references.select_items)
        return tuple(Column(self.visible(name), column.type) for name, column in zip(names, columns, strict=True))

    def visible(self, text: str) -> str:
        """Returns the text with each generated name as the user wrote it."""
        names = {EMPTY_CATALOG: self.current_database, **self.visible_names}
        for generated in sorted(names, key=len, reverse=True):
            text = text.replace(generated, names[generated])
        return text


def plan_columns(as_json: bool) -> tuple[Column, ...]:
    return (Column("QUERY PLAN", "JSON" if as_json else "VARCHAR"),)
