"""Finds, by its tokens, where a definition that DuckDB wrote names a DuckDB catalog."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from catalog.errors import StatementError
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import fold, quote_identifier, quote_literal
from policy.sql.tokenizer import Token, TokenKind, tokens_of

Path = tuple[str, ...]

_NAMES = (TokenKind.WORD, TokenKind.QUOTED_NAME)
_SEQUENCE_FUNCTIONS = ("nextval", "currval", "setval")


@dataclass(frozen=True)
class DottedName:
    """A qualified name, and where it stands in a definition's text."""

    parts: Path
    start: int
    end: int
    is_string: bool = False
    """True if the name is inside a string, as in `nextval('db.main.s')`."""

    def target(self, paths: Container[Path]) -> Path | None:
        """Returns the object in `paths` that this names, if its first part is a DuckDB catalog. A column may follow."""
        parts = folded(self.parts)
        if parts[:1] in paths and (len(parts) == 2 or parts[:2] in paths):  # Then its first part is a schema.
            return None
        readings = [parts[1:stop] for stop in range(len(parts), 2, -1)]
        readings += [(DEFAULT_SCHEMA, parts[1])] if len(parts) == 2 else []
        return next((path for path in readings if path in paths), None)


def folded(path: Path) -> Path:
    return tuple(map(fold, path))


def name_at(tokens: Sequence[Token], first: int) -> DottedName:
    last = first
    while last + 2 < len(tokens) and tokens[last + 1][:2] == (TokenKind.SYMBOL, "."):
        if tokens[last + 2].kind not in _NAMES:
            break
        last += 2
    parts = tuple(token.value for token in tokens[first : last + 1 : 2])
    return DottedName(parts, tokens[first].start, tokens[last].end)


def dotted_names(sql: str) -> Iterator[DottedName]:
    """Yields the names that have two parts or more. `sql` must start with its first token."""
    tokens = _tokens(sql)
    for index, token in enumerate(tokens):
        before = [(earlier.kind, fold(earlier.value)) for earlier in tokens[max(index - 2, 0) : index]]
        if token.kind in _NAMES and before[-1:] != [(TokenKind.SYMBOL, ".")]:
            if len((name := name_at(tokens, index)).parts) > 1:
                yield name
        elif token.kind is TokenKind.STRING and before[1:] == [(TokenKind.SYMBOL, "(")]:
            inner = _tokens(token.value) if before[0][1] in _SEQUENCE_FUNCTIONS else ()
            if inner and len(parts := name_at(inner, 0).parts) > 1:
                yield DottedName(parts, token.start, token.end, is_string=True)


def rename_catalog(sql: str, old: str, new: str | None, paths: Container[Path]) -> str:
    """Renames `old` only in names of objects in `paths`. Elsewhere, the same word may be an alias or a column."""
    pieces, at = [], 0
    for name in dotted_names(sql):
        if fold(name.parts[0]) == fold(old) and name.target(paths):
            inside = name.parts[1:] if len(name.parts) > 2 else (DEFAULT_SCHEMA, name.parts[1])
            text = quote_identifier(*((new,) if new else ()), *inside)
            pieces += [sql[at : name.start], quote_literal(text) if name.is_string else text]
            at = name.end
    return "".join([*pieces, sql[at:]])


def _tokens(sql: str) -> Sequence[Token]:
    try:
        return tokens_of(sql).tokens
    except (StatementError, IndexError):  # The text is empty, or is a string that is not a name.
        return ()
