"""What a database defines, or the part of it that a share exposes. These hold no data and no statistics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from catalog.caching import cached_property
from policy.sql.quoting import fold

DEFAULT_SCHEMA = "main"

Key = tuple[str, str]
"""A schema and a name, both folded."""


def key_of(schema: str, name: str) -> Key:
    return fold(schema), fold(name)


class Named(Protocol):
    @property
    def schema(self) -> str: ...

    @property
    def name(self) -> str: ...


def label_of(named: Named) -> str:
    return f"{named.schema}.{named.name}"


@dataclass(frozen=True)
class Schema:
    name: str
    comment: str | None = None


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # The type as DuckDB writes it: `DECIMAL(10,2)`, `ENUM('a', 'b')[]`.
    nullable: bool = True
    default: str | None = None
    comment: str | None = None
    is_generated: bool = False  # True if `default` is the expression that computes the column whenever it is read.
    collation: str | None = None  # The collation is filled in only for rows that are sent to another engine.


@dataclass(frozen=True)
class Constraint:
    """Only a CHECK has an `expression`. Only a foreign key has a referenced table, which is in the same schema."""

    name: str
    kind: Literal["PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"]
    columns: tuple[str, ...]
    expression: str | None = None
    referenced_table: str | None = None
    referenced_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Index:
    name: str
    unique: bool
    expressions: tuple[str, ...]
    comment: str | None = None


@dataclass(frozen=True)
class SavedShare:
    """A share that a builder's view reads. The view's query names it by `alias`."""

    alias: str
    share_id: str
    url_proof: str  # It shows that one user had the share's URL, and is of no use to another. It may be empty.


@dataclass(frozen=True)
class Relation:
    """A table or a view. A view's `sql` is its CREATE VIEW statement, with `aliases` before AS and `query` after it."""

    schema: str
    name: str
    kind: Literal["table", "view"]
    columns: tuple[Column, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    indexes: tuple[Index, ...] = ()
    comment: str | None = None
    sql: str | None = None
    query: str | None = None
    aliases: tuple[str, ...] = ()
    former_names: tuple[str, ...] = ()  # The folded names from which it was renamed. A share does not show them.
    shares: tuple[SavedShare, ...] = ()  # A view that has any reads them with the access of its database's owner.


@dataclass(frozen=True)
class MacroParameter:
    name: str
    type: str | None = None
    default: str | None = None


@dataclass(frozen=True)
class Macro:
    """One overload of a macro."""

    schema: str
    name: str
    kind: Literal["scalar", "table"]
    parameters: tuple[MacroParameter, ...]
    definition: str
    comment: str | None = None


@dataclass(frozen=True)
class Sequence:
    """A sequence without its current value, which would reveal the number of hidden rows."""

    schema: str
    name: str
    minimum: int
    maximum: int
    increment: int
    cycle: bool
    comment: str | None = None


@dataclass(frozen=True)
class UserType:
    schema: str
    name: str
    definition: str  # The text after `AS`: `ENUM('a', 'b')`, `STRUCT(x INTEGER)`.
    labels: tuple[str, ...] | None = None
    comment: str | None = None


@dataclass(frozen=True)
class Definitions:
    """Each tuple is sorted by schema and name, so that no order tells when something was made."""

    schemas: tuple[Schema, ...] = ()
    relations: tuple[Relation, ...] = ()
    macros: tuple[Macro, ...] = ()
    sequences: tuple[Sequence, ...] = ()
    types: tuple[UserType, ...] = ()

    @cached_property
    def schemas_by_name(self) -> Mapping[str, Schema]:
        return {fold(schema.name): schema for schema in self.schemas}

    @cached_property
    def relations_by_key(self) -> Mapping[Key, Relation]:
        return {key_of(relation.schema, relation.name): relation for relation in self.relations}

    @cached_property
    def types_by_key(self) -> Mapping[Key, UserType]:
        return {key_of(user_type.schema, user_type.name): user_type for user_type in self.types}

    @cached_property
    def macros_by_key(self) -> Mapping[Key, tuple[Macro, ...]]:
        overloads: dict[Key, tuple[Macro, ...]] = {}
        for macro in self.macros:
            key = key_of(macro.schema, macro.name)
            overloads[key] = (*overloads.get(key, ()), macro)
        return overloads
