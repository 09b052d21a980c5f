"""Keeps a builder's `COPY … TO` in their files folder.

DuckDB has one list of allowed folders, for SQL and for its own storage alike, so it would let a COPY overwrite the
owner's database, snapshot and spill files.
"""

import os
from collections.abc import Iterator, Sequence

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import quote_literal
from policy.sql.tokenizer import Token, TokenKind

_PATH_OPTIONS = ("FILENAME_PATTERN", "FILE_EXTENSION")
_ENDINGS = tuple((TokenKind.SYMBOL, symbol) for symbol in "(),")


def check_copy_targets(tokens: Sequence[Token], files: str) -> bool:
    """Refuses a COPY to outside `files`, even in a CTE. Returns whether the statement writes a file."""
    targets = list(_targets(tokens))
    for index in targets:
        path = _plain_text(tokens, index)
        if "://" in path or path.startswith(("file:", "~")) or not _is_inside(path, files):
            raise _refusal("COPY can write only inside your files folder")
    for index in range(targets[0], len(tokens) - 1) if targets else ():
        if tokens[index].value.upper() in _PATH_OPTIONS:
            part = _plain_text(tokens, index + 1)
            if ".." in part or part.startswith(("/", "~", "file:")):
                raise _refusal(f"{tokens[index].value.upper()} cannot lead out of the target folder")
    return bool(targets)


def _targets(tokens: Sequence[Token]) -> Iterator[int]:
    """Yields the index of the token after each COPY's TO."""
    is_copy_open = [False]  # For each open bracket: a COPY started in it, and has had no TO or FROM yet.
    for index, token in enumerate(tokens):
        word = token.value.upper() if token.kind in (TokenKind.WORD, TokenKind.SYMBOL) else ""
        if word == "(":
            is_copy_open.append(False)
        elif word == ")" and len(is_copy_open) > 1:
            is_copy_open.pop()
        elif word == "COPY" and (index == 0 or tokens[index - 1].value in ("(", ")")):
            is_copy_open[-1] = True
        elif word in ("TO", "FROM") and is_copy_open[-1] and tokens[index - 1].value != ".":
            is_copy_open[-1] = False
            if word == "TO":
                yield index + 1


def _plain_text(tokens: Sequence[Token], index: int) -> str:
    """Returns the plain string at `index`. It refuses expressions and escapes, whose values the text does not show."""
    is_whole = all(after.kind is TokenKind.WORD or after[:2] in _ENDINGS for after in tokens[index + 1 : index + 2])
    for kind, value, start, end in tokens[index : index + 1]:
        if kind is TokenKind.STRING and is_whole and end - start == len(quote_literal(value)):
            return value
    raise _refusal("COPY takes the name of a file as one plain string")


def _is_inside(path: str, folder: str) -> bool:
    return os.path.commonpath((os.path.realpath(os.path.join(folder, path)), folder)) == folder


def _refusal(message: str) -> StatementError:
    return StatementError(SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied: {message}")
