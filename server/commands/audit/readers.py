"""SHOW READERS, and SHOW MACROS. They read only the catalog's records, in the engine of whoever asks."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from catalog.errors import SqlState, StatementError
from catalog.names import name_key
from catalog.records import now
from policy.authoring.macro_scripts import create_macro
from policy.enforce.identity import Identity
from policy.lint.exposure_rows import ExposedColumn
from policy.postgres.time_input import time_literal
from policy.sql.definitions import Column, Key, key_of
from policy.statements.shares import ShowMacros, ShowReaders
from server.commands.audit.replay import Replay, Showing, Step
from server.commands.audit.shares import AuditedShare, audited_share, named_shares
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.ipc.audit_requests import FindPastExposure, ResolveTime

READER_COLUMNS = (
    *(Column(name, "VARCHAR") for name in ("user_name", "schema_name", "table_name", "column_name", "exposure")),
    Column("rows_filtered", "BOOLEAN"),
)
MACRO_COLUMNS = tuple(Column(name, "VARCHAR") for name in ("schema_name", "macro_name", "sql"))

# The rows are made in the front process, which serves everyone. This bounds the memory that they take.
_MAX_ROWS = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def show_readers(caller: Caller, statement: ShowReaders) -> Reply:
    with caller.store.read() as catalog:
        shares = named_shares(catalog, caller.principal, statement.owner, statement.share)
    if statement.as_of is None and all(share.dropped_at for share in shares):
        raise StatementError(SqlState.UNDEFINED_OBJECT, f'share "{statement.share}" has been dropped', "Add AS OF.")
    caller.sources.record(shares[-1].owner_id)
    moment = now() if statement.as_of is None else _past_moment(caller, statement.as_of, shares[0])
    existing = [s for s in shares if s.records_begin <= moment and (s.dropped_at is None or moment < s.dropped_at)]
    table = key_of(*statement.table) if statement.table else None
    rows = _rows(caller, step_at(caller, existing[-1].id, moment, table), table) if existing else []
    return Reply(f"SELECT {len(rows)}", READER_COLUMNS, rows)


def show_macros(caller: Caller, statement: ShowMacros) -> Reply:
    with caller.store.read() as catalog:
        share = audited_share(catalog, caller, statement.owner, statement.share)
    caller.sources.record(share.owner_id)
    showing = step_at(caller, share.id, now(), None).showing
    rows = [(each[0].schema, each[0].name, create_macro(each)) for each in showing.macros()] if showing else []
    return Reply(f"SELECT {len(rows)}", MACRO_COLUMNS, rows)


def exposures(
    caller: Caller, showing: Showing, identities: Collection[Identity], table: Key | None
) -> dict[Identity, list[ExposedColumn]]:
    request = FindPastExposure(showing.policy, showing.database_name, showing.definitions, tuple(identities), table)
    found = caller.dispatcher.retrying(lambda: caller.dispatcher.ask_own(request))
    return dict(zip(request.identities, found, strict=True))


def before_records(share: AuditedShare) -> StatementError:
    message = f'the records of share "{share.name}" begin at {share.records_begin.isoformat(" ")}'
    hint = "They begin when a share is made or the server is upgraded, and are kept for --history-days."
    return StatementError(SqlState.INVALID_PARAMETER_VALUE, message, hint)


def step_at(caller: Caller, share_id: str, moment: datetime, table: Key | None) -> Step:
    with caller.store.read() as catalog:
        replay = Replay(catalog, share_id, moment, moment, table)
    return next(replay.steps())


def _rows(caller: Caller, step: Step, table: Key | None) -> list[tuple[object, ...]]:
    if step.showing is None:
        return []
    relations = step.showing.definitions.relations_by_key
    tables = [each for key, each in relations.items() if each.kind == "table" and table in (None, key)]
    if table and not tables:
        raise StatementError(SqlState.UNDEFINED_TABLE, f'the shared database had no table "{".".join(table)}" then')
    readers = sorted(filter(None, step.readers.values()), key=lambda identity: name_key(identity.name))
    if (count := len(readers) * sum(len(each.columns) for each in tables)) > _MAX_ROWS:
        message = f"SHOW READERS would give {count:,} rows, and its limit is {_MAX_ROWS:,}"
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Add FOR TABLE name.")
    return [
        (reader.name, each.schema_name, each.table_name, each.column_name, each.exposure, each.rows_filtered)
        for reader, columns in exposures(caller, step.showing, readers, table).items()
        for each in columns
    ]


def _past_moment(caller: Caller, text: str, first: AuditedShare) -> datetime:
    request = ResolveTime(time_literal(text, "timestamptz"), caller.dispatcher.links.session_info().time_zone)
    microseconds, step = caller.dispatcher.ask_own(request), timedelta(microseconds=1)
    if microseconds is None or microseconds > (now() - _EPOCH) // step:
        message = f'AS OF takes a time in the past, and "{text}" is not one'
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message, "Leave out AS OF for the present.")
    if microseconds < (first.records_begin - _EPOCH) // step:
        raise before_records(first)
    return _EPOCH + microseconds * step
