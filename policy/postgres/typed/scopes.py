"""Which columns a part of a statement can name, and their types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from policy.postgres.trees import refusal
from policy.postgres.typed.types import OPAQUE, Type
from policy.sql.quoting import fold

Columns = Sequence[tuple[str, Type]] | None
"""The columns of a table or a query. It is None if only DuckDB's binder knows them, as for a PIVOT."""


@dataclass(frozen=True)
class Source:
    name: str
    columns: Columns
    has_ordinality: bool = False
    may_be_missing: bool = False
    """True on the side of an outer join that can lack a row."""


@dataclass
class Scope:
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    columns: Columns = ()
    """What `*` gives. A column that USING merges is here once."""
    merged: list[str] = field(default_factory=list)
    """The folded names of those columns, in PostgreSQL's order."""
    has_commas: bool = False
    aliases: set[str] = field(default_factory=set)
    """The folded names in its select list."""
    ctes: dict[str, Columns] = field(default_factory=dict)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def source(self, name: str) -> Source | None:
        sources = (source for scope in self.outwards() for source in scope.sources)
        return next((source for source in sources if fold(source.name) == fold(name)), None)

    def qualifier_for(self, name: str) -> str | None:
        """Returns the table of a column that an alias has the name of. DuckDB would often take it for the alias."""
        is_taken = False
        for scope in self.outwards():
            is_taken |= fold(name) in scope.aliases
            sources = [source for source in scope.sources if find_column(source.columns or (), name)]
            if sources or scope.columns is None:
                is_plain = (
                    len(sources) == 1 and fold(name) not in scope.merged and self.source(sources[0].name) is sources[0]
                )
                return sources[0].name or None if is_taken and is_plain else None
        return None

    def type_of(self, table: str, name: str) -> Type | None:
        """Returns None if there is surely no such column."""
        if table:
            source = self.source(table)
            return (source and find_column(source.columns or (), name)) or OPAQUE
        for scope in self.outwards():
            known = [each for source in scope.sources for each in source.columns or ()]
            if found := find_column(known if scope.columns is None else scope.columns, name):
                return found
            if scope.columns is None:
                return OPAQUE
        return None


def find_column(columns: Sequence[tuple[str, Type]], name: str) -> Type | None:
    found = {each: kind for each, kind in columns if fold(each) == fold(name)}
    if len(found) > 1:  # DuckDB would take the first, whichever was meant.
        raise refusal(f'naming one of the columns "{min(found)}" and "{max(found)}", which differ only in case,')
    return next(iter(found.values()), None)
