"""Decides where a statement runs, and whether through the gate.

A query on one share runs in that share's engine. Whatever mixes a share with anything else runs in the user's own
engine, on streams of the share's rows. Only a builder's statement there skips the gate.
"""

from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.rewrite.references import Call, Path, References
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import fold
from policy.sql.search_path import SearchPath
from server.engine.duck.connection import TEMP
from server.engine.pg_catalog.installer import is_system_name
from server.engine.statement_context import StatementContext
from server.ipc.requests import Query
from server.ipc.values import Mount

_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst")


@dataclass(frozen=True)
class Route:
    """In whose engine a statement runs, and whether it must pass the gate."""

    owner_id: str
    is_gated: bool
    share: Mount | None = None
    """The share in whose share catalog the statement runs, if there is one."""


def choose_route(query: Query, references: References, context: StatementContext) -> Route:
    session, current = context.session, context.current
    in_share = current is not None and current.share is not None
    shares: set[Mount] = set()
    needs_own = not query.is_query or (references.problem is not None and not in_share)
    engines: set[str] = set()
    for table in references.tables:
        if held := context.temporary(table.path):
            engines.update(held.engines)
            continue
        mount = None if is_private(table.path, context) else context.locate(table.path)
        if mount and mount.share and table.is_written and not (references.is_temporary and session.is_builder):
            error = read_only_share(mount)
            error.position = table.span[0] + 1
            raise error
        if system_name(table.path, context) is None:
            if mount and mount.share and not table.is_written:
                shares.add(mount)
            else:
                needs_own = True
    for path in (*(call.path for call in references.calls), *(name.path for name in references.types)):
        if len(path) > 1 and (named := context.mount(path[0])):
            shares |= {named} if named.share else set()
            needs_own |= named.share is None
    needs_own |= any(_is_builders(call, in_share, context) for call in references.calls)
    if (
        current
        and in_share
        and (not shares or (current not in shares and _calls_macro_of(current, references, context)))
    ):
        shares.add(current)
    # The rows of a temporary table enter no other owner's engine than the one that made them.
    has_others_rows = not engines <= {share.owner_id for share in shares}
    if session.is_builder and (needs_own or has_others_rows or not shares):
        return Route(session.user_id, is_gated=False)
    has_listing = any(is_listing(table.path, context) for table in references.tables)
    if len(shares) == 1 and not (has_others_rows or has_listing):
        (share,) = shares
        return Route(share.owner_id, is_gated=True, share=share)
    return Route(session.user_id, is_gated=True)


def is_private(path: Path, context: StatementContext) -> bool:
    """Whether a name is one of a builder's files or temporary tables, which come before any share's."""
    if not context.session.is_builder:
        return False
    if len(path) == 1 and fold(path[0]).endswith(_FILE_ENDINGS):
        return True
    if not context.connections.has_temporary_objects:
        return False
    temporary = context.connections.temporary_definitions()[1].relations_by_key
    return SearchPath({TEMP}).find(temporary, path) is not None


def system_name(path: Path, context: StatementContext) -> tuple[str | None, str] | None:
    """Returns the schema and the name of the system table that a path names, or None if it names none."""
    schema, name = split_system_path(path, context)
    return (schema, name) if is_system_name(schema, name) else None


def split_system_path(path: Path, context: StatementContext) -> tuple[str | None, str]:
    *qualifier, name = map(fold, path)
    if qualifier and (qualifier[0] == "system" or (len(qualifier) == 2 and context.mount(qualifier[0]))):
        del qualifier[0]
    return None if qualifier in ([], [DEFAULT_SCHEMA]) else ".".join(qualifier), name


def read_only_share(mount: Mount) -> StatementError:
    message = f'cannot write to "{mount.name}": a share is read-only'
    return StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, message)


def is_listing(path: Path, context: StatementContext) -> bool:
    """Whether a table lists other shares' URLs or other statements, which must stay out of a share's engine."""
    schema, name = split_system_path(path, context)
    return schema == "md_information_schema" or (name == "pg_stat_activity" and schema in (None, "pg_catalog"))


def _calls_macro_of(mount: Mount, references: References, context: StatementContext) -> bool:
    paths = [call.path for call in references.calls if fold(call.path[-1]) not in functions.ALLOWED]
    find = context.search_path_in(mount).find
    return any(context.locate(p) == mount and find(context.read_definitions(mount)[1].macros_by_key, p) for p in paths)


def _is_builders(call: Call, in_share: bool, context: StatementContext) -> bool:
    """Whether only the builder's own connection can make this call: it reads a file, or may be their macro."""
    name = fold(call.path[-1])
    if system_name(call.path, context) or (len(call.path) > 1 and context.mount(call.path[0])):
        return False
    if call.is_table and name in functions.REFUSED_TABLE:
        return True
    return not in_share and name not in (functions.TABLE if call.is_table else functions.ALLOWED)
