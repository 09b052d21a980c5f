"""CHECK SHARE and SHOW EXPOSURE."""

from dataclasses import astuple, fields
from typing import Any

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Share
from policy.enforce.access import require_builder
from policy.enforce.exposure import Policy
from policy.enforce.patterns import IncludePattern
from policy.lint.finding import Finding
from policy.lint.survey import label_of
from policy.sql.definitions import Column, key_of
from policy.statements.shares import CheckCreateShare, CheckShare, ShowExposure
from server.commands.caller import Caller
from server.commands.reply import Reply
from server.commands.shares.drafts import draft_share
from server.ipc.requests import Inspect
from server.ipc.values import ShareKey

FINDING_COLUMNS = tuple(Column(field.name, "VARCHAR") for field in fields(Finding))
EXPOSURE_COLUMNS = (
    *(Column(name, "VARCHAR") for name in ("schema_name", "table_name", "column_name", "exposure")),
    Column("relations", "VARCHAR[]"),
    Column("rows_filtered", "BOOLEAN"),
)


def check_share(caller: Caller, statement: CheckShare) -> Reply:
    rows = [astuple(finding) for finding in _inspect(caller, statement.share, finds_faults=True)]
    return Reply(f"SELECT {len(rows)}", FINDING_COLUMNS, rows)


def check_create_share(caller: Caller, statement: CheckCreateShare) -> Reply:
    require_builder(caller.principal, "CHECK CREATE SHARE")
    if statement.creation.if_not_exists:
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "CHECK CREATE SHARE does not take IF NOT EXISTS")
    with caller.files.changing_holdings(caller.principal.user.id):
        draft = draft_share(caller, statement.creation)
        with caller.store.read() as catalog:
            roles = frozenset(role.name for role in catalog.roles.all())
        request = Inspect(draft.name, ShareKey.of_draft(draft.database.id, draft.snapshot_file), draft.policy, roles)
        findings = caller.dispatcher.retrying(lambda: caller.dispatcher.ask_own(request))
    rows = [astuple(finding) for finding in (*findings, *_uncovered(draft.existing, draft.policy))]
    return Reply(f"SELECT {len(rows)}", FINDING_COLUMNS, rows)


def show_exposure(caller: Caller, statement: ShowExposure) -> Reply:
    rows = _inspect(caller, statement.share, finds_faults=False)
    return Reply(f"SELECT {len(rows)}", EXPOSURE_COLUMNS, rows)


def warnings_after_change(caller: Caller, before: Share | None, share: Share) -> list[Notice]:
    """Returns the warnings about a share that has just changed. It never fails, since the change has committed."""
    uncovered = _uncovered(before, Policy(share.include_pattern, share.secure_views))
    notices = [Notice(finding.message, "WARNING", SqlState.WARNING) for finding in uncovered]
    try:
        findings: list[Finding] = _inspect(caller, share.name, finds_faults=True)
    except StatementError as error:
        return [*notices, Notice(f"the share could not be checked: {error.message}", "WARNING", SqlState.WARNING)]
    return notices + [
        Notice(f"{finding.code}: {finding.message}", "WARNING", SqlState.WARNING, finding.fix) for finding in findings
    ]


def _uncovered(before: Share | None, after: Policy) -> list[Finding]:
    pattern = IncludePattern(after.include_pattern)
    labels = (
        label_of(view)
        for view in (before.secure_views if before else ())
        if view.replaces
        and key_of(view.schema, view.name) not in after.secure_views_by_key
        and pattern.includes(view.schema, view.name)
    )
    message = "without its secure view, {} can now be read whole"
    return [Finding("warning", "uncovered_table", label, message.format(label)) for label in labels]


def _inspect(caller: Caller, name: str, finds_faults: bool) -> Any:
    def attempt() -> Any:
        with caller.store.read() as catalog:
            share = caller.own_share(catalog, name)
            roles = frozenset(role.name for role in catalog.roles.all()) if finds_faults else None
        policy = Policy(share.include_pattern, share.secure_views)
        return caller.dispatcher.ask_own(Inspect(share.name, ShareKey.of(share), policy, roles))

    return caller.dispatcher.retrying(attempt)
