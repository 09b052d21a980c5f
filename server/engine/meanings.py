"""What a name means in a session, and so whether a text that was saved earlier would still mean the same there."""

from collections.abc import Iterator
from typing import Literal

from policy.enforce import functions
from policy.rewrite.references import Call, Path, References
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions
from policy.sql.quoting import fold
from policy.sql.search_path import SearchPath, is_builtin_qualifier
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.duck.connection import TEMP
from server.engine.routing import is_private, system_name
from server.engine.statement_context import StatementContext

Kind = Literal["scalar", "table", "type"]
"""A function of one of the two kinds, or a type."""


def place_of(path: Path, context: StatementContext) -> Path | None:
    if context.temporary(path):
        return TEMP, DEFAULT_SCHEMA, path[-1]
    mount = None if is_private(path, context) else context.locate(path)
    found = mount and context.search_path_in(mount).find(context.read_definitions(mount)[1].relations_by_key, path)
    if mount and found:
        return mount.name, found.schema, found.name
    is_system = len(path) == 1 and not is_private(path, context) and system_name(path, context)
    return ("system", DEFAULT_SCHEMA, path[0]) if is_system else None


def place_of_macro(call: Call, context: StatementContext) -> Path | None:
    """Returns None for a built-in function, a builder's own macro, and a method call, which can take no full name."""
    if call.is_chained or fold(call.path[-1]) in functions.IDENTITY:
        return None
    if (macro := context.temporary(call.path, is_macro=True)) and macro.is_scalar != call.is_table:
        return TEMPORARY_SCHEMA, call.path[-1]
    place = _find(kind_of(call), call.path, context)
    return place if is_shared(place, context) else None


def kind_of(call: Call) -> Kind:
    return "table" if call.is_table else "scalar"


def is_shared(place: Path | None, context: StatementContext) -> bool:
    return bool(place and (mount := context.mount(place[0])) and mount.share)


def is_method(call: Call, context: StatementContext) -> bool:
    """Whether what stands before the dot is a value, as in `x.f()`, and not a schema or a database."""
    if call.is_chained or call.is_table or len(call.path) == 1:
        return call.is_chained
    is_qualified = is_builtin_qualifier(call.path[:-1]) or context.temporary(call.path, is_macro=True)
    return not (is_qualified or _find("scalar", call.path, context))


def meaning_of(kind: Kind, path: Path, context: StatementContext) -> Path | None:
    """Returns the place of the macro or the type that the name finds. It is None for a built-in one."""
    may_be_method = kind == "scalar" and len(path) > 1 and not is_builtin_qualifier(path[:-1])
    return _find(kind, path, context) or (_find(kind, path[-1:], context) if may_be_method else None)


def open_names(references: References, context: StatementContext) -> Iterator[tuple[Kind, Path]]:
    """Yields the names that get no full name in a temporary view, so that each session looks for them anew."""
    yield from ((kind_of(call), call.path) for call in references.calls if not place_of_macro(call, context))
    yield from (("type", name.path) for name in references.types)


def _find(kind: Kind, path: Path, context: StatementContext) -> Path | None:
    """A share's objects come before a builder's temporary ones, and those before their database's."""

    def find_in(catalog: str, search: SearchPath, defined: Definitions) -> Path | None:
        if kind == "type":
            found = search.find(defined.types_by_key, path)
            return (catalog, found.schema, found.name) if found else None
        overloads = search.find(defined.macros_by_key, path) or ()
        return next(((catalog, macro.schema, macro.name) for macro in overloads if macro.kind == kind), None)

    if kind == "type" and len(path) == 1 and fold(path[0]) in functions.TYPES:
        return None
    mount, connections = context.locate(path), context.connections
    place = find_in(mount.name, context.search_path_in(mount), context.read_definitions(mount)[1]) if mount else None
    if is_shared(place, context) or not connections.has_temporary_objects:
        return place
    return find_in(TEMP, SearchPath({TEMP}), connections.temporary_definitions()[1]) or place
