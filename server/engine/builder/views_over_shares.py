"""Writes a builder's views over shares, and the views above them, into each statement that reads them.

Such a statement then mixes shares with the builder's own data like any other, so each shared row comes from a SELECT
that the builder could have sent at that moment.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from catalog.errors import SqlState, StatementError
from policy.enforce.not_found import missing_catalog
from policy.rewrite.analyze import require_few_tokens
from policy.rewrite.inlining import aliases_for, inline_view, with_replaced
from policy.rewrite.pushdown import Span
from policy.rewrite.references import Call, Path, References, find_references
from policy.sql.definitions import Column, Definitions, Relation, SavedShare
from policy.sql.quoting import fold, quote_identifier
from policy.sql.search_path import SearchPath
from policy.sql.tokenizer import StatementText, TokenKind, tokens_of, top_level
from server.engine.builder.statement import BuilderStatement
from server.engine.duck.connection import TEMP
from server.engine.meanings import is_shared, kind_of, meaning_of, place_of
from server.engine.routing import is_private, system_name
from server.engine.statement_context import StatementContext
from server.ipc.callbacks import NeedShares
from server.ipc.replies import StaleError
from server.ipc.requests import Query
from server.ipc.values import Mount

# Each statement on a view looks through all the views under it, and sqlglot takes milliseconds for each.
_references_of = lru_cache(2048)(find_references)


def written_out(references: References, context: StatementContext) -> References:
    if all(table.is_written for table in references.tables) or not context.sources.may_have_views_over_shares():
        return references
    if (sql := _Writer(context).written_out(references)) is None:
        return references
    require_few_tokens(sql, context.config.max_tokens)
    found = context.connections.stoppable.run(partial(find_references, sql))
    kept = {name: getattr(references, name) for name in ("column_names", "is_system_query", "prelude")}
    return replace(found, **kept)


def as_subquery(body: str) -> References:
    return _references_of(f"SELECT * FROM ({body}\n) AS given")


def columns_of(references: References, context: StatementContext) -> tuple[Column, ...]:
    """Binds a query whose views are written out."""
    try:
        with ExitStack() as resources:
            statement = BuilderStatement(Query(references.sql, is_query=True), references, context, resources)
            columns = statement.describe().columns or ()
    except StatementError as error:
        raise replace(error, position=None) from None
    return tuple(Column(column.name, column.type.replace('"NULL"', "INTEGER")) for column in columns)


def is_elsewhere(path: Path, context: StatementContext) -> bool:
    return is_private(path, context) or system_name(path, context) is not None


def qualifiers(references: References, is_moved: Callable[[Path], bool]) -> dict[Span, str]:
    """Returns the edits that shorten `db.schema.t.c` to `t.c`, for each relation that gets another place."""
    return {
        (column.starts[0], column.starts[length - 1]): ""
        for column in references.columns
        for length in (2, 3)
        if length < len(column.path) and is_moved(column.path[:length])
    }


@dataclass
class _Writer:
    context: StatementContext
    _bodies: dict[tuple[Mount | None, Relation], str | None] = field(default_factory=dict)
    _under_way: set[tuple[Mount | None, Relation]] = field(default_factory=set)
    _bound: set[str] = field(default_factory=set)

    def written_out(self, references: References) -> str | None:
        """Returns None if the text names no view that reaches a share."""
        bodies = {t: body for t in references.tables if not t.is_written and (body := self._body_at(t.path))}
        if not bodies:
            return None
        text = tokens_of(references.sql)
        alone = _outermost_sources(text)
        for body in (body for table, body in bodies.items() if table.span[0] not in alone and body not in self._bound):
            # DuckDB would look for a column that has gone in the text around the view, so it must bind by itself.
            columns_of(as_subquery(body), self.context)
            self._bound.add(body)
        texts = dict(inline_view(text, table, body) for table, body in bodies.items())
        return with_replaced(references.sql, texts | qualifiers(references, lambda path: bool(self._body_at(path))))

    def _body_at(self, path: Path) -> str | None:
        context, mount = self.context, None
        if is_private(path, context):
            view = SearchPath({TEMP}).find(context.temporary_definitions()[1].relations_by_key, path)
        elif (mount := context.locate(path)) and not mount.share and not context.temporary(path):
            view = context.search_path_in(mount).find(self._definitions(mount).relations_by_key, path)
        else:
            return None
        if not (view and view.query):
            return None
        if (key := (mount, view)) not in self._bodies:
            if key in self._under_way:
                raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'"{view.name}" refers to itself')
            self._under_way.add(key)
            self._bodies[key] = self._body(mount, view)
        return self._bodies[key]

    def _body(self, home: Mount | None, view: Relation) -> str | None:
        """A temporary view has no `home`, and its names mean what they would in the statement."""
        self.context.connections.check_interrupt()
        written = _references_of((view.query or "").rstrip("; \n"))
        if view.shares:
            self._require_one_query(view, written)
            self._require_mounted(view.shares)
        places = {table.span: self._place(table.path, home, view) for table in written.tables}
        if not (view.shares or any(map(self._body_at, places.values()))):
            return None
        if home:
            macros, types = self._definitions(home).macros_by_key, self._definitions(home).types_by_key
            find = SearchPath({fold(home.name)}, (view.schema,)).find
            own = [(c.span, each[0]) for c in written.calls if not c.is_chained and (each := find(macros, c.path))]
            places |= {span: (home.name, found.schema, found.name) for span, found in own}
            self._require_same_meanings(home, view, [call for call in written.calls if call.span not in places])
            kinds = [((t.starts[0], t.end), kind) for t in written.types if (kind := find(types, t.path))]
            places |= {span: (home.name, found.schema, found.name) for span, found in kinds}
        # The view's list of names is applied below. Inside its text, such a name could hide a table's column.
        names = aliases_for(written, ["_" if column.name in view.aliases else column.name for column in view.columns])
        qualified = _references_of(with_replaced(written.sql, _quoted(places) | names))
        body = self.written_out(qualified) or qualified.sql
        aliases = ", ".join(map(quote_identifier, view.aliases))
        return f"SELECT * FROM ({body}\n) AS given ({aliases})" if aliases else body

    def _place(self, path: Path, home: Mount | None, view: Relation) -> Path:
        """Gives a relation its full name, so that no CTE, USE or ATTACH can put another in its place."""
        context = self.context
        if home is None:
            return place_of(path, context) or path
        relations = self._definitions(home).relations_by_key
        if found := SearchPath({fold(home.name)}, (view.schema,)).find(relations, path):
            return home.name, found.schema, found.name
        named = context.mount(path[0]) if len(path) > 1 else None
        if named and (not named.share or any(fold(share.alias) == fold(named.name) for share in view.shares)):
            return path
        if is_elsewhere(path, context) or not (len(path) < 3 or named):
            return path
        if named:
            raise missing_catalog(path[0])
        return home.name, *(view.schema, *path)[-2:]

    def _require_same_meanings(self, home: Mount, view: Relation, calls: Sequence[Call]) -> None:
        """These calls got no full name, so the session must find what the view means, and nothing of a share's."""
        context, macros = self.context, self._definitions(home).macros_by_key
        for call in calls:
            name, first = call.path[-1], fold(call.path[0])
            if len(call.path) > 1 and (context.mount(first) or first in ("system", TEMP, "pg_catalog")):
                continue
            found = meaning_of(kind_of(call), call.path, context)
            meant = SearchPath({fold(home.name)}, (view.schema,)).find(macros, [name])
            if meant and found != (home.name, meant[0].schema, meant[0].name):
                message = f'"{view.name}" calls the macro "{name}" with a dot, so it can be read only from its schema'
                raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, f"Write {name}(x) for x.{name}().")
            if is_shared(found, context):
                message = f'"{view.name}" calls "{name}", which is also a macro of the share that is in use'
                raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "USE another database first.")

    def _require_one_query(self, view: Relation, written: References) -> None:
        """The text may come from a file that someone else has made."""
        if written.problem or written.parameters or any(table.is_written for table in written.tables):
            raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, f'the text of "{view.name}" is not a query')

    def _require_mounted(self, shares: tuple[SavedShare, ...]) -> None:
        mounts = ((self.context.mount(share.alias), share) for share in shares)
        if not all(mount and mount.share and mount.share.share_id == share.share_id for mount, share in mounts):
            self.context.front.ask(NeedShares(shares))
            raise StaleError  # The statement comes again, with the new mounts.

    def _definitions(self, mount: Mount) -> Definitions:
        return self.context.read_definitions(mount)[1]


def _outermost_sources(text: StatementText) -> set[int]:
    """Returns where the first relation of each outermost FROM starts. No other relation's columns are in its scope."""
    words = [(index, token.value.upper()) for index, token in top_level(text.tokens) if token.kind is TokenKind.WORD]
    if any(word == "UPDATE" for _, word in words):
        return set()
    return {token.start + text.offset for at, word in words if word == "FROM" for token in text.tokens[at + 1 : at + 2]}


def _quoted(places: Mapping[Span, Path]) -> dict[Span, str]:
    return {span: quote_identifier(*place) for span, place in places.items()}
