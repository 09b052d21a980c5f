"""DuckDB's type text, as DuckDB prints it, read into a tree."""

import re
from dataclasses import dataclass
from functools import lru_cache

from catalog.errors import SqlState, StatementError

# Each level costs a few Python frames here and in the codecs, and the interpreter allows a thousand.
MAX_TYPE_DEPTH = 100

_TOKEN = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|[()\[\],]|[^\s()\[\],"']+""")
_PUNCTUATION = frozenset(["(", ")", "[", "]", ",", ""])
_SYNONYMS = {"TIMESTAMPTZ": "TIMESTAMP WITH TIME ZONE", "TIMETZ": "TIME WITH TIME ZONE", '"NULL"': "NULL"}


@dataclass(frozen=True)
class DuckType:
    name: str
    """The name is in upper case. A fixed-size array is a `LIST` too."""
    numbers: tuple[int, ...] = ()
    """A decimal's width and scale, or an array's size."""
    children: tuple["DuckType", ...] = ()
    fields: tuple[str, ...] = ()
    """The names of a struct's or a union's children."""

    @property
    def is_nested(self) -> bool:
        return self.name in ("LIST", "STRUCT", "TUPLE", "MAP", "UNION", "VARIANT")


@lru_cache(maxsize=1024)
def parse_type(text: str) -> DuckType:
    """Parses a type. Text that is not a type gives a `DuckType` with an empty or unknown name."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    try:
        parsed = _take_type(tokens)
    except (IndexError, ValueError):
        return DuckType("")
    except RecursionError:
        raise _too_deep() from None
    level: tuple[DuckType, ...] = (parsed,)
    for _ in range(MAX_TYPE_DEPTH):
        level = tuple(child for node in level for child in node.children)
        if not level:
            return parsed if tokens == [""] else DuckType("")
    raise _too_deep()


def _too_deep() -> StatementError:
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"a type is nested more than {MAX_TYPE_DEPTH} levels deep")


def _take_type(tokens: list[str]) -> DuckType:
    name = _take_words(tokens).partition(" COLLATE ")[0]
    name = _SYNONYMS.get(name, name)
    parsed = _take_arguments(name, tokens) if tokens[-1] == "(" else DuckType(name)
    if (name == "DECIMAL" and len(parsed.numbers) != 2) or (name == "MAP" and len(parsed.children) != 2):
        raise ValueError(name)
    if name == "LIST":
        raise ValueError(name)
    while tokens[-1] == "[":
        tokens.pop()
        size = _take_words(tokens)
        tokens.pop()
        parsed = DuckType("LIST", (int(size),) if size else (), (parsed,))
    return parsed


def _take_arguments(name: str, tokens: list[str]) -> DuckType:
    numbers, children, fields = [], [], []
    while tokens.pop() != ")":
        if tokens[-1] == ")":
            continue
        if name in ("STRUCT", "UNION"):
            field = tokens.pop()
            fields.append(field[1:-1].replace('""', '"') if field.startswith('"') else field)
        if name in ("STRUCT", "UNION", "TUPLE", "MAP"):
            children.append(_take_type(tokens))
        elif name == "DECIMAL":
            numbers.append(int(tokens.pop()))
        else:
            tokens.pop()  # An enum's label or a geometry's reference system: nothing on the wire depends on it.
    return DuckType(name, tuple(numbers), tuple(children), tuple(fields))


def _take_words(tokens: list[str]) -> str:
    words = []
    while tokens[-1] not in _PUNCTUATION:
        words.append(tokens.pop())
    return " ".join(words).upper()
