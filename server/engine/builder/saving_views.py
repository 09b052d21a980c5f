"""Turns a builder's CREATE VIEW over a share into that of a stand-in, which holds the text and the shares' ids."""

from collections.abc import Iterator
from contextlib import suppress

from catalog.errors import Notice, SqlState, StatementError
from policy.rewrite.inlining import aliases_for, renamed_sql, with_replaced
from policy.rewrite.pushdown import Span
from policy.rewrite.references import Path, References, find_references
from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import tokens_of
from policy.statements.token_reader import TokenReader
from server.engine.builder.views_over_shares import as_subquery, columns_of, is_elsewhere, qualifiers, written_out
from server.engine.duck.stand_ins import stand_in_query
from server.engine.meanings import is_method, is_shared, meaning_of, place_of, place_of_macro
from server.engine.routing import system_name
from server.engine.statement_context import StatementContext
from server.ipc.callbacks import NeedSavedShare

_SAVED = Notice("this view reads a share with your access, so no share of its database will show it")


def with_views_over_shares(references: References, context: StatementContext) -> tuple[References, tuple[Notice, ...]]:
    """Returns the statement that DuckDB can run in the place of a builder's, and what the builder should be told."""
    if not (references.is_definition or references.problem):  # sqlglot cannot read `CREATE VIEW … AS PIVOT`.
        return written_out(references, context), ()
    has_shares = any(mount.share for mount in context.session.mounts)
    sql = _create_stand_in(references, context) if has_shares and not references.parameters else None
    return (find_references(sql), (_SAVED,)) if sql else (references, ())


def _create_stand_in(statement: References, context: StatementContext) -> str | None:
    """Returns None unless the statement makes a lasting view that itself names a share."""
    if not (parts := _parts_of_view(statement.sql)):
        return None
    head, name, aliases, query = parts
    if not (home := context.locate(name)):
        return None
    body = find_references(query)
    tables = {table.span: place for table in body.tables if (place := place_of(table.path, context))}
    places = tables | {call.span: place for call in body.calls if (place := place_of_macro(call, context))}
    named = [context.locate(t.path) for t in body.tables if not is_elsewhere(t.path, context)]
    shares = {m.name: m for m in (*named, *(context.mount(p[0]) for p in places.values())) if m and m.share}
    if not shares or any(context.temporary(table.path) for table in body.tables):
        return None
    for path in (table.path for table in body.tables if len(table.path) == 3 and system_name(table.path, context)):
        if (mount := context.mount(path[0])) and mount.share:
            message = f'a view cannot be saved over the system tables of the share "{mount.name}"'
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    for call in body.calls:
        if is_method(call, context) and is_shared(meaning_of("scalar", call.path, context), context):
            message = f'a saved view cannot call the shared macro "{call.path[-1]}" with a dot'
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Write f(x) for x.f().")
    columns = columns_of(written_out(as_subquery(body.sql), context), context)
    if len(aliases) > len(columns):
        raise StatementError(SqlState.SYNTAX_ERROR, "too many column names were specified")
    renamed = [*map(Column, aliases, (column.type for column in columns)), *columns[len(aliases) :]]
    if len({fold(column.name) for column in renamed}) < len(renamed):
        raise StatementError(SqlState.DUPLICATE_COLUMN, "a column of the view is specified more than once")
    saved = {name: context.front.ask(NeedSavedShare(name)) for name in shares}

    def as_stored(place: Path) -> str:
        """The view's own database goes unnamed, so that a copy of it reads its own tables."""
        share = saved.get(place[0])
        return quote_identifier(*([share.alias] if share else place[:1] * (place[0] != home.name)), *place[1:])

    texts = {span: as_stored(place) for span, place in places.items()}
    texts |= qualifiers(body, lambda path: place_of(path, context) in tables.values())
    texts |= dict(_shared_types(body, context)) | aliases_for(body, [column.name for column in columns])
    query = renamed_sql(with_replaced(body.sql, texts), columns, renamed)
    context.sources.has_seen_views_over_shares = True
    return f"{head} AS {stand_in_query(renamed, query, [*dict.fromkeys(saved.values())])}"


def _parts_of_view(sql: str) -> tuple[str, Path, tuple[str, ...], str] | None:
    """Returns the text up to the view's name, that name, the columns' names and the query. DuckDB reads other forms."""
    text = tokens_of(sql)
    reader = TokenReader(text)
    with suppress(StatementError):
        if reader.accept_any("CREATE VIEW", "CREATE OR REPLACE VIEW"):
            reader.accept("IF", "NOT", "EXISTS")
            name = reader.qualified_name("a name", max_parts=3)
            head = sql[: text.offset + reader.position - 1]
            aliases = reader.bracketed_list(lambda: reader.name("a column name")) if reader.at("(") else ()
            reader.expect("AS")
            return head, name, aliases, reader.until("a query").text
    return None


def _shared_types(body: References, context: StatementContext) -> Iterator[tuple[Span, str]]:
    for name in body.types:
        if (mount := context.locate(name.path)) and mount.share:
            types = context.read_definitions(mount)[1].types_by_key
            if found := context.search_path_in(mount).find(types, name.path):
                yield (name.starts[0], name.end), found.definition
