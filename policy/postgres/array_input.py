"""Reads the text of an array, such as `{{a,"b c"},{NULL,d}}`, as PostgreSQL does."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from catalog.errors import SqlState, StatementError

Elements: TypeAlias = "list[str | Elements | None]"

# Only ASCII blanks count, so a no-break space at an element's end is kept.
# policy/sql/tokenizer.py explains why `|(?!)` is needed.
_PART = re.compile(r'\s*+(?:([{},])|"((?:[^"\\]|\\.)*+)"|((?:[^{},"\\\s]|\\.|\s++(?=[^{},"])|(?!))++)|\Z)', re.S | re.A)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_MAX_DIMENSIONS = 6


def read_array(text: str) -> tuple[Elements, int]:
    """Returns the elements, and the number of dimensions. An empty array counts as having one."""
    parts = _parts(text)
    try:
        elements = _elements(parts, 1) if next(parts)[1] == "{" else None
        shape = _shape(elements)
        if elements is not None and not next(parts)[0].strip():
            return (elements, len(shape)) if all(shape) else ([], 1)
    except ValueError:
        pass
    hint = "Write the elements in braces, with no bounds before them and the same number in each row."
    raise StatementError(SqlState.INVALID_TEXT_REPRESENTATION, f'malformed array literal: "{text}"', hint)


def _parts(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while match := _PART.match(text, at):
        at = match.end()
        yield match
    raise ValueError


def _elements(parts: Iterator[re.Match[str]], depth: int) -> Elements:
    elements: Elements = []
    while True:
        mark, quoted, bare = next(parts).groups()
        if mark == "}" and not elements:
            return elements
        if mark == "{" and depth < _MAX_DIMENSIONS:
            elements.append(_elements(parts, depth + 1))
        elif quoted is not None or bare:
            elements.append(None if bare and bare.upper() == "NULL" else _ESCAPE.sub(r"\1", bare or quoted))
        else:
            raise ValueError
        if (mark := next(parts)[1]) == "}":
            return elements
        if mark != ",":
            raise ValueError


def _shape(element: "str | Elements | None") -> tuple[int, ...]:
    if not isinstance(element, list):
        return ()
    [inner] = {_shape(each) for each in element} or [()]  # Rows of different lengths raise ValueError.
    return (len(element), *inner)
