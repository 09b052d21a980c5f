"""Include patterns: which tables and views a share exposes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Key, key_of
from policy.sql.quoting import fold
from policy.sql.tokenizer import BLANKS

# This is MotherDuck's limit, so that a list that works there works here.
MAX_PATTERN_CHARS = 16_384

_Glob = tuple[str, ...]
"""The folded texts between one segment's wildcards. A literal name has just one."""
_ANY: _Glob = ("", "")


@dataclass(frozen=True)
class _Pattern:
    schema: _Glob
    name: _Glob

    @property
    def key(self) -> Key | None:
        """Returns the one relation that the pattern names, or None if it has a wildcard."""
        return (self.schema[0], self.name[0]) if len(self.schema) == len(self.name) == 1 else None

    def matches(self, key: Key) -> bool:
        return _matches(self.schema, key[0]) and _matches(self.name, key[1])


@dataclass(frozen=True)
class IncludePattern:
    patterns: tuple[str, ...] | None
    """The patterns as `parse_include_pattern` returns them. None exposes everything, and an empty tuple nothing."""

    def includes(self, schema: str, name: str) -> bool:
        if self.patterns is None:
            return True
        key = key_of(schema, name)
        return key in self._literal or any(self._wildcards_matching(key))

    def names_whole_schema(self, schema: str) -> bool:
        """Returns whether the schema is visible even when empty: by `schema.*` or `*.*`, but not by `sch*.*`."""
        return self.patterns is None or not self._whole_schemas.isdisjoint((_ANY, (fold(schema),)))

    @property
    def only_key(self) -> Key | None:
        """Returns the relation that a list of one pattern names, or None if the pattern has a wildcard."""
        return next(iter(self._literal), None)

    @property
    def only_schema(self) -> str | None:
        """Returns the folded schema name if the list's one pattern is `schema.*`."""
        return next((glob[0] for glob in self._whole_schemas if len(glob) == 1), None)

    def validate(self, definitions: Definitions) -> None:
        """Refuses the list if one of its patterns matches nothing, which is most likely a typo."""
        keys = definitions.relations_by_key
        matched = {_Pattern(_ANY, _ANY)}.union(*map(self._wildcards_matching, keys))
        for pattern, text in self._parsed.items():
            if pattern.name == _ANY and len(pattern.schema) == 1:
                if pattern.schema[0] not in definitions.schemas_by_name:
                    message = f"INCLUDE_PATTERN '{text}' names a schema that does not exist"
                    raise StatementError(SqlState.INVALID_SCHEMA_NAME, message)
            elif pattern not in matched and pattern.key not in keys:
                hint = (
                    f"A pattern with no dot looks in the schema {DEFAULT_SCHEMA} alone; *.name looks in every schema."
                )
                message = f"INCLUDE_PATTERN '{text}' matches no table or view"
                raise StatementError(SqlState.UNDEFINED_TABLE, message, hint)

    def _wildcards_matching(self, key: Key) -> Iterator[_Pattern]:
        for length, by_prefix in self._wildcards.items():
            yield from (pattern for pattern in by_prefix.get(key[1][:length], ()) if pattern.matches(key))

    @cached_property
    def _parsed(self) -> dict[_Pattern, str]:
        return {_parse(text): text for text in self.patterns or ()}

    @cached_property
    def _literal(self) -> frozenset[Key]:
        return frozenset(pattern.key for pattern in self._parsed if pattern.key)

    @cached_property
    def _wildcards(self) -> dict[int, dict[str, list[_Pattern]]]:
        """Indexes the wildcard patterns by their name's prefix and its length, so a table is tried against few."""
        index: dict[int, dict[str, list[_Pattern]]] = {}
        for pattern in self._parsed:
            if not pattern.key:
                prefix = pattern.name[0]
                index.setdefault(len(prefix), {}).setdefault(prefix, []).append(pattern)
        return index

    @cached_property
    def _whole_schemas(self) -> frozenset[_Glob]:
        return frozenset(pattern.schema for pattern in self._parsed if pattern.name == _ANY)


def parse_include_pattern(text: str) -> tuple[str, ...]:
    """Returns the stored form of a list: each pattern as it was written, trimmed, and without the blank ones."""
    if len(text) > MAX_PATTERN_CHARS:
        message = f"INCLUDE_PATTERN is too long: {len(text)} characters, where the maximum is {MAX_PATTERN_CHARS}"
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Name whole schemas, or use wildcards.")
    patterns = tuple(filter(None, _split(text, ",")))
    if text and not patterns:
        message = "INCLUDE_PATTERN must contain at least one pattern"
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message, "Write '' to expose nothing.")
    for pattern in patterns:
        _parse(pattern)
    return patterns


def _split(text: str, separator: str) -> list[str]:
    """Splits outside double quotes, and trims. A doubled quote closes and opens again, so it needs no care."""
    parts, start, quoted = [], 0, False
    for index, char in enumerate(text):
        if char == '"':
            quoted = not quoted
        elif char == separator and not quoted:
            parts.append(text[start:index])
            start = index + 1
    return [part.strip(BLANKS) for part in (*parts, text[start:])]


def _parse(pattern: str) -> _Pattern:
    if pattern.count('"') % 2:
        raise _invalid(pattern, "unterminated quote")
    segments = [_segment(pattern, segment) for segment in _split(pattern, ".")]
    if len(segments) > 2:
        raise _invalid(pattern, "a pattern has at most two segments, schema.table")
    return _Pattern(segments[0] if len(segments) == 2 else (DEFAULT_SCHEMA,), segments[-1])


def _segment(pattern: str, segment: str) -> _Glob:
    if segment in ("", '""'):
        raise _invalid(pattern, "a segment is empty")
    if segment.startswith('"'):
        inside = segment[1:-1]
        if not segment.endswith('"') or '"' in inside.replace('""', ""):
            raise _invalid(pattern, "text after a closing quote")
        return (fold(inside.replace('""', '"')),)
    if '"' in segment:
        raise _invalid(pattern, "a quote must enclose a whole segment")
    first, *rest = fold(segment).split("*")
    # A run of wildcards is one wildcard. Every middle part then uses up a character, which bounds the matching.
    return (first, *filter(None, rest[:-1]), *rest[-1:])


def _invalid(pattern: str, reason: str) -> StatementError:
    hint = 'Double-quote a segment to make ".", "*" and "," literal, and write "" for a double quote.'
    return StatementError(SqlState.INVALID_PARAMETER_VALUE, f"invalid INCLUDE_PATTERN '{pattern}': {reason}", hint)


def _matches(glob: _Glob, name: str) -> bool:
    """Matches without backtracking: the earliest place of each part leaves the most room for the rest."""
    if len(glob) == 1:
        return name == glob[0]
    start, end = len(glob[0]), len(name) - len(glob[-1])
    if start > end or not name.startswith(glob[0]) or not name.endswith(glob[-1]):
        return False
    for index in range(1, len(glob) - 1):
        found = name.find(glob[index], start, end)
        if found < 0:
            return False
        start = found + len(glob[index])
    return True
