"""Mirrors: the databases that follow a DuckLake, a folder of Parquet files or a PostgreSQL database."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from catalog.errors import SqlState, StatementError
from policy.authoring.share_scripts import name_as_pattern, schema_as_pattern
from policy.sql.quoting import fold, quote_identifier, quote_literal
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Done, Name, Record, Text
from server.http.routes.databases import SchemaEntry, TableEntry

router = guarded_router("Sources")


class Mirror(Record):
    database_name: str
    url: str
    tables: str | None
    refresh_seconds: int | None
    secrets: list[str]
    state: Literal["creating", "refreshing", "ok", "failed", "paused"]
    progress: str | None
    data_as_of: datetime | None
    age_seconds: int | None
    changed_at: datetime | None
    error: str | None = Field(description="Why the latest refresh failed, or why the mirror is paused.")


class SourcePlace(Body):
    url: Name = Field(
        repr=False,
        examples=["s3://bucket/prefix/"],
        description="A DuckLake, a folder of Parquet files or a PostgreSQL database.",
    )
    secrets: list[Name] = Field(default=[], description="The names of at most one secret of each type.")


class SourceSettings(Body):
    tables: Text | None = Field(default=None, description="Patterns, separated by commas. Null takes every table.")
    refresh_seconds: int | None = Field(default=None, gt=0, description="With null, only a request refreshes it.")


class NewMirror(SourcePlace, SourceSettings):
    database_name: Name = Field(description="The name of the new database.")


class SourceChange(SourceSettings):
    """What is left out stays as it is."""

    url: Name | None = Field(default=None, repr=False, description="A new owner must give it again.")
    secrets: list[Name] = Field(default=[], description="They take the place of all the earlier ones.")


class SourceContents(Done):
    schemas: list[SchemaEntry]


@router.get("/sources")
def list_sources(session: TheSession) -> list[Mirror]:
    """`SHOW SOURCES`. It has the progress of each first reading and refresh that is under way."""
    return [Mirror(**record) for record in session.records("SHOW SOURCES")]


@router.post("/source-tables")
def describe_source(place: SourcePlace, session: TheSession) -> SourceContents:
    """`DESCRIBE SOURCE`. It copies nothing."""
    done = session.run(f"DESCRIBE SOURCE {quote_literal(place.url)} {_options(place)}")
    tables: dict[str, list[TableEntry]] = {}
    for row in session.last_records():
        entry = TableEntry(name=row["name"], kind=row["kind"], pattern=name_as_pattern(row["schema_name"], row["name"]))
        tables.setdefault(row["schema_name"], []).append(entry)
    schemas = [SchemaEntry(name=name, pattern=schema_as_pattern(name), tables=found) for name, found in tables.items()]
    return SourceContents(notices=done.notices, schemas=schemas)


@router.post("/sources")
def create_mirror(mirror: NewMirror, session: TheSession) -> Done:
    """`CREATE DATABASE … FROM SOURCE`. It answers once all is read. If the caller hangs up, no database is made."""
    name = quote_identifier(mirror.database_name)
    return session.run(f"CREATE DATABASE {name} FROM SOURCE {quote_literal(mirror.url)} {_options(mirror)}")


@router.patch("/sources/{database}")
def alter_source(database: PathName, change: SourceChange, session: TheSession) -> Done:
    """`ALTER DATABASE … SET SOURCE`."""
    url = [f"URL {quote_literal(change.url)}"] if change.url else []
    if not (options := _options(change, *url)):
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, "give url, tables, refresh_seconds or secrets")
    return session.run(f"ALTER DATABASE {quote_identifier(database)} SET SOURCE {options}")


@router.post("/sources/{database}/refresh")
def refresh_mirror(
    database: PathName,
    session: TheSession,
    force: Annotated[bool, Query(description="Refreshes even if that breaks a share or opens it.")] = False,
) -> Done:
    """`REFRESH DATABASE`. Without `force`, it gets 409 if it would break a share or open it."""
    # For a database with no source, the statement would do nothing and succeed.
    if fold(database) not in (fold(mirror.database_name) for mirror in list_sources(session) if mirror.data_as_of):
        raise StatementError(SqlState.UNDEFINED_OBJECT, f'you have no mirror named "{database}"')
    return session.run(f"REFRESH DATABASE {quote_identifier(database)}{' FORCE' * force}")


def _options(body: SourcePlace | SourceChange, *first: str) -> str:
    given, options = body.model_dump(exclude_unset=True), list(first)
    if "secrets" in given:
        options += [f"SECRET {quote_identifier(name)}" for name in body.secrets] or ["NO SECRET"]
    if "tables" in given and (given["tables"] is not None or isinstance(body, SourceChange)):
        options.append(f"TABLES {quote_literal('*.*' if given['tables'] is None else given['tables'])}")
    if "refresh_seconds" in given:
        seconds = given["refresh_seconds"]
        options.append(f"REFRESH EVERY '{seconds} seconds'" if seconds else "REFRESH MANUAL")
    return f"({', '.join(options)})" if options else ""
