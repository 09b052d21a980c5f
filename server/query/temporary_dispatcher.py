"""Runs the statements that change a session's temporary objects, each as queries that take the usual path."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import new_id
from policy.rewrite.inlining import renamed_sql
from policy.sql.definitions import Column
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText
from policy.statements.bare_numerics import sized_type, with_sized_casts
from policy.statements.temporary import (
    Create,
    Delete,
    Drop,
    Insert,
    TemporaryStatement,
    Truncate,
    Tune,
    Update,
    parse_temporary,
)
from server.ipc.callbacks import NeedCopyData
from server.ipc.load_options import Load
from server.ipc.replies import Bound, Description, Fetched, Opened, RowsInserted
from server.ipc.requests import (
    ArrowRows,
    BindDefinition,
    Output,
    Query,
    ReadCopyData,
    Transaction,
)
from server.ipc.values import TemporaryObject
from server.pgtypes.copy_out import CopyFormat
from server.query import temporary_queries as queries
from server.query.access.temporary_objects import Held, TemporaryObjects
from server.query.access_log import LoggedStatement
from server.query.cursors import RemoteCursor
from server.query.temporary_listing import ListingDispatcher
from server.supervisor.engine_client import OnMessage

# The rows of an `executemany` are sent this many parameters at a time. DuckDB takes longer for each of many more.
_PARAMETERS_PER_QUERY = 500
# An engine reads all of a COPY before its size is known. Text is seldom this many times as large as its values.
_MAX_COPY_GROWTH = 4


class TemporaryDispatcher(ListingDispatcher):
    """A builder who may write has DuckDB's temporary objects instead, except for views and macros over a share."""

    def describe(self, query: Query, text: StatementText) -> Description:
        match self._parse(query, text):
            case Create(kind="table", body=StatementText() as body) if query.parameter_oids:
                described = self._describe_part(query, body, text)
            case Insert() as insert if query.parameter_oids:
                described = super().describe(self._inserted(insert, query, text), text)
            case Update() as update if query.parameter_oids:
                described = super().describe(_with_sql(query, self._updated(update)[0]), text)
            case Delete() as delete if query.parameter_oids:
                described = super().describe(_with_sql(query, queries.remaining_sql(delete)), text)
            case None:
                return super().describe(query, text)
            case _:
                return Description((None,) * len(query.parameter_oids), None)
        return replace(described, columns=None)

    def open(
        self,
        query: Query,
        text: StatementText,
        transaction: Transaction,
        on_message: OnMessage,
        fetch: tuple[int, Output] | None,
        copy_data: Callable[[NeedCopyData], bytes] | None = None,
    ) -> tuple[RemoteCursor, Fetched]:
        is_wrapped = query.is_query and (fetch is None or isinstance(fetch[1], CopyFormat))  # As in DECLARE and COPY.
        fill = partial(self._fill, text=text, transaction=transaction)
        tag: str | None = None
        match None if is_wrapped else self._parse(query, text):
            case Create(kind="table") as create:
                tag = self._create_table(create, query, text, fill)
            case Create() as create:
                tag = self._define(create, query, text)
            case Insert(table) if query.load:
                assert copy_data
                self._copy(self._table(table), query.load, copy_data, fill, on_message)
                self._require_unique(table, text, transaction)
                tag = "COPY"
            case Insert() as insert:
                tag = self._insert(insert, query, text, fill, on_message)
                self._require_unique(insert.table, text, transaction)
            case Update(table) as update:
                self._require_row_by_row(update, query, text)
                every, changed = (_with_sql(query, sql) for sql in self._updated(update))
                tag = f"UPDATE {self._count(changed, text, transaction)}"
                fill(self._table(table).emptied(), every)
                self._require_unique(table, text, transaction)
            case Delete(table) as delete:
                self._require_row_by_row(delete, query, text)
                before = self._table(table)
                after = fill(before.emptied(), _with_sql(query, queries.remaining_sql(delete)))
                tag = f"DELETE {before.row_count - after.row_count}"
            case Truncate(table):
                self._objects.put(self._table(table).emptied())
                tag = "TRUNCATE TABLE"
            case Tune(command, table, columns):
                queries.named_columns(self._table(table).described, columns)
                tag = command
            case Drop() as drop:
                tag = self._drop(drop, text)
        if tag is None:
            self._renew_listing(query)
            return super().open(query, text, transaction, on_message, fetch, copy_data)
        on_message(opened := Opened(None, tag))
        done = Fetched(0, is_exhausted=True)
        return RemoteCursor(None, 0, opened, True, self.log, LoggedStatement(text), lambda: None, lambda *_: done), done

    @property
    def _objects(self) -> TemporaryObjects:
        return self.links.temporary

    @property
    def _writes_in_engine(self) -> bool:
        return self.mounts.principal.is_builder and not self.mounts.principal.read_only

    def _parse(self, query: Query, text: StatementText) -> TemporaryStatement | None:
        has_only_own = self._writes_in_engine and not any(mount.share for mount in self.mounts.all)
        is_from_file = query.load and (query.load.file is not None or query.load.new_table)
        if query.explanation or is_from_file or (has_only_own and not self._objects.described):
            return None
        try:
            found = parse_temporary(
                text, lambda path: bool(self._objects.find(path)), self.links.session_info().postgres_dialect
            )
        except StatementError:
            if self._writes_in_engine:  # DuckDB's grammar is wider, and has its own errors.
                return None
            raise
        if isinstance(found, Create) and found.kind == "table" and self._writes_in_engine:
            if self._objects.find([found.name]):
                raise _exists(found)
            return None
        return found

    def _create_table(
        self, statement: Create, query: Query, text: StatementText, fill: Callable[[Held, Query], Held]
    ) -> str:
        if not self._may_create(statement):
            return "CREATE TABLE"
        types = [column.type or "" for column in statement.columns]
        if self.links.session_info().postgres_dialect:
            types = [each and sized_type(each) for each in types]
            statement = replace(statement, body=statement.body and with_sized_casts(statement.body))
        if statement.body is None:
            nulls = "SELECT " + ", ".join(f"CAST(NULL AS {each})" for each in types)
            pairs = zip(statement.columns, types, strict=True)
            # In a WHERE, DuckDB refuses an `unnest` or an aggregate, which would change the number of rows.
            tests = "".join(
                f" AND CAST({column.default} AS {each}) IS NULL" for column, each in pairs if column.default
            )
            with _calling_where("DEFAULT"):
                found = self._describe_made(Query(f"{nulls} WHERE true{tests}", is_query=True), text).columns or ()
        else:
            found = self._describe_part(query, statement.body, text).columns or ()
        held = self._new(statement, _columns(statement, found))
        if statement.body is None or not statement.with_data:
            self._objects.put(held)
            return "CREATE TABLE AS" if statement.body else "CREATE TABLE"
        names = ", ".join(quote_identifier(column.name) for column in held.described.columns)
        sql = f"SELECT * FROM ({statement.body.text}\n) AS given ({names})"
        without_columns = replace(held, described=replace(held.described, columns=()))
        return f"SELECT {fill(without_columns, _with_sql(query, sql)).row_count}"

    def _define(self, statement: Create, query: Query, text: StatementText) -> str | None:
        assert statement.body
        tag, body, names = f"CREATE {statement.kind.upper()}", statement.body.text, [c.name for c in statement.columns]
        request = BindDefinition(body, statement.name, statement.kind == "macro", statement.is_scalar, tuple(names))
        bound = self._bind(request, text)
        if self._writes_in_engine and not (bound.reads_share or self._objects.find([statement.name], statement.kind)):
            return None
        logged = LoggedStatement(text, bound.share_used)
        with self.log.noting(logged, only_failures=True):
            if bound.refusal:
                raise bound.refusal
            if not self._may_create(statement):
                return tag
            queries.require_distinct(names)
        columns = tuple(Column(name, "") for name in names)
        if statement.kind == "view":
            columns = _columns(statement, self._describe_part(Query("", True), statement.body, text).columns or ())
            # A column with no alias, such as that of `count(*)`, has another name in a subquery.
            inside = self._describe_made(Query(f"SELECT * FROM ({body}\n) AS given", True), text).columns or ()
            if (inner_names := tuple(column.name for column in inside)) != tuple(column.name for column in columns):
                bound = self._bind(replace(request, column_names=inner_names), text)
            bound = replace(bound, sql=renamed_sql(bound.sql, inside, columns))
        with self.log.noting(logged):
            held, chunks = self._new(statement, columns), (bound.sql.encode(), bound.inputs)
            self._objects.charge(sum(map(len, chunks)))
            self._objects.put(replace(held, chunks=chunks))
        return tag

    def _may_create(self, statement: Create) -> bool:
        if fold(statement.name).startswith(GENERATED_PREFIX):
            raise StatementError(SqlState.RESERVED_NAME, f'names that start with "{GENERATED_PREFIX}" are reserved')
        existing = self._objects.find([statement.name], statement.kind)
        if existing and statement.if_not_exists:
            self.client.notice(Notice(f"{_exists(statement).message}, skipping"))
            return False
        if existing and not (statement.or_replace and existing.described.kind == statement.kind):
            raise _exists(statement)
        return True

    def _new(self, statement: Create, columns: tuple[Column, ...]) -> Held:
        described = TemporaryObject(new_id(), statement.kind, statement.name, columns, statement.is_scalar)
        held = Held(queries.with_keys(described, statement.keys), on_commit=statement.on_commit)
        self._objects.charge(held.own_bytes)
        return held

    def _insert(
        self,
        statement: Insert,
        query: Query,
        text: StatementText,
        fill: Callable[[Held, Query], Held],
        on_message: OnMessage,
    ) -> str:
        def add(statement: Insert, query: Query) -> int:
            before = self._objects.require_readable(self._table(statement.table))
            return fill(before, self._inserted(statement, query, text)).row_count - before.row_count

        if not query.rows:
            return f"INSERT 0 {add(statement, query)}"
        if isinstance(statement.source, StatementText):
            for values in query.rows:
                on_message(RowsInserted(1, add(statement, replace(query, values=values))))
            return "INSERT"
        step = max(_PARAMETERS_PER_QUERY // len(query.parameter_oids), 1)
        for start in range(0, len(query.rows), step):
            sets = query.rows[start : start + step]
            together, rows = queries.repeated(query, statement.source, sets)
            add(replace(statement, source=rows), together)
            on_message(RowsInserted(len(sets), len(statement.source)))
        return "INSERT"

    def _inserted(self, statement: Insert, query: Query, text: StatementText) -> Query:
        table = self._in_dialect(self._table(statement.table).described)
        targets = queries.named_columns(table, statement.columns)
        if isinstance(statement.source, StatementText):
            queries.require_width(len(self._describe_part(query, statement.source, text).columns or ()), targets)
            source = statement.source.text
        else:
            source = queries.values_sql(statement.source, targets)
        return _with_sql(query, queries.inserted_sql(table, targets, source))

    def _updated(self, statement: Update) -> tuple[str, str]:
        return queries.updated_sql(self._in_dialect(self._table(statement.table).described), statement)

    def _require_row_by_row(self, statement: Update | Delete, query: Query, text: StatementText) -> None:
        table = self._in_dialect(self._table(statement.table).described)
        with _calling_where(type(statement).__name__.upper()):
            self._describe_made(_with_sql(query, queries.row_by_row_sql(table, statement)), text)

    def _in_dialect(self, table: TemporaryObject) -> TemporaryObject:
        return queries.in_postgres_dialect(table) if self.links.session_info().postgres_dialect else table

    def _require_unique(self, path: Sequence[str], text: StatementText, transaction: Transaction) -> None:
        """The rows are already in the table. The rollback that follows any error takes them out."""
        table = self._table(path).described
        for key in table.keys:
            if self._count(Query(queries.duplicate_sql(table, key), is_query=True), text, transaction):
                message = f'duplicate key value violates unique constraint "{key.name}"'
                raise StatementError(SqlState.UNIQUE_VIOLATION, message)

    def _count(self, query: Query, text: StatementText, transaction: Transaction) -> int:
        try:
            return super().open(query, text, transaction, lambda _: None, (0, ArrowRows()))[1].row_count
        except StatementError as error:
            raise replace(error, position=None) from None

    def _fill(self, held: Held, query: Query, text: StatementText, transaction: Transaction) -> Held:
        """Adds a query's rows to a table. One that has no columns yet takes the query's."""
        chunks, table = list[bytes](), held.described
        not_null = tuple((index, column.name) for index, column in enumerate(table.columns) if not column.nullable)
        fetch, query = (0, ArrowRows(not_null)), replace(query, with_collations=not table.columns)
        try:
            with self._keeping(chunks) as keep:
                cursor, fetched = super().open(query, text, transaction, keep, fetch)
        except StatementError as error:
            raise replace(error, position=None) from None
        assert cursor.link and cursor.link.session
        accesses = held.accesses.union(cursor.accesses)
        table = replace(
            table,
            columns=table.columns or queries.storable(cursor.opened.columns or ()),
            shares=tuple(sorted({access.mount_name for access in accesses if access.mount_name})),
            engines=tuple(sorted({*table.engines, cursor.link.engine.config.owner_id})),
        )
        row_count, identity = held.row_count + fetched.row_count, cursor.link.session.identity
        if held.identity not in (None, identity):  # It changed while the query waited for its turn.
            self._objects.require_readable(held)
        self._objects.put(held := Held(table, (*held.chunks, *chunks), row_count, identity, accesses, held.on_commit))
        return held

    def _copy(
        self,
        held: Held,
        load: Load,
        copy_data: Callable[[NeedCopyData], bytes],
        fill: Callable[[Held, Query], Held],
        on_message: OnMessage,
    ) -> None:
        chunks, budget = list[bytes](), self._objects.budget
        left_bytes = budget.connection_bytes * _MAX_COPY_GROWTH

        def answer(callback: object, send: OnMessage) -> object:
            nonlocal left_bytes
            if not isinstance(callback, NeedCopyData):
                return self.answer(callback, send)
            left_bytes -= len(block := copy_data(callback))
            if left_bytes < 0:
                raise budget.exceeded()
            return block

        table = self._objects.require_readable(held).described
        given = queries.named_columns(table, load.table.columns)
        needs_defaults = any(column.default and column not in given for column in table.columns)
        read = replace(table, id=new_id(), columns=given, keys=()) if needs_defaults else table
        with self._keeping(chunks) as keep:
            loaded = self.ask_own(ReadCopyData(load, read), answer, keep)
        if needs_defaults:  # A default is SQL, so a query adds it. For that query, the table holds only the new rows.
            self._objects.put(Held(read, tuple(chunks)))
            table = self._in_dialect(table)
            targets = queries.named_columns(table, load.table.columns)
            fill(held, Query(queries.inserted_sql(table, targets, f"FROM {queries.name_of(table)}"), is_query=True))
        else:
            self._objects.put(
                replace(held, chunks=(*held.chunks, *chunks), row_count=held.row_count + loaded.row_count)
            )
        on_message(loaded)

    @contextmanager
    def _keeping(self, chunks: list[bytes]) -> Iterator[OnMessage]:
        def keep(message: object) -> None:
            if isinstance(message, bytearray):
                self._objects.charge(len(message))
                chunks.append(bytes(message))

        try:
            yield keep
        except StatementError as error:
            # The error and its frames refer to each other, so they would keep the rows until a garbage collection.
            traceback.clear_frames(error.__traceback__)
            chunks.clear()
            raise

    def _drop(self, statement: Drop, text: StatementText) -> str | None:
        """Returns None if it names anything else, which an engine then drops or refuses."""
        found = [(path, self._objects.find(path, statement.kind)) for path in statement.names]
        missing = [path for path, held in found if held is None]
        if missing and len(missing) < len(found) and not statement.if_exists:
            message = f'"{missing[0][-1]}" is not a temporary {statement.kind}, so it cannot be dropped with one'
            raise StatementError(SqlState.UNDEFINED_TABLE, message)
        if missing and (self.mounts.principal.is_builder or not statement.if_exists or statement.kind == "macro"):
            return None
        if any(self._bind(BindDefinition(f"FROM {quote_identifier(*path)}"), text).reads_share for path in missing):
            return None
        for path, held in found:
            if held is None:
                self.client.notice(Notice(f'{statement.kind} "{path[-1]}" does not exist, skipping'))
            elif held.described.kind != statement.kind:
                raise StatementError(SqlState.WRONG_OBJECT_TYPE, f'"{path[-1]}" is not a {statement.kind}')
            else:
                self._objects.drop(held)
        return f"DROP {statement.kind.upper()}"

    def _table(self, path: Sequence[str]) -> Held:
        held = self._objects.find(path)
        if held is None or held.described.kind != "table":
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, f'"{path[-1]}" is not a table')
        return held

    def _bind(self, request: BindDefinition, text: StatementText) -> Bound:
        return self.retrying(lambda: self._call(self._first_engine(text), request, lambda _: None, self.answer)[1])

    def _describe_part(self, query: Query, part: StatementText, text: StatementText) -> Description:
        try:
            return super().describe(_with_sql(query, part.text), text)
        except StatementError as error:
            raise replace(error, position=error.position and error.position + part.offset) from None

    def _describe_made(self, query: Query, text: StatementText) -> Description:
        try:
            return super().describe(query, text)
        except StatementError as error:
            raise replace(error, position=None) from None


@contextmanager
def _calling_where(clause: str) -> Iterator[None]:
    """Names what the user wrote, in an error about a condition that the server made of it."""
    try:
        yield
    except StatementError as error:
        raise replace(error, message=error.message.replace("WHERE clause cannot", f"{clause} cannot")) from None


def _with_sql(query: Query, sql: str) -> Query:
    return replace(query, sql=sql, is_query=True, rows=())


def _columns(statement: Create, found: Sequence[Column]) -> tuple[Column, ...]:
    if len(statement.columns) > len(found):
        raise StatementError(SqlState.SYNTAX_ERROR, "too many column names were specified")
    named = [
        Column(given.name, column.type, given.nullable, given.default)
        for given, column in zip(statement.columns, found, strict=False)
    ]
    columns = queries.storable((*named, *found[len(named) :]))
    queries.require_distinct([column.name for column in columns])
    return columns


def _exists(statement: Create) -> StatementError:
    if statement.kind == "macro":
        return StatementError(SqlState.DUPLICATE_OBJECT, f'macro "{statement.name}" already exists')
    return StatementError(SqlState.DUPLICATE_TABLE, f'relation "{statement.name}" already exists')
