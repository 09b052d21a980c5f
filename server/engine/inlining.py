"""Binds the text of a session's temporary view or macro, and writes it into each statement that names it."""

import json
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.rewrite.analyze import require_few_tokens
from policy.rewrite.inlining import aliases_for, inline_macro, inline_view, too_long, with_replaced
from policy.rewrite.macro_bodies import read_body
from policy.rewrite.pushdown import Span
from policy.rewrite.references import Path, References, find_references
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import TokenKind, tokens_of
from policy.statements.temporary import TEMPORARY_SCHEMA
from server.engine.meanings import Kind, is_method, is_shared, meaning_of, open_names, place_of, place_of_macro
from server.engine.pg_catalog.installer import find_function
from server.engine.routing import choose_route
from server.engine.statement_context import StatementContext
from server.engine.translation import Translated, visible_columns
from server.ipc.replies import Bound, ShareUsed
from server.ipc.requests import BindDefinition, Query
from server.ipc.values import TemporaryObject

# Each level is parsed again with all that is above it.
_MAX_DEPTH = 20
_MAX_ADDED_CHARS = 8 * 1024 * 1024


def definition_sql(request: BindDefinition) -> str:
    return f"SELECT {request.sql}\nAS value" if request.is_scalar else request.sql


def bind_definition(request: BindDefinition, translated: Translated, context: StatementContext) -> Bound:
    """Gives each relation and macro its full name, so that no later CTE, USE or temporary object can take its place."""
    references = translated.references
    names, types, reads_share = dict[Span, str](), dict[Path, dict[str, str]](), False
    for table in references.tables:
        if place := place_of(table.path, context):
            names[table.span] = quote_identifier(*place)
            types[place] = {column.name: column.type for column in visible_columns(place, context) or ()}
            mount = context.mount(place[0])
            reads_share |= bool(mount.share if mount else context.temporary(place))
    for call in references.calls:
        if place := place_of_macro(call, context):
            names[call.span], reads_share = quote_identifier(*place), True
    if request.column_names:
        names |= aliases_for(references, request.column_names, inlined(translated, context).references)
    text = tokens_of(with_replaced(references.sql, names))
    is_scalar = [token.value.upper() for token in (text.tokens[0], *text.tokens[-2:])] == ["SELECT", "AS", "VALUE"]
    if request.is_scalar and not (is_scalar and len(text.tokens) > 3):
        references = replace(references, problem="it is not one expression")
    elif request.is_scalar:
        text = text.part(1, len(text.tokens) - 2)
    refusal = _refusal(request, references, context)
    if request.is_macro and not refusal:
        try:
            read_body(text.text, request.parameters, not request.is_scalar)
        except StatementError as error:
            refusal = error
    meanings = [(*name, meaning_of(*name, context)) for name in dict.fromkeys(open_names(references, context))]
    inputs = json.dumps([[*types.items()], meanings]).encode()
    return Bound(text.text, inputs, reads_share, refusal, _share_used(translated, context))


def _share_used(translated: Translated, context: StatementContext) -> ShareUsed | None:
    """A text that also names anything else is kept from the share's owner, as that of such a query is."""
    with suppress(StatementError):  # A macro may be fit to call only once it has its arguments.
        translated = inlined(translated, context)
    references = translated.references
    if not (share := choose_route(Query(references.sql, is_query=True), references, context).share):
        return None
    places = filter(None, (place_of(table.path, context) for table in references.tables))
    return ShareUsed(share.name, tuple(sorted({".".join(place[1:]) for place in places if place[0] == share.name})))


def inlined(translated: Translated, context: StatementContext) -> Translated:
    """Returns the statement with its temporary views and macros written out."""
    if not context.session.temporary:
        return translated
    _refuse_method_calls(translated.references, context)
    found, references, asked = translated.references, translated.references, list(translated.asked)
    gone, texts_of = set[str](), dict[TemporaryObject, str]()

    @cache
    def body(of: TemporaryObject) -> str:
        """What a translation means depends on types. It was made for the body's, and the statement's for the view's."""
        text, inputs = context.temporary_chunks(of)
        input_types, meanings = json.loads(inputs)
        _require_same_meanings(of, meanings, context)
        for place, types in input_types:
            columns = visible_columns(tuple(place), context)
            asked.append(("columns", tuple(place), columns))
            if changed := [
                column.name for column in columns or () if types.get(column.name, column.type) != column.type
            ]:
                message = f'the type of "{place[-1]}"."{changed[0]}" has changed since "{of.name}" was made'
                raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, f"Make the temporary {of.kind} again.")
            if columns is not None:
                gone.update({*map(fold, types)} - {fold(column.name) for column in columns})
        texts_of[of] = text.decode()
        return texts_of[of]

    for _ in range(_MAX_DEPTH):
        if not (texts := _inlined_texts(found, context, body)):
            _refuse_gone_columns(texts_of, gone)
            return Translated(found, tuple(asked))
        sql = with_replaced(found.sql, texts)
        require_few_tokens(sql, context.config.max_tokens)
        found = replace(
            context.connections.stoppable.run(partial(find_references, sql)),
            column_names=references.column_names,
            is_system_query=references.is_system_query,
            prelude=references.prelude,
        )
    message = f"a temporary view or macro refers to itself, or they are nested {_MAX_DEPTH} deep"
    raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, message)


