"""Which object of one database a written name means."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from policy.sql.definitions import DEFAULT_SCHEMA, Key
from policy.sql.quoting import fold

T = TypeVar("T")


@dataclass(frozen=True)
class SearchPath:
    catalog_names: Container[str]  # The folded names by which this database may be written.
    schemas: Sequence[str] = (DEFAULT_SCHEMA,)

    def find(self, objects: Mapping[Key, T], path: Sequence[str]) -> T | None:
        return next((objects[key] for key in self._candidates(tuple(map(fold, path))) if key in objects), None)

    def names_other_catalog(self, path: Sequence[str]) -> bool:
        return len(path) > 2 and fold(path[0]) not in self.catalog_names

    def _candidates(self, path: tuple[str, ...]) -> Iterator[Key]:
        if len(path) == 2:
            yield path[0], path[1]
        elif len(path) == 3 and path[0] in self.catalog_names:
            yield path[1], path[2]
        if len(path) == 1 or (len(path) == 2 and path[0] in self.catalog_names):
            yield from ((fold(schema), path[-1]) for schema in (*self.schemas, DEFAULT_SCHEMA))


def is_builtin_qualifier(qualifier: Sequence[str]) -> bool:
    return tuple(map(fold, qualifier)) in (("main",), ("pg_catalog",), ("system",), ("system", "main"))
