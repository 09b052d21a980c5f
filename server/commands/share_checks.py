"""CHECK SHARE and SHOW EXPOSURE."""

from dataclasses import astuple, fields
from typing import Any

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Share
from policy.audit.finding import Finding
from policy.definitions import Column
from policy.exposure import Policy
from policy.statements.shares import CheckShare, ShowExposure
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.engine.inspection import Inspect
from server.engine.messages import ShareKey

FINDING_COLUMNS = tuple(Column(field.name, "VARCHAR") for field in fields(Finding))
EXPOSURE_COLUMNS = (
    *(Column(name, "VARCHAR") for name in ("schema_name", "table_name", "column_name", "exposure")),
    Column("relations", "VARCHAR[]"),
    Column("rows_filtered", "BOOLEAN"),
)


def check_share(caller: Caller, statement: CheckShare) -> Reply:
    rows = [astuple(finding) for finding in _inspect(caller, statement.share, finds_faults=True)]
    return Reply(f"SELECT {len(rows)}", FINDING_COLUMNS, rows)


def show_exposure(caller: Caller, statement: ShowExposure) -> Reply:
    rows = _inspect(caller, statement.share, finds_faults=False)
    return Reply(f"SELECT {len(rows)}", EXPOSURE_COLUMNS, rows)


def findings_as_notices(caller: Caller, share: Share) -> list[Notice]:
    """After a change has committed, so this never fails."""
    try:
        findings: list[Finding] = _inspect(caller, share.name, finds_faults=True)
    except StatementError as error:
        return [Notice(f"the share could not be checked: {error.message}", "WARNING", SqlState.WARNING)]
    return [
        Notice(f"{finding.code}: {finding.message}", "WARNING", SqlState.WARNING, finding.fix) for finding in findings
    ]


def _inspect(caller: Caller, name: str, finds_faults: bool) -> Any:
    def attempt() -> Any:
        with caller.services.store.read() as catalog:
            share = caller.own_share(catalog, name)
            roles = frozenset(role.name for role in catalog.roles.all()) if finds_faults else None
        policy = Policy(share.include_pattern, share.secure_views)
        return caller.engines.ask_own(Inspect(share.name, ShareKey.of(share), policy, roles))

    return caller.engines.retrying(attempt)
