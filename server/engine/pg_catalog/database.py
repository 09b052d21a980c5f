"""A visible database, with the OIDs and the indexes that PostgreSQL would have for it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from catalog.caching import cached_property
from policy.sql.definitions import Constraint, Definitions, Macro, Relation, key_of
from policy.sql.quoting import fold
from server.engine.pg_catalog.visible import VisibleDatabase

# Clients take lower OIDs for the system's, and some keep an OID in a signed 32-bit integer.
_FIRST_OID = 16_384
_OID_COUNT = 2**31 - _FIRST_OID
# This was measured on tables of ten columns, with their OIDs.
_BYTES_PER_OBJECT = 400

Path = tuple[str, ...]


def oid_of(*path: str) -> int:
    """Derives an OID from names alone. A counter would tell how many hidden objects were created in between."""
    digest = hashlib.blake2b("\0".join(path).encode(errors="surrogatepass"), digest_size=8).digest()
    return _FIRST_OID + int.from_bytes(digest) % _OID_COUNT


def role_oid(name: str) -> int:
    return oid_of("role", name)


def database_oid(name: str) -> int:
    return oid_of("database", name)


@dataclass(frozen=True)
class TableIndex:
    """An index, or the one that stands behind a primary key or a unique constraint."""

    relation: Relation
    name: str
    unique: bool
    primary: bool
    columns: tuple[int, ...]
    """The column numbers, with 0 for an expression."""
    expressions: tuple[str, ...]
    """The text of the expression for each 0 in `columns`."""
    comment: str | None = None


def column_numbers(relation: Relation, names: Sequence[str]) -> tuple[int, ...]:
    numbers = {fold(column.name): number for number, column in enumerate(relation.columns, 1)}
    return tuple(numbers.get(fold(name), 0) for name in names)


def _indexes(relation: Relation) -> Iterator[TableIndex]:
    for key in relation.constraints:
        if key.kind in ("PRIMARY KEY", "UNIQUE"):
            columns = column_numbers(relation, key.columns)
            yield TableIndex(relation, key.name, True, key.kind == "PRIMARY KEY", columns, ())
    for index in relation.indexes:
        columns = column_numbers(relation, [_unquoted(text) for text in index.expressions])
        expressions = tuple(text for text, number in zip(index.expressions, columns, strict=True) if not number)
        yield TableIndex(relation, index.name, index.unique, False, columns, expressions, index.comment)


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if text.startswith('"') and text.endswith('"') else text


def _constraint_path(relation: Relation, constraint: Constraint) -> Path:
    # DuckDB can give two constraints of one table the same name.
    detail = (constraint.expression or "", constraint.referenced_table or "", *constraint.columns)
    return "constraint", relation.schema, relation.name, constraint.name, *detail


def _macro_path(macro: Macro) -> Path:
    return "macro", macro.schema, macro.name, macro.kind, *(parameter.type or "" for parameter in macro.parameters)


class Database:
    def __init__(self, visible: VisibleDatabase, definitions: Definitions) -> None:
        self.name = visible.name
        self.owner = visible.owner
        self.is_share = visible.is_share
        self.definitions = definitions

    def estimate_bytes(self) -> int:
        relations = self.definitions.relations
        texts = sum(len(relation.sql or "") + len(relation.query or "") for relation in relations)
        return texts + _BYTES_PER_OBJECT * sum(len(relation.columns) + 4 for relation in relations)

    @cached_property
    def indexes(self) -> Sequence[TableIndex]:
        return [index for relation in self.definitions.relations for index in _indexes(relation)]

    def constraints(self) -> Iterator[tuple[Relation, Constraint]]:
        return ((relation, key) for relation in self.definitions.relations for key in relation.constraints)

    def referenced(self, relation: Relation, key: Constraint) -> tuple[Relation, Constraint | None] | None:
        """Returns the table that a foreign key points to, and the matching key of that table."""
        target = self.definitions.relations_by_key.get(key_of(relation.schema, key.referenced_table or ""))
        if target is None:
            return None
        wanted = set(map(fold, key.referenced_columns))
        keys = (other for other in target.constraints if other.kind in ("PRIMARY KEY", "UNIQUE"))
        return target, next((other for other in keys if set(map(fold, other.columns)) == wanted), None)

    def oid(self, *path: str) -> int:
        return self._oids[path]

    def schema_oid(self, name: str) -> int:
        return self._oids["schema", fold(name)]

    def relation_oid(self, relation: Relation) -> int:
        return self._oids["relation", relation.schema, relation.name]

    def index_oid(self, relation: Relation, name: str) -> int:
        return self._oids["index", relation.schema, relation.name, name]

    def constraint_oid(self, relation: Relation, constraint: Constraint) -> int:
        return self._oids[_constraint_path(relation, constraint)]

    def macro_oid(self, macro: Macro) -> int:
        return self._oids[_macro_path(macro)]

    @cached_property
    def _oids(self) -> Mapping[Path, int]:
        """Every object's OID. Among 10,000, two hashes collide one time in forty; the later takes the next free OID."""
        oids: dict[Path, int] = {}
        taken: set[int] = set()
        for path in dict.fromkeys(self._paths()):
            oid = oid_of(self.name, *path)
            while oid in taken:
                oid = _FIRST_OID + (oid + 1 - _FIRST_OID) % _OID_COUNT
            taken.add(oid)
            oids[path] = oid
        return oids

    def _paths(self) -> Iterator[Path]:
        definitions = self.definitions
        yield from (("schema", fold(schema.name)) for schema in definitions.schemas)
        yield from (("relation", relation.schema, relation.name) for relation in definitions.relations)
        yield from (("index", index.relation.schema, index.relation.name, index.name) for index in self.indexes)
        yield from (_constraint_path(relation, constraint) for relation, constraint in self.constraints())
        yield from map(_macro_path, definitions.macros)
        yield from (("sequence", sequence.schema, sequence.name) for sequence in definitions.sequences)
        for kind in definitions.types:
            yield "type", kind.schema, kind.name
            yield from (("label", kind.schema, kind.name, label) for label in kind.labels or ())
        for relation in definitions.relations:
            yield "row type", relation.schema, relation.name
            defaulted = (column for column in relation.columns if column.default is not None)
            yield from (("default", relation.schema, relation.name, column.name) for column in defaulted)
        yield from (("rule", view.schema, view.name) for view in definitions.relations if view.kind == "view")
