"""Which function runs each of the server's own statements."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from policy.statements import databases, policies, shares, sources
from policy.statements.accounts import AccountStatement
from server.commands.accounts.dispatch import account_columns
from server.commands.accounts.effects import run_with_effects
from server.commands.accounts.listings import Listing
from server.commands.audit.readers import MACRO_COLUMNS, READER_COLUMNS, show_macros, show_readers
from server.commands.audit.shares import SHARE_COLUMNS, show_all_shares
from server.commands.caller import Caller
from server.commands.databases.copies import copy_from_database, export_database, import_database
from server.commands.databases.lifecycle import copy_database, create_database, drop_database
from server.commands.databases.ownership import alter_database_owner
from server.commands.databases.upload import upload_database
from server.commands.policies.apply import REPORT_COLUMNS, apply_policy
from server.commands.policies.export import SCRIPT_COLUMNS, export_policy
from server.commands.reply import Reply
from server.commands.shares import checks, lifecycle, listings
from server.commands.shares.grants import change_grants
from server.commands.shares.listings import ShareListing
from server.commands.sources import mirrors, secrets
from server.commands.sources.listings import SECRET_COLUMNS, SOURCE_COLUMNS, show_secrets, show_sources

_COMMANDS: Mapping[type, Callable[[Caller, Any], Reply]] = {
    databases.CreateDatabase: create_database,
    databases.UploadDatabase: upload_database,
    databases.DropDatabase: drop_database,
    databases.AlterDatabaseOwner: alter_database_owner,
    databases.CopyDatabase: copy_database,
    databases.CopyFromDatabase: copy_from_database,
    databases.ExportDatabase: export_database,
    databases.ImportDatabase: import_database,
    policies.ExportPolicy: export_policy,
    policies.ApplyPolicy: apply_policy,
    shares.CreateShare: lifecycle.create_share,
    shares.AlterShare: lifecycle.alter_share,
    shares.RotateUrl: lifecycle.rotate_url,
    shares.CheckShare: checks.check_share,
    shares.CheckCreateShare: checks.check_create_share,
    shares.ShowExposure: checks.show_exposure,
    shares.ShowReaders: show_readers,
    shares.ShowMacros: show_macros,
    shares.ShowAllShares: show_all_shares,
    shares.UpdateShare: lifecycle.update_share,
    shares.DropShare: lifecycle.drop_share,
    shares.GrantRead: change_grants,
    shares.RevokeRead: change_grants,
    sources.AlterSource: mirrors.alter_source,
    sources.RefreshMirror: mirrors.refresh_mirror,
    sources.DescribeSource: mirrors.describe_source,
    sources.ShowSources: show_sources,
    sources.CreateSecret: secrets.create_secret,
    sources.DropSecret: secrets.drop_secret,
    sources.ShowSecrets: show_secrets,
    **dict.fromkeys(listings.COLUMNS, listings.list_shares),
}
_COLUMNS: Mapping[type, Sequence[Column]] = {
    policies.ExportPolicy: SCRIPT_COLUMNS,
    policies.ApplyPolicy: REPORT_COLUMNS,
    shares.CreateShare: lifecycle.URL_COLUMNS,
    shares.RotateUrl: lifecycle.URL_COLUMNS,
    shares.CheckShare: checks.FINDING_COLUMNS,
    shares.CheckCreateShare: checks.FINDING_COLUMNS,
    shares.ShowReaders: READER_COLUMNS,
    shares.ShowMacros: MACRO_COLUMNS,
    shares.ShowAllShares: SHARE_COLUMNS,
    sources.DescribeSource: mirrors.RELATION_COLUMNS,
    sources.ShowSources: SOURCE_COLUMNS,
    sources.ShowSecrets: SECRET_COLUMNS,
    **listings.COLUMNS,
}
# These can give a share another policy or another file. What a statement commits to a database is recorded by its link.
_CHANGES_SOURCES = (
    *(databases.CreateDatabase, databases.UploadDatabase, databases.CopyDatabase, policies.ApplyPolicy),
    *(shares.CreateShare, shares.AlterShare, shares.UpdateShare),
)


def run_command(caller: Caller, statement: object) -> Reply:
    if caller.principal.is_on_replica and not isinstance(statement, Listing | ShareListing):
        raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "only the primary runs this statement")
    if isinstance(statement, AccountStatement):
        return run_with_effects(caller, statement)
    try:
        if isinstance(statement, databases.CreateDatabase) and isinstance(statement.source, sources.SourceOptions):
            return mirrors.create_mirror(caller, statement, statement.source)
        return _COMMANDS[type(statement)](caller, statement)
    finally:
        if isinstance(statement, _CHANGES_SOURCES) and caller.principal.is_builder:
            caller.sources.record(caller.principal.user.id)


def columns_of(caller: Caller, statement: object) -> Sequence[Column] | None:
    if isinstance(statement, shares.ShowExposure):
        return checks.exposure_columns(caller, statement)
    if isinstance(statement, AccountStatement):
        return account_columns(statement)
    if isinstance(statement, databases.CreateDatabase) and statement.is_reported:
        return REPORT_COLUMNS
    return _COLUMNS.get(type(statement))


def is_command(statement: object) -> bool:
    return isinstance(statement, AccountStatement) or type(statement) in _COMMANDS


def commits_by_itself(statement: object) -> bool:
    inspections = shares.CheckShare | shares.CheckCreateShare | shares.ShowExposure | policies.ExportPolicy
    of_sources = sources.DescribeSource | sources.ShowSources | sources.ShowSecrets
    audits = shares.ShowReaders | shares.ShowMacros | shares.ShowAllShares
    return not isinstance(statement, Listing | ShareListing | inspections | of_sources | audits)
