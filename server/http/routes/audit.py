"""What an auditor or an owner asks of a share: its policy, its columns, and who could see one of them."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime, Field

from catalog.records import now
from policy.authoring.macro_scripts import create_macro
from policy.authoring.share_scripts import policy_clauses
from policy.sql.definitions import key_of
from policy.sql.quoting import fold
from server.commands.audit.column import ColumnPast, column_past
from server.commands.audit.readers import step_at
from server.commands.audit.shares import AuditedShare, audited_shares, no_share
from server.commands.caller import Caller
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Record, Text

router = guarded_router("Audit")

_MAX_TABLES = 50


class AuditShare(Record):
    id: str
    name: str
    owner_name: str
    access: str
    records_begin: datetime = Field(description="No question can be answered for an earlier time.")
    dropped_at: datetime | None


class AuditTable(Body):
    schema_name: str
    table_name: str
    column_names: list[str]


class AuditPolicy(Body):
    clauses: list[str] = Field(description="Its patterns, rules and secure views.")
    macros: list[str] = Field(description="The statement of each macro that those call.")
    tables: list[AuditTable] = Field(description=f"The first {_MAX_TABLES} that match, shown or hidden.")
    table_count: int


@router.get("/audit/shares")
def list_audited_shares(session: TheSession) -> list[AuditShare]:
    """`SHOW ALL SHARES`: the caller's shares, or everyone's for an auditor. It has dropped ones too."""
    with session.as_statement() as caller, caller.store.read() as catalog:
        return [AuditShare(**asdict(share)) for share in audited_shares(catalog, caller.principal)]


@router.get("/audit/shares/{share_id}")
def get_audited_policy(
    share_id: PathName,
    session: TheSession,
    search: Annotated[Text, Query(description="Keeps the columns whose `schema.table.column` holds this text.")] = "",
) -> AuditPolicy:
    """Returns a share's policy and its database's columns as they are, or as they were when it was dropped."""
    with session.as_statement() as caller:
        share = _share(caller, share_id)
        caller.sources.record(share.owner_id)
        moment = share.dropped_at - datetime.resolution if share.dropped_at else now()
        showing = step_at(caller, share.id, moment, None).showing
    if showing is None:
        raise no_share(share_id)
    tables = [
        AuditTable(schema_name=table.schema, table_name=table.name, column_names=names)
        for table in showing.definitions.relations
        if table.kind == "table"
        and (names := [c.name for c in table.columns if fold(search) in fold(f"{table.schema}.{table.name}.{c.name}")])
    ]
    return AuditPolicy(
        clauses=policy_clauses(showing.policy),
        macros=[create_macro(each) for each in showing.macros()],
        tables=tables[:_MAX_TABLES],
        table_count=len(tables),
    )


@router.get("/audit/shares/{share_id}/column")
def get_column_past(
    share_id: PathName,
    session: TheSession,
    schema_name: Annotated[Text, Query(description="The schema of the source table.")],
    table_name: Annotated[Text, Query(description="The source table.")],
    column_name: Annotated[Text, Query(description="The source column.")],
    start: Annotated[AwareDatetime, Query(description="The start of the period, with its offset.")],
    end: Annotated[AwareDatetime, Query(description="The end of the period, with its offset.")],
) -> ColumnPast:
    """Returns who could see one column at any moment of a period, as `SHOW READERS` judges it, and who changed that."""
    with session.as_statement() as caller:
        return column_past(caller, _share(caller, share_id), key_of(schema_name, table_name), column_name, start, end)


def _share(caller: Caller, share_id: str) -> AuditedShare:
    with caller.store.read() as catalog:
        for share in audited_shares(catalog, caller.principal, share_id):
            return share
    raise no_share(share_id)
