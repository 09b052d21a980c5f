"""The errors for a name that does not resolve. A hidden name gets the same one as an absent name."""

import difflib
from collections.abc import Iterable, Sequence

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold

# Comparing names is quadratic in their length, and nobody mistypes a name this long.
_MAX_COMPARED_CHARS = 128


def missing_table(path: Sequence[str], visible: Iterable[tuple[str, str]] = ()) -> StatementError:
    """Suggests a similar name only from `visible`, the (schema, name) pairs that the reader may see."""
    spellings: dict[str, str] = {}
    for schema, name in visible:
        if schema == "main" or fold(name) not in spellings:
            spellings[fold(name)] = name if schema == "main" else f"{schema}.{name}"
    message = f"Table with name {path[-1]} does not exist!"
    return StatementError(SqlState.UNDEFINED_TABLE, message, _suggest(path[-1], spellings))


def missing_function(name: str, is_table: bool, visible: Iterable[str] = ()) -> StatementError:
    message = f"{'Table' if is_table else 'Scalar'} Function with name {name} does not exist!"
    return StatementError(SqlState.UNDEFINED_FUNCTION, message, _suggest(name, {fold(v): v for v in visible}))


def missing_type(name: str) -> StatementError:
    return StatementError(SqlState.UNDEFINED_OBJECT, f"Type with name {name} does not exist!")


def missing_catalog(name: str) -> StatementError:
    return StatementError(SqlState.INVALID_CATALOG_NAME, f'Catalog "{name}" does not exist')


def _suggest(name: str, spellings: dict[str, str]) -> str | None:
    close = difflib.get_close_matches(fold(name)[:_MAX_COMPARED_CHARS], spellings, n=1)
    return f'Did you mean "{spellings[close[0]]}"?' if close else None