def _is_first_engine(context: StatementContext) -> bool:
    """A statement starts in the engine that can look its names up. No other should ask for what those find."""
    if context.session.is_builder:
        return context.config.owner_id == context.session.user_id
    return context.current is None or context.is_local(context.current)


def _refuse_method_calls(references: References, context: StatementContext) -> None:
    """Such a call is not written out, so it would find another macro of that name."""
    for call in references.calls if _is_first_engine(context) else ():
        macro = context.temporary(call.path[-1:], is_macro=True)
        if macro and macro.is_scalar and is_method(call, context):
            message, name = f'temporary macro "{macro.name}" cannot be called with a dot', macro.name
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, f"Write {name}(x) for x.{name}().")


def _require_same_meanings(
    of: TemporaryObject, meanings: Sequence[tuple[Kind, list[str], list[str] | None]], context: StatementContext
) -> None:
    for kind, path, place in meanings if _is_first_engine(context) else ():
        # A later temporary macro would be written out in the place of a builder's own, which has no full name.
        held = place and not is_shared(tuple(place), context) and context.temporary(path, is_macro=True)
        is_hidden = held and kind == ("scalar" if held.is_scalar else "table")
        if is_hidden or meaning_of(kind, tuple(path), context) != (place and tuple(place)):
            noun = "type" if kind == "type" else "function"
            message = f'"{path[-1]}" is no longer the {noun} that it was when "{of.name}" was made'
            hint = f"Go back to the database and the search path of that time, or make the temporary {of.kind} again."
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint)


def _refuse_gone_columns(texts: Mapping[TemporaryObject, str], gone: Set[str]) -> None:
    """Once a text is a subquery, DuckDB would look for such a column in the statement around it."""
    for of, text in texts.items() if gone else ():
        names = (token.value for token in tokens_of(text).tokens if token.kind is not TokenKind.STRING)
        if name := next((name for name in names if fold(name) in gone), None):
            message = f'column "{name}" has gone since "{of.name}" was made'
            raise StatementError(SqlState.UNDEFINED_COLUMN, message, f"Make the temporary {of.kind} again.")


def _inlined_texts(
    references: References, context: StatementContext, body: Callable[[TemporaryObject], str]
) -> dict[Span, str]:
    views = [(n, view) for n in references.tables if (view := context.temporary(n.path)) and view.kind == "view"]
    calls = [
        (call, macro)
        for call in references.calls
        if not call.is_chained and (macro := context.temporary(call.path, is_macro=True))
        if macro.is_scalar != call.is_table
    ]
    for call in references.calls:
        is_held_name = len(call.path) == 2 and fold(call.path[0]) == TEMPORARY_SCHEMA
        if is_held_name and not context.temporary(call.path, is_macro=True):
            raise StatementError(SqlState.UNDEFINED_FUNCTION, f'temporary macro "{call.path[-1]}" does not exist')
    named = {view for _, view in views}
    # A view becomes a subquery, which has no schema. This takes its own round, since a call's arguments are copied.
    if qualifiers := {
        (column.starts[0], column.starts[length - 1]): ""
        for column in references.columns
        for length in (2, 3)
        if length < len(column.path) and context.temporary(column.path[:length]) in named
    }:
        return qualifiers
    if not views and not calls:
        return {}
    text, texts, added_chars = tokens_of(references.sql), dict[Span, str](), 0

    def add(span: Span, sql: str) -> None:
        nonlocal added_chars
        context.connections.check_interrupt()
        texts[span], added_chars = sql, added_chars + len(sql)
        if added_chars > _MAX_ADDED_CHARS:
            raise too_long()

    for name, view in views:
        if name.is_written:
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, f'"{view.name}" is a temporary view')
        add(*inline_view(text, name, body(view)))
    for call, macro in calls:
        add(*inline_macro(text, call, [column.name for column in macro.columns], body(macro)))
    return texts


def _refusal(request: BindDefinition, references: References, context: StatementContext) -> StatementError | None:
    name, tokens = fold(request.name), tokens_of(request.sql).tokens
    if references.problem or any(token.kind is TokenKind.PARAMETER for token in tokens):
        message = f"this cannot be a temporary view or macro: {references.problem or 'it has a parameter'}"
        return StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    if any(token.kind is not TokenKind.STRING and fold(token.value).startswith(GENERATED_PREFIX) for token in tokens):
        return StatementError(SqlState.RESERVED_NAME, f'names that start with "{GENERATED_PREFIX}" are reserved')
    is_duckdbs = name in functions.ALLOWED | functions.TABLE | functions.REFUSED_TABLE or functions.is_refused(name)
    if request.is_macro and (is_duckdbs or find_function(None, name, False) or find_function(None, name, True)):
        return StatementError(SqlState.DUPLICATE_OBJECT, f'"{name}" is the name of a built-in function')
    if context.connections.has_temporary_objects:
        own = context.connections.temporary_definitions()[1]
        if (DEFAULT_SCHEMA, name) in (own.macros_by_key if request.is_macro else own.relations_by_key):
            return StatementError(SqlState.DUPLICATE_OBJECT, f'"{request.name}" already exists', "Drop it first.")
    return None
