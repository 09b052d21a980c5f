"""Finds which columns of a FROM clause a name or a position can mean. In doubt, it finds too many."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from catalog.caching import cached_property
from policy.sql.definitions import Key
from policy.sql.quoting import fold

SourceColumn = tuple[Key, str]
"""A table, and a folded column name."""

MAX_SEARCHES = 100
"""A table whose columns are not all certain is searched from end to end. One step does so at most this often."""

# DuckDB tells a subquery's columns of one name apart by adding these.
_NUMBERS = re.compile(r"([_:]\d+)+")
# DuckDB gives such a name to a subquery that has no alias.
_UNNAMED = re.compile(r"unnamed_subquery\d*")


@dataclass(frozen=True)
class Output:
    """One result column, with the source columns whose values it reveals (`raw`) or is computed from (`derived`)."""

    name: str
    raw: frozenset[SourceColumn] = frozenset()
    derived: frozenset[SourceColumn] = frozenset()
    tested: frozenset[SourceColumn] = frozenset()
    """The columns that only choose its value, as those in the condition of a CASE do."""
    presence: Literal["certain", "optional", "loose"] = "certain"
    """An optional column may be missing. A loose one stands for any number of columns, under any names."""

    @property
    def sources(self) -> frozenset[SourceColumn]:
        return self.raw | self.derived

    @property
    def reads(self) -> frozenset[SourceColumn]:
        return self.raw | self.derived | self.tested


@dataclass(frozen=True)
class Table:
    """One item of a FROM clause, under its folded name."""

    name: str
    outputs: Sequence[Output]

    def find(self, name: str) -> tuple[list[Output], bool]:
        """Returns the columns that may have this folded name, and whether one of them surely has it."""
        if (plain := self.by_name) is not None:
            return ([plain[name]], True) if name in plain else ([], False)
        found, is_sure = [], False
        for output in self.outputs:
            own = fold(output.name)
            if own == name and output.presence != "loose":
                # Of two columns with one name, the first keeps it. An optional one may be half of a USING.
                found += [output] if not is_sure or output.presence == "optional" else []
                is_sure |= output.presence == "certain"
            elif not is_sure and (output.presence == "loose" or _is_numbered(name, own)):
                found.append(output)
        return found, is_sure

    @cached_property
    def by_name(self) -> dict[str, Output] | None:
        """Is None unless each column is certain, and has a name of its own."""
        plain = {fold(output.name): output for output in self.outputs if output.presence == "certain"}
        return plain if len(plain) == len(self.outputs) else None


@dataclass(frozen=True)
class Level:
    """What one SELECT can name."""

    tables: Sequence[Table]
    aliases: Sequence[Output] = ()
    prefers_aliases: bool = False


Scope = Sequence[Level]
"""The nearest level comes first."""


def look_up(written: Sequence[str], scope: Scope, is_anywhere: bool = False) -> list[Output]:
    """Returns all that a dotted name can mean.

    Only a column of the query's own hides a farther one, and with `is_anywhere` not even that does. Beyond its own
    query, DuckDB tries each level in turn, and passes over one where the expression is not allowed, such as a WHERE
    for an aggregate.
    """
    names, found = list(map(fold, written)), list[Output]()
    if any(map(_UNNAMED.fullmatch, names)):
        found += (output for level in scope for table in level.tables if not table.name for output in table.outputs)
    for level in scope:
        is_sure = False
        for table in level.tables:
            columns, has_it = table.find(names[0])
            is_sure |= has_it and len(names) == 1
            found += columns
            for position in (p for p, name in enumerate(names[:-1]) if name == table.name):
                columns, has_it = table.find(names[position + 1])
                is_sure |= has_it and len(names) == 2
                found += columns
        if level.prefers_aliases or not is_sure or names[0] == "alias":
            wanted = names[1] if names[0] == "alias" and len(names) > 1 else names[0]
            found += (alias for alias in level.aliases if fold(alias.name) == wanted or alias.presence == "loose")
        if not is_sure:  # The name may be that of a whole row.
            found += (output for table in level.tables if table.name == names[-1] for output in table.outputs)
        elif level is scope[0] and not is_anywhere:
            break
    return found


def with_doubts(table: Table) -> Iterator[tuple[Output, bool]]:
    """Yields each column, and whether an earlier one may have taken its name, so that DuckDB has added a number."""
    seen, has_twins, has_unknown = set(), False, False
    for output in table.outputs:
        name = fold(output.name)
        yield output, has_unknown or name in seen or (has_twins and name[-1:].isdigit())
        has_twins, has_unknown = has_twins or name in seen, has_unknown or output.presence == "loose"
        seen.add(name)


def everything_in(scope: Scope) -> list[Output]:
    return [output for level in scope for table in level.tables for output in table.outputs]


def merged(name: str, outputs: Iterable[Output]) -> Output:
    parts = list(outputs)
    if len(parts) == 1:
        return Output(name, parts[0].raw, parts[0].derived, parts[0].tested)
    raw, derived = frozenset().union(*(p.raw for p in parts)), frozenset().union(*(p.derived for p in parts))
    return Output(name, raw, derived, frozenset().union(*(p.tested for p in parts)))


def loose(outputs: Iterable[Output], name: str = "") -> Output:
    return replace(merged(name, outputs), presence="loose")


def renamed(outputs: Sequence[Output], names: Sequence[str]) -> tuple[Output, ...]:
    """Names the first columns by their positions."""
    known = min(_known_positions(outputs), len(names))
    first = (replace(output, name=name) for output, name in zip(outputs[:known], names, strict=False))
    rest = outputs[known:]
    if known == len(names):
        return (*first, *rest)
    unknown = (replace(each, presence="loose" if each.presence == "loose" else "optional") for each in rest)
    any_of_them = merged("", rest)
    return (*first, *(replace(any_of_them, name=name) for name in names[known:]), *unknown)


def stacked(operands: Sequence[Sequence[Output]], by_name: bool) -> tuple[Output, ...]:
    """Returns the columns of a UNION."""
    if by_name:
        tables = [Table("", outputs) for outputs in operands]
        vague = [output for outputs in operands for output in outputs if output.presence == "loose"]
        named = {fold(o.name): o.name for outputs in operands for o in outputs if o.presence != "loose"}
        is_plain = all(table.by_name is not None for table in tables)
        if not is_plain and len(named) > MAX_SEARCHES:
            return (loose(output for outputs in operands for output in outputs),)
        columns = [merged(name, (o for table in tables for o in table.find(key)[0])) for key, name in named.items()]
        if is_plain:
            return tuple(columns)
        return (*(replace(column, presence="optional") for column in columns), *vague)
    known = min(map(_known_positions, operands))
    columns = [merged(operands[0][at].name, (outputs[at] for outputs in operands)) for at in range(known)]
    others = merged("", (output for outputs in operands[1:] for output in outputs[known:]))
    return (*columns, *(replace(merged(o.name, (o, others)), presence=o.presence) for o in operands[0][known:]))


def _known_positions(outputs: Sequence[Output]) -> int:
    return next((at for at, output in enumerate(outputs) if output.presence != "certain"), len(outputs))


def _is_numbered(name: str, original: str) -> bool:
    return name.startswith(original) and bool(_NUMBERS.fullmatch(name, len(original)))
