"""Puts a new file in the place of one of the owner's databases."""

from collections.abc import Iterator
from contextlib import closing

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions
from policy.sql.quoting import fold, quote_identifier
from server.engine.connections import Connections
from server.engine.duck.connection import Connection
from server.engine.duck.definitions_reader import read_definitions
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.sources.registry import Sources
from server.engine.transfer.apply_ddl import (
    MAX_LISTED_OBJECTS,
    TRANSIENT_ERRORS,
    cannot_copy,
    copy_rows,
    define_all,
    in_any_order,
    private_catalog,
    working_connection,
)
from server.engine.transfer.ddl import ObjectDdl, qualified
from server.engine.transfer.ddl_of_database import read_ddl
from server.ipc.callbacks import ReadyToSwap
from server.ipc.file_requests import SwapFile


def swap_file(request: SwapFile, engine: Engine, connections: Connections, front: FrontClient) -> list[Notice]:
    """Swaps the file. Commits wait throughout and then fail, since one that landed in the old file would be lost."""
    sources, notices = engine.sources, []
    with sources.committing():
        if request.keep_schemas or request.guarded:
            with (
                private_catalog(sources, request.path) as catalog,
                working_connection(engine.instance, connections) as connection,
            ):
                if request.keep_schemas:
                    notices = _keep_schemas(connection, sources.database(request.database_id).name, catalog, request)
                connection.use(EMPTY_CATALOG)
                if request.guarded:
                    definitions = read_definitions(connection, catalog)
                    _check_shares(request, sources, Source(catalog, request.name, definitions))
                connection.run(f"CHECKPOINT {quote_identifier(catalog)}")
        connections.check_interrupt()
        engine.set_holdings(front.ask(ReadyToSwap()))
    return notices


def _keep_schemas(connection: Connection, old: str, new: str, request: SwapFile) -> list[Notice]:
    ddl, kept = read_ddl(connection, old), set(map(fold, request.keep_schemas))
    for name in request.keep_schemas:
        if (fold(name),) not in ddl.paths:
            raise StatementError(SqlState.INVALID_SCHEMA_NAME, f'"{old}" has no schema "{name}" to keep')

    def is_kept(entry: ObjectDdl) -> bool:
        return fold(entry.path[0]) in kept and entry.path != (DEFAULT_SCHEMA,)

    displaced = list(filter(is_kept, read_ddl(connection, new).entries))
    # They are dropped one by one, since CASCADE would also drop whatever uses them in the other schemas.
    _, failures = in_any_order(reversed(displaced), lambda entry: connection.run(entry.drop(new)))
    if failures:
        message = f"{failures[0][0].label} of the new database is in a kept schema, and another schema depends on it"
        raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
    entries = ddl.moved(old, is_kept)
    done, failures = define_all(connection, new, (entry for entry in entries if entry.kind != "TRIGGER"))
    if not failures:
        for table in (entry for entry in done if entry.kind == "TABLE"):
            copy_rows(connection, table, qualified(old, table.path), new)
        _, failures = define_all(connection, new, (entry for entry in entries if entry.kind == "TRIGGER"))
    if failures:
        raise cannot_copy(failures, "KEEP SCHEMA leaves nothing behind. Change or drop it first.")
    schemas = sorted({entry.path[0] for entry in displaced if entry.kind != "SCHEMA"})
    return [Notice(f'the new database has a schema "{name}" too, which the kept one replaces') for name in schemas]


def _check_shares(request: SwapFile, sources: Sources, new: Source) -> None:
    try:
        old = sources.live(request.database_id).source
    except StatementError as error:
        raise StatementError(error.sqlstate, error.message, "Add FORCE to replace it all the same.") from None
    problems = []
    for share, policy in request.guarded.items():
        for view in policy.secure_views:
            if (cause := _why_broken(view, new, sources)) and not _why_broken(view, old, sources):
                problems.append(f'break secure view "{view.schema}.{view.name}" of share "{share}" ({cause})')
        exposed = _exposed(policy, old.definitions, new.definitions)
        problems += [f'expose {label} in share "{share}"' for label in exposed]
    if problems:
        more = f"; and {len(problems) - MAX_LISTED_OBJECTS} more" if len(problems) > MAX_LISTED_OBJECTS else ""
        message = f'replacing "{request.name}" would {"; ".join(problems[:MAX_LISTED_OBJECTS])}{more}'
        hint = "Change the share first, use KEEP SCHEMA for what the build lacks, or add FORCE."
        raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message, hint)


def _why_broken(view: SecureView, source: Source, sources: Sources) -> str | None:
    with sources.lock, closing(CatalogBuilder(sources.connection)) as builder:
        try:
            compile_secure_view(view, source, builder)
        except StatementError as error:
            if error.sqlstate in TRANSIENT_ERRORS:
                raise
            return error.message.replace(source.catalog, source.database_name)
    return None


def _exposed(policy: Policy, old: Definitions, new: Definitions) -> Iterator[str]:
    """Yields what the share would newly expose. That includes a table that replaces a view, since its rows are raw."""
    before = policy.expose(old).relations_by_key
    for key, relation in policy.expose(new).relations_by_key.items():
        label = f'{relation.kind} "{relation.schema}.{relation.name}"'
        if key not in before:
            yield label
        elif (before[key].kind, relation.kind) == ("view", "table"):
            yield f"{label}, which was a view,"
