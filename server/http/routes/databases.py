"""One's own databases, and the object explorer, which also looks into shares."""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import Query
from pydantic import Field, model_validator

from catalog.errors import SqlState, StatementError
from catalog.records import now
from policy.authoring.share_scripts import name_as_pattern, schema_as_pattern
from policy.sql.definitions import key_of
from policy.sql.quoting import fold, quote_identifier, quote_literal
from server.http.api_session import ApiSession, PathName, TheSession, find_relation
from server.http.middleware import READING_ROUTE, TheApp, guarded_router
from server.http.models import Account, Body, ColumnInfo, Done, Name, Rows, TableName

router = guarded_router("Databases")


class Database(Body):
    name: str


class Source(Body):
    """One of the caller's databases, or a share as ATTACH gives it."""

    database: Name | None = Field(default=None, description="The name of one of the caller's databases.")
    url: Name | None = Field(default=None, repr=False, description="A share's URL, in place of `database`.")
    view_as: Account | None = Field(default=None, description="For the share's owner.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.database is None) == (self.url is None) or (self.view_as and not self.url):
            raise ValueError("give either a database, or a url and perhaps view_as")
        return self


class TableInSource(TableName):
    source: Source = Field(description="The database or the share that has it.")


class TableEntry(Body):
    name: str
    kind: Literal["table", "view"]
    pattern: str = Field(description="The include pattern that names just this one.")
    comment: str | None = None
    column_comments: list[tuple[str, str]] = Field(default=[], description="Each column that has a comment, with it.")


class SchemaEntry(Body):
    name: str
    pattern: str = Field(description="The include pattern for all that it holds, now and later.")
    tables: list[TableEntry]


class TableDetail(Body):
    columns: list[ColumnInfo]
    comment: str | None


class Freshness(Body):
    """It never tells when something was committed, since that may have been to a hidden table or row."""

    kind: Literal["live", "snapshot", "mirror"] = Field(
        description="Whether the data follows each commit, is that of a manual share, or follows a source."
    )
    as_of: datetime | None = Field(description="When a snapshot was taken, or a mirror last read its source.")
    age_seconds: float | None
    is_replica: bool = Field(description="A replica gets new data a while after the primary.")


class FirstRows(Rows):
    row_count: int | None = Field(description="The number of all rows, for a table in one of the caller's databases.")


@router.get("/databases")
def list_databases(session: TheSession) -> list[Database]:
    """Lists the caller's own databases."""
    return [Database(name=mount.name) for mount in session.mounts.all]


@router.delete("/databases/{database}")
def drop_database(
    database: PathName,
    session: TheSession,
    app: TheApp,
    cascade: Annotated[bool, Query(description="Drops its shares too.")] = False,
    share: Annotated[list[Name] | None, Query(description="A share that may be dropped with it.")] = None,
) -> Done:
    """`DROP DATABASE`. With `cascade`, its shares go too. With each `share` named, it gets 409 if there is another."""
    with app.files.owner_lock(session.mounts.principal.user.id):  # No share is made between the look and the drop.
        for listed in session.records("LIST SHARES") if share else ():
            if fold(listed["source_db_name"]) == fold(database) and fold(listed["name"]) not in map(fold, share or ()):
                message = f'cannot drop database "{database}": it is also shared as "{listed["name"]}"'
                raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
        return session.run(f"DROP DATABASE {quote_identifier(database)}{' CASCADE' * (cascade or bool(share))}")


@router.post("/explorer/schemas", openapi_extra=READING_ROUTE)
def list_schemas(source: Source, session: TheSession) -> list[SchemaEntry]:
    """Lists schemas with their tables and views. It is a POST since a share's URL is a secret."""
    _, definitions = session.definitions(_opened(session, source))
    tables: dict[str, list[TableEntry]] = {schema.name: [] for schema in definitions.schemas}
    for relation in definitions.relations:
        pattern = name_as_pattern(relation.schema, relation.name)
        comments = [(column.name, column.comment) for column in relation.columns if column.comment]
        entry = TableEntry(
            name=relation.name, kind=relation.kind, pattern=pattern, comment=relation.comment, column_comments=comments
        )
        tables.setdefault(relation.schema, []).append(entry)
    return [SchemaEntry(name=name, pattern=schema_as_pattern(name), tables=found) for name, found in tables.items()]


@router.post("/explorer/freshness", openapi_extra=READING_ROUTE)
def read_freshness(source: Source, session: TheSession) -> Freshness:
    """Says how old the data is."""
    name = _opened(session, source)
    with session.as_statement() as caller, caller.store.read() as catalog:
        mount = caller.mounts.require(name)
        share = mount.share and catalog.shares.summary(mount.share.share_id)
        mirror = catalog.mirrors.get(mount.database_id)
        kind: Literal["live", "snapshot", "mirror"] = "mirror" if mirror else "live"
        as_of = mirror.data_as_of if mirror else None
        if share and share.snapshot_file:
            kind, as_of = "snapshot", catalog.shares.snapshot_as_of(share.id)
    age = max((now() - as_of).total_seconds(), 0) if as_of else None
    return Freshness(kind=kind, as_of=as_of, age_seconds=age, is_replica=caller.principal.is_on_replica)


@router.post("/explorer/columns", openapi_extra=READING_ROUTE)
def list_columns(table: TableInSource, session: TheSession) -> TableDetail:
    """Lists the columns of one table or view."""
    _, definitions = session.definitions(_opened(session, table.source))
    if database := table.source.database:
        relation = session.relation(database, definitions, table)
    else:
        relation = find_relation(definitions, table.schema_name, table.table_name)
    columns = [ColumnInfo(name=column.name, type=column.type, comment=column.comment) for column in relation.columns]
    return TableDetail(columns=columns, comment=relation.comment)


@router.post("/explorer/rows", openapi_extra=READING_ROUTE)
def list_rows(table: TableInSource, session: TheSession) -> FirstRows:
    """Returns the first rows of one table or view."""
    name = _opened(session, table.source)
    session.run(f"USE {quote_identifier(name)}")  # Otherwise an error's hint would suggest USE.
    path, key = quote_identifier(name, table.schema_name, table.table_name), key_of(table.schema_name, table.table_name)
    first = session.first_rows(path)
    # To count a view or a shared table, it would have to be run to its end.
    relation = session.definitions(name)[1].relations_by_key.get(key) if table.source.database else None
    count = session.value(f"SELECT count(*) FROM {path}") if relation and relation.kind == "table" else None
    return FirstRows(**first.model_dump(), row_count=count)


def _opened(session: ApiSession, source: Source) -> str:
    if source.url is None:
        return session.mounts.require(source.database or "").name
    alias = "share"
    while session.mounts.find(alias):
        alias += "_"
    who = source.view_as
    preview = f" (AS {who.grantee.kind} {quote_identifier(who.name)})" if who else ""
    session.run(f"ATTACH {quote_literal(source.url)} AS {quote_identifier(alias)}{preview}")
    return alias
